#pragma once

// A jump is a step that can turn the last bit of a float into another answer altogether: Floor, a
// Cast to an integer, a comparison, an index. What feeds one must be rounded as the model says.

#include "graph/graph.hpp"

namespace dunnock::ir {

/// What feeds a jump once it has left a graph.
struct JumpsBeyond {
  bool outputs = false;
  bool variables = false;
};

/// Whether the graph or any of its bodies has one.
bool has_jump(const Graph& graph);

/// For each value, whether it is a float that a jump depends on. The search stops at products,
/// normalisations and the like, whose last bits no format defines.
std::vector<bool> values_before_jumps(const Graph& graph, JumpsBeyond beyond = {});

/// What lies beyond the bodies of a node, given those values for its graph, and what lies beyond
/// that.
JumpsBeyond jumps_beyond_bodies(const Node& node, const std::vector<bool>& before_jumps,
                                JumpsBeyond beyond);

}  // namespace dunnock::ir
