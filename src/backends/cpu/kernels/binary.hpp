#pragma once

#include "core/arithmetic.hpp"
#include "dunnock/operators.hpp"

namespace dunnock::cpu {

struct BinaryKernels {
  /// The output may be exactly an operand.
  using Function = void (*)(const float* left, const float* right, float* to, int64_t count);

  /// Null for the kinds that have no vector form.
  Function (*choose)(op::BinaryKind kind);
};

}  // namespace dunnock::cpu
