#pragma once

// The reference back end: a plain kernel for every operator, against which the others are tested.

#include <memory>

#include "backends/backend.hpp"

namespace dunnock::ref {

std::unique_ptr<Backend> make_backend();

/// Validates and runs one operator on inputs whose values are all known, except that ShapeOf needs
/// only a static shape. It is how constants are folded, and how operators that are sized by their
/// data run. `result` is as for ops::infer. The outputs share nothing with the inputs.
std::vector<Tensor> evaluate(const Operator& op, const ops::Operands& inputs,
                             const TensorInfo* result);

}  // namespace dunnock::ref
