#pragma once

// An OpenCL device, its limits and its memory. Every failure throws ErrorKind::Backend.

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "backends/opencl/driver.hpp"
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
using Memory = std::shared_ptr<std::remove_pointer_t<cl_mem>>;

/// As `check`, for a command that has ended. A driver may say only here that it cut one short.
void check(const Event& event, std::string_view action);

struct DeviceLimits {
  int64_t compute_units = 1;
  int64_t group_size = 1;
  int64_t local_bytes = 0;
  int64_t buffer_bytes = 0;
  bool is_gpu = false;
  bool shares_host_memory = false;
};

/// Any thread may use it.
class Device {
 public:
  /// `choice` is as Options::device.
  explicit Device(const std::string& choice);

  [[nodiscard]] cl_device_id id() const { return id_; }
  [[nodiscard]] cl_context context() const { return context_.get(); }
  [[nodiscard]] const DeviceLimits& limits() const { return limits_; }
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

 private:
  cl_device_id id_ = nullptr;
  DeviceLimits limits_;
  std::string identity_;
  std::string listing_;
  Handle<cl_context, &Driver::clReleaseContext> context_;
  Queue uploads_;
};

}  // namespace dunnock::opencl
