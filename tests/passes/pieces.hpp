#pragma once

// Shorthand for writing graphs as exporters do.

#include "support/differential.hpp"

namespace dunnock::testing {

using op::BinaryKind;
using op::ReduceKind;
using op::UnaryKind;

/// A value that arithmetic operators add nodes to.
struct Term {
  Sample& sample;
  Value value;

  operator Value() const { return value; }  // NOLINT(google-explicit-constructor)

  [[nodiscard]] Term apply(UnaryKind kind, float alpha = 0, float beta = 0) const {
    return {sample, sample.unary(kind, value, alpha, beta)};
  }
  /// Operands that commute come in either order.
  [[nodiscard]] Term with(BinaryKind kind, Value other) const {
    const bool swaps =
        (kind == BinaryKind::Add || kind == BinaryKind::Multiply) && sample.chance(0.5);
    return {sample, sample.binary(kind, swaps ? other : value, swaps ? value : other)};
  }
  [[nodiscard]] Term reduce(ReduceKind kind, const std::vector<int64_t>& axes,
                            bool keep = true) const {
    return {sample, sample.add(op::Reduce{kind, keep}, {value, sample.integers(axes)})};
  }
  [[nodiscard]] Term reshape(const std::vector<int64_t>& shape) const {
    return {sample, sample.reshape(value, shape)};
  }
  [[nodiscard]] Term transpose(const std::vector<int64_t>& permutation) const {
    return {sample, sample.transpose(value, permutation)};
  }

  Term operator+(Value other) const { return with(BinaryKind::Add, other); }
  Term operator-(Value other) const { return with(BinaryKind::Subtract, other); }
  Term operator*(Value other) const { return with(BinaryKind::Multiply, other); }
  Term operator/(Value other) const { return with(BinaryKind::Divide, other); }
  Term operator+(float other) const { return *this + sample.scalar(other); }
  Term operator*(float other) const { return *this * sample.scalar(other); }
  Term operator/(float other) const { return *this / sample.scalar(other); }
};

inline Term floats(Sample& sample, const Shape& shape, double reach = 2) {
  return {sample, sample.input({DataType::Float32, shape}, -reach, reach)};
}

inline Term parameter(Sample& sample, const Shape& shape) {
  return {sample, sample.constant({DataType::Float32, shape}, 0.5, 1.5)};
}

/// A size that is dynamic in some cases.
inline int64_t maybe_dynamic(Sample& sample, int64_t size) {
  return sample.chance(0.4) ? kDynamic : size;
}

/// Checks the passes on a few networks that have one output.
inline void expect_passes(const std::string& operators,
                          const std::function<Value(Sample&)>& build) {
  SCOPED_TRACE(operators);
  compare_optimized(8, operators, [&](Sample& sample) { sample.output(build(sample)); });
}

}  // namespace dunnock::testing
