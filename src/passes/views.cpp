// Reshapes cost nothing, but they hide a node from the one before it. They are moved past
// elementwise nodes, until they meet and merge.

#include <algorithm>

#include "passes/match.hpp"
#include "passes/passes.hpp"

namespace dunnock::passes {
namespace {

/// The product of the dimensions that are known.
int64_t known_count(Shape shape) {
  for (int axis = 0; axis < shape.rank(); ++axis) shape[axis] = std::abs(shape[axis]);
  return shape.element_count();
}

/// A Reduce that drops its axes is one that keeps them, and a view.
Replacement keep_dimensions(Rewriter& graph, const Node& node, const op::Reduce& reduce) {
  const auto axes = reduce.keep_dimensions ? std::nullopt : reduced_axes(graph, node);
  if (!axes || axes->empty()) return {};
  const Value list = graph.integers(*axes);
  const Value kept = graph.add_like(node, op::Reduce{reduce.kind, true}, {node.inputs[0], list})[0];
  return graph.add(op::Squeeze{}, {kept, list});
}

/// Whether two views surely do the same to tensors of one shape.
bool are_alike(const Rewriter& graph, const Node& view, const Node* other) {
  if (!is_reshape(other)) return false;
  const Shape from = graph.shape(view.inputs[0]);
  const Shape to = graph.shape(view.outputs[0]);
  return from == graph.shape(other->inputs[0]) && to == graph.shape(other->outputs[0]) &&
         is_reshape_target(from) && is_reshape_target(to) && known_count(from) == known_count(to);
}

/// The operand that goes with the view's input as `operand` goes with its output, if there is one.
Value before_view(Rewriter& graph, const Node& view, Value operand) {
  const Value source = view.inputs[0];
  if (operand == view.outputs[0]) return source;
  const Shape from = graph.shape(source);
  const Shape to = graph.shape(view.outputs[0]);
  const Shape shape = graph.shape(operand);
  if (graph.tensor(operand) != nullptr && broadcasts_into(shape, to)) {
    const int64_t count = shape.element_count();
    if (count == 1) return graph.term(operand).reshape_to({});
    if (count == shape[-1] && from.rank() > 0 && count == from[-1]) {
      return graph.term(operand).reshape_to({count});
    }
  }
  if (const Node* other = graph.producer(operand); are_alike(graph, view, other)) {
    return other->inputs[0];
  }
  // Any other operand needs a view of its own, which pays only if the node can then fuse.
  const bool may_fuse = (has_weights(graph.producer(source)) ||
                         made_by<op::PackedFullyConnected>(graph, source) != nullptr) &&
                        graph.uses(source) == 1;
  if (!may_fuse || shape != to || !to.is_static() || !from.is_static()) return Value::None;
  return graph.term(operand).reshape_to(dimensions_of(from));
}

/// Whether the node has to go on reading the view, as its other readers do. Otherwise a transpose
/// would get two readers, or a normalisation's mean square would be of another tensor.
bool must_stay_together(const Rewriter& graph, const Node& node, const Node& view) {
  if (made_by<op::Transpose>(graph, view.inputs[0]) != nullptr) return true;
  const bool squares = is(&node, op::UnaryKind::Square) || is(&node, op::BinaryKind::Power) ||
                       node.input(0) == node.input(1);
  const Shape source = graph.shape(view.inputs[0]);
  const bool is_statistic = source.rank() > 0 && source[-1] == 1;
  return squares && !is_statistic;
}

}  // namespace

Replacement sink_views(Rewriter& graph, const Node& node) {
  if (const auto* reduce = node.as<op::Reduce>()) return keep_dimensions(graph, node, *reduce);
  if (!is_elementwise(&node) || has_per_axis_operand(graph, node)) return {};
  for (const Value input : node.inputs) {
    const Node* view = graph.producer(input);
    if (!is_reshape(view) || has_per_axis_operand(graph, *view)) continue;
    const bool is_shared = std::ranges::count(node.inputs, input) != graph.uses(input);
    if (is_shared && must_stay_together(graph, node, *view)) continue;
    std::vector<Value> inputs = node.inputs;
    for (Value& operand : inputs) operand = before_view(graph, *view, operand);
    if (std::ranges::count(inputs, Value::None) != 0) continue;
    const Value result = graph.add_like(node, node.op, inputs).front();
    const Shape shape = graph.shape(node.outputs[0]);
    return is_reshape_target(shape) ? graph.term(result).reshape_to(dimensions_of(shape))
                                    : graph.add_on(*view, result);
  }
  return {};
}

}  // namespace dunnock::passes
