#pragma once

// Puts plain operators in the place of composites, for back ends that lack those.

#include <functional>

#include "dunnock/options.hpp"
#include "graph/graph.hpp"

namespace dunnock::passes {

/// Whether a node, whose values are the graph's, is a composite that is to be decomposed.
using Decomposes = std::function<bool(const ir::Graph&, const ir::Node&)>;

/// In bodies too. Constant weights stay constants. A graph without such a node is left as it is.
void decompose_composites(ir::Graph& graph, const Limits& limits, const Decomposes& decomposes);

/// A graph of the composite's decomposition, to ask back ends about. It is not to be run, as zeros
/// stand in for the weights that would be unpacked.
ir::Graph sketch_decomposition(const ir::Graph& graph, const ir::Node& node);

}  // namespace dunnock::passes
