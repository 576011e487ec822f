#include "runtime/registry.hpp"

#include <algorithm>
#include <array>

#include "backends/cpu/cpu.hpp"
#include "backends/cpu/matrix_choice.hpp"
#include "backends/ref/ref.hpp"
#include "core/errors.hpp"
#include "core/internals.hpp"
#include "platform/plugin_search.hpp"
#include "runtime/context.hpp"
#include "runtime/custom_backend.hpp"
#include "runtime/guarded.hpp"
#include "runtime/plugin_adapter.hpp"
#include "runtime/plugin_files.hpp"

namespace dunnock::runtime {
namespace {

struct BuiltIn {
  std::string_view name;
  std::string_view armnn_name;
  /// Throws ErrorKind::Backend if it is unavailable.
  std::unique_ptr<Backend> (*open)(const Options& options);
};

constexpr std::array<BuiltIn, 3> kBuiltIns{{
    {"opencl", "GpuAcc", [](const Options& options) { return open_own_plugin("opencl", options); }},
    {"cpu", "CpuAcc",
     [](const Options& options) { return cpu::make_backend(cpu::default_isa(), options.fp16); }},
    {"ref", "CpuRef", [](const Options&) { return ref::make_backend(); }},
}};

const BuiltIn* find_built_in(std::string_view name) {
  const auto* found = std::ranges::find_if(kBuiltIns, [&](const BuiltIn& backend) {
    return backend.name == name || backend.armnn_name == name;
  });
  return found == kBuiltIns.end() ? nullptr : found;
}

/// Profiles and lists of nodes have their own uses for some names.
bool is_free_name(std::string_view name) {
  return platform::is_plugin_name(name) && find_built_in(name) == nullptr &&
         name != kCustomBackend && name != "runtime";
}

/// Holds the place of a back end that can't be used, so that each node says why it isn't there.
class Unavailable final : public Backend {
 public:
  Unavailable(std::string name, std::string why) : name_(std::move(name)), why_(std::move(why)) {}

  [[nodiscard]] std::string name() const override { return name_; }
  [[nodiscard]] std::string description() const override { return why_; }
  [[nodiscard]] std::optional<std::string> refusal(const ir::Graph&,
                                                   const ir::Node&) const override {
    return "unavailable: " + why_;
  }
  [[nodiscard]] std::vector<Workload> prepare(const Partition&) const override { return {}; }

 private:
  std::string name_;
  std::string why_;
};

bool is_working(const std::unique_ptr<Backend>& backend) {
  return dynamic_cast<const Unavailable*>(backend.get()) == nullptr &&
         backend->name() != kCustomBackend;
}

/// The back ends that some options make known.
class Catalog {
 public:
  explicit Catalog(const Options& options) : options_(options) {
    for (const auto& backend : options.custom_backends) {
      if (!backend) fail(ErrorKind::InvalidArgument, "one of the custom back ends is null");
      std::string name = call_plugin("a custom back end", [&] { return backend->name(); });
      if (!is_free_name(name) || std::ranges::count(custom_names_, name) != 0) {
        fail(ErrorKind::InvalidArgument,
             "a custom back end needs a name of its own, of letters, digits, '-' and '_', but has "
             "\"{}\"",
             name);
      }
      custom_names_.push_back(std::move(name));
    }
  }

  /// Each once, the built-in ones first.
  [[nodiscard]] std::vector<std::string> names() const {
    std::vector<std::string> all(kBuiltIns.size());
    std::ranges::transform(kBuiltIns, all.begin(), &BuiltIn::name);
    all.insert(all.end(), custom_names_.begin(), custom_names_.end());
    for (const auto& [name, file] : platform::find_plugins(options_.plugin_folders)) {
      if (is_free_name(name) && std::ranges::count(all, name) == 0) all.push_back(name);
    }
    return all;
  }

  /// Throws ErrorKind::Backend if it is unavailable.
  [[nodiscard]] std::unique_ptr<Backend> open(const std::string& name) const {
    if (const BuiltIn* built_in = find_built_in(name)) return built_in->open(options_);
    if (const auto found = std::ranges::find(custom_names_, name); found != custom_names_.end()) {
      return adapt_plugin(name, options_.custom_backends[found - custom_names_.begin()]);
    }
    const auto files = platform::find_plugins(options_.plugin_folders);
    if (!is_free_name(name) || !files.contains(name)) fail_for_unknown(name);
    return adapt_plugin(name, open_plugin(files.at(name), options_));
  }

