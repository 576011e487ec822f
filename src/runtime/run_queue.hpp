#pragma once

#include <unistd.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

namespace dunnock::runtime {

/// A thread that does jobs in the order in which they come.
class RunQueue {
 public:
  RunQueue();
  RunQueue(const RunQueue&) = delete;
  RunQueue& operator=(const RunQueue&) = delete;
  /// Finishes the jobs first.
  ~RunQueue();

  /// The job must not throw.
  void push(std::function<void()> job);
  /// Returns when no job is left, or at once if a job calls it.
  void wait();

  /// A forked child has the queue but not its thread, so it may neither use nor destroy it.
  [[nodiscard]] bool is_inherited() const { return process_ != getpid(); }

 private:
  void serve();

  pid_t process_ = getpid();
  std::mutex mutex_;
  std::condition_variable changed_;
  /// The one in progress stays at the front.
  std::deque<std::function<void()>> jobs_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace dunnock::runtime
