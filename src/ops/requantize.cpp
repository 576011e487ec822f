#include "ops/requantize.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/conversion.hpp"

namespace dunnock::ops {

int32_t requantize(int64_t sum, float scale, int32_t zero_point, IntegerRange range) {
  return round_and_clamp(static_cast<float>(sum) * scale, op::Rounding::TiesToEven, zero_point,
                         range);
}

std::vector<float> product_scales(const Quantization& input, const Quantization& weights,
                                  const Quantization& output, int64_t outputs) {
  std::vector<float> scales(outputs);
  for (int64_t i = 0; i < outputs; ++i) {
    scales[i] = finite_scale(input.scales[0] * weights.scales[weights.per_axis() ? i : 0] /
                             output.scales[0]);
  }
  return scales;
}

IntegerRange clamp_range(const TensorInfo& info, float low, float high) {
  const Encoding encoding = encoding_of(info);
  return {from_real(std::min(low, high), encoding), from_real(high, encoding)};
}

DynamicScale dynamic_scale(op::DynamicQuantization kind, float low, float high) {
  // Below this, the scale would be denormal, and its inverse infinite.
  constexpr float kLeastRange = 256 * std::numeric_limits<float>::min();
  constexpr IntegerRange kStored{0, 255};
  low = std::min(low, 0.0F);
  high = std::max(high, 0.0F);
  if (kind == op::DynamicQuantization::RowSymmetric) {
    const float bound = std::max(-low, high);
    if (!(bound >= kLeastRange)) return {1, 1, 128};
    return {bound / 127, 127 / bound, 128};
  }
  if (!(high - low >= kLeastRange)) return {};
  if (kind == op::DynamicQuantization::TensorAsymmetric) {
    const float scale = (high - low) / 255;
    return {scale, 1 / scale, round_and_clamp(-low / scale, op::Rounding::TiesToEven, 0, kStored)};
  }
  // LiteRT rounds the zero point as an int8's, which decides where a tie goes.
  const double exact = (static_cast<double>(high) - low) / 255;
  const auto scale = static_cast<float>(exact);
  return {scale, 1 / scale,
          round_and_clamp(-128 - low / exact, op::Rounding::TiesAway, 128, kStored)};
}

}  // namespace dunnock::ops
