#include "core/clipping.hpp"

#include <algorithm>
#include <cmath>

namespace dunnock {

std::int64_t count_clipped(const TensorView& real, const TensorView& stored,
                           const Quantization& quantization) {
  const Tensor given = dequantize(real);
  const Tensor kept = dequantize(stored, quantization);
  const std::span<const float> before = given.values<float>();
  const std::span<const float> after = kept.values<float>();
  const float step = quantization.empty() ? 1 : std::ranges::max(quantization.scales);
  std::int64_t count = 0;
  for (std::size_t at = 0; at < before.size(); ++at) {
    // The top of a usual range, such as -1 to 1, lies a step past the last integer.
    if (!(std::abs(before[at] - after[at]) <= 2 * step + 1e-6F * std::abs(after[at]))) ++count;
  }
  return count;
}

}  // namespace dunnock
