#include "formats/onnx/narrowing.hpp"

#include <cmath>

namespace dunnock::onnx {
namespace {

using op::BinaryKind;
using op::UnaryKind;
using proto::ElementType;

struct FloatFormat {
  int fraction_bits = 0;
  int least_exponent = 0;  ///< Of a normal number.
  float most = 0;
  bool always_saturates = false;  ///< It has neither an infinity nor a NaN.
};

FloatFormat format_of(ElementType type) {
  switch (type) {
    case ElementType::Float8E4M3Fn: return {3, -6, 448};
    case ElementType::Float8E4M3FnUz: return {3, -7, 240};
    case ElementType::Float8E5M2: return {2, -14, 57344};
    case ElementType::Float8E5M2FnUz: return {2, -15, 57344};
    case ElementType::Float6E2M3: return {3, 0, 7.5F, true};
    case ElementType::Float6E3M2: return {2, -2, 28, true};
    case ElementType::Float4E2M1: return {1, 0, 6, true};
    default: unsupported("float8e8m0 is implemented only for weights");
  }
}

Term rounded_float(SourceLayer& layer, Term x, ElementType type) {
  const FloatFormat format = format_of(type);
  const bool saturates = layer.flag("saturate", true) || format.always_saturates;
  const float bound = saturates ? format.most : 2 * format.most;
  const Term finite = x.unary(UnaryKind::Clamp, -bound, bound);
  constexpr double kExponentBits = 0x7F800000;
  const Term power = finite.apply(op::Bitcast{DataType::UInt32})
                         .binary(BinaryKind::And, kExponentBits)
                         .apply(op::Bitcast{DataType::Float32});
  const Term step = power.binary(BinaryKind::Maximum, std::ldexp(1, format.least_exponent)) *
                    std::ldexp(1, -format.fraction_bits);
  const Term y = (finite / step).unary(UnaryKind::Round) * step;
  const auto beyond = [](Term value, float most) {
    return value.unary(UnaryKind::Abs).compare(op::CompareKind::Greater, most);
  };
  if (!saturates) {
    return beyond(y, format.most)
        .select(y * (type == ElementType::Float8E5M2 ? kInfinity : NAN), y);
  }
  // Before opset 24, the formats without a negative zero don't saturate an infinity.
  const bool unsigned_zero =
      type == ElementType::Float8E4M3FnUz || type == ElementType::Float8E5M2FnUz;
  if (!unsigned_zero || layer.opset() >= 24) return y;
  return beyond(x, std::numeric_limits<float>::max()).select(y.scalar(NAN), y);
}

/// Floats round, and what doesn't fit wraps.
Term wrapped_integer(Term x, ElementType type) {
  const IntegerRange range = integer_range(type);
  const Term whole = (is_float(x.type()) ? x.unary(UnaryKind::Round) : x).cast(DataType::Int64);
  const auto low = static_cast<double>(range.low);
  return ((whole - low).binary(BinaryKind::And, static_cast<double>(range.high - range.low)) + low)
      .cast(holding_type(type));
}

}  // namespace

Symbol narrowed(SourceLayer& layer, Term x, ElementType type) {
  const Term y = is_float(holding_type(type))
                     ? rounded_float(layer, x.cast(DataType::Float32), type)
                     : wrapped_integer(x, type);
  return {.value = y, .narrow_type = type};
}

}  // namespace dunnock::onnx
