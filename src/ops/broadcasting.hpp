#pragma once

#include "dunnock/shape.hpp"

namespace dunnock::ops {

/// Whether broadcasting `other` is sure to leave `shape` as it is. If that has no known rank,
/// only a scalar is sure to.
inline bool broadcasts_into(const Shape& other, const Shape& shape) {
  if (!other.has_rank() || other.rank() > shape.rank()) return false;
  for (int axis = -other.rank(); axis < 0; ++axis) {
    if (other[axis] != 1 && (other[axis] == kDynamic || other[axis] != shape[axis])) return false;
  }
  return true;
}

}  // namespace dunnock::ops
