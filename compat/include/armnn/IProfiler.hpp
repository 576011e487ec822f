#pragma once

#include <atomic>
#include <chrono>
#include <iostream>
#include <mutex>
#include <numeric>

#include "armnn/detail/run_times.hpp"

namespace armnn {

namespace detail {
class Runner;
}

/// The times of one network's runs, from any thread. They build up for as long as it is enabled.
class IProfiler {
 public:
  void EnableProfiling(bool enabled) { enabled_ = enabled; }
  bool IsProfilingEnabled() const { return enabled_; }

  /// Writes JSON in Arm NN's layout, with an event for each of Dunnock's workloads.
  void Print(std::ostream& stream) const {
    const std::lock_guard lock(mutex_);
    stream << detail::to_json(times_);
  }

  /// Writes a line for the whole run, and one for each workload.
  void AnalyzeEventsAndWriteResults(std::ostream& stream) const {
    const auto write = [&](const detail::RunTimes::Series& series) {
      const auto& all = series.durations;
      if (all.empty()) return;
      const auto total = std::accumulate(all.begin(), all.end(), std::chrono::nanoseconds());
      stream << all.size() << '\t' << detail::microseconds(total / std::ssize(all)) << '\t'
             << detail::microseconds(total) << '\t' << series.label << '\n';
    };
    const std::lock_guard lock(mutex_);
    stream << "Count\tMean (us)\tTotal (us)\tName\n";
    write(times_.runs);
    for (const auto& [id, series] : times_.workloads) write(series);
  }

 private:
  friend class detail::Runner;

  void add(const dunnock::WorkloadEvent& event) {
    const std::lock_guard lock(mutex_);
    times_.add(event);
  }
  void add_run(std::chrono::nanoseconds duration) {
    const std::lock_guard lock(mutex_);
    times_.runs.durations.push_back(duration);
  }

  std::atomic<bool> enabled_ = false;
  mutable std::mutex mutex_;
  detail::RunTimes times_;
};

}  // namespace armnn
