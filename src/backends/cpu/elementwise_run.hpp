#pragma once

// Elementwise nodes that follow no product run as one workload too. Each is applied to a band of
// the output while that is in cache, so the bits are those of the nodes on their own.

#include "backends/cpu/isa.hpp"
#include "backends/cpu/stages/stage.hpp"
#include "backends/grouping.hpp"

namespace dunnock::cpu {

/// The stage of an open node that is neither a view nor a product. It takes the node, and any
/// that it fuses.
PreparedStage prepare_group(const ir::Graph& graph, int head, OpenNodes& open, Isa isa);

}  // namespace dunnock::cpu
