#include "passes/decomposition.hpp"

#include <algorithm>

#include "backends/ref/ref.hpp"
#include "core/types.hpp"
#include "dunnock/error.hpp"
#include "graph/composites.hpp"
#include "passes/match.hpp"

namespace dunnock::passes {
namespace {

/// Unlike fold_constants, this lets a tensor grow, as unpacked weights have to.
Replacement unpack_weights(Rewriter& graph, const Node& node) {
  const auto is_known = [&](Value x) { return x == Value::None || graph.tensor(x) != nullptr; };
  const TensorInfo result = graph.info(node.outputs[0]);
  if (!std::ranges::all_of(node.inputs, is_known) || !result.shape.is_static() ||
      byte_count(result) > graph.limits().tensor_bytes) {
    return {};
  }
  if (is_reshape(&node))
    return graph.constant(graph.tensor(node.inputs[0])->reshaped(result.shape));
  return graph.constant(ref::evaluate(node.op, graph.graph().operands(node), &result).front());
}

}  // namespace

void decompose_composites(ir::Graph& graph, const Limits& limits, const Decomposes& decomposes) {
  bool has_any = false;
  for (Node& node : graph.nodes) {
    for (ir::Graph& body : node.bodies) decompose_composites(body, limits, decomposes);
    has_any = has_any || decomposes(graph, node);
  }
  if (!has_any) return;
  // The nodes that a rule emits are offered to the tidying one before any other is.
  bool is_unpacking = false;
  const Rule decompose = [&](Rewriter& rewriter, const Node& node) -> Replacement {
    const bool is_wanted = decomposes(rewriter.graph(), node);
    is_unpacking = is_wanted && node.as<op::PackedFullyConnected>() != nullptr;
    return is_wanted ? ir::decompose(rewriter, node.op, node.inputs) : Replacement{};
  };
  const Rule fold = [&](Rewriter& rewriter, const Node& node) {
    return is_unpacking && !has_weights(&node) ? unpack_weights(rewriter, node) : Replacement{};
  };
  ir::Graph rewritten = graph;
  try {
    Rewriter::sweep(rewritten, limits, {}, decompose, fold);
  } catch (const Error&) {
    return;  // It is a faulty body, which may never run. If it does, the run says what is wrong.
  }
  graph = std::move(rewritten);
}

ir::Graph sketch_decomposition(const ir::Graph& graph, const ir::Node& node) {
  ir::Graph sketch;
  std::vector<Value> inputs = node.inputs;
  for (Value& input : inputs) {
    if (input == Value::None) continue;
    input = sketch.add_value(graph[input]);
    if (!sketch[input].constant) sketch.inputs.push_back(input);
  }
  ir::Emitter emit(sketch, ref::evaluate);
  sketch.outputs = ir::decompose(emit, node.op, inputs);
  std::vector<bool> varies(sketch.values.size());
  for (const Value input : sketch.inputs) varies[ir::index_of(input)] = true;
  const auto is_varying = [&](Value x) { return x != Value::None && varies[ir::index_of(x)]; };
  for (const Node& part : sketch.nodes) {
    for (const Value output : part.outputs) {
      varies[ir::index_of(output)] = std::ranges::any_of(part.inputs, is_varying);
    }
    if (!has_weights(&part) || is_varying(part.inputs[1])) continue;
    ir::ValueData& weights = sketch[part.inputs[1]];
    if (!weights.constant && weights.info.shape.is_static()) {
      weights.constant = Tensor(weights.info.type, weights.info.shape);
    }
  }
  return sketch;
}

}  // namespace dunnock::passes
