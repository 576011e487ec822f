#pragma once

// What is kept of the values that a tensor takes, in memory that doesn't grow with the samples.

#include <limits>

#include "quantizing/numerics/workers.hpp"

namespace dunnock::quantizing {

struct Interval {
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
};

/// For each index of the last axis. The extremes include 0.
struct ChannelRanges {
  explicit ChannelRanges(size_t channels)
      : low(channels), high(channels), sums(channels), squares(channels) {}

  /// The values are first limited to `live`.
  void add(std::span<const float> values, Interval live);
  [[nodiscard]] Floats variances() const;

  Floats low;
  Floats high;
  std::vector<double> sums;
  std::vector<double> squares;
  int64_t rows = 0;
};

/// Its bins are the first bits of a float, so it needs no range in advance.
class Histogram {
 public:
  /// The values are limited to `live`, and then divided by their channels' factors, if there are
  /// any.
  void add(std::span<const float> values, Interval live, const Floats& factors);

  /// These include 0.
  [[nodiscard]] Interval extremes() const { return extremes_; }
  /// The range whose 255 steps give the least squared error, from rounding and clipping together.
  [[nodiscard]] Interval best_range() const;

 private:
  struct End {
    float size = 0;
    double clipping = 0;
  };

  /// Where a range might end on one side of 0.
  [[nodiscard]] std::vector<End> ends(float extreme) const;

  std::vector<int64_t> counts_;
  Interval extremes_{0, 0};
};

}  // namespace dunnock::quantizing
