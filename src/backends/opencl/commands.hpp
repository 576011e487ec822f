#pragma once

#include <chrono>

#include "backends/opencl/device.hpp"

namespace dunnock::opencl {

/// A session's queue, and the events of its latest run, which come in stages.
class Commands {
 public:
  explicit Commands(const Device& device) : device_(device), queue_(device.make_queue(false)) {}
  Commands(const Commands&) = delete;
  Commands& operator=(const Commands&) = delete;
  ~Commands() { drain(); }

  [[nodiscard]] cl_command_queue queue() const { return (timed_ ? timed_queue_ : queue_).get(); }

  void begin(bool timed);
  /// Calls enqueue(queue, event), and keeps the event if it will be looked at.
  template <typename Enqueue>
  void submit(int stage, bool is_last, std::string_view action, const Enqueue& enqueue) {
    cl_event event = nullptr;
    // Each event takes the host some time, so a separate card is asked only for the last.
    const bool is_kept = timed_ || is_last || device_.limits().shares_host_memory;
    check(enqueue(queue(), is_kept ? &event : nullptr), action);
    if (is_kept) events_.emplace_back(stage, Event(event));
  }
  /// Waits for all that is in the queue, and throws if any of it has failed.
  void finish() const;
  /// Only waits, so that nothing is left using memory.
  void drain() const noexcept;

  struct Span {
    int stage = 0;
    /// From the first command's being queued.
    std::chrono::nanoseconds start{};
    std::chrono::nanoseconds duration{};
  };
  /// For each stage of a timed run that had commands.
  [[nodiscard]] std::vector<Span> spans() const;

 private:
  const Device& device_;
  Queue queue_;
  /// Timing slows some drivers down, so it has a queue of its own.
  Queue timed_queue_;
  bool timed_ = false;
  std::vector<std::pair<int, Event>> events_;
};

}  // namespace dunnock::opencl
