#pragma once

#include "ops/definition.hpp"

namespace dunnock::ops {

/// Bit i is set if axis i is reduced. The input's rank, and any axes, must be known.
uint32_t reduced_axes(const op::Reduce& op, const Operands& inputs);

}  // namespace dunnock::ops
