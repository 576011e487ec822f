#include "backends/opencl/compiler.hpp"

#include "core/errors.hpp"

namespace dunnock::opencl {
namespace {

constexpr const char* kFlags = "-cl-std=CL1.2 -cl-denorms-are-zero -w";
constexpr std::string_view kProgramKind = "program";

bool build(const Device& device, const ProgramHandle& program) {
  cl_device_id id = device.id();
  return driver().clBuildProgram(program.get(), 1, &id, kFlags, nullptr, nullptr) == CL_SUCCESS;
}

/// Null if the driver won't have it.
ProgramHandle from_binary(const Device& device, const std::string& binary) {
  cl_device_id id = device.id();
  const size_t size = binary.size();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  ProgramHandle program(driver().clCreateProgramWithBinary(device.context(), 1, &id, &size, &bytes,
                                                           nullptr, nullptr));
  if (program && !build(device, program)) program.reset();
  return program;
}

std::string build_log(const Device& device, const ProgramHandle& program) {
  constexpr size_t kMostShown = 1000;
  size_t size = 0;
  driver().clGetProgramBuildInfo(program.get(), device.id(), CL_PROGRAM_BUILD_LOG, 0, nullptr,
                                 &size);
  std::string log(size, '\0');
  driver().clGetProgramBuildInfo(program.get(), device.id(), CL_PROGRAM_BUILD_LOG, size, log.data(),
                                 nullptr);
  return log.substr(0, std::min(log.find('\0'), kMostShown));
}

/// Empty if the driver gives none.
std::string binary_of(const ProgramHandle& program) {
  size_t size = 0;
  driver().clGetProgramInfo(program.get(), CL_PROGRAM_BINARY_SIZES, sizeof(size), &size, nullptr);
  std::string binary(size, '\0');
  char* bytes = binary.data();
  const cl_int status =
      driver().clGetProgramInfo(program.get(), CL_PROGRAM_BINARIES, sizeof(bytes), &bytes, nullptr);
  return status == CL_SUCCESS ? binary : std::string();
}

}  // namespace

ProgramHandle compile(const Device& device, const DiskCache& cache, const std::string& source) {
  const std::string key = text("{}{}\n{}", device.identity(), kFlags, source);
  if (const std::optional<std::string> binary = cache.find(kProgramKind, key)) {
    if (ProgramHandle program = from_binary(device, *binary)) return program;
  }
  const char* start = source.c_str();
  cl_int status = CL_SUCCESS;
  ProgramHandle program(
      driver().clCreateProgramWithSource(device.context(), 1, &start, nullptr, &status));
  check(status, "making a program");
  if (!build(device, program)) {
    fail(ErrorKind::Backend, "the driver failed to build the kernels: {}",
         build_log(device, program));
  }
  // Some drivers compile a second time to make a binary.
  const std::string binary = cache.is_enabled() ? binary_of(program) : std::string();
  if (!binary.empty()) cache.store(kProgramKind, key, binary);
  return program;
}

Function make_function(const ProgramHandle& program, const std::string& name) {
  cl_int status = CL_SUCCESS;
  Function function(driver().clCreateKernel(program.get(), name.c_str(), &status));
  check(status, "making a kernel");
  return function;
}

}  // namespace dunnock::opencl
