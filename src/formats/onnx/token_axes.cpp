#include "formats/onnx/token_axes.hpp"

#include <algorithm>

#include "graph/emitter.hpp"
#include "ops/checks.hpp"

namespace dunnock::onnx {
namespace {

/// Whether the second axis of its first input, of rank 3 or more, is that of its outputs.
bool keeps_tokens(const ir::Graph& graph, const ir::Node& node) {
  const int rank = graph[node.inputs[0]].info.shape.rank();
  const auto is_later = [&](int64_t axis) { return (axis < 0 ? axis + rank : axis) > 1; };
  if (const auto* product = node.as<op::MatMul>()) {
    return !product->transpose_left && graph[node.inputs[1]].info.shape.rank() == 2;
  }
  if (node.as<op::Slice>() != nullptr && node.input(3) != Value::None) {
    const auto axes = graph.integers(node.inputs[3]);
    return axes && std::ranges::all_of(*axes, is_later);
  }
  if (const auto* split = node.as<op::Split>()) return is_later(split->axis);
  if (const auto* join = node.as<op::Concatenate>()) return is_later(join->axis);
  return node.as<op::FullyConnected>() || node.as<op::PackedFullyConnected>() ||
         node.as<op::LayerNormalization>() || node.as<op::Rotary>() || node.as<op::Attention>();
}

/// The product of the dimensions after the second, or 0 if that is unknown or beyond any width.
int64_t token_width(const Shape& shape) {
  int64_t width = 1;
  for (int axis = 2; axis < shape.rank(); ++axis) {
    if (shape[axis] <= 0 || shape[axis] > ops::kMostSize / width) return 0;
    width *= shape[axis];
  }
  return width;
}

}  // namespace

ir::Term TokenAxes::origin(ir::Term x) {
  const ir::Graph& graph = x.emitter().graph();
  const auto last_seen = std::find_if(graph.nodes.rbegin(), graph.nodes.rend(), [&](auto& node) {
    return !node.outputs.empty() && sources_.contains(node.outputs[0]);
  });
  for (auto node = last_seen.base(); node != graph.nodes.end(); ++node) {
    if (node->outputs.empty()) continue;
    const Source source = follow(graph, *node);
    for (const Value output : node->outputs) {
      sources_[output] = source.tensor == Value::None ? Source{output} : source;
      if (node->as<op::Attention>() != nullptr) break;  // The others are by head.
    }
  }
  const Source source = source_of(x);
  return source.factor == 1 ? x.with(source.tensor) : x;
}

ir::Term TokenAxes::kept(ir::Term result, ir::Term source) {
  const Value earliest = origin(source);
  sources_[result] = {earliest};
  return result;
}

TokenAxes::Source TokenAxes::source_of(Value value) const {
  const auto found = sources_.find(value);
  return found == sources_.end() ? Source{value} : found->second;
}

TokenAxes::Source TokenAxes::follow(const ir::Graph& graph, const ir::Node& node) const {
  if (node.input(0) == Value::None || graph[node.outputs[0]].info.shape.rank() < 3) return {};
  if (ops::is_elementwise(node.op)) return follow_broadcast(graph, node);
  if (graph[node.inputs[0]].info.shape.rank() < 3) return {};
  if (node.as<op::Reshape>() != nullptr) return follow_reshape(graph, node);
  return keeps_tokens(graph, node) ? source_of(node.inputs[0]) : Source{};
}

TokenAxes::Source TokenAxes::follow_broadcast(const ir::Graph& graph, const ir::Node& node) const {
  const int rank = graph[node.outputs[0]].info.shape.rank();
  Source common;
  for (const Value input : node.inputs) {
    const Shape& shape = graph[input].info.shape;
    if (shape.rank() < rank - 1 || shape[1 - rank] == 1) continue;
    if (shape.rank() != rank || (common != Source{} && common != source_of(input))) return {};
    common = source_of(input);
  }
  return common;
}

TokenAxes::Source TokenAxes::follow_reshape(const ir::Graph& graph, const ir::Node& node) const {
  const auto sizes = graph.integers(node.inputs[1]);
  if (!sizes || !std::get<op::Reshape>(node.op).zero_keeps_dimension) return {};
  const Source source = source_of(node.inputs[0]);
  if ((*sizes)[1] == 0) return source;
  const int64_t from = token_width(graph[node.inputs[0]].info.shape);
  const int64_t to = token_width(graph[node.outputs[0]].info.shape);
  if ((*sizes)[0] != 0 || (*sizes)[1] != -1 || from == 0 || to == 0) return {};
  const int64_t elements = source.factor * from;
  if (elements > ops::kMostSize || elements % to != 0) return {};
  return {source.tensor, elements / to};
}

}  // namespace dunnock::onnx
