#pragma once

#include "core/errors.hpp"

namespace dunnock::ops {

/// An index that a run has supplied, counted from the start.
inline int64_t checked_index(int64_t index, int64_t size) {
  if (index < -size || index >= size) {
    fail(ErrorKind::InvalidInput, "index {} is out of range for a dimension of {}", index, size);
  }
  return index < 0 ? index + size : index;
}

}  // namespace dunnock::ops
