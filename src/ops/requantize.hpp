#pragma once

// The last step of most quantised operators, and the rule for products. See docs/numbers.md.

#include <vector>

#include "core/types.hpp"
#include "dunnock/operators.hpp"

namespace dunnock::ops {

/// clamp(round_to_even(float32(sum) * scale) + zero_point, range)
int32_t requantize(int64_t sum, float scale, int32_t zero_point, IntegerRange range);

/// The scale of each of a product's `outputs` channels: input * weights / output in float32, left
/// to right, and kept finite. The sum is of (input - its zero point) * (weight - its zero point),
/// plus the bias. For 8-bit inputs it wraps at 32 bits; for int16 it has 64.
std::vector<float> product_scales(const Quantization& input, const Quantization& weights,
                                  const Quantization& output, int64_t outputs);

/// The stored values that a Clamp from `low` to `high` allows in a tensor that it reads and writes
/// with the same quantisation.
IntegerRange clamp_range(const TensorInfo& info, float low, float high);

/// How some floats are quantised for a product with DynamicQuantization:
///   stored = clamp(round_to_even(x * inverse_scale) + zero_point, 0, 255)
///   result = float32(sum) * (scale * the weights' scale) + bias
struct DynamicScale {
  float scale = 1;
  float inverse_scale = 1;
  int32_t zero_point = 0;
};

/// For values from `low` to `high`. The symmetric form has a zero point of 128.
DynamicScale dynamic_scale(op::DynamicQuantization kind, float low, float high);

}  // namespace dunnock::ops
