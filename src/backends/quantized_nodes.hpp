#pragma once

#include "graph/graph.hpp"
#include "ops/quantized_reduction.hpp"

namespace dunnock {

/// ops::normalizes_bytes, of a LayerNormalization node.
inline bool normalizes_bytes(const ir::Graph& graph, const ir::Node& node) {
  const auto given = [&](size_t input) {
    return node.input(input) == Value::None ? nullptr : &graph[node.inputs[input]].info;
  };
  return ops::normalizes_bytes(*node.as<op::LayerNormalization>(), *given(0), given(1), given(2),
                               graph[node.outputs[0]].info);
}

}  // namespace dunnock
