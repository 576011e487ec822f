#pragma once

// What each elementwise kind means for real numbers. Tables and the reference are built on these.

#include "dunnock/operators.hpp"

namespace dunnock::ops {

/// Not for UnaryKind::Not.
double real_unary(const op::Unary& op, double x);

/// Not for the logical and bitwise kinds. Minimum and Maximum give NaN if either operand is.
double real_binary(op::BinaryKind kind, double left, double right);

template <typename Number>
bool holds(op::CompareKind kind, Number left, Number right) {
  switch (kind) {
    case op::CompareKind::Equal: return left == right;
    case op::CompareKind::NotEqual: return left != right;
    case op::CompareKind::Less: return left < right;
    case op::CompareKind::LessEqual: return left <= right;
    case op::CompareKind::Greater: return left > right;
    case op::CompareKind::GreaterEqual: return left >= right;
  }
  return false;
}

}  // namespace dunnock::ops
