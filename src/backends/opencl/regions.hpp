#pragma once

#include "backends/opencl/commands.hpp"
#include "backends/opencl/schedule.hpp"

namespace dunnock::opencl {

/// One session's memory for a subgraph, which all its schedules share, and what crosses to and from
/// the host. A run calls `upload`, launches its kernels, and calls `download` and then `release`.
class Regions {
 public:
  /// Both must outlive it.
  Regions(const Subgraph& subgraph, Commands& commands);
  Regions(const Regions&) = delete;
  Regions& operator=(const Regions&) = delete;
  ~Regions();

  void reserve(const Schedule& schedule);
  /// Its commands are of stage 0.
  void upload(const std::shared_ptr<const Schedule>& schedule, const Arguments& arguments);
  /// By the latest upload.
  [[nodiscard]] int64_t sent_bytes() const { return sent_bytes_; }
  /// The buffer that a place is in for this run, and its offset there.
  [[nodiscard]] std::pair<const Memory&, int64_t> locate(const Place& place) const;
  /// Waits for the kernels, and throws if one has found a fault.
  void download(const std::shared_ptr<const Schedule>& schedule, const Arguments& arguments,
                int stage);
  /// Lets go of the caller's memory, which no command may still be using.
  void release();

 private:
  class Mapping;
  struct Region {
    Memory memory;
    int64_t bytes = 0;
    /// For a device with memory of its own, pinned host memory through which it is copied.
    std::unique_ptr<Mapping> staging;
  };

  [[nodiscard]] BufferPart borrow(std::span<const std::byte> bytes) const;
  void send_inputs(const Schedule& schedule, const Arguments& arguments, int64_t end);

  const Subgraph& subgraph_;
  const Device& device_;
  Commands& commands_;
  std::array<Region, kCaches> regions_;
  /// The inputs that the device reads where they are.
  std::vector<BufferPart> loans_;
  /// By growth, for this run.
  std::vector<BufferPart> caches_;
  /// The schedule whose known inputs are on the device.
  std::shared_ptr<const Schedule> sent_;
  int64_t sent_bytes_ = 0;
  bool has_clear_report_ = false;
};

}  // namespace dunnock::opencl
