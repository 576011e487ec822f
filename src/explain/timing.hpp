#pragma once

#include <chrono>
#include <vector>

#include "dunnock/profile.hpp"

namespace dunnock::explain {

using Clock = std::chrono::steady_clock;

inline double milliseconds(Clock::duration duration) {
  return std::chrono::duration<double, std::milli>(duration).count();
}

/// The latest times of something. They are bounded, so as not to weigh on the peak memory.
class Samples {
 public:
  Samples() = default;
  explicit Samples(size_t kept) : kept_(kept) {}

  void add(double time);
  void lengthen_latest(double time) { times_[(count_ - 1) % kept_] += static_cast<float>(time); }

  [[nodiscard]] int64_t count() const { return static_cast<int64_t>(count_); }
  /// The least time that `share` of them don't exceed, or 0 if there are none.
  [[nodiscard]] double quantile(double share) const;

 private:
  size_t kept_ = 1 << 15;
  std::vector<float> times_;
  size_t count_ = 0;
};

/// All but the first run's time.
Timing timing_of(const Model& model, const Samples& runs);

}  // namespace dunnock::explain
