#include "backends/opencl/device.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <vector>

#include "core/errors.hpp"

namespace dunnock::opencl {
namespace {

// The plug-in is loaded just before its first use.
const pid_t kDriverProcess = getpid();

template <typename Value>
Value property(cl_device_id device, cl_device_info name) {
  Value value{};
  check(driver().clGetDeviceInfo(device, name, sizeof(Value), &value, nullptr),
        "describing a device");
  return value;
}

template <typename Query, typename Object>
std::string words(Query query, Object object, cl_uint name) {
  size_t size = 0;
  check(query(object, name, 0, nullptr, &size), "describing a device");
  std::string found(size + 1, '\0');
  check(query(object, name, size, found.data(), nullptr), "describing a device");
  return found.substr(0, found.find('\0'));
}

std::string words(cl_device_id device, cl_device_info name) {
  return words(driver().clGetDeviceInfo, device, name);
}

/// Null if none matches.
cl_device_id choose(const std::vector<cl_device_id>& devices, const std::string& choice) {
  if (choice.empty()) return driver().gpu != nullptr ? driver().gpu : devices.front();
  // A short number is a place in the list, and a longer one may be a model's.
  const bool is_number =
      choice.size() <= 2 && choice.find_first_not_of("0123456789") == std::string::npos;
  for (size_t index = 0; index < devices.size(); ++index) {
    if (is_number ? choice == std::to_string(index)
                  : words(devices[index], CL_DEVICE_NAME).find(choice) != std::string::npos) {
      return devices[index];
    }
  }
  return nullptr;
}

DeviceLimits limits_of(cl_device_id device) {
  std::vector<size_t> sizes(property<cl_uint>(device, CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS));
  check(driver().clGetDeviceInfo(device, CL_DEVICE_MAX_WORK_ITEM_SIZES,
                                 sizes.size() * sizeof(size_t), sizes.data(), nullptr),
        "describing a device");
  const auto bytes = [&](cl_device_info name) {
    return static_cast<int64_t>(property<cl_ulong>(device, name));
  };
  const size_t group = std::min(sizes[0], property<size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE));
  return {property<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS),
          static_cast<int64_t>(group),
          bytes(CL_DEVICE_LOCAL_MEM_SIZE),
          bytes(CL_DEVICE_MAX_MEM_ALLOC_SIZE),
          (property<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0,
          property<cl_bool>(device, CL_DEVICE_HOST_UNIFIED_MEMORY) == CL_TRUE};
}

}  // namespace

void check(cl_int status, std::string_view action) {
  if (status == CL_SUCCESS) return;
  const bool is_memory = status == CL_MEM_OBJECT_ALLOCATION_FAILURE ||
                         status == CL_OUT_OF_RESOURCES || status == CL_OUT_OF_HOST_MEMORY;
  fail(ErrorKind::Backend, "{} failed with OpenCL error {}{}", action, status,
       is_memory ? ", for lack of memory or other resources" : "");
}

void check(const Event& event, std::string_view action) {
  cl_int state = CL_COMPLETE;
  check(driver().clGetEventInfo(event.get(), CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof(state),
                                &state, nullptr),
        action);
  if (state < 0) check(state, action);
}

bool is_forked() { return getpid() != kDriverProcess; }

void require_unforked() {
  if (!is_forked()) return;
  fail(ErrorKind::Backend,
       "OpenCL can't be used after fork() once the parent process has used it; fork before the "
       "first use, start a new program, or load the model on cpu");
}

Device::Device(const std::string& choice) {
  require_unforked();
  const std::vector<cl_device_id>& devices = driver().devices;
  id_ = choose(devices, choice);
  for (size_t index = 0; index < devices.size(); ++index) {
    listing_ += text("{}{}: {}{}", index == 0 ? "" : "; ", index,
                     words(devices[index], CL_DEVICE_NAME), devices[index] == id_ ? " (used)" : "");
  }
  if (id_ == nullptr) {
    fail(ErrorKind::Backend, "there is no device \"{}\" among {}", choice, listing_);
  }
  if (words(id_, CL_DEVICE_PROFILE) != "FULL_PROFILE") {
    fail(ErrorKind::Backend, "{} has only OpenCL's embedded profile", words(id_, CL_DEVICE_NAME));
  }
  limits_ = limits_of(id_);
  cl_platform_id platform = property<cl_platform_id>(id_, CL_DEVICE_PLATFORM);
  identity_ = text("{}\n{}\n{}\n{}\n", words(id_, CL_DEVICE_NAME), words(id_, CL_DEVICE_VERSION),
                   words(id_, CL_DRIVER_VERSION),
                   words(driver().clGetPlatformInfo, platform, CL_PLATFORM_VERSION));

  const std::array<cl_context_properties, 3> properties{
      CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(platform), 0};
  cl_int status = CL_SUCCESS;
  context_.reset(driver().clCreateContext(properties.data(), 1, &id_, nullptr, nullptr, &status));
  check(status, "opening the device");
  uploads_ = make_queue(false);
}

Queue Device::make_queue(bool timed) const {
  cl_int status = CL_SUCCESS;
  Queue queue(driver().clCreateCommandQueue(context(), id_, timed ? CL_QUEUE_PROFILING_ENABLE : 0,
                                            &status));
  check(status, "making a queue");
  return queue;
}

void Device::require_room(int64_t bytes) const {
  if (bytes > limits_.buffer_bytes) {
    fail(ErrorKind::Backend, "the model needs {} bytes of device memory at once, but may have {}",
         bytes, limits_.buffer_bytes);
  }
}

Memory Device::allocate(int64_t bytes, cl_mem_flags flags) const {
  require_room(bytes);
  cl_int status = CL_SUCCESS;
  // No buffer may be empty.
  cl_mem memory =
      driver().clCreateBuffer(context(), flags, std::max<int64_t>(bytes, 1), nullptr, &status);
  check(status, "allocating device memory");
  return {memory, Releaser<&Driver::clReleaseMemObject>()};
}

Memory Device::upload(std::span<const std::byte> bytes) const {
  Memory memory = allocate(std::ssize(bytes), CL_MEM_READ_ONLY);
  if (bytes.empty()) return memory;
  constexpr std::string_view kAction = "copying weights to the device";
  // It blocks, so that the driver is done with `bytes` whatever fails afterwards.
  cl_event event = nullptr;
  check(driver().clEnqueueWriteBuffer(uploads_.get(), memory.get(), CL_TRUE, 0, bytes.size(),
                                      bytes.data(), 0, nullptr, &event),
        kAction);
  const Event written(event);
  check(driver().clFinish(uploads_.get()), kAction);
  check(written, kAction);
  return memory;
}

}  // namespace dunnock::opencl
