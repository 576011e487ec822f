#include "ops/quantized_reduction.hpp"

#include <algorithm>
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

}  // namespace dunnock::ops
