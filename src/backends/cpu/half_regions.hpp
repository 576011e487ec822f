#pragma once

#include "backends/cpu/isa.hpp"
#include "graph/graph.hpp"

namespace dunnock::cpu {

/// Makes float16 the tensors that lie between a convolution and a later product, if every node on
/// the way has a half form. Casts go at the edges of those regions, so that the graph's inputs and
/// outputs, and what every other node reads, stay float32. Bodies are left as they are.
///
/// It does nothing unless `isa` has half tensors. The graph must be optimised, and placed on cpu
/// before any other back end.
void narrow_regions(ir::Graph& graph, Isa isa);

}  // namespace dunnock::cpu
