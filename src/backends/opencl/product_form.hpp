#pragma once

// What a product's kernel follows from, and the choice of a few tilings for all of a subgraph's.

#include "backends/opencl/subgraph.hpp"

namespace dunnock::opencl {

/// `weights` is null unless they are packed. `x` is the first input's shape, as far as it is known.
ProductForm form_of(const Subgraph& subgraph, const ir::Node& node, const Weights* weights,
                    const Shape& x);

/// Each kernel takes a driver a tenth of a second or more to build, so a form gets another tiling
/// only if that saves enough of the whole subgraph's time. Only the declared shapes count, so that
/// a result never depends on which shapes have come before.
std::map<ProductForm, std::vector<int>> choose_tilings(const Subgraph& subgraph);

}  // namespace dunnock::opencl
