#pragma once

// Which of the main graph's nodes work on integers: the static layers, and what lies between two.

#include "quantizing/layers.hpp"

namespace dunnock::quantizing {

struct Regions {
  /// By node.
  std::vector<bool> is_integer;
  /// By value: whether such a node reads it. A layer whose result none reads gives 16 bits, which
  /// go straight to floats.
  std::vector<bool> is_wanted;
};

/// `chosen` says which of the layers are quantised. Fewer never give a region that more don't.
/// The activations in `in_floats`, by node, are done in floats between a region's integers.
Regions find_regions(const ir::Graph& graph, const std::vector<Layer>& layers,
                     const std::vector<bool>& chosen, const std::vector<bool>& in_floats);

/// The inputs that are quantised when a node works on integers.
std::span<const Value> operands_of(const ir::Node& node);

/// Whether its results have its operands' own encoding.
bool keeps_encoding(const ir::Node& node);

/// Whether it is a sigmoid's result, which multiplies another tensor as in squeeze-and-excite.
bool is_gate(const ir::Graph& graph, const ir::Links& links, Value value);

bool is_depthwise(const Reader& reader);

/// Whether a layer reads so few channels that they are likely to be a picture's or a sound's own.
bool is_thin(const Reader& reader);

}  // namespace dunnock::quantizing
