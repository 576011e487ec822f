#pragma once

// The rules for operators that combine many stored values of a tensor with one scale. Sums are
// exact, and the result may have its own type and scale. See docs/numbers.md.
//
//   Reduce Sum                   requantize(sum of (x - zero point), scale_ratio)
//   Reduce Mean, Average pool    requantize(sum of (x - zero point), mean_scale)
//   Average pool with TiesAway   divide_ties_away(sum of x), where counted padding is zero points
//   Reduce Max and Min, Max pool rescale(the extreme x)
//   Reduce Product               from_real(1.0 times each to_real(x), in row-major order)

#include <vector>

#include "ops/conversion.hpp"

namespace dunnock::ops {

/// float32(input.scale / (output.scale * count)), worked out in double. A count of 0 is taken as 1.
float mean_scale(const Encoding& input, const Encoding& output, int64_t count);

/// (sum + count / 2) / count, or the same with a minus for a negative sum, for a positive count.
int64_t divide_ties_away(int64_t sum, int64_t count);

/// Softmax, for an input of up to 16 bits, and a beta that isn't negative:
///   power = table[the row's largest x - x]
///   result = requantize(power, softmax_scale(the row's sum of powers))
/// Entry d is round(peak * exp(-beta * input.scale * d)). The peak is 2^23 if input and output
/// have 8 bits, so that 255 powers fit in an int32, and is otherwise 2^30.
std::vector<int32_t> softmax_table(float beta, const Encoding& input, const Encoding& output);

/// float32(2^62 / sum, in integers) * float32(2^-62 / output.scale)
float softmax_scale(int64_t sum, const Encoding& output);
/// The same for many rows, which is quicker.
void softmax_scales(const int64_t* sums, int64_t count, const Encoding& output, float* scales);

/// The sum of so many bytes' squares fits in an int32, and their sum times it in a float32.
inline constexpr int64_t kLongestNormalizedRow = 32768;

/// Whether a LayerNormalization follows the rule below: it takes 8 bits to 8 bits along the last
/// axis, its scale is a float32 row of a known length, and so is its bias, which may be null.
bool normalizes_bytes(const op::LayerNormalization& op, const TensorInfo& x,
                      const TensorInfo* scale, const TensorInfo* bias, const TensorInfo& result);

/// With n the row's length, and `sum` and `squares` those of its x - zero point:
///   deviation = n * (x - zero point) - sum, where an RMS normalisation takes `sum` as 0
///   real = (deviation * factor) * scale + bias, each step in float32
///   result = round_and_clamp(real * inverse_scale)
struct ByteNormalization {
  ByteNormalization(const op::LayerNormalization& op, const Encoding& input, const Encoding& output,
                    int64_t length);

  /// For each row, 1 / sqrt(float32(n * squares - sum^2) + epsilon), by three of Newton's steps.
  void find_factors(const int64_t* sums, const int64_t* squares, int64_t rows,
                    float* factors) const;

  int64_t length;
  bool subtract_mean;
  /// In the deviations' units.
  float epsilon;
  float inverse_scale;
};

}  // namespace dunnock::ops
