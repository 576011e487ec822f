#pragma once

#include <vector>

#include "ops/definition.hpp"

namespace dunnock::cpu {

/// An ir::Evaluator for the Transposes of weights at load. The result mustn't be empty.
std::vector<Tensor> transpose_constant(const Operator& op, const ops::Operands& inputs,
                                       const TensorInfo* result);

}  // namespace dunnock::cpu
