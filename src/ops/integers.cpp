#include "ops/integers.hpp"

#include "core/errors.hpp"

namespace dunnock::ops {
namespace {

using Kind = op::BinaryKind;

// All arithmetic is unsigned, so that it wraps. Only UInt64 has values that read as negative but
// aren't.

uint64_t divide(Kind kind, bool is_signed, int64_t left, int64_t right) {
  if (right == 0) return 0;
  const bool left_negative = is_signed && left < 0;
  const bool right_negative = is_signed && right < 0;
  const auto negated_if = [](bool negative, uint64_t value) {
    return negative ? 0 - value : value;
  };
  const uint64_t dividend = negated_if(left_negative, left);
  const uint64_t divisor = negated_if(right_negative, right);
  const uint64_t quotient = negated_if(left_negative != right_negative, dividend / divisor);
  const uint64_t rest = negated_if(left_negative, dividend % divisor);
  const bool rounded_up = rest != 0 && left_negative != right_negative;
  if (kind == Kind::Divide) return quotient;
  if (kind == Kind::Remainder) return rest;
  if (kind == Kind::FloorDivide) return rounded_up ? quotient - 1 : quotient;
  return rounded_up ? rest + right : rest;
}

uint64_t power(bool is_signed, int64_t base, int64_t exponent) {
  if (is_signed && exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t result = 1;
  uint64_t square = base;
  for (uint64_t bits = exponent; bits != 0; bits >>= 1, square *= square) {
    if ((bits & 1) != 0) result *= square;
  }
  return result;
}

uint64_t wrapping(Kind kind, bool is_signed, int64_t left, int64_t right) {
  const uint64_t a = left;
  const uint64_t b = right;
  const bool less = is_signed ? left < right : a < b;
  const bool negative = is_signed && left < 0;
  switch (kind) {
    case Kind::Add: return a + b;
    case Kind::Subtract: return a - b;
    case Kind::Multiply: return a * b;
    case Kind::Divide:
    case Kind::FloorDivide:
    case Kind::FloorModulo:
    case Kind::Remainder: return divide(kind, is_signed, left, right);
    case Kind::Power: return power(is_signed, left, right);
    case Kind::Minimum: return less ? a : b;
    case Kind::Maximum: return less ? b : a;
    case Kind::SquaredDifference: return (a - b) * (a - b);
    case Kind::Prelu: return negative ? a * b : a;
    case Kind::And: return a & b;
    case Kind::Or: return a | b;
    case Kind::Xor: return a ^ b;
    case Kind::ShiftLeft: return b < 64 ? a << b : 0;
    case Kind::ShiftRight: return negative ? left >> (b < 64 ? b : 63) : b < 64 ? a >> b : 0;
    case Kind::Atan2: break;
  }
  invalid("binary kind {} isn't defined for integers", static_cast<int>(kind));
}

}  // namespace

int64_t integer_binary(op::BinaryKind kind, DataType type, int64_t left, int64_t right) {
  return static_cast<int64_t>(wrapping(kind, type != DataType::UInt64, left, right));
}

}  // namespace dunnock::ops
