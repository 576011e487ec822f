#pragma once

#include <unordered_map>

#include "dunnock/inspect.hpp"
#include "graph/module.hpp"

namespace dunnock::passes {

/// By the node that each ends at. Their own `node` is left for the caller to number.
using NearMisses = std::unordered_map<const ir::Node*, NearMiss>;

/// Where the module, with its subgraphs, holds all the operators of a pattern, and why those aren't
/// one node. It is found afresh, so that a load pays nothing for it.
NearMisses find_near_misses(const ir::Module& module);

}  // namespace dunnock::passes
