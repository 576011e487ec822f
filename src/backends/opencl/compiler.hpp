#pragma once

#include "backends/opencl/cache.hpp"
#include "backends/opencl/device.hpp"

namespace dunnock::opencl {

using Function = Handle<cl_kernel, &Driver::clReleaseKernel>;

/// From the cache's binary if the driver takes it, and otherwise from the source.
ProgramHandle compile(const Device& device, const DiskCache& cache, const std::string& source);

/// A kernel object holds its arguments, so each launch of each session has its own.
Function make_function(const ProgramHandle& program, const std::string& name);

}  // namespace dunnock::opencl
