#pragma once

// A kernel for each operator. Its inputs have passed ops::infer, and unless the operator is sized
// by its data, at least one output isn't empty.

#include "backends/ref/call.hpp"

namespace dunnock::ref {

// Each is in its family's file. Views, rearrangements, control flow and Custom have none, and any
// other that is missing fails to link.
#define DUNNOCK_OPERATOR(Op) void compute(const op::Op& op, const KernelCall& call);
#include "ops/operator_list.inc"

void rearrange(const Operator& op, const KernelCall& call);

}  // namespace dunnock::ref
