// Preloaded over a working driver, it gives that driver the fault that $DRIVER_FAULT names.

#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

enum { kSmallGroup = 24 };

static int has(const char* fault) { return strcmp(getenv("DRIVER_FAULT"), fault) == 0; }

// small_groups: kernels, as built, allow smaller work-groups than the device does.
cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device,
                                cl_kernel_work_group_info name, size_t size, void* value,
                                size_t* written) {
  const cl_int status = REAL(clGetKernelWorkGroupInfo)(kernel, device, name, size, value, written);
  if (has("small_groups") && name == CL_KERNEL_WORK_GROUP_SIZE) *(size_t*)value = kSmallGroup;
  // heavy_windows: only the kernels of windowed products do.
  if (has("heavy_windows") && name == CL_KERNEL_WORK_GROUP_SIZE) {
    static __thread char source[1 << 16];
    cl_program program = NULL;
    clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof(program), &program, NULL);
    clGetProgramInfo(program, CL_PROGRAM_SOURCE, sizeof(source), source, NULL);
    if (strstr(source, "#define IS_WINDOWED 1") != NULL) *(size_t*)value = kSmallGroup;
  }
  return status;
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank,
                              const size_t* offset, const size_t* items, const size_t* group,
                              cl_uint count, const cl_event* earlier, cl_event* event) {
  // late: the device fails after a few runs.
  static int launches = 0;
  if (has("late") && ++launches > 10) return CL_MEM_OBJECT_ALLOCATION_FAILURE;
  if (has("small_groups") && *group > kSmallGroup) return CL_INVALID_WORK_GROUP_SIZE;
  return REAL(clEnqueueNDRangeKernel)(queue, kernel, rank, offset, items, group, count, earlier,
                                      event);
}

// cut_short: every call succeeds, but the commands don't.
cl_int clGetEventInfo(cl_event event, cl_event_info name, size_t size, void* value,
                      size_t* written) {
  const cl_int status = REAL(clGetEventInfo)(event, name, size, value, written);
  if (has("cut_short") && name == CL_EVENT_COMMAND_EXECUTION_STATUS) {
    *(cl_int*)value = CL_OUT_OF_RESOURCES;
  }
  return status;
}

// no_layers: no program builds. one_tile: only the first program does.
cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char** sources,
                                     const size_t* sizes, cl_int* status) {
  static char* first = NULL;
  if (first == NULL) first = strdup(sources[0]);
  const int fails = has("no_layers") || (has("one_tile") && strcmp(sources[0], first) != 0);
  const char* broken = "#error";
  return REAL(clCreateProgramWithSource)(context, count, fails ? &broken : sources, sizes, status);
}
