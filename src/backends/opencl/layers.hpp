#pragma once

// Which of a subgraph's nodes share a kernel. It depends on the shapes, as a node that enlarges its
// input can't be fused.

#include "backends/opencl/subgraph.hpp"

namespace dunnock::opencl {

struct LayerNodes {
  int head = 0;
  /// What a product does as it loads its input.
  std::vector<int> prologue{};
  /// Elementwise nodes, and any views between them.
  std::vector<int> followers{};
};

/// In an order in which they can run. Views that aren't followers are left out, as are all siblings
/// but the first.
std::vector<LayerNodes> group_layers(const Subgraph& subgraph, const Specialization& shapes);

}  // namespace dunnock::opencl
