#include "runtime/registry.hpp"

#include <dlfcn.h>
#include <sys/auxv.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "backends/cpu/cpu.hpp"
#include "backends/ref/ref.hpp"
#include "core/errors.hpp"
#include "core/internals.hpp"
#include "runtime/context.hpp"

namespace dunnock {
namespace {

/// dunnock/ beside the shared library, or ../lib/dunnock/ from a program that holds the static one.
std::filesystem::path plugin_folder() {
  Dl_info own{};
  Dl_info program{};
  dladdr(reinterpret_cast<void*>(&plugin_folder), &own);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  dladdr(reinterpret_cast<void*>(getauxval(AT_PHDR)), &program);
  const bool in_program = own.dli_fbase == program.dli_fbase;
  std::error_code error;
  const std::filesystem::path folder =
      std::filesystem::canonical(in_program ? "/proc/self/exe" : own.dli_fname, error)
          .parent_path();
  if (error) fail(ErrorKind::Backend, "the plug-ins' folder can't be found: {}", error.message());
  return (in_program ? folder.parent_path() / "lib" : folder) / "dunnock";
}

std::unique_ptr<Backend> open_plugin(std::string_view name, const Options& options) {
  const std::filesystem::path path = plugin_folder() / text("{}-{}.so", name, version());
  // It is never closed, since drivers leave threads running.
  void* plugin = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = plugin == nullptr ? nullptr : dlsym(plugin, "dunnock_open_backend");
  if (entry == nullptr) fail(ErrorKind::Backend, "its plug-in can't be loaded: {}", dlerror());
  return std::unique_ptr<Backend>(reinterpret_cast<Backend* (*)(const Options&)>(entry)(options));
}

struct Entry {
  std::string_view name;
  std::string_view armnn_name;
  /// Throws ErrorKind::Backend if it is unavailable.
  std::unique_ptr<Backend> (*open)(const Options& options);
};

constexpr std::array<Entry, 3> kEntries{{
    {"opencl", "GpuAcc", [](const Options& options) { return open_plugin("opencl", options); }},
    {"cpu", "CpuAcc",
     [](const Options& options) { return cpu::make_backend(cpu::default_isa(), options.fp16); }},
    {"ref", "CpuRef", [](const Options&) { return ref::make_backend(); }},
}};

const Entry& entry_named(const std::string& name) {
  const auto* found = std::ranges::find_if(
      kEntries, [&](const Entry& entry) { return entry.name == name || entry.armnn_name == name; });
  if (found == kEntries.end()) {
    fail(ErrorKind::InvalidArgument, "there is no back end \"{}\"; there are opencl, cpu and ref",
         name);
  }
  return *found;
}

}  // namespace

runtime::Backends runtime::open_backends(const Options& options, const Context& context) {
  if (options.backends.empty()) fail(ErrorKind::InvalidArgument, "no back end is named");
  Backends opened;
  std::string failures;
  for (const std::string& name : options.backends) {
    const Entry& entry = entry_named(name);
    try {
      opened.push_back(entry.open(options));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Backend) throw;
      failures += text("{}{} is unavailable: {}", failures.empty() ? "" : "; ", name, error.what());
    }
  }
  if (opened.empty()) fail(ErrorKind::Backend, "{}", failures);
  if (!failures.empty()) Internals::state(context).log(LogLevel::Warning, failures);
  return opened;
}

std::vector<BackendInfo> backends(const std::vector<std::string>& /*plugin_folders*/) {
  std::vector<BackendInfo> found;
  for (const Entry& entry : kEntries) {
    try {
      found.push_back({std::string(entry.name), true, entry.open({})->description()});
    } catch (const Error& error) {
      found.push_back({std::string(entry.name), false, error.what()});
    }
  }
  return found;
}

}  // namespace dunnock
