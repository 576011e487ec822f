#include "core/thread_pool.hpp"

#include <unistd.h>

#include <system_error>
#include <thread>
#include <utility>

#include "core/errors.hpp"
#include "core/float_mode.hpp"
#include "core/memory.hpp"
#include "platform/cores.hpp"
#include "platform/futex.hpp"

namespace dunnock {
namespace {

constexpr uint64_t kEndUnit = uint64_t{1} << 32;
// About a microsecond of spinning between looks at the clock.
constexpr int kSpinsPerCheck = 64;
// After this many spins, a waiting caller lets a worker that shares its core finish.
constexpr int kSpinsBeforeYield = 4096;

// Longer than the usual gap between two jobs of a run.
constexpr std::chrono::microseconds kSpinBeforeYield{20};

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#else
  asm volatile("yield");
#endif
}

bool has_tasks(uint64_t bounds) { return bounds % kEndUnit < bounds / kEndUnit; }

/// Claims the range's first or last task, or returns -1.
int64_t claim(std::atomic<uint64_t>& range, bool first) {
  uint64_t bounds = range.load(std::memory_order_relaxed);
  while (has_tasks(bounds)) {
    if (range.compare_exchange_weak(bounds, first ? bounds + 1 : bounds - kEndUnit,
                                    std::memory_order_acquire, std::memory_order_relaxed)) {
      return static_cast<int64_t>(first ? bounds % kEndUnit : bounds / kEndUnit - 1);
    }
  }
  return -1;
}

}  // namespace

struct ThreadPool::Workers {
  std::vector<std::thread> threads;
  pid_t process = getpid();
};

ThreadPool::ThreadPool(int threads, const std::vector<int>& cores, std::chrono::microseconds spin)
    : ranges_(threads), spin_(spin), workers_(std::make_unique<Workers>()) {
  try {
    for (int thread = 1; thread < threads; ++thread) {
      std::thread& worker = workers_->threads.emplace_back([this, thread] { serve(thread); });
      if (!cores.empty()) platform::set_affinity(worker, cores);
    }
  } catch (const std::exception& error) {
    stop();
    fail(ErrorKind::Limit, "can't start {} threads: {}", threads, error.what());
  }
}

ThreadPool::~ThreadPool() {
  if (workers_->process == getpid()) {
    stop();
  } else {
    std::ignore = workers_.release();  // A forked child has the handles, but no threads to join.
  }
}

void ThreadPool::stop() {
  stopping_.store(true);
  wake();
  for (std::thread& worker : workers_->threads) worker.join();
}

void ThreadPool::wake() {
  alarm_.fetch_add(1);
  platform::futex_wake_all(alarm_);
}

void ThreadPool::run(int64_t tasks, TaskCall call, const void* function) {
  if (tasks >= INT32_MAX) fail(ErrorKind::Limit, "a workload has {} tasks", tasks);
  call_ = call;
  function_ = function;
  account_ = MemoryScope::current();
  unfinished_.store(tasks, std::memory_order_relaxed);
  for (int thread = threads() - 1; thread >= 0; --thread) {
    const uint64_t first = divide_up(tasks * thread, threads());
    const uint64_t end = divide_up(tasks * (thread + 1), threads());
    ranges_[thread].bounds.store(first + end * kEndUnit, std::memory_order_release);
  }
  if (sleepers_.load(std::memory_order_relaxed) > 0 && sleepers_.exchange(0) > 0) wake();
  work(0);
  for (int spins = 0; unfinished_.load(std::memory_order_acquire) != 0;) {
    if (spins < kSpinsBeforeYield) {
      ++spins;
      relax();
    } else {
      std::this_thread::yield();
    }
  }
  if (failed_.load(std::memory_order_relaxed)) {
    failed_.store(false, std::memory_order_relaxed);
    std::rethrow_exception(std::exchange(failure_, nullptr));
  }
}

// A job can't end while one of its tasks is claimed and not yet counted, so call_ and function_
// are safe to read after a claim, and only then.
void ThreadPool::work(int thread) {
  int64_t done = 0;
  for (int step = 0; step < threads(); ++step) {
    std::atomic<uint64_t>& range = ranges_[(thread + step) % threads()].bounds;
    for (int64_t task = 0; (task = claim(range, step == 0)) >= 0; ++done) {
      if (failed_.load(std::memory_order_relaxed)) continue;
      try {
        const MemoryScope scope(account_);
        call_(function_, task, thread);
      } catch (...) {
        if (!failed_.exchange(true)) failure_ = std::current_exception();
      }
    }
  }
  if (done > 0) unfinished_.fetch_sub(done, std::memory_order_release);
}

// A worker that falls asleep just as a job starts misses it. That costs only speed: the caller
// steals its tasks, and the next job wakes it.
void ThreadPool::serve(int thread) {
  using Clock = std::chrono::steady_clock;
  const FloatMode mode;
  Clock::time_point deadline = Clock::now() + spin_;
  for (unsigned spins = 1;; ++spins) {
    if (has_tasks(ranges_[thread].bounds.load(std::memory_order_relaxed))) {
      work(thread);
      deadline = Clock::now() + spin_;
    } else if (spins % kSpinsPerCheck != 0) {
      relax();
    } else {
      const int alarm = alarm_.load();
      if (stopping_.load()) return;
      if (const Clock::time_point now = Clock::now(); now < deadline) {
        // The caller, or another program, may be waiting for this very core.
        if (deadline - now < spin_ - kSpinBeforeYield) std::this_thread::yield();
        continue;
      }
      sleepers_.fetch_add(1);
      platform::futex_wait(alarm_, alarm);
      deadline = Clock::now() + spin_;
    }
  }
}

void Team::run(int64_t tasks, ThreadPool::TaskCall call, const void* function) {
  if (tasks <= 0) return;
  if (!holds_pool_ && pool_ != nullptr) {
    holds_pool_ = !pool_->taken_.exchange(true, std::memory_order_acquire);
  }
  const auto watched = [this, call, function](int64_t task, int thread) {
    watcher_->before_task(thread, holds_pool_);
    call(function, task, thread);
    watcher_->after_task(thread, holds_pool_);
  };
  if (watcher_ != nullptr) {
    function = &watched;
    call = [](const void* erased, int64_t task, int thread) {
      (*static_cast<decltype(watched)*>(erased))(task, thread);
    };
  }
  if (holds_pool_) {
    pool_->run(tasks, call, function);
  } else {
    for (int64_t task = 0; task < tasks; ++task) call(function, task, 0);
  }
}

}  // namespace dunnock
