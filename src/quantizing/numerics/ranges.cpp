#include "quantizing/numerics/ranges.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

namespace dunnock::quantizing {
namespace {

// This leaves the sign, the exponent and 5 bits, so there are 32 bins to an octave.
constexpr int kBinShift = 18;
constexpr uint32_t kBins = 1U << (32 - kBinShift);

float limited(float value, Interval live) { return std::min(std::max(value, live.low), live.high); }

uint32_t bin_of(float value) { return std::bit_cast<uint32_t>(value) >> kBinShift; }

/// The least size in a bin.
float edge_of(uint32_t bin) { return std::abs(std::bit_cast<float>(bin << kBinShift)); }

}  // namespace

void ChannelRanges::add(std::span<const float> values, Interval live) {
  const size_t channels = low.size();
  float* __restrict const lows = low.data();
  float* __restrict const highs = high.data();
  for (size_t first = 0; first < values.size(); first += channels, ++rows) {
    const float* row = &values[first];
    for (size_t i = 0; i < channels; ++i) {
      const float value = limited(row[i], live);
      lows[i] = std::min(lows[i], value);
      highs[i] = std::max(highs[i], value);
      sums[i] += value;
      squares[i] += double{value} * value;
    }
  }
}

Floats ChannelRanges::variances() const {
  Floats found(sums.size());
  const auto count = static_cast<double>(std::max<int64_t>(rows, 1));
  for (size_t i = 0; i < found.size(); ++i) {
    found[i] = static_cast<float>(std::max(squares[i] - sums[i] * sums[i] / count, 0.0) / count);
  }
  return found;
}

void Histogram::add(std::span<const float> values, Interval live, const Floats& factors) {
  constexpr size_t kPlainRow = 1024;
  counts_.resize(kBins);
  const Floats ones(kPlainRow, 1);
  const Floats& divisors = factors.empty() ? ones : factors;
  Floats row(divisors.size());
  Floats lows(row.size());
  Floats highs(row.size());
  std::vector<uint32_t> bins(row.size());
  for (size_t first = 0; first < values.size(); first += row.size()) {
    const size_t count = std::min(row.size(), values.size() - first);
    for (size_t i = 0; i < count; ++i) row[i] = limited(values[first + i], live) / divisors[i];
    for (size_t i = 0; i < count; ++i) {
      const float value = row[i];
      lows[i] = std::min(float{lows[i]}, value);
      highs[i] = std::max(float{highs[i]}, value);
    }
    // Zeros have no error, and each would wait for the last one's count.
    size_t kept = 0;
    for (size_t i = 0; i < count; ++i) {
      bins[kept] = bin_of(row[i]);
      kept += static_cast<size_t>(bins[kept] % (kBins / 2) != 0);
    }
    for (size_t i = 0; i < kept; ++i) ++counts_[bins[i]];
  }
  extremes_ = {std::min(extremes_.low, std::ranges::min(lows)),
               std::max(extremes_.high, std::ranges::max(highs))};
}

std::vector<Histogram::End> Histogram::ends(float extreme) const {
  constexpr uint32_t kMostBinsClipped = 4 * 32;
  std::vector<End> found{{std::abs(extreme)}};
  const uint32_t top = bin_of(extreme);
  const uint32_t last = top - std::min(kMostBinsClipped, top % (kBins / 2));
  for (uint32_t first = top; first > last; --first) {
    End end{edge_of(first)};
    for (uint32_t bin = first; bin <= top; ++bin) {
      const double size = (double{edge_of(bin)} + std::min(edge_of(bin + 1), found[0].size)) / 2;
      end.clipping += static_cast<double>(counts_[bin]) * (size - end.size) * (size - end.size);
    }
    found.push_back(end);
  }
  return found;
}

Interval Histogram::best_range() const {
  // Rounding errors average out in later layers. Clipping has one sign, and takes the strongest
  // features, so it counts for more. The weight is empirical.
  constexpr double kClippingWeight = 16;
  const auto count = static_cast<double>(std::reduce(counts_.begin(), counts_.end()));
  const std::vector<End> highs = ends(extremes_.high);
  Interval best = extremes_;
  double least = std::numeric_limits<double>::infinity();
  for (const End& low : ends(extremes_.low)) {
    for (const End& high : highs) {
      const double step = (double{low.size} + high.size) / 255;
      const double error =
          count * step * step / 12 + kClippingWeight * (low.clipping + high.clipping);
      if (error >= least) continue;
      least = error;
      best = {-low.size, high.size};
    }
  }
  return best;
}

}  // namespace dunnock::quantizing
