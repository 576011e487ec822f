#include <algorithm>
#include <limits>

#include "core/types.hpp"
#include "ops/requantize.hpp"
#include "passes/match.hpp"
#include "passes/passes.hpp"
#include "passes/permutation.hpp"

namespace dunnock::passes {
namespace {

bool all_equal(const Rewriter& graph, Value list, int64_t wanted) {
  const auto values = graph.graph().integers(list);
  return values && all_are(*values, wanted);
}

/// A quantised ReLU is often implied by its tensor's range.
bool allows_everything(const op::Unary& clamp, const TensorInfo& info) {
  if (!is_quantized(info)) return clamp.alpha == -kInfinity && clamp.beta == kInfinity;
  const IntegerRange allowed = ops::clamp_range(info, clamp.alpha, clamp.beta);
  return allowed.low == range_of(info.type).low && allowed.high == range_of(info.type).high;
}

/// For a node whose one output has its first input's type and quantisation.
bool copies_first_input(const Rewriter& graph, const Node& node) {
  const Shape shape = graph.shape(node.inputs[0]);
  const bool same_shape = shape == graph.shape(node.outputs[0]);
  if (is_reshape(&node)) return same_shape && is_reshape_target(shape);
  if (const auto permutation = permutation_of(graph.graph(), &node)) {
    return std::ranges::is_sorted(*permutation);
  }
  if (is(&node, op::UnaryKind::Clamp)) {
    return allows_everything(*node.as<op::Unary>(), graph.graph()[node.inputs[0]].info);
  }
  if (node.as<op::Pad>() != nullptr) return all_equal(graph, node.inputs[1], 0);
  if (node.as<op::Tile>() != nullptr) return all_equal(graph, node.inputs[1], 1);
  if (node.as<op::Broadcast>() != nullptr) return same_shape && shape.is_static();
  if (node.as<op::Slice>() != nullptr) {
    return same_shape && shape.is_static() &&
           (node.input(4) == Value::None || all_equal(graph, node.inputs[4], 1));
  }
  if (node.as<op::Reduce>() != nullptr) {
    return same_shape && shape.is_static() && is_float(graph.type(node.inputs[0]));
  }
  if (node.as<op::Concatenate>() != nullptr) return node.inputs.size() == 1;
  return node.as<op::Split>() != nullptr || node.as<op::Cast>() != nullptr ||
         node.as<op::Bitcast>() != nullptr || node.as<op::Quantize>() != nullptr;
}

/// What Quantize after Dequantize, or a Bitcast after a Bitcast, may be undoing.
Value before_round_trip(const Rewriter& graph, const Node& node) {
  const Node* first = nullptr;
  if (node.as<op::Quantize>() != nullptr && size_of(graph.type(node.outputs[0])) <= 2) {
    first = made_by<op::Dequantize>(graph, node.inputs[0]);
  } else if (node.as<op::Bitcast>() != nullptr &&
             size_of(graph.type(node.inputs[0])) == size_of(graph.type(node.outputs[0]))) {
    first = made_by<op::Bitcast>(graph, node.inputs[0]);
  }
  return first == nullptr ? Value::None : first->inputs[0];
}

}  // namespace

Replacement remove_identities(Rewriter& graph, const Node& node) {
  if (node.outputs.size() != 1 || node.input(0) == Value::None) return {};
  const auto is_like_output = [&](Value value) {
    return value != Value::None &&
           same_encoding(graph.graph()[value].info, graph.graph()[node.outputs[0]].info);
  };
  if (is_like_output(node.inputs[0]) && copies_first_input(graph, node)) return node.inputs[0];
  if (const Value source = before_round_trip(graph, node); is_like_output(source)) return source;
  const auto step = affine_step(graph, &node);
  if (!step || step->scale != 1 || step->offset != 0) return {};
  // Adding zero clears the sign of a zero, which Atan2 and Bitcast see.
  return is(&node, op::BinaryKind::Add) && graph.feeds_jump(node) ? Value::None : step->x;
}

}  // namespace dunnock::passes
