#include "ops/conversion.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace dunnock::ops {

Encoding encoding_of(const TensorInfo& info, int64_t index) {
  const Quantization& quantization = info.quantization;
  const size_t pair = quantization.per_axis() ? index : 0;
  return {quantization.scales[pair], quantization.zero_points[pair], range_of(info.type)};
}

float finite_scale(double scale) {
  return static_cast<float>(std::min<double>(scale, std::numeric_limits<float>::max()));
}

int32_t round_and_clamp(double value, op::Rounding rounding, int32_t zero_point,
                        IntegerRange range) {
  if (std::isnan(value)) value = 0;
  const double whole = rounding == op::Rounding::TiesAway ? std::round(value) : std::rint(value);
  return static_cast<int32_t>(std::min(std::max(whole + zero_point, static_cast<double>(range.low)),
                                       static_cast<double>(range.high)));
}

int32_t quantize_value(float x, const Encoding& to, op::Rounding rounding) {
  return round_and_clamp(x / to.scale, rounding, to.zero_point, to.range);
}

float dequantize_value(int64_t stored, const Encoding& from) {
  return static_cast<float>(int64_t(uint64_t(stored) - uint64_t(from.zero_point))) * from.scale;
}

float scale_ratio(const Encoding& from, const Encoding& to) {
  return finite_scale(from.scale / to.scale);
}

int32_t rescale(int64_t stored, const Encoding& from, const Encoding& to, op::Rounding rounding) {
  return round_and_clamp(static_cast<float>(stored - from.zero_point) * scale_ratio(from, to),
                         rounding, to.zero_point, to.range);
}

double to_real(int64_t stored, const Encoding& from) {
  return (static_cast<double>(stored) - from.zero_point) * from.scale;
}

int32_t from_real(double real, const Encoding& to) {
  return round_and_clamp(real / to.scale, op::Rounding::TiesToEven, to.zero_point, to.range);
}

}  // namespace dunnock::ops
