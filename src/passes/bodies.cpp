#include <algorithm>

#include "passes/match.hpp"
#include "passes/passes.hpp"

namespace dunnock::passes {
namespace {

/// Emits a body's nodes on the arguments, and gives its outputs.
std::vector<Value> emit_body(Rewriter& graph, const ir::Graph& body,
                             const std::vector<Value>& arguments) {
  std::vector<Value> outer(body.values.size(), Value::None);
  for (size_t i = 0; i < arguments.size(); ++i) outer[ir::index_of(body.inputs[i])] = arguments[i];
  const auto translated = [&](std::vector<Value> values) {
    for (Value& value : values) {
      if (value == Value::None) continue;
      Value& found = outer[ir::index_of(value)];
      if (found == Value::None) found = graph.graph().add_value(body[value]);
      value = found;
    }
    return values;
  };
  for (Node node : body.nodes) {
    node.inputs = translated(node.inputs);
    node.outputs = translated(node.outputs);
    graph.graph().nodes.push_back(std::move(node));
  }
  return translated(body.outputs);
}

bool makes_one_trip(const Rewriter& graph, const Node& node, const op::Loop& loop) {
  if (node.inputs[1] != Value::None && scalar_of(graph, node.inputs[1]) != 1) return false;
  const auto most = scalar_of(graph, node.inputs[0]);
  if (loop.scanned == 0) return most == 1;
  if (node.inputs[0] != Value::None && most.value_or(0) < 1) return false;
  const auto first = node.inputs.begin() + 2 + loop.carried;
  return std::all_of(first, first + loop.scanned, [&](Value scanned) {
    return graph.shape(scanned).rank() > 0 && graph.shape(scanned)[0] == 1;
  });
}

Replacement inline_trip(Rewriter& graph, const Node& node, const op::Loop& loop) {
  std::vector<Value> arguments(node.inputs.begin() + 1, node.inputs.end());
  arguments[0] = graph.scalar(DataType::Int64, 0);
  for (int i = 0; i < loop.scanned; ++i) {
    Value& scanned = arguments[1 + loop.carried + i];
    scanned = graph.term(scanned).squeeze({0});
  }
  std::vector<Value> outputs = emit_body(graph, node.bodies[0], arguments);
  outputs.erase(outputs.begin());
  for (size_t i = loop.carried; i < outputs.size(); ++i) {
    outputs[i] = graph.term(outputs[i]).unsqueeze({0});
  }
  return outputs;
}

/// The first of the bodies' inputs that is the same on every trip. Input i of a body is always
/// input i + 1 of its node.
size_t first_fixed_input(const Node& node) {
  const auto* loop = node.as<op::Loop>();
  return loop == nullptr ? 0 : 1 + loop->carried + loop->scanned;
}

/// Drops those fixed inputs of the node and its bodies for which `drops` holds.
void drop_arguments(Node& node, const std::function<bool(size_t)>& drops) {
  size_t kept = first_fixed_input(node);
  for (size_t i = kept; i + 1 < node.inputs.size(); ++i) {
    if (drops(i)) continue;
    node.inputs[kept + 1] = node.inputs[i + 1];
    for (ir::Graph& body : node.bodies) body.inputs[kept] = body.inputs[i];
    ++kept;
  }
  node.inputs.resize(kept + 1);
  for (ir::Graph& body : node.bodies) body.inputs.resize(kept);
}

}  // namespace

Replacement inline_bodies(Rewriter& graph, const Node& node) {
  if (const auto* loop = node.as<op::Loop>()) {
    return makes_one_trip(graph, node, *loop) ? inline_trip(graph, node, *loop) : Replacement{};
  }
  if (node.as<op::If>() == nullptr) return {};
  const auto condition = scalar_of(graph, node.inputs[0]);
  if (!condition) return {};
  return emit_body(graph, node.bodies[*condition != 0 ? 0 : 1],
                   {node.inputs.begin() + 1, node.inputs.end()});
}

void sink_constants(const ir::Graph& graph, Node& node) {
  drop_arguments(node, [&](size_t i) {
    const ir::ValueData& argument = graph[node.inputs[i + 1]];
    if (!argument.constant) return false;
    for (ir::Graph& body : node.bodies) body[body.inputs[i]] = argument;
    return true;
  });
}

void drop_unread_arguments(Node& node) {
  std::vector<bool> is_read(node.inputs.size());
  for (const ir::Graph& body : node.bodies) {
    const ir::Links links(body);
    for (size_t i = 0; i < body.inputs.size(); ++i) {
      const Value input = body.inputs[i];
      if (links.is_output(input) || !links.consumers(input).empty()) is_read[i] = true;
    }
  }
  drop_arguments(node, [&](size_t i) { return !is_read[i]; });
}

}  // namespace dunnock::passes
