#include "backends/opencl/driver.hpp"

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "core/errors.hpp"
#include "platform/shared_library.hpp"

namespace dunnock::opencl {
namespace {

using platform::SharedLibrary;

// The empty name is the process itself, in which a simulator or a tracer may have been preloaded.
constexpr std::array<std::string_view, 6> kLibraries{
    "", "libOpenCL.so.1", "libOpenCL.so", "libmali.so.1", "libmali.so", "libMali.so"};

/// Gives the name of one that the library lacks, or null.
const char* find_functions(const SharedLibrary& library, Driver& found) {
  const char* missing = nullptr;
  const auto find = [&]<typename Pointer>(Pointer& function, const char* name) {
    function = reinterpret_cast<Pointer>(library.find(name));
    if (function == nullptr) missing = name;
  };
#define DUNNOCK_FIND(name) find(found.name, #name);
  DUNNOCK_OPENCL_FUNCTIONS(DUNNOCK_FIND)
#undef DUNNOCK_FIND
  return missing;
}

/// What query(leading..., count, list, found) lists. Having nothing to list is an error in OpenCL.
template <typename Id>
std::vector<Id> listed(auto query, auto... leading) {
  cl_uint count = 0;
  if (query(leading..., 0, nullptr, &count) != CL_SUCCESS) return {};
  std::vector<Id> ids(count);
  if (query(leading..., count, ids.data(), nullptr) != CL_SUCCESS) return {};
  return ids;
}

void find_devices(Driver& found) {
  for (cl_platform_id platform : listed<cl_platform_id>(found.clGetPlatformIDs)) {
    for (cl_device_id device :
         listed<cl_device_id>(found.clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL)) {
      found.devices.push_back(device);
      cl_device_type type = 0;
      found.clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof(type), &type, nullptr);
      if (found.gpu == nullptr && (type & CL_DEVICE_TYPE_GPU) != 0) found.gpu = device;
    }
  }
}

/// Gives why the library won't do, or nothing.
std::string open_driver(std::string_view name, Driver& found) {
  const SharedLibrary library(name, SharedLibrary::SymbolLookup::Lazy);
  if (!library.is_open()) {
    // The loader's message begins with the bare name only if it has found no such file.
    const std::string error = SharedLibrary::last_error();
    return error.starts_with(text("{}:", name)) ? "absent" : error;
  }
  if (const char* missing = find_functions(library, found)) return text("no {}", missing);
  find_devices(found);
  return found.devices.empty() ? "no device" : "";
}

Driver choose_driver() {
  std::optional<Driver> first;
  std::string tried;
  for (const std::string_view name : kLibraries) {
    Driver found;
    const std::string fault = open_driver(name, found);
    if (found.gpu != nullptr) return found;
    if (fault.empty() && !first) first = std::move(found);
    if (!name.empty()) tried += text("{}{} ({})", tried.empty() ? "" : ", ", name, fault);
  }
  if (!first) fail(ErrorKind::Backend, "no OpenCL driver was found in {}", tried);
  return *std::move(first);
}

}  // namespace

const Driver& driver() {
  // One thread at a time looks, which matters: some drivers show a second one no devices as they
  // start. It is never destroyed, since a model may outlive this library's statics.
  static const Driver* const chosen = new Driver(choose_driver());
  return *chosen;
}

}  // namespace dunnock::opencl
