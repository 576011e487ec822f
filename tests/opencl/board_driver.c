// Preloaded over a working driver, it makes that look like a Mali's, with the extensions that
// $BOARD_EXTENSIONS lists. It has the embedded profile, and says on standard error what it imports.

#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl_ext.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

static int has(const char* extension) {
  return strstr(getenv("BOARD_EXTENSIONS"), extension) != NULL;
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t size, void* value,
                       size_t* written) {
  const char* words = name == CL_DEVICE_NAME         ? "Mali-G610"
                      : name == CL_DEVICE_PROFILE    ? "EMBEDDED_PROFILE"
                      : name == CL_DEVICE_EXTENSIONS ? getenv("BOARD_EXTENSIONS")
                                                     : NULL;
  if (words != NULL) {
    if (written != NULL) *written = strlen(words) + 1;
    if (value != NULL) strncpy(value, words, size);
    return CL_SUCCESS;
  }
  const cl_int status = REAL(clGetDeviceInfo)(device, name, size, value, written);
  if (name == CL_DEVICE_TYPE) *(cl_device_type*)value = CL_DEVICE_TYPE_GPU;
  if (name == CL_DEVICE_SINGLE_FP_CONFIG && has("truncates"))
    *(cl_device_fp_config*)value = CL_FP_ROUND_TO_ZERO;
  return status;
}

#define PRODUCTS "(a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w)"

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char** sources,
                                     const size_t* sizes, cl_int* status) {
  const char* all[] = {
      has("dot_product_int8") ? "static int arm_dot(char4 a, char4 b) { return " PRODUCTS "; }\n"
                              : "\n",
      has("dot_product_accumulate_int8")
          ? "static int arm_dot_acc(char4 a, char4 b, int c) { return (uint)c + " PRODUCTS "; }\n"
          : "\n",
      has("cles_khr_int64") ? "\n" : "#define long no_such_type\n#define ulong no_such_type\n",
      sources[0]};
  return count == 1 && sizes == NULL
             ? REAL(clCreateProgramWithSource)(context, 4, all, NULL, status)
             : NULL;
}

static cl_mem import(cl_context context, cl_mem_flags flags,
                     const cl_import_properties_arm* properties, void* memory, size_t size,
                     cl_int* status) {
  const int is_dma = properties != NULL && properties[1] == CL_IMPORT_TYPE_DMA_BUF_ARM;
  if (is_dma && properties[2] != 0 && has("old")) return NULL;
  fputs(is_dma ? "imported a dma_buf\n" : "imported host memory\n", stderr);
  if (is_dma) memory = mmap(NULL, size, PROT_READ, MAP_SHARED, *(int*)memory, 0);
  return clCreateBuffer(context, flags | CL_MEM_USE_HOST_PTR, size, memory, status);
}

void* clGetExtensionFunctionAddressForPlatform(cl_platform_id platform, const char* name) {
  return strcmp(name, "clImportMemoryARM") == 0
             ? (void*)import
             : REAL(clGetExtensionFunctionAddressForPlatform)(platform, name);
}
