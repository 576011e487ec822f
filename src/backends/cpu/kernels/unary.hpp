#pragma once

#include "core/arithmetic.hpp"
#include "dunnock/operators.hpp"

namespace dunnock::cpu {

struct UnaryKernels {
  /// Any kind but Not. The output may be exactly the input.
  void (*floats)(const op::Unary& op, const float* from, float* to, int64_t count);
};

}  // namespace dunnock::cpu
