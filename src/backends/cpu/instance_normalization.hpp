#pragma once

// An instance or group normalisation of a channels-last tensor, which the graph has as a Transpose
// to channels-first, a LayerNormalization and a Transpose back. It runs without either Transpose.

#include "backends/cpu/isa.hpp"
#include "backends/grouping.hpp"

namespace dunnock::cpu {

/// The workload that starts with this node, if it is the first Transpose. It takes its nodes.
std::optional<Workload> prepare_instance_normalization(const ir::Graph& graph, int first,
                                                       OpenNodes& open, Isa isa);

}  // namespace dunnock::cpu
