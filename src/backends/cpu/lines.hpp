#pragma once

// An image of one row lies in memory as one of one column does, so a kernel may take it as either.

#include <utility>

#include "ops/window.hpp"

namespace dunnock::cpu {

/// Whether an axis has one pixel, which the window reads as it is.
inline bool is_single(const ops::WindowAxis& axis) {
  return axis.input == 1 && axis.output == 1 && axis.size == 1 && axis.pad_before == 0;
}

/// Makes a row of a column, or a column of a row.
inline ops::WindowGeometry turned(ops::WindowGeometry geometry) {
  std::swap(geometry.height, geometry.width);
  return geometry;
}

}  // namespace dunnock::cpu
