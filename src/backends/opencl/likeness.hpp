#pragma once

// Networks repeat their blocks. Layers that are alike get the same launches for the same shapes,
// but for the arrays, so only the first of them is written.

#include "backends/opencl/fused_layer.hpp"

namespace dunnock::opencl {

struct Likeness {
  /// All that the layer's launches follow from, other than its Dispatch::key.
  std::string traits;
  /// Those of its values and its weights. Layers with equal traits have theirs in the same order.
  std::vector<Array> arrays;
};

/// Of a dispatch that has its nodes.
Likeness likeness_of(const Subgraph& subgraph, const Dispatch& dispatch);

/// Gives `dispatch` the launches of `first`, which is built and has the same traits and key.
/// Returns false if those hold something of its own, and `dispatch` has to be written.
bool repeat(const Dispatch& first, Dispatch& dispatch);

template <typename Element>
void append_bytes(std::string& to, std::span<const Element> elements) {
  to.append(reinterpret_cast<const char*>(elements.data()), elements.size_bytes());
}

}  // namespace dunnock::opencl
