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

}  // namespace dunnock::ops
