#include "formats/onnx/token_axes.hpp"

#include <algorithm>

#include "graph/emitter.hpp"

namespace dunnock::onnx {
namespace {

/// Whether the second axis of its first input, of rank 3 or more, is that of its outputs.
bool keeps_tokens(const ir::Graph& graph, const ir::Node& node) {
  const int rank = graph[node.inputs[0]].info.shape.rank();
  const auto is_later = [&](int64_t axis) { return (axis < 0 ? axis + rank : axis) > 1; };
  if (const auto* reshape = node.as<op::Reshape>()) {
    const auto sizes = graph.integers(node.inputs[1]);
    return reshape->zero_keeps_dimension && sizes && (*sizes)[1] == 0;
  }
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

}  // namespace

ir::Term TokenAxes::origin(ir::Term x) {
  const ir::Graph& graph = x.emitter().graph();
  const auto last_seen = std::find_if(graph.nodes.rbegin(), graph.nodes.rend(), [&](auto& node) {
    return !node.outputs.empty() && origins_.contains(node.outputs[0]);
  });
  for (auto node = last_seen.base(); node != graph.nodes.end(); ++node) {
    if (node->outputs.empty()) continue;
    const Value source = follow(graph, *node);
    for (const Value output : node->outputs) {
      origins_[output] = source == Value::None ? output : source;
      if (node->as<op::Attention>() != nullptr) break;  // The others are by head.
    }
  }
  return x.with(origin_of(x));
}

ir::Term TokenAxes::kept(ir::Term result, ir::Term source) {
  const Value earliest = origin(source);
  origins_[result] = earliest;
  return result;
}

Value TokenAxes::origin_of(Value value) const {
  const auto found = origins_.find(value);
  return found == origins_.end() ? value : found->second;
}

Value TokenAxes::follow(const ir::Graph& graph, const ir::Node& node) const {
  if (node.input(0) == Value::None || graph[node.outputs[0]].info.shape.rank() < 3) {
    return Value::None;
  }
  if (ops::is_elementwise(node.op)) return follow_broadcast(graph, node);
  const bool keeps = graph[node.inputs[0]].info.shape.rank() >= 3 && keeps_tokens(graph, node);
  return keeps ? origin_of(node.inputs[0]) : Value::None;
}

Value TokenAxes::follow_broadcast(const ir::Graph& graph, const ir::Node& node) const {
  const int rank = graph[node.outputs[0]].info.shape.rank();
  Value common = Value::None;
  for (const Value input : node.inputs) {
    const Shape& shape = graph[input].info.shape;
    if (shape.rank() < rank - 1 || shape[1 - rank] == 1) continue;
    if (shape.rank() != rank || (common != Value::None && common != origin_of(input))) {
      return Value::None;
    }
    common = origin_of(input);
  }
  return common;
}

}  // namespace dunnock::onnx
