#pragma once

// Convolution, TransposedConvolution, FullyConnected, PackedFullyConnected and MatMul on the CPU
// back end.

#include "backends/cpu/products/epilogue.hpp"

namespace dunnock::cpu {

/// As Backend::refusal. `halves` says that the node is of float16, and may run so.
std::optional<std::string> product_refusal(const ir::Graph& graph, const ir::Node& node,
                                           bool halves = false);

/// The workload that starts with this node. It takes the open nodes that it fuses. `half` allows
/// half-precision arithmetic, which the processor must have. `before_jumps` is as
/// ir::values_before_jumps gives it, and only a Convolution needs it.
Workload prepare_product(const Partition& partition, int node, OpenNodes& open,
                         const std::vector<bool>& before_jumps, Isa isa, bool half);

}  // namespace dunnock::cpu
