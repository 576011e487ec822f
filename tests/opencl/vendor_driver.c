// A board's OpenCL library: it has no soname and no symbol versions. It passes each call in
// functions.inc on to the library at the path LOADER. With AS_GPU, it calls each device a GPU.

#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

static void* loader;

__attribute__((constructor)) static void open_loader(void) { loader = dlopen(LOADER, RTLD_NOW); }

typedef int32_t DeviceInfo(void* device, uint32_t name, size_t size, void* value, size_t* written);

static int32_t as_gpu(void* device, uint32_t name, size_t size, void* value, size_t* written) {
  enum { kType = 0x1000, kName = 0x102B, kGpu = 4 };
  DeviceInfo* real = (DeviceInfo*)dlsym(loader, "clGetDeviceInfo");
  const int32_t status = real(device, name, size, value, written);
  if (name == kType) *(uint64_t*)value = kGpu;
  if (name == kName && value != NULL) strncpy(value, "Vendor", size);
  return status;
}

static void* resolve(const char* name) {
  return AS_GPU && strcmp(name, "clGetDeviceInfo") == 0 ? (void*)as_gpu : dlsym(loader, name);
}

#define FUNCTION(name)                                         \
  static void* resolve_##name(void) { return resolve(#name); } \
  void name(void) __attribute__((ifunc("resolve_" #name)));
#include "functions.inc"
