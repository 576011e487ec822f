#pragma once

#include <atomic>
#include <iostream>
#include <memory>

#include "armnn/Types.hpp"

namespace armnn {

namespace detail {
class Timings;
}

/// The times of one network's runs, from any thread. They build up for as long as it is enabled.
class IProfiler {
 public:
  explicit IProfiler(std::unique_ptr<detail::Timings> timings);
  ~IProfiler();

  void EnableProfiling(bool enabled) { enabled_ = enabled; }
  bool IsProfilingEnabled() const { return enabled_; }

  /// Writes JSON in Arm NN's layout, with an event for each workload and each layer.
  void Print(std::ostream& stream) const;
  /// Writes a line for the whole run, and one for each of those events.
  void AnalyzeEventsAndWriteResults(std::ostream& stream) const;

  /// For the library's own use.
  detail::Timings& timings() const { return *timings_; }

 private:
  std::atomic<bool> enabled_{false};
  std::unique_ptr<detail::Timings> timings_;
};

}  // namespace armnn
