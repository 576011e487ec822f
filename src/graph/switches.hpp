#pragma once

// Switch and Merge stand in a graph under construction as marked nodes, until they are lowered.

#include "graph/emitter.hpp"

namespace dunnock::ir {

Branches add_switch(Emitter& emit, Value value, Value predicate);
Value add_merge(Emitter& emit, Value first, Value second);

/// Replaces each Merge, in the graph and its bodies, with an If whose branches hold the nodes that
/// lead to it from its Switches. Throws if a value that may not be computed is an output, is
/// written to a variable, or meets one from the opposite branch anywhere but in a Merge.
void lower_switches(Graph& graph);

}  // namespace dunnock::ir
