#pragma once

#include <atomic>
#include <chrono>
#include <exception>
#include <memory>
#include <vector>

#include "core/arithmetic.hpp"

namespace dunnock {

class MemoryAccount;

/// Sees a Team's tasks, to stop or to time a run.
class TaskWatcher {
 public:
  virtual ~TaskWatcher() = default;
  /// On the task's thread. Throwing ends the job. `shared` is whether the job has the pool.
  virtual void before_task(int thread, bool shared) = 0;
  virtual void after_task(int thread, bool shared) = 0;
};

/// Worker threads that help one caller at a time, through a Team.
///
/// Each thread has a range of a job's tasks, takes from its front, and then steals from the back of
/// the others'. So a thread meets the same data in layer after layer, and a caller never waits for
/// a worker that is slow, asleep or lost in a fork, unless it is within a task.
class ThreadPool {
 public:
  /// `threads` counts the caller. Workers are held to `cores`, unless that is empty.
  ThreadPool(int threads, const std::vector<int>& cores, std::chrono::microseconds spin);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  [[nodiscard]] int threads() const { return static_cast<int>(shares_.size()); }

 private:
  friend class Team;
  using TaskCall = void (*)(const void* function, int64_t task, int thread);
  struct Workers;

  /// A thread's part of a job. A cache line takes up to 150 ns to pass between a server's cores, so
  /// one line has all that the thread needs to start, and takes its word that it is done. Lines are
  /// fetched in pairs, so the next is left empty.
  struct alignas(128) Share {
    std::atomic<uint64_t> bounds{0};  ///< The first task in the low half, the end in the high.
    std::atomic<int64_t> unfinished{0};
    TaskCall call = nullptr;
    const void* function = nullptr;
    MemoryAccount* account = nullptr;
    /// Whether any thread has a second task, which a worker might steal.
    std::atomic<bool> has_spare{false};
  };

  void run(int64_t tasks, TaskCall call, const void* function);
  void work_on(Share& share, int thread);
  void steal(int thread);
  void serve(int thread);
  void wake();
  void stop();

  std::vector<Share> shares_;
  std::chrono::microseconds spin_;
  std::unique_ptr<Workers> workers_;
  std::atomic<bool> failed_{false};
  std::exception_ptr failure_;

  alignas(128) std::atomic<bool> taken_{false};

  alignas(128) std::atomic<int> sleepers_{0};
  std::atomic<int> alarm_{0};
  std::atomic<bool> stopping_{false};
};

/// The threads that work on one run: the whole pool, or just the caller while another has it.
class Team {
 public:
  /// The caller alone.
  Team() = default;
  explicit Team(ThreadPool& pool, TaskWatcher* watcher = nullptr)
      : pool_(pool.threads() > 1 ? &pool : nullptr), watcher_(watcher) {}
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team() {
    if (holds_pool_) pool_->taken_.store(false, std::memory_order_release);
  }

  [[nodiscard]] int threads() const { return pool_ == nullptr ? 1 : pool_->threads(); }

  /// Calls function(task, thread) for each task from 0 to `tasks`, and waits for them all. `thread`
  /// is below the pool's count, and no two calls have the same one at once. It allocates nothing.
  /// A hand-off costs up to a microsecond or two, so make small work one task.
  template <typename Function>
  void run(int64_t tasks, const Function& function) {
    const ThreadPool::TaskCall call = [](const void* erased, int64_t task, int thread) {
      (*static_cast<const Function*>(erased))(task, thread);
    };
    if (tasks == 1) {
      call(&function, 0, 0);
    } else {
      run(tasks, call, &function);
    }
  }

 private:
  void run(int64_t tasks, ThreadPool::TaskCall call, const void* function);

  ThreadPool* pool_ = nullptr;
  TaskWatcher* watcher_ = nullptr;
  bool holds_pool_ = false;
};

}  // namespace dunnock
