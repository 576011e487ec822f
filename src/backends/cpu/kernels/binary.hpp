#pragma once

#include "core/arithmetic.hpp"
#include "dunnock/operators.hpp"

namespace dunnock::cpu {

/// The output may be exactly an operand.
using BinaryFunction = void (*)(const float* left, const float* right, float* to, int64_t count);

struct BinaryKernels {
  /// Null for the kinds that have no vector form.
  BinaryFunction (*choose)(op::BinaryKind kind);
};

}  // namespace dunnock::cpu
