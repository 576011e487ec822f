#pragma once

// Layers reach the engine as a .armnn file does, through its one importer.

#include <string>
#include <vector>

#include "dunnock/error.hpp"
#include "layers/graph.hpp"

namespace armnn::detail {

/// A name for each layer that no other has: its own if that will do, or else one with its guid.
std::vector<std::string> distinct_names(const Graph& graph);

/// The ports are in the order of Graph::ports, and the nodes have the distinct names. It throws as
/// Optimize does, but a layer that nothing runs is left for the placement to refuse.
dunnock::Network import_layers(const Graph& graph);

}  // namespace armnn::detail
