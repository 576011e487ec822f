#include "runtime/watcher.hpp"

#include <utility>

#include "core/errors.hpp"

namespace dunnock::runtime {

using Clock = std::chrono::steady_clock;

Watcher::Watcher(const RunOptions& options, int timed_threads)
    : options_(options),
      can_stop_(options.stop.stop_possible() || options.deadline || options.cancelled),
      clocks_(timed_threads) {}

void Watcher::check_options() const {
  if (options_.stop.stop_requested() || (options_.cancelled && options_.cancelled())) {
    fail(ErrorKind::Cancelled, "the run was cancelled");
  }
  if (options_.deadline && Clock::now() >= *options_.deadline) {
    fail(ErrorKind::Deadline, "the run passed its deadline");
  }
}

std::span<const ThreadSpan> Watcher::take_spans() {
  spans_.clear();
  for (int thread = 0; thread < std::ssize(clocks_); ++thread) {
    ThreadClock& clock = clocks_[thread];
    if (std::exchange(clock.worked, false)) {
      spans_.push_back({thread, clock.first, clock.last - clock.first});
    }
  }
  return spans_;
}

void Watcher::before_task(int thread, bool shared) {
  if (thread == 0) check();
  if (shared && !clocks_.empty() && !std::exchange(clocks_[thread].worked, true)) {
    clocks_[thread].first = Clock::now();
  }
}

void Watcher::after_task(int thread, bool shared) {
  if (shared && !clocks_.empty()) clocks_[thread].last = Clock::now();
}

}  // namespace dunnock::runtime
