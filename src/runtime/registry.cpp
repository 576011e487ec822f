#include "runtime/registry.hpp"

#include <algorithm>
#include <array>

#include "backends/cpu/cpu.hpp"
#include "backends/ref/ref.hpp"
#include "core/errors.hpp"
#include "core/internals.hpp"
#include "runtime/context.hpp"

namespace dunnock {
namespace {

struct Entry {
  std::string_view name;
  std::string_view armnn_name;
  /// Throws ErrorKind::Backend if it is unavailable.
  std::unique_ptr<Backend> (*open)(const Options& options);
};

constexpr std::array<Entry, 3> kEntries{{
    {"opencl", "GpuAcc",
     [](const Options&) -> std::unique_ptr<Backend> {
       fail(ErrorKind::Backend, "this release has no OpenCL plug-in");
     }},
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

std::vector<BackendInfo> backends() {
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