 private:
  [[noreturn]] void fail_for_unknown(const std::string& name) const {
    const std::vector<std::string> all = names();
    std::string known = all.front();
    for (size_t i = 1; i < all.size(); ++i) known += (i + 1 < all.size() ? ", " : " and ") + all[i];
    if (!platform::is_plugin_name(name))
      known += "; a plug-in is given by its name, and its folder apart";
    for (const std::string& folder : options_.plugin_folders) {
      std::error_code error;
      if (!std::filesystem::is_directory(folder, error)) known += text("; {} is no folder", folder);
    }
    fail(ErrorKind::InvalidArgument, "there is no back end \"{}\"; there are {}", name, known);
  }

  const Options& options_;
  std::vector<std::string> custom_names_;
};

}  // namespace

Backends open_backends(const Options& options, const Context& context) {
  if (options.backends.empty()) fail(ErrorKind::InvalidArgument, "no back end is named");
  const Catalog catalog(options);
  Backends opened;
  std::string failures;
  for (const std::string& name : options.backends) {
    try {
      opened.push_back(catalog.open(name));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Backend) throw;
      failures += text("{}{} is unavailable: {}", failures.empty() ? "" : "; ", name, error.what());
      const BuiltIn* built_in = find_built_in(name);
      opened.push_back(std::make_unique<Unavailable>(
          built_in != nullptr ? std::string(built_in->name) : name, error.what()));
    }
  }
  if (std::ranges::none_of(opened, is_working)) fail(ErrorKind::Backend, "{}", failures);
  if (!failures.empty()) Internals::state(context).log(LogLevel::Warning, failures);
  if (!options.custom_operators.empty()) opened.push_back(make_custom_backend(options));
  return opened;
}

bool is_backend_name(const std::string& name, const Options& options) {
  return find_built_in(name) != nullptr || std::ranges::count(Catalog(options).names(), name) != 0;
}

void warn_of_idle_option(const Options& options, std::string_view option, std::string_view flag,
                         std::string_view why) {
  const Context context = options.context ? *options.context : Context({.threads = 1});
  Internals::state(context).log(
      LogLevel::Warning, text("the option {} or flag {} has no effect: {}", option, flag, why));
}

void warn_of_idle_options(const Options& options) {
  bool halves = false;
  for (const std::string& name : options.backends) {
    // A plug-in is given all the options.
    const BuiltIn* built_in = find_built_in(name);
    if (built_in == nullptr || built_in->name == "opencl") return;
    halves |= built_in->name == "cpu" && cpu::has_half_weights(cpu::default_isa());
  }
  constexpr std::string_view kNoDevice =
      "no back end has a device; name opencl,cpu,ref as the back ends";
  if (!options.device.empty()) warn_of_idle_option(options, "device", "--device", kNoDevice);
  if (options.tune) warn_of_idle_option(options, "tune", "--tune", kNoDevice);
  if (options.fp16 && !halves) {
    warn_of_idle_option(options, "fp16", "--fp16",
                        "these back ends have no half-precision arithmetic on this processor");
  }
}

const FrameKernels& frame_kernels() { return cpu::kernels<FrameKernels>(cpu::default_isa()); }

bool retire_backend(Backends& backends, const Backend* failed, std::string why) {
  *std::ranges::find(backends, failed, &std::unique_ptr<Backend>::get) =
      std::make_unique<Unavailable>(failed->name(), std::move(why));
  return std::ranges::any_of(backends, is_working);
}

}  // namespace dunnock::runtime

std::vector<dunnock::BackendInfo> dunnock::backends(
    const std::vector<std::string>& plugin_folders) {
  return runtime::guarded([&] {
    const Options options{.plugin_folders = plugin_folders};
    const runtime::Catalog catalog(options);
    std::vector<BackendInfo> found;
    for (const std::string& name : catalog.names()) {
      try {
        found.push_back({name, true, catalog.open(name)->description()});
      } catch (const Error& error) {
        found.push_back({name, false, error.what()});
      }
    }
    return found;
  });
}
