#pragma once

// OpenCL is found at run time. Boards have it under several names, and a vendor's library may lack
// the symbol versions that a link to the usual loader would ask for.

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <CL/cl_ext.h>

#include <vector>

#define DUNNOCK_OPENCL_FUNCTIONS(FUNCTION)           \
  FUNCTION(clBuildProgram)                           \
  FUNCTION(clCreateBuffer)                           \
  FUNCTION(clCreateCommandQueue)                     \
  FUNCTION(clCreateContext)                          \
  FUNCTION(clCreateImage)                            \
  FUNCTION(clCreateKernel)                           \
  FUNCTION(clCreateProgramWithBinary)                \
  FUNCTION(clCreateProgramWithSource)                \
  FUNCTION(clEnqueueMapBuffer)                       \
  FUNCTION(clEnqueueNDRangeKernel)                   \
  FUNCTION(clEnqueueReadBuffer)                      \
  FUNCTION(clEnqueueUnmapMemObject)                  \
  FUNCTION(clEnqueueWriteBuffer)                     \
  FUNCTION(clFinish)                                 \
  FUNCTION(clFlush)                                  \
  FUNCTION(clGetDeviceIDs)                           \
  FUNCTION(clGetDeviceInfo)                          \
  FUNCTION(clGetEventInfo)                           \
  FUNCTION(clGetEventProfilingInfo)                  \
  FUNCTION(clGetExtensionFunctionAddressForPlatform) \
  FUNCTION(clGetKernelWorkGroupInfo)                 \
  FUNCTION(clGetPlatformIDs)                         \
  FUNCTION(clGetPlatformInfo)                        \
  FUNCTION(clGetProgramBuildInfo)                    \
  FUNCTION(clGetProgramInfo)                         \
  FUNCTION(clReleaseCommandQueue)                    \
  FUNCTION(clReleaseContext)                         \
  FUNCTION(clReleaseEvent)                           \
  FUNCTION(clReleaseKernel)                          \
  FUNCTION(clReleaseMemObject)                       \
  FUNCTION(clReleaseProgram)                         \
  FUNCTION(clSetKernelArg)

namespace dunnock::opencl {

/// One OpenCL library's functions, and the devices of all its platforms.
struct Driver {
#define DUNNOCK_DECLARE(name) decltype(&::name) name = nullptr;
  DUNNOCK_OPENCL_FUNCTIONS(DUNNOCK_DECLARE)
#undef DUNNOCK_DECLARE

  std::vector<cl_device_id> devices;
  /// The first, or null.
  cl_device_id gpu = nullptr;
};

/// The first library that has a GPU, or else the first that has a device. If there is none, it
/// throws ErrorKind::Backend.
const Driver& driver();

}  // namespace dunnock::opencl
