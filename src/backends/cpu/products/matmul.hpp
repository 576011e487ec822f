#pragma once

// Products of two tensors that are both known only at run time: MatMul, and FullyConnected with
// weights that aren't constant and no bias. The right is packed in each run.

#include "backends/cpu/products/layer.hpp"

namespace dunnock::cpu {

/// Its kernel takes the left, the epilogue's operand, and then the right. It refers to `epilogue`.
Kernel matmul_kernel(const ir::Graph& graph, const ir::Node& node, const Epilogue& epilogue,
                     const Specialization& shapes, Isa isa);

}  // namespace dunnock::cpu
