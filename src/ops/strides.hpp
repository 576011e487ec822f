#pragma once

#include <array>

#include "core/arithmetic.hpp"
#include "dunnock/shape.hpp"

namespace dunnock::ops {

/// In elements, outermost first.
using Strides = std::array<int64_t, kMaxRank>;

/// Of a dense, row-major tensor.
Strides strides_of(const Shape& shape);

/// Of a dense tensor that is broadcast to `rank` axes: 0 along those where it repeats.
Strides broadcast_strides(const Shape& shape, int rank);

}  // namespace dunnock::ops
