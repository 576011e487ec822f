#include "ops/quantized_reduction.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace dunnock::ops {

float mean_scale(const Encoding& input, const Encoding& output, int64_t count) {
  return finite_scale(input.scale / (output.scale * std::max(static_cast<double>(count), 1.0)));
}

int64_t divide_ties_away(int64_t sum, int64_t count) {
  return (sum < 0 ? sum - count / 2 : sum + count / 2) / count;
}

std::vector<int32_t> softmax_table(float beta, const Encoding& input, const Encoding& output) {
  const int64_t span = input.range.high - input.range.low;
  const double peak = span < 256 && output.range.high < 256 ? 0x1p23 : 0x1p30;
  const double step = static_cast<double>(beta) * input.scale;
  std::vector<int32_t> table(span + 1);
  for (int64_t distance = 0; distance <= span; ++distance) {
    table[distance] = static_cast<int32_t>(std::lrint(peak * std::exp(-step * distance)));
    if (table[distance] == 0) break;
  }
  return table;
}

float softmax_scale(int64_t sum, const Encoding& output) {
  const int64_t reciprocal = (int64_t{1} << 62) / sum;
  return static_cast<float>(reciprocal) * finite_scale(0x1p-62 / output.scale);
}

void softmax_scales(const int64_t* sums, int64_t count, const Encoding& output, float* scales) {
  // No store can change a copy, so its part is worked out once.
  std::transform(sums, sums + count, scales,
                 [own = output](int64_t sum) { return softmax_scale(sum, own); });
}

bool normalizes_bytes(const op::LayerNormalization& op, const TensorInfo& x,
                      const TensorInfo* scale, const TensorInfo* bias, const TensorInfo& result) {
  const auto is_row = [&](const TensorInfo* row) {
    return row->type == DataType::Float32 && row->shape.rank() == 1 && row->shape[0] > 1 &&
           row->shape[0] <= kLongestNormalizedRow;
  };
  return is_quantized(x) && is_8_bit(x.type) && is_8_bit(result.type) && op.epsilon >= 0 &&
         (op.axis == -1 || (x.shape.has_rank() && op.axis == x.shape.rank() - 1)) &&
         scale != nullptr && is_row(scale) && (bias == nullptr || is_row(bias));
}

ByteNormalization::ByteNormalization(const op::LayerNormalization& op, const Encoding& input,
                                     const Encoding& output, int64_t length)
    : length(length),
      subtract_mean(op.subtract_mean),
      epsilon(finite_scale(op.epsilon * static_cast<double>(length * length) / input.scale /
                           input.scale)),
      inverse_scale(finite_scale(1.0 / output.scale)) {}

void ByteNormalization::find_factors(const int64_t* sums, const int64_t* squares, int64_t rows,
                                     float* factors) const {
  for (int64_t row = 0; row < rows; ++row) {
    factors[row] = static_cast<float>(length * squares[row] - sums[row] * sums[row]) + epsilon;
  }
  std::transform(factors, factors + rows, factors, [](float spread) {
    // Halving the exponent gives the root within 3.5%, and each step squares that error.
    auto root = std::bit_cast<float>(0x5F375A86 - (std::bit_cast<int32_t>(spread) >> 1));
    for (int step = 0; step < 3; ++step) root *= 1.5F - 0.5F * spread * root * root;
    return root;
  });
}

}  // namespace dunnock::ops
