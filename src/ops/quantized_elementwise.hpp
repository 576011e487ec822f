#pragma once

// The rules for elementwise operators on quantised tensors, each of which has one scale. Compare
// compares dequantize_value of each operand. See docs/numbers.md.

#include <vector>

#include "ops/conversion.hpp"

namespace dunnock::ops {

/// The result for each stored value of an 8-bit or 16-bit input, from the type's lowest up.
std::vector<int32_t> unary_table(const op::Unary& op, const Encoding& input,
                                 const Encoding& output);

/// Add and Subtract, for operands of up to 16 bits:
///   sum = (left - its zero point) * left_multiplier + (right - its zero point) * right_multiplier
///   result = clamp(shift_to_even(sum, shift) + the output's zero point)
/// For 8-bit operands, every step fits in 32 bits.
struct AddRule {
  int32_t left_multiplier = 0;
  int32_t right_multiplier = 0;  ///< Negative for Subtract.
  int shift = 1;                 ///< From 1 to 30 for 8-bit operands, and to 47 for 16-bit.
};
AddRule add_rule(op::BinaryKind kind, const Encoding& left, const Encoding& right,
                 const Encoding& output);

/// sum / 2^shift, with ties to even: (sum + 2^(shift - 1) - 1 + (sum >> shift & 1)) >> shift.
int64_t shift_to_even(int64_t sum, int shift);

/// Multiply requantizes (left - its zero point) * (right - its zero point) by this scale.
float multiply_scale(const Encoding& left, const Encoding& right, const Encoding& output);

/// Any Binary kind, on stored values. Add, Subtract and Multiply are as above. Minimum and Maximum
/// rescale each operand. Prelu is Multiply below the left zero point, and rescales from there up.
/// The other kinds, and operands of over 16 bits, follow the general rule.
class QuantizedBinary {
 public:
  QuantizedBinary(op::BinaryKind kind, const Encoding& left, const Encoding& right,
                  const Encoding& output);

  int32_t operator()(int64_t left, int64_t right) const;

 private:
  op::BinaryKind kind_;
  Encoding left_;
  Encoding right_;
  Encoding output_;
  AddRule add_;
  float multiply_scale_;
};

}  // namespace dunnock::ops
