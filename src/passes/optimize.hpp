#pragma once

#include "graph/module.hpp"

namespace dunnock::passes {

/// Runs every pass, on subgraphs too. The inputs and outputs keep their order, types and shapes,
/// and quantised results keep their bits. Values that nothing uses are dropped.
void optimize(ir::Module& module, const Limits& limits);

}  // namespace dunnock::passes
