#pragma once

#include <vector>

#include "core/thread_pool.hpp"
#include "dunnock/session.hpp"

namespace dunnock::runtime {

/// Ends a run when its options say so, and notes when each thread works if the run is observed.
class Watcher final : public TaskWatcher {
 public:
  /// `timed_threads` is 0 for a run that isn't observed.
  Watcher(const RunOptions& options, int timed_threads);

  /// Whether it has anything to do between tasks.
  [[nodiscard]] bool is_needed() const { return can_stop_ || !clocks_.empty(); }

  /// Throws if the run is to end. Only the thread that leads the run calls it.
  void check() const {
    if (can_stop_) check_options();
  }

  /// The threads' shares of the work since the last call. They are valid until the next.
  std::span<const ThreadSpan> take_spans();

  void before_task(int thread, bool shared) override;
  void after_task(int thread, bool shared) override;

 private:
  struct alignas(64) ThreadClock {
    bool worked = false;
    std::chrono::steady_clock::time_point first;
    std::chrono::steady_clock::time_point last;
  };

  void check_options() const;

  const RunOptions& options_;
  bool can_stop_;
  std::vector<ThreadClock> clocks_;
  std::vector<ThreadSpan> spans_;
};

}  // namespace dunnock::runtime
