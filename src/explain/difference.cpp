#include "explain/difference.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/elements.hpp"
#include "core/types.hpp"

namespace dunnock::explain {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

std::vector<double> real_values(const TensorView& tensor, const Quantization& steps) {
  return steps.empty() ? read_reals(tensor) : read_reals(dequantize(tensor, steps));
}

}  // namespace

Difference difference_of(const TensorView& found, const Quantization& found_steps,
                         const TensorView& trusted, const Quantization& trusted_steps) {
  if (found.shape().element_count() != trusted.shape().element_count()) {
    return {kInfinity, kInfinity};
  }
  const bool same_encoding = found.type() == trusted.type() && found_steps == trusted_steps;
  if (same_encoding && std::ranges::equal(found.bytes(), trusted.bytes())) return {};

  const std::vector<double> left = real_values(found, found_steps);
  const std::vector<double> right = real_values(trusted, trusted_steps);
  double largest = 0;
  double scale = std::numeric_limits<double>::min();
  for (size_t i = 0; i < left.size(); ++i) {
    if (std::isfinite(left[i]) && std::isfinite(right[i])) {
      largest = std::max(largest, std::abs(left[i] - right[i]));
      scale = std::max({scale, std::abs(left[i]), std::abs(right[i])});
    } else if (left[i] != right[i] && !(std::isnan(left[i]) && std::isnan(right[i]))) {
      return {kInfinity, kInfinity};
    }
  }
  // Large integers that differ can be the same double.
  if (largest == 0 && same_encoding && !is_float(found.type())) return {1 / scale, 1};

  double errors = 0;
  double norm = 0;
  for (size_t i = 0; i < left.size(); ++i) {
    if (!std::isfinite(right[i])) continue;
    const double error = left[i] / scale - right[i] / scale;
    errors += error * error;
    norm += (right[i] / scale) * (right[i] / scale);
  }
  // Beside a tensor of zeros, all of the other is error.
  return {largest == 0 ? 0 : std::sqrt(norm > 0 ? errors / norm : 1), largest};
}

void keep_worst(std::optional<Difference>& worst, const std::optional<Difference>& other) {
  if (other && (!worst || other->relative > worst->relative)) worst = other;
}

Extremes extremes_of(const TensorView& tensor) {
  Extremes extremes;
  if (!is_float(tensor.type())) return extremes;
  for (const double value : read_reals(tensor)) {
    extremes.has_nan |= std::isnan(value);
    extremes.has_infinity |= std::isinf(value);
    if (std::isfinite(value)) extremes.largest = std::max(extremes.largest, std::abs(value));
  }
  return extremes;
}

void jitter(const MutableTensorView& tensor, double noise, uint32_t seed) {
  if (noise == 0 || !is_float(tensor.type())) return;
  std::vector<double> values = read_reals(tensor);
  uint64_t state = seed;
  for (double& value : values) {
    state = state * 6364136223846793005U + 1442695040888963407U;  // Knuth's linear generator
    const double size = 0.5 + static_cast<double>((state >> 40) & 0xffff) / 0x20000;
    value *= 1 + noise * (state >> 63 != 0 ? size : -size);
  }
  write_reals(values, tensor);
}

}  // namespace dunnock::explain
