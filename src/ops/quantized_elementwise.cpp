#include "ops/quantized_elementwise.hpp"

#include <algorithm>
#include <cmath>

#include "ops/real_functions.hpp"
#include "ops/requantize.hpp"

namespace dunnock::ops {
namespace {

bool fits(const Encoding& encoding, int bits) {
  return encoding.range.high - encoding.range.low < int64_t{1} << bits;
}

}  // namespace

std::vector<int32_t> unary_table(const op::Unary& op, const Encoding& input,
                                 const Encoding& output) {
  std::vector<int32_t> table;
  table.reserve(input.range.high - input.range.low + 1);
  for (int64_t stored = input.range.low; stored <= input.range.high; ++stored) {
    table.push_back(from_real(real_unary(op, to_real(stored, input)), output));
  }
  return table;
}

AddRule add_rule(op::BinaryKind kind, const Encoding& left, const Encoding& right,
                 const Encoding& output) {
  // Two 8-bit differences times 21-bit multipliers take 30 bits, which leaves room to round.
  const bool narrow = fits(left, 8) && fits(right, 8);
  const int multiplier_bits = narrow ? 21 : 30;
  const double left_ratio = static_cast<double>(left.scale) / output.scale;
  const double right_ratio = static_cast<double>(right.scale) / output.scale;
  const int exponent = std::ilogb(std::clamp(std::max(left_ratio, right_ratio), 1e-300, 1e300));
  const int shift = std::min(multiplier_bits - 1 - exponent, narrow ? 30 : 47);
  const auto fixed = [shift](double ratio) {
    return static_cast<int32_t>(std::lrint(std::ldexp(ratio, shift)));
  };
  const int sign = kind == op::BinaryKind::Subtract ? -1 : 1;
  return {fixed(left_ratio), sign * fixed(right_ratio), std::max(shift, 1)};
}

int64_t shift_to_even(int64_t sum, int shift) {
  return (sum + (int64_t{1} << (shift - 1)) - 1 + (sum >> shift & 1)) >> shift;
}

float multiply_scale(const Encoding& left, const Encoding& right, const Encoding& output) {
  return finite_scale(left.scale * right.scale / output.scale);
}

QuantizedBinary::QuantizedBinary(op::BinaryKind kind, const Encoding& left, const Encoding& right,
                                 const Encoding& output)
    : kind_(kind),
      left_(left),
      right_(right),
      output_(output),
      add_(add_rule(kind, left, right, output)),
      multiply_scale_(multiply_scale(left, right, output)) {}

int32_t QuantizedBinary::operator()(int64_t left, int64_t right) const {
  using Kind = op::BinaryKind;
  const int64_t a = left - left_.zero_point;
  const int64_t b = right - right_.zero_point;
  if (fits(left_, 16) && fits(right_, 16)) {
    if (kind_ == Kind::Add || kind_ == Kind::Subtract) {
      const int64_t sum = a * add_.left_multiplier + b * add_.right_multiplier;
      return static_cast<int32_t>(std::clamp(shift_to_even(sum, add_.shift) + output_.zero_point,
                                             output_.range.low, output_.range.high));
    }
    if (kind_ == Kind::Multiply || (kind_ == Kind::Prelu && a < 0)) {
      return requantize(a * b, multiply_scale_, output_.zero_point, output_.range);
    }
    if (kind_ == Kind::Prelu) return rescale(left, left_, output_);
    if (kind_ == Kind::Minimum || kind_ == Kind::Maximum) {
      const int32_t first = rescale(left, left_, output_);
      const int32_t second = rescale(right, right_, output_);
      return kind_ == Kind::Minimum ? std::min(first, second) : std::max(first, second);
    }
  }
  return from_real(real_binary(kind_, to_real(left, left_), to_real(right, right_)), output_);
}

}  // namespace dunnock::ops
