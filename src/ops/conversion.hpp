#pragma once

// The rules for moving a value between reals and stored integers. See docs/numbers.md.

#include "core/types.hpp"
#include "dunnock/operators.hpp"

namespace dunnock::ops {

/// One scale and zero point of a quantised tensor, and the range of its type.
struct Encoding {
  float scale = 1;
  int32_t zero_point = 0;
  IntegerRange range{};
};

/// `index` counts along the quantised axis, and is ignored if there is one scale.
Encoding encoding_of(const TensorInfo& info, int64_t index = 0);

/// The nearest float32 that is finite, so that a product with zero is never NaN.
float finite_scale(double scale);

/// clamp(round(value) + zero_point, range), with NaN as 0.
int32_t round_and_clamp(double value, op::Rounding rounding, int32_t zero_point,
                        IntegerRange range);

/// Quantize of a float: round_and_clamp(x / scale), with the correctly rounded float32 quotient.
int32_t quantize_value(float x, const Encoding& to, op::Rounding rounding);

/// Dequantize: float32(stored - zero_point) * scale.
float dequantize_value(int64_t stored, const Encoding& from);

/// from.scale / to.scale in float32, kept finite.
float scale_ratio(const Encoding& from, const Encoding& to);

/// Quantize of an integer: round_and_clamp(float32(stored - from.zero_point) * scale_ratio).
/// It is also the last step of operators that pick one of their inputs' values, which it leaves as
/// it is if the encodings are the same: Minimum, Maximum, a Max pool or Reduce, a nearest Resize.
int32_t rescale(int64_t stored, const Encoding& from, const Encoding& to,
                op::Rounding rounding = op::Rounding::TiesToEven);

/// The general rule, for tables and for operators that have no rule of their own, is from_real of
/// a function of to_real. Both work in double, and ties go to even.
double to_real(int64_t stored, const Encoding& from);
int32_t from_real(double real, const Encoding& to);

}  // namespace dunnock::ops
