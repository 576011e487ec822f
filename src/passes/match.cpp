#include "passes/match.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/elements.hpp"
#include "core/types.hpp"

namespace dunnock::passes {
namespace {

template <typename... Ops>
bool is_any_of(const Node* node) {
  return node != nullptr && ((node->as<Ops>() != nullptr) || ...);
}

}  // namespace

bool is(const Node* node, op::UnaryKind kind) {
  return is_any_of<op::Unary>(node) && node->as<op::Unary>()->kind == kind;
}

bool is(const Node* node, op::BinaryKind kind) {
  return is_any_of<op::Binary>(node) && node->as<op::Binary>()->kind == kind;
}

bool is_reshape(const Node* node) {
  return is_any_of<op::Reshape, op::Squeeze, op::Unsqueeze>(node);
}

bool has_weights(const Node* node) { return node != nullptr && ops::has_weights(node->op); }

bool is_elementwise(const Node* node) { return node != nullptr && ops::is_elementwise(node->op); }

Value operand_of(const Rewriter& graph, Value value, op::UnaryKind kind) {
  const Node* node = graph.producer(value);
  return is(node, kind) ? node->inputs[0] : Value::None;
}

std::array<std::array<Value, 2>, 2> either_order(const Node& node) {
  return {{{node.inputs[0], node.inputs[1]}, {node.inputs[1], node.inputs[0]}}};
}

bool is_float32(const Rewriter& graph, Value value) {
  return graph.type(value) == DataType::Float32;
}

bool has_per_axis_operand(const Rewriter& graph, const Node& node) {
  const auto per_axis = [&](Value value) {
    return value != Value::None && graph.graph()[value].info.quantization.per_axis();
  };
  return std::ranges::any_of(node.inputs, per_axis) || std::ranges::any_of(node.outputs, per_axis);
}

std::optional<double> scalar_of(const Rewriter& graph, Value value) {
  const Tensor* tensor = graph.tensor(value);
  if (tensor == nullptr || tensor->shape().element_count() != 1) return std::nullopt;
  return read_reals(*tensor).front();
}

bool all_are(const std::vector<int64_t>& values, int64_t wanted) {
  return std::ranges::count(values, wanted) == std::ssize(values);
}

bool is_about(double found, double wanted) {
  return std::abs(found - wanted) <= 2e-6 * std::abs(wanted);
}

bool is_reshape_target(const Shape& shape) {
  return shape.is_static() ||
         (std::ranges::count(shape, kDynamic) == 1 && std::ranges::count(shape, 0) == 0);
}

std::vector<int64_t> dimensions_of(const Shape& shape) { return {shape.begin(), shape.end()}; }

std::optional<std::vector<int64_t>> axes_of(const Rewriter& graph, Value axes, Value x) {
  const Shape shape = graph.shape(x);
  auto found = graph.graph().integers(axes);
  if (!found || !shape.has_rank()) return std::nullopt;
  for (int64_t& axis : *found) axis = ops::normalize_axis(axis, shape.rank());
  return found;
}

std::optional<std::vector<int64_t>> reduced_axes(const Rewriter& graph, const Node& reduce) {
  const Shape shape = graph.shape(reduce.inputs[0]);
  if (!shape.has_rank()) return std::nullopt;
  std::vector<int64_t> all(shape.rank());
  std::iota(all.begin(), all.end(), 0);
  if (reduce.input(1) == Value::None) return all;
  const auto axes = axes_of(graph, reduce.inputs[1], reduce.inputs[0]);
  if (!axes) return std::nullopt;
  if (axes->empty() && reduce.as<op::Reduce>()->empty_axes_mean_all) return all;
  std::erase_if(all, [&](int64_t axis) { return std::ranges::count(*axes, axis) == 0; });
  return all;
}

std::optional<std::vector<Span>> spans_of(const Rewriter& graph, const Node& node) {
  const Shape shape = graph.shape(node.inputs[0]);
  const auto starts = graph.graph().integers(node.inputs[1]);
  const auto ends = graph.graph().integers(node.inputs[2]);
  if (!starts || !ends || !shape.has_rank()) return std::nullopt;
  std::optional axes = std::vector<int64_t>(starts->size());
  std::iota(axes->begin(), axes->end(), 0);
  std::optional steps = std::vector<int64_t>(starts->size(), 1);
  if (node.input(3) != Value::None) axes = axes_of(graph, node.inputs[3], node.inputs[0]);
  if (node.input(4) != Value::None) steps = graph.graph().integers(node.inputs[4]);
  if (!axes || !steps || std::ssize(*axes) > shape.rank()) return std::nullopt;
  const size_t count = starts->size();
  if (ends->size() != count || axes->size() != count || steps->size() != count) return std::nullopt;
  std::vector<Span> spans(shape.rank());
  for (size_t i = 0; i < count; ++i) spans[(*axes)[i]] = {(*starts)[i], (*ends)[i], (*steps)[i]};
  return spans;
}

std::optional<Piece> piece_of(const Rewriter& graph, Value value) {
  const Node* node = graph.producer(value);
  if (!is_any_of<op::Slice, op::Split, op::Gather>(node)) return std::nullopt;
  const Shape shape = graph.shape(node->inputs[0]);
  if (!shape.has_rank() || !graph.shape(value).has_rank()) return std::nullopt;
  Piece piece{node->inputs[0]};
  if (const auto* split = node->as<op::Split>()) {
    piece.axis = ops::normalize_axis(split->axis, shape.rank());
    for (const Value part : node->outputs) {
      piece.count = graph.shape(part)[piece.axis];
      if (part == value || piece.count == kDynamic) break;
      piece.start += piece.count;
    }
  } else if (const auto* gather = node->as<op::Gather>()) {
    const auto index = scalar_of(graph, node->inputs[1]);
    piece.axis = ops::normalize_axis(gather->axis, shape.rank());
    const auto size = static_cast<double>(shape[piece.axis]);
    if (!index || *index < -size || *index >= size) return std::nullopt;
    piece.start = static_cast<int64_t>(*index);
    piece.count = 1;
  } else {
    const auto spans = spans_of(graph, *node);
    if (!spans) return std::nullopt;
    int found = 0;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const Span& span = (*spans)[axis];
      const int64_t count = graph.shape(value)[axis];
      if (span == Span{} || (span.step == 1 && count != kDynamic && count == shape[axis])) continue;
      piece = {piece.whole, axis, std::max(span.start, -shape[axis]), span.step, count};
      ++found;
    }
    if (found != 1) return std::nullopt;
  }
  if (shape[piece.axis] == kDynamic || piece.count <= 0 || piece.step <= 0) return std::nullopt;
  if (piece.start < 0) piece.start += shape[piece.axis];
  return piece;
}

std::optional<Affine> affine_step(const Rewriter& graph, const Node* node) {
  if (!is_any_of<op::Binary, op::Unary>(node) || !is_float32(graph, node->outputs[0])) {
    return std::nullopt;
  }
  if (is(node, op::UnaryKind::Negate)) return Affine{node->inputs[0], -1, 0};
  if (node->as<op::Binary>() == nullptr) return std::nullopt;
  for (const auto& [x, other] : either_order(*node)) {
    const auto scalar = scalar_of(graph, other);
    if (!scalar || !std::isfinite(*scalar)) continue;
    if (!broadcasts_into(graph.shape(other), graph.shape(x))) continue;
    const bool on_right = other == node->inputs[1];
    if (is(node, op::BinaryKind::Add)) return Affine{x, 1, *scalar};
    if (is(node, op::BinaryKind::Multiply)) return Affine{x, *scalar, 0};
    if (is(node, op::BinaryKind::Subtract)) {
      return on_right ? Affine{x, 1, -*scalar} : Affine{x, -1, *scalar};
    }
    if (is(node, op::BinaryKind::Divide) && on_right && *scalar != 0) {
      return Affine{x, 1 / *scalar, 0};
    }
  }
  return std::nullopt;
}

}  // namespace dunnock::passes
