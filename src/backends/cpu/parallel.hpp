#pragma once

#include <algorithm>

#include "core/thread_pool.hpp"

namespace dunnock::cpu {

/// Divides `count` like items into tasks that are each worth a hand-off.
class Split {
 public:
  /// `cycles` is a rough cost of one item.
  Split(int64_t count, double cycles, int threads) : count_(count) {
    const double worthwhile = static_cast<double>(count) * cycles / kCyclesPerTask;
    const double most = threads == 1 ? 1 : threads * kTasksPerThread;
    tasks_ = static_cast<int64_t>(std::clamp(worthwhile, 1.0, most));
    if (tasks_ > threads) tasks_ -= tasks_ % threads;
    tasks_ = std::min(tasks_, count);
  }

  [[nodiscard]] int64_t tasks() const { return tasks_; }

  /// Calls function(first, end, thread) for each task's range of items.
  template <typename Function>
  void run(Team& team, const Function& function) const {
    team.run(tasks_, [&](int64_t task, int thread) {
      function(count_ * task / tasks_, count_ * (task + 1) / tasks_, thread);
    });
  }

 private:
  // A hand-off, and fetching the data from another core's cache, cost a good part of this, which
  // is 2 to 4 microseconds. It is an estimate, and follows from no sum.
  static constexpr double kCyclesPerTask = 8000;
  // Enough that a fast core can take over a slow one's share by quarters.
  static constexpr int kTasksPerThread = 4;

  int64_t count_;
  int64_t tasks_;
};

}  // namespace dunnock::cpu
