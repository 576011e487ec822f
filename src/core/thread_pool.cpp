#include "core/thread_pool.hpp"

#include <unistd.h>

#include <optional>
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

using Clock = std::chrono::steady_clock;

constexpr uint64_t kEndUnit = uint64_t{1} << 32;
// About a microsecond of spinning between looks at the clock.
constexpr int kSpinsPerCheck = 64;
// Those of the three or four calls that lead to a job.
constexpr int kCallerStackBytes = 512;

// Longer than the usual gap between two jobs of a run.
constexpr std::chrono::microseconds kSpinBeforeYield{20};
// After this long, a waiting caller lets a worker that shares its core finish.
constexpr std::chrono::microseconds kWaitBeforeYield{100};

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#else
  // `yield` takes no time on a core that has one thread. This drains the pipeline, as `pause` does.
  asm volatile("isb");
#endif
}

void fetch_to_write(const void* address) {
#if defined(__x86_64__)
  asm volatile("prefetchw (%0)" : : "r"(address));
#else
  __builtin_prefetch(address, 1);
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
    : shares_(threads), spin_(spin), workers_(std::make_unique<Workers>()) {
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
  MemoryAccount* const account = MemoryScope::current();
  for (Share& share : shares_) fetch_to_write(&share);
  int64_t first = 0;
  for (int thread = 0; thread < threads(); ++thread) {
    const int64_t end = divide_up(tasks * (thread + 1), threads());
    if (end == first) continue;
    Share& share = shares_[thread];
    share.call = call;
    share.function = function;
    share.account = account;
    share.has_spare.store(tasks > threads(), std::memory_order_relaxed);
    share.unfinished.store(end - first, std::memory_order_relaxed);
    share.bounds.store(std::exchange(first, end) + end * kEndUnit, std::memory_order_release);
  }
  if (sleepers_.load(std::memory_order_relaxed) > 0 && sleepers_.exchange(0) > 0) wake();
  work_on(shares_[0], 0);
  steal(0);
  std::optional<Clock::time_point> patience;  // Most waits end before the clock is looked at.
  for (unsigned spins = 1;; ++spins) {
    // With no branch between them, the lines are all fetched at once.
    int64_t unfinished = 0;
    for (const Share& share : shares_)
      unfinished |= share.unfinished.load(std::memory_order_acquire);
    if (unfinished == 0) break;
    if (spins % kSpinsPerCheck != 0) {
      relax();
    } else if (!patience) {
      patience = Clock::now() + kWaitBeforeYield;
    } else if (Clock::now() >= *patience) {
      std::this_thread::yield();
    }
  }
  if (failed_.load(std::memory_order_relaxed)) {
    failed_.store(false, std::memory_order_relaxed);
    std::rethrow_exception(std::exchange(failure_, nullptr));
  }
}

// A job can't end while one of its tasks is claimed and not yet counted, so a share's call is safe
// to read after a claim, and only then.
void ThreadPool::work_on(Share& share, int thread) {
  int64_t done = 0;
  for (int64_t task = 0; (task = claim(share.bounds, &share == &shares_[thread])) >= 0; ++done) {
    if (failed_.load(std::memory_order_relaxed)) continue;
    // The function is on the caller's stack, and so is most of what it refers to, just above it.
    for (int offset = 0; offset < kCallerStackBytes; offset += 64) {
      __builtin_prefetch(static_cast<const char*>(share.function) + offset);
    }
    try {
      const MemoryScope scope(share.account);
      share.call(share.function, task, thread);
    } catch (...) {
      if (!failed_.exchange(true)) failure_ = std::current_exception();
    }
  }
  if (done > 0) share.unfinished.fetch_sub(done, std::memory_order_release);
}

// It stops as soon as the thread has work of its own again, from the next job.
void ThreadPool::steal(int thread) {
  for (const Share& share : shares_) __builtin_prefetch(&share);
  for (int step = 1; step < threads(); ++step) {
    if (has_tasks(shares_[thread].bounds.load(std::memory_order_relaxed))) return;
    work_on(shares_[(thread + step) % threads()], thread);
  }
}

// A worker that falls asleep just as a job starts misses it. That costs only speed: the caller
// steals its tasks, and the next job wakes it.
void ThreadPool::serve(int thread) {
  const FloatMode mode;
  Share& own = shares_[thread];
  Clock::time_point deadline = Clock::now() + spin_;
  for (unsigned spins = 1;; ++spins) {
    if (has_tasks(own.bounds.load(std::memory_order_relaxed))) {
      const bool steals = own.has_spare.load(std::memory_order_relaxed);
      work_on(own, thread);
      if (steals) steal(thread);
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
