#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "armnn/BackendOptions.hpp"
#include "armnn/Logging.hpp"
#include "armnn/detail/backends.hpp"

namespace armnn {

namespace detail {

/// Sets what `groups` asks for, and adds a warning for each setting that has no meaning here.
inline void apply(const std::vector<BackendOptions>& groups, dunnock::Options& options,
                  Names& warnings) {
  const Names always_so{"FastMathEnabled", "InferAndValidate", "AllowExpandedDims",
                        "ImportEnabled",   "ExportEnabled",    "KernelProfilingEnabled"};
  const Names unset{"", "0", "false"};
  for (const BackendOptions& group : groups) {
    for (std::size_t index = 0; index < group.GetOptionCount(); ++index) {
      const std::string name = group.GetOption(index).GetName();
      const BackendOptions::Var value = group.GetOption(index).GetValue();
      const bool is_number = value.IsUnsignedInt() || (value.IsInt() && value.AsInt() >= 0);
      constexpr unsigned long kMostThreads = 1024;
      if (name == "NumberOfThreads" && is_number && std::stoul(value.ToString()) <= kMostThreads) {
        options.threads = std::stoi(value.ToString());
      } else if (name == "TuningLevel" && is_number) {
        options.tune = value.ToString() != "0";
      } else if (!holds(always_so, name) && !holds(unset, value.ToString())) {
        warnings.push_back(group.GetBackendId().Get() + "'s option " + name + " = " +
                           value.ToString() + " has no effect in Dunnock");
      }
    }
  }
}

}  // namespace detail

/// What a runtime offers to the networks that are optimised for it.
class IDeviceSpec {
 public:
  explicit IDeviceSpec(dunnock::Options options) : options_(std::move(options)) {}

  const BackendIdSet& GetSupportedBackends() const {
    const std::lock_guard lock(mutex_);
    if (!backends_) {
      const detail::Names names = detail::available_backends(options_.plugin_folders);
      backends_.emplace(names.begin(), names.end());
    }
    return *backends_;
  }

  /// What the runtime's own options ask of every model.
  const dunnock::Options& options() const { return options_; }

  /// A runtime's networks share their worker threads, if they ask for as many.
  dunnock::Context context(int threads) const {
    const auto log = [](dunnock::LogLevel level, std::string_view message) {
      if (level == dunnock::LogLevel::Info) {
        ARMNN_LOG(info) << message;
      } else {
        ARMNN_LOG(warning) << message;
      }
    };
    const std::lock_guard lock(mutex_);
    return contexts_.try_emplace(threads, dunnock::ContextOptions{.threads = threads, .log = log})
        .first->second;
  }

 private:
  dunnock::Options options_;
  mutable std::mutex mutex_;
  mutable std::optional<BackendIdSet> backends_;
  mutable std::map<int, dunnock::Context> contexts_;
};

}  // namespace armnn
