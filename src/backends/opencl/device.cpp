#include "backends/opencl/device.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <map>
#include <mutex>
#include <tuple>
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

bool has_extension(cl_device_id device, std::string_view name) {
  return text(" {} ", words(device, CL_DEVICE_EXTENSIONS)).find(text(" {} ", name)) !=
         std::string::npos;
}

bool is_embedded(cl_device_id device) { return words(device, CL_DEVICE_PROFILE) != "FULL_PROFILE"; }

/// What the kernels need, that the embedded profile doesn't promise. Null if the device has it all.
const char* missing_feature(cl_device_id device) {
  const auto floats = property<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG);
  if (property<cl_bool>(device, CL_DEVICE_COMPILER_AVAILABLE) != CL_TRUE) return "a compiler";
  if ((floats & CL_FP_ROUND_TO_NEAREST) == 0) return "floats that round to nearest";
  if ((floats & CL_FP_INF_NAN) == 0) return "infinities and NaN";
  if (property<size_t>(device, CL_DEVICE_MAX_PARAMETER_SIZE) < kParameterBytes) {
    return "room for 1,024 bytes of a kernel's arguments";
  }
  return nullptr;
}

DotProduct dot_product_of(cl_device_id device) {
  if (has_extension(device, "cl_arm_integer_dot_product_accumulate_int8")) {
    return DotProduct::ArmAccumulating;
  }
  if (has_extension(device, "cl_arm_integer_dot_product_int8")) return DotProduct::Arm;
  const bool is_recent = words(device, CL_DEVICE_VERSION).starts_with("OpenCL 3");
  return is_recent && has_extension(device, "cl_khr_integer_dot_product") ? DotProduct::Khronos
                                                                          : DotProduct::Plain;
}

Memory own(cl_mem memory) {
  return memory == nullptr ? nullptr : Memory(memory, Releaser<&Driver::clReleaseMemObject>());
}

/// Models share one while any of them lives, since it may take a fifth of a second to make.
SharedContext context_for(cl_device_id device, cl_platform_id platform) {
  static std::mutex mutex;
  static std::map<cl_device_id, SharedContext::weak_type> contexts;
  const std::scoped_lock lock(mutex);
  if (SharedContext context = contexts[device].lock()) return context;
  const std::array<cl_context_properties, 3> properties{
      CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(platform), 0};
  cl_int status = CL_SUCCESS;
  cl_context made =
      driver().clCreateContext(properties.data(), 1, &device, nullptr, nullptr, &status);
  check(status, "opening the device");
  SharedContext context(made, Releaser<&Driver::clReleaseContext>());
  contexts[device] = context;
  return context;
}

Queue queue_for(cl_context context, cl_device_id device, bool timed) {
  cl_int status = CL_SUCCESS;
  Queue queue(driver().clCreateCommandQueue(context, device, timed ? CL_QUEUE_PROFILING_ENABLE : 0,
                                            &status));
  check(status, "making a queue");
  return queue;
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
  const bool has_images = property<cl_bool>(device, CL_DEVICE_IMAGE_SUPPORT) == CL_TRUE;
  const size_t pixels = has_images ? property<size_t>(device, CL_DEVICE_IMAGE_MAX_BUFFER_SIZE) : 0;
  return {property<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS),
          static_cast<int64_t>(std::bit_floor(group)),
          bytes(CL_DEVICE_LOCAL_MEM_SIZE),
          bytes(CL_DEVICE_MAX_MEM_ALLOC_SIZE),
          static_cast<int64_t>(pixels),
          property<cl_bool>(device, CL_DEVICE_HOST_UNIFIED_MEMORY) == CL_TRUE,
          !is_embedded(device) || has_extension(device, "cles_khr_int64"),
          has_extension(device, "cl_khr_fp16"),
          has_extension(device, "cl_nv_compiler_options"),
          dot_product_of(device)};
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
  if (const char* missing = missing_feature(id_)) {
    fail(ErrorKind::Backend, "{} lacks {}", words(id_, CL_DEVICE_NAME), missing);
  }
  limits_ = limits_of(id_);
  const char* forced = secure_getenv("DUNNOCK_OPENCL_PROFILE");
  if (const std::string_view said = forced == nullptr ? "" : forced; !said.empty()) {
    const size_t colon = said.find(':');
    profile_ = profile_named(said.substr(0, colon));
    if (colon != std::string_view::npos) {
      forced_choice_ = static_cast<uint8_t>(std::strtoul(forced + colon + 1, nullptr, 10));
    }
  } else {
    profile_ =
        profile_for(words(id_, CL_DEVICE_NAME),
                    (property<cl_device_type>(id_, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0,
                    property<cl_device_local_mem_type>(id_, CL_DEVICE_LOCAL_MEM_TYPE) == CL_LOCAL,
                    is_embedded(id_));
  }
  listing_ += text("; kernels fitted to the profile {}", profile_.name);
  cl_platform_id platform = property<cl_platform_id>(id_, CL_DEVICE_PLATFORM);
  const auto importer = [&](std::string_view extension) {
    return reinterpret_cast<decltype(import_host_)>(
        has_extension(id_, extension)
            ? driver().clGetExtensionFunctionAddressForPlatform(platform, "clImportMemoryARM")
            : nullptr);
  };
  import_host_ = importer("cl_arm_import_memory_host");
  import_dma_ = importer("cl_arm_import_memory_dma_buf");
  identity_ = text("{}\n{}\n{}\n{}\n", words(id_, CL_DEVICE_NAME), words(id_, CL_DEVICE_VERSION),
                   words(id_, CL_DRIVER_VERSION),
                   words(driver().clGetPlatformInfo, platform, CL_PLATFORM_VERSION));

  opened_ = std::make_unique<std::shared_future<Opened>>(std::async([id = id_, platform] {
    const SharedContext context = context_for(id, platform);
    return Opened{context, queue_for(context.get(), id, false)};
  }));
}

Device::~Device() {
  // A child can't wait for its parent's thread.
  if (is_forked()) std::ignore = opened_.release();
}

Queue Device::make_queue(bool timed) const { return queue_for(context(), id_, timed); }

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
  return own(memory);
}

