#pragma once

// An OpenCL device, its limits and its memory. Every failure throws ErrorKind::Backend.

#include <future>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "backends/opencl/driver.hpp"
#include "backends/opencl/profile.hpp"
#include "core/arithmetic.hpp"

namespace dunnock::opencl {

/// Throws, unless the status is a success, that `action` failed and why.
void check(cl_int status, std::string_view action);

/// Whether this process was forked from the one that started the drivers. It has their objects and
/// locks but not their threads, so any call to them may hang, and none is made.
bool is_forked();
void require_unforked();

template <auto Release>
struct Releaser {
  void operator()(auto* object) const {
    if (!is_forked()) (driver().*Release)(object);
  }
};
template <typename Pointer, auto Release>
using Handle = std::unique_ptr<std::remove_pointer_t<Pointer>, Releaser<Release>>;

using Queue = Handle<cl_command_queue, &Driver::clReleaseCommandQueue>;
using ProgramHandle = Handle<cl_program, &Driver::clReleaseProgram>;
using Event = Handle<cl_event, &Driver::clReleaseEvent>;
using SharedContext = std::shared_ptr<std::remove_pointer_t<cl_context>>;
using Memory = std::shared_ptr<std::remove_pointer_t<cl_mem>>;

/// What lies in a buffer from an offset on.
struct BufferPart {
  Memory memory;
  int64_t offset = 0;
};

/// As `check`, for a command that has ended. A driver may say only here that it cut one short.
void check(const Event& event, std::string_view action);

/// What a kernel's arguments may take.
inline constexpr size_t kParameterBytes = 1024;

/// How a device multiplies four bytes by four and adds them up.
enum class DotProduct { Plain, Khronos, Arm, ArmAccumulating };

/// What a device reports.
struct DeviceLimits {
  int64_t compute_units = 1;
  /// A power of two.
  int64_t group_size = 1;
  int64_t local_bytes = 0;
  int64_t buffer_bytes = 0;
  /// In an image of a buffer, or 0 if it has no images.
  int64_t image_pixels = 0;
  bool shares_host_memory = false;
  bool has_longs = false;
  bool has_half_arithmetic = false;
  /// Whether its compiler can be told how many registers an item may have.
  bool takes_register_count = false;
  DotProduct dot_product = DotProduct::Plain;
};

/// Any thread may use it.
class Device {
 public:
  /// `choice` is as Options::device. The context is made in the background, while a load goes on to
  /// optimise its graph, and whatever first needs it throws if that has failed.
  explicit Device(const std::string& choice);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  [[nodiscard]] cl_device_id id() const { return id_; }
  [[nodiscard]] cl_context context() const { return opened_->get().context.get(); }
  [[nodiscard]] const DeviceLimits& limits() const { return limits_; }
  [[nodiscard]] const Profile& profile() const { return profile_; }
  /// The one of tuning's choices that $DUNNOCK_OPENCL_PROFILE gives every layer, if it does.
  [[nodiscard]] std::optional<int> forced_choice() const { return forced_choice_; }
  /// The device, its platform and its driver's version.
  [[nodiscard]] const std::string& identity() const { return identity_; }
  /// Every device there is, with this one marked.
  [[nodiscard]] const std::string& listing() const { return listing_; }

  [[nodiscard]] Queue make_queue(bool timed) const;
  /// Throws if a buffer of this size is more than the device allows.
  void require_room(int64_t bytes) const;
  [[nodiscard]] Memory allocate(int64_t bytes, cl_mem_flags flags = CL_MEM_READ_WRITE) const;
  /// A read-only copy, which has reached the device.
  [[nodiscard]] Memory upload(std::span<const std::byte> bytes) const;
  /// Returns once the bytes have reached the device.
  void write(const Memory& memory, std::span<const std::byte> bytes) const;
  /// A read-only image of a buffer, with four elements of this type in each pixel. It keeps the
  /// buffer alive.
  [[nodiscard]] Memory image_of(const Memory& buffer, cl_channel_type type, int64_t pixels) const;
  /// The host's own bytes as a read-only buffer. Null if the device can't read them where they are.
  [[nodiscard]] Memory borrow(std::span<const std::byte> bytes) const;
  /// Likewise for all of a dma_buf.
  [[nodiscard]] Memory borrow(int descriptor, size_t bytes) const;

 private:
  struct Opened {
    SharedContext context;
    Queue uploads;
  };

  cl_device_id id_ = nullptr;
  DeviceLimits limits_;
  Profile profile_;
  std::optional<int> forced_choice_;
  /// Each is null unless the device imports that kind of memory.
  decltype(&clImportMemoryARM) import_host_ = nullptr;
  decltype(&clImportMemoryARM) import_dma_ = nullptr;
  std::string identity_;
  std::string listing_;
  std::unique_ptr<std::shared_future<Opened>> opened_;
};

}  // namespace dunnock::opencl
