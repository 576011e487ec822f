#include "backends/opencl/compiler.hpp"

#include <algorithm>
#include <atomic>
#include <future>

#include "core/errors.hpp"

namespace dunnock::opencl {
namespace {

constexpr std::string_view kProgramKind = "program";

std::string flags_for(const Device& device, const std::string& source) {
  // Khronos's dot products are declared only in the later language.
  std::string flags = device.limits().dot_product == DotProduct::Khronos
                          ? "-cl-std=CL3.0 -cl-uniform-work-group-size"
                          : "-cl-std=CL1.2";
  if (device.limits().takes_register_count && registers_of(source) > 0) {
    flags += text(" -DHAS_REGISTER_COUNT -cl-nv-maxrregcount={}", registers_of(source));
  }
  return flags + " -cl-denorms-are-zero -w";
}

bool try_to_build(const Device& device, const ProgramHandle& program, const std::string& flags) {
  cl_device_id id = device.id();
  return driver().clBuildProgram(program.get(), 1, &id, flags.c_str(), nullptr, nullptr) ==
         CL_SUCCESS;
}

/// Null if the driver won't have it.
ProgramHandle from_binary(const Device& device, const std::string& binary,
                          const std::string& flags) {
  cl_device_id id = device.id();
  const size_t size = binary.size();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  ProgramHandle program(driver().clCreateProgramWithBinary(device.context(), 1, &id, &size, &bytes,
                                                           nullptr, nullptr));
  if (program && !try_to_build(device, program, flags)) program.reset();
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

ProgramHandle from_source(const Device& device, const std::string& source,
                          const std::string& flags) {
  const char* start = source.c_str();
  cl_int status = CL_SUCCESS;
  ProgramHandle program(
      driver().clCreateProgramWithSource(device.context(), 1, &start, nullptr, &status));
  check(status, "making a program");
  if (!try_to_build(device, program, flags)) {
    fail(ErrorKind::Backend, "the driver failed to build a kernel: {}", build_log(device, program));
  }
  return program;
}

}  // namespace

Program Compiler::compile(const std::string& source) const {
  const std::string whole = with_files(source);
  const std::string flags = flags_for(device_, source);
  const std::string key = text("{}{}\n{}", device_.identity(), flags, whole);
  Program program{.digest = std::hash<std::string>{}(whole)};
  try {
    if (const std::optional<std::string> binary = cache_.find(kProgramKind, key)) {
      program.handle = from_binary(device_, *binary, flags);
    }
    if (!program.handle) {
      program.handle = from_source(device_, whole, flags);
      // Some drivers compile a second time to make a binary.
      const std::string binary = cache_.is_enabled() ? binary_of(program.handle) : std::string();
      if (!binary.empty()) cache_.store(kProgramKind, key, binary);
    }
    size_t most = 0;
    check(
        driver().clGetKernelWorkGroupInfo(make_function(program).get(), device_.id(),
                                          CL_KERNEL_WORK_GROUP_SIZE, sizeof(most), &most, nullptr),
        "describing a kernel");
    program.largest_group = static_cast<int64_t>(most);
  } catch (const Error& error) {
    return {.failure = error.what()};
  }
  return program;
}

void Compiler::build(std::span<Launch* const> launches) const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> missing;
  for (const Launch* launch : launches) {
    if (!programs_.contains(launch->source) && std::ranges::count(missing, launch->source) == 0) {
      missing.push_back(launch->source);
    }
  }
  // The largest go first, so that the threads end together.
  std::ranges::sort(missing, std::greater(), registers_of);
  std::vector<Program> built(missing.size());
  std::atomic<size_t> next{0};
  const auto work = [&] {
    for (size_t index = 0; (index = next++) < missing.size();) {
      built[index] = compile(missing[index]);
    }
  };
  // A compiler may take a hundred megabytes.
  constexpr int kMostAtOnce = 4;
  const size_t at_once = threads_ > 0 ? std::min(threads_, kMostAtOnce) : kMostAtOnce;
  std::vector<std::future<void>> others;
  while (others.size() + 1 < std::min(missing.size(), at_once)) {
    others.push_back(std::async(std::launch::async, work));
  }
  work();
  for (std::future<void>& other : others) other.get();
  for (size_t index = 0; index < missing.size(); ++index) {
    programs_.emplace(std::move(missing[index]), std::move(built[index]));
  }
  for (Launch* launch : launches) {
    launch->program = &programs_.at(launch->source);
    if (!launch->program->handle) fail(ErrorKind::Backend, "{}", launch->program->failure);
    launch->source = std::string();
  }
}

Function make_function(const Program& program) {
  cl_int status = CL_SUCCESS;
  Function function(driver().clCreateKernel(program.handle.get(), "layer", &status));
  check(status, "making a kernel");
  return function;
}

}  // namespace dunnock::opencl
