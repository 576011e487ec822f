#pragma once

// Each operator's definition: its traits, and its validation and shape inference. `infer` has
// checked the number of inputs, and that the required ones are there.

#include <vector>

#include "ops/checks.hpp"
#include "ops/traits.hpp"

namespace dunnock::ops {

struct Call {
  const Operands& inputs;
  const TensorInfo* result;

  /// For an input that is there.
  const TensorInfo& operator[](size_t index) const { return *inputs[index].info; }
};

using Outputs = std::vector<TensorInfo>;

// A definition that is missing from its family's file fails to link.
#define DUNNOCK_OPERATOR(Op)         \
  extern const Traits k##Op##Traits; \
  Outputs outputs_of(const op::Op& op, const Call& call);
#include "ops/operator_list.inc"

}  // namespace dunnock::ops
