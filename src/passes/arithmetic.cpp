#include <cmath>

#include "passes/match.hpp"
#include "passes/passes.hpp"

namespace dunnock::passes {
namespace {

using op::BinaryKind;
using op::UnaryKind;

/// The scalar `other`, if it leaves the shape of `x` as it is.
std::optional<double> scalar_beside(const Rewriter& graph, Value x, Value other) {
  if (!broadcasts_into(graph.shape(other), graph.shape(x))) return std::nullopt;
  return scalar_of(graph, other);
}

Value plain_power(Rewriter& graph, const Node& node, double exponent) {
  const Term x = graph.term(node.inputs[0]);
  if (exponent == 1) return x;
  if (exponent == 2) return x.unary(UnaryKind::Square);
  if (exponent == 0.5) return x.unary(UnaryKind::Sqrt);
  if (exponent == -1) return x.unary(UnaryKind::Reciprocal);
  // The rest round twice.
  if (graph.feeds_jump(node)) return Value::None;
  if (exponent == 3) return x.unary(UnaryKind::Square) * x;
  return exponent == -0.5 ? x.unary(UnaryKind::Rsqrt) : Value::None;
}

Value inverse_root(Rewriter& graph, const Node& node, Value root) {
  if (graph.feeds_jump(node)) return Value::None;
  const Value x = operand_of(graph, root, UnaryKind::Sqrt);
  return x == Value::None || graph.uses(root) != 1 ? Value::None
                                                   : graph.term(x).unary(UnaryKind::Rsqrt);
}

Value bound_as_clamp(Rewriter& graph, const Node& node) {
  for (const auto& [x, other] : either_order(node)) {
    const auto bound = scalar_beside(graph, x, other);
    if (!bound || std::isnan(*bound)) continue;
    return is(&node, BinaryKind::Maximum)
               ? graph.term(x).unary(UnaryKind::Clamp, static_cast<float>(*bound), kInfinity)
               : graph.term(x).unary(UnaryKind::Clamp, -kInfinity, static_cast<float>(*bound));
  }
  return Value::None;
}

bool is_power_of_two(double value) {
  int exponent = 0;
  return std::abs(std::frexp(value, &exponent)) == 0.5;
}

/// Two factors become one only if that rounds alike, or if they merely undo each other after a hard
/// swish, which has left the first of them over.
Value merge_factors(Rewriter& graph, const Node& node, const Affine& step) {
  const Node* before = graph.producer(step.x);
  const auto first = affine_step(graph, before);
  if (!first || first->offset != 0) return Value::None;
  const double factor = first->scale * step.scale;
  if (is(graph.producer(first->x), UnaryKind::HardSwish) && is_about(factor, 1) &&
      !graph.feeds_jump(node)) {
    return first->x;
  }
  const bool is_exact = is_power_of_two(first->scale)
                            ? is_power_of_two(step.scale) || !is(&node, BinaryKind::Divide)
                            : is_power_of_two(step.scale) && !is(before, BinaryKind::Divide);
  if (!is_exact || !std::isnormal(static_cast<float>(factor))) return Value::None;
  return factor == 1 ? first->x : graph.term(first->x).binary(BinaryKind::Multiply, factor);
}

/// A factor makes a Sum into a Mean.
Value sum_as_mean(Rewriter& graph, const Affine& step) {
  const Node* before = graph.producer(step.x);
  const auto* reduce = before == nullptr ? nullptr : before->as<op::Reduce>();
  if (reduce == nullptr || reduce->kind != op::ReduceKind::Sum) return Value::None;
  const auto axes = reduced_axes(graph, *before);
  if (!axes) return Value::None;
  double count = 1;
  for (const int64_t axis : *axes) {
    count *= std::fmax(0, graph.shape(before->inputs[0])[static_cast<int>(axis)]);
  }
  if (!is_about(count * step.scale, 1)) return Value::None;
  return graph.term(before->inputs[0]).reduce(op::ReduceKind::Mean, *axes, reduce->keep_dimensions);
}

}  // namespace

Replacement normalize_arithmetic(Rewriter& graph, const Node& node) {
  if (!is_elementwise(&node) || !is_float32(graph, node.inputs[0])) return {};
  const Value left = node.inputs[0];
  if (is(&node, UnaryKind::Reciprocal)) return inverse_root(graph, node, left);
  if (node.as<op::Binary>() == nullptr) return {};
  const Value right = node.inputs[1];
  if (is(&node, BinaryKind::Power)) {
    const auto exponent = scalar_beside(graph, left, right);
    return exponent ? plain_power(graph, node, *exponent) : Value::None;
  }
  if (is(&node, BinaryKind::Maximum) || is(&node, BinaryKind::Minimum)) {
    return bound_as_clamp(graph, node);
  }
  if (is(&node, BinaryKind::Multiply) && left == right)
    return graph.term(left).unary(UnaryKind::Square);
  if (is(&node, BinaryKind::Divide) && scalar_beside(graph, right, left) == 1) {
    return inverse_root(graph, node, right);
  }
  const auto step = affine_step(graph, &node);
  if (!step || step->offset != 0 || graph.uses(step->x) != 1) return {};
  if (const Value merged = merge_factors(graph, node, *step); merged != Value::None) return merged;
  return graph.feeds_jump(node) ? Value::None : sum_as_mean(graph, *step);
}

}  // namespace dunnock::passes
