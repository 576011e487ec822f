#pragma once

// For the lowerings that are long sums, so that they read like their definitions.

#include "formats/tflite/layer.hpp"

namespace dunnock::tflite {

/// A value together with its emitter. A number beside it takes its type.
struct Formula {
  ir::Emitter* emit;
  Value value;

  Formula(ir::Emitter& emitter, Value given) : emit(&emitter), value(given) {}
  operator Value() const { return value; }  // NOLINT(google-explicit-constructor)

  [[nodiscard]] Formula with(Value other) const { return {*emit, other}; }
  [[nodiscard]] Formula with(double number) const {
    return with(emit->scalar(emit->type(value), number));
  }
  [[nodiscard]] Formula cast(DataType type) const { return with(emit->cast(value, type)); }
  /// The slice at one index of an axis, without that axis.
  [[nodiscard]] Formula at(int64_t index, int axis = 0) const {
    return with(emit->squeeze(emit->slice(value, axis, index, index + 1), {axis}));
  }

  Formula operator()(UnaryKind kind) const { return with(emit->unary(kind, value)); }
  Formula operator()(BinaryKind kind, auto right) const {
    return with(emit->binary(kind, value, with(right).value));
  }
  Formula operator()(CompareKind kind, auto right) const {
    return with(emit->compare(kind, value, with(right)));
  }

  Formula operator+(auto right) const { return (*this)(BinaryKind::Add, right); }
  Formula operator-(auto right) const { return (*this)(BinaryKind::Subtract, right); }
  Formula operator*(auto right) const { return (*this)(BinaryKind::Multiply, right); }
  Formula operator/(auto right) const { return (*this)(BinaryKind::Divide, right); }
  Formula operator%(auto right) const { return (*this)(BinaryKind::Remainder, right); }
  Formula operator&(auto right) const { return (*this)(BinaryKind::And, right); }
  Formula operator|(auto right) const { return (*this)(BinaryKind::Or, right); }
  Formula operator^(auto right) const { return (*this)(BinaryKind::Xor, right); }
  Formula operator<<(auto right) const { return (*this)(BinaryKind::ShiftLeft, right); }
  Formula operator>>(auto right) const { return (*this)(BinaryKind::ShiftRight, right); }
};

/// The size of one axis of x, as an int64 scalar.
inline Formula length_along(ir::Emitter& emit, Value x, int axis) {
  return {emit, as_scalar(emit, emit.dimension(x, axis))};
}

/// 0 up to `count`, as int64, along one axis of `rank`.
inline Formula steps_along(ir::Emitter& emit, Value count, int axis = 0, int rank = 1) {
  return {emit, along(emit, count_to(emit, count), axis, rank)};
}

}  // namespace dunnock::tflite
