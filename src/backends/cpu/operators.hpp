#pragma once

// The operators that the CPU back end runs a node at a time: all but the products.

#include "backends/cpu/isa.hpp"
#include "backends/cpu/stages/stage.hpp"

namespace dunnock::cpu {

/// As Backend::refusal. `halves` says that the node is of float16, and may run so.
std::optional<std::string> operator_refusal(const ir::Graph& graph, const ir::Node& node,
                                            bool halves = false);

/// For one accepted node that isn't a view. Its inputs and outputs are the node's own.
PreparedStage prepare_operator(const ir::Graph& graph, int node, Isa isa);

}  // namespace dunnock::cpu
