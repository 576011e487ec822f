#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "armnn/IRuntime.hpp"
#include "armnn/detail/backends.hpp"

namespace armnn::detail {

/// Sets what `groups` asks for, and adds a warning for each setting that has no meaning here.
void apply(const std::vector<BackendOptions>& groups, dunnock::Options& options, Names& warnings);

/// What a runtime offers to the networks that are optimised for it.
class Device final : public IDeviceSpec {
 public:
  explicit Device(const IRuntime::CreationOptions& options);

  const BackendIdSet& GetSupportedBackends() const override;

  /// What the runtime's own options ask of every model.
  const dunnock::Options& options() const { return options_; }
  /// A runtime's networks share their worker threads, if they ask for as many and have the same
  /// allocator.
  dunnock::Context context(int threads, const BackendId& first) const;

 private:
  dunnock::Options options_;
  std::map<BackendId, std::shared_ptr<std::pmr::memory_resource>> allocators_;
  mutable std::mutex mutex_;
  mutable std::optional<BackendIdSet> backends_;
  mutable std::map<std::pair<int, const void*>, dunnock::Context> contexts_;
};

}  // namespace armnn::detail