Memory Device::upload(std::span<const std::byte> bytes) const {
  Memory memory = allocate(std::ssize(bytes), CL_MEM_READ_ONLY);
  write(memory, bytes);
  return memory;
}

void Device::write(const Memory& memory, std::span<const std::byte> bytes) const {
  if (bytes.empty()) return;
  constexpr std::string_view kAction = "copying weights to the device";
  // It blocks, so that the driver is done with `bytes` whatever fails afterwards.
  cl_event event = nullptr;
  cl_command_queue queue = opened_->get().uploads.get();
  check(driver().clEnqueueWriteBuffer(queue, memory.get(), CL_TRUE, 0, bytes.size(), bytes.data(),
                                      0, nullptr, &event),
        kAction);
  const Event written(event);
  check(driver().clFinish(queue), kAction);
  check(written, kAction);
}

Memory Device::image_of(const Memory& buffer, cl_channel_type type, int64_t pixels) const {
  const cl_image_format format{CL_RGBA, type};
  cl_image_desc shape{};
  shape.image_type = CL_MEM_OBJECT_IMAGE1D_BUFFER;
  shape.image_width = pixels;
  shape.buffer = buffer.get();
  cl_int status = CL_SUCCESS;
  cl_mem image =
      driver().clCreateImage(context(), CL_MEM_READ_ONLY, &format, &shape, nullptr, &status);
  check(status, "making an image");
  return {image, [buffer](cl_mem made) { Releaser<&Driver::clReleaseMemObject>()(made); }};
}

Memory Device::borrow(std::span<const std::byte> bytes) const {
  // Where caches aren't coherent, the driver keeps them so by whole lines.
  constexpr uintptr_t kLine = 64;
  void* data = const_cast<std::byte*>(bytes.data());
  if (!limits_.shares_host_memory || reinterpret_cast<uintptr_t>(data) % kLine != 0) return nullptr;
  return own(import_host_ != nullptr
                 ? import_host_(context(), CL_MEM_READ_ONLY, nullptr, data, bytes.size(), nullptr)
                 : driver().clCreateBuffer(context(), CL_MEM_READ_ONLY | CL_MEM_USE_HOST_PTR,
                                           bytes.size(), data, nullptr));
}

Memory Device::borrow(int descriptor, size_t bytes) const {
  if (import_dma_ == nullptr) return nullptr;
  // The host may have written to it too. Drivers that predate the second property see to that
  // unasked, and refuse it.
  std::array<cl_import_properties_arm, 5> properties{
      CL_IMPORT_TYPE_ARM, CL_IMPORT_TYPE_DMA_BUF_ARM,
      CL_IMPORT_DMA_BUF_DATA_CONSISTENCY_WITH_HOST_ARM, CL_TRUE, 0};
  const auto import = [&] {
    return own(
        import_dma_(context(), CL_MEM_READ_ONLY, properties.data(), &descriptor, bytes, nullptr));
  };
  if (Memory memory = import()) return memory;
  properties[2] = 0;
  return import();
}

}  // namespace dunnock::opencl
