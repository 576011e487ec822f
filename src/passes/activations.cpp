// Exporters order and group an activation's factors in every possible way, so its pieces are
// compared as polynomials in x rather than node for node.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "passes/match.hpp"
#include "passes/passes.hpp"

namespace dunnock::passes {
namespace {

using op::BinaryKind;
using op::UnaryKind;

/// Coefficients, from the constant one up.
using Cubic = std::array<double, 4>;

// The longest known form of GeluTanh's argument is five nodes deep.
constexpr int kDeepestPolynomial = 6;

std::optional<Cubic> multiplied(const Cubic& left, const Cubic& right) {
  Cubic product{};
  for (size_t i = 0; i < left.size(); ++i) {
    for (size_t j = 0; j < right.size(); ++j) {
      if (left[i] * right[j] == 0) continue;
      if (i + j >= product.size()) return std::nullopt;
      product[i + j] += left[i] * right[j];
    }
  }
  return product;
}

std::optional<Cubic> polynomial(const Rewriter& graph, Value value, Value x, int depth = 0) {
  if (value == x) return Cubic{0, 1, 0, 0};
  const Node* node = graph.producer(value);
  if (depth == kDeepestPolynomial) return std::nullopt;
  if (const auto step = affine_step(graph, node)) {
    auto result = polynomial(graph, step->x, x, depth + 1);
    if (!result) return std::nullopt;
    for (double& coefficient : *result) coefficient *= step->scale;
    (*result)[0] += step->offset;
    return result;
  }
  const bool is_square = is(node, UnaryKind::Square);
  if (!is_square && !is(node, BinaryKind::Add) && !is(node, BinaryKind::Multiply)) {
    return std::nullopt;
  }
  auto left = polynomial(graph, node->inputs[0], x, depth + 1);
  const auto right = is_square || !left ? left : polynomial(graph, node->inputs[1], x, depth + 1);
  if (!left || !right) return std::nullopt;
  if (!is(node, BinaryKind::Add)) return multiplied(*left, *right);
  for (size_t i = 0; i < left->size(); ++i) (*left)[i] += (*right)[i];
  return left;
}

/// An activation, and the factor by which some pieces exceed it.
struct Match {
  UnaryKind kind = UnaryKind::Silu;
  double factor = 1;
};

/// What x times the gate is.
std::optional<Match> match_gate(const Rewriter& graph, const Affine& gate, Value x) {
  const Node* node = made_only_by<op::Unary>(graph, gate.x);
  if (node == nullptr) return std::nullopt;
  const op::Unary& unary = *node->as<op::Unary>();
  const auto argument = polynomial(graph, node->inputs[0], x);
  if (!argument) return std::nullopt;
  const auto takes = [&](const Cubic& wanted) {
    return std::ranges::equal(*argument, wanted, is_about);
  };
  if (gate.offset == 0) {
    if (unary.kind == UnaryKind::Sigmoid && takes({0, 1, 0, 0})) {
      return Match{UnaryKind::Silu, gate.scale};
    }
    if (unary.kind == UnaryKind::HardSigmoid && takes({0, 1, 0, 0}) &&
        is_about(unary.alpha, 1.0 / 6) && is_about(unary.beta, 0.5)) {
      return Match{UnaryKind::HardSwish, gate.scale};
    }
    if (unary.kind == UnaryKind::Clamp && unary.alpha == 0 && unary.beta > 0 &&
        std::isfinite(unary.beta) && takes({unary.beta / 2.0, unary.beta / 6.0, 0, 0})) {
      return Match{UnaryKind::HardSwish, gate.scale * unary.beta};
    }
  } else if (is_about(gate.offset, gate.scale)) {
    if (unary.kind == UnaryKind::Erf && takes({0, std::numbers::sqrt2 / 2, 0, 0})) {
      return Match{UnaryKind::Gelu, 2 * gate.scale};
    }
    const double slope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    if (unary.kind == UnaryKind::Tanh && takes({0, slope, 0, slope * 0.044715})) {
      return Match{UnaryKind::GeluTanh, 2 * gate.scale};
    }
  }
  return std::nullopt;
}

/// A factor that is left over cancels against the one that follows.
Value gated_activation(Rewriter& graph, const Node& node) {
  for (const auto& [operand, other] : either_order(node)) {
    const Affine gate = affine_of(graph, other);
    const Affine scaled = affine_step(graph, graph.producer(operand)).value_or(Affine{operand});
    for (const Affine& x : {Affine{operand}, scaled}) {
      const auto match = x.offset == 0 ? match_gate(graph, gate, x.x) : std::nullopt;
      if (!match) continue;
      const Value result = graph.unary(match->kind, x.x);
      const double factor = match->factor * x.scale;
      return is_about(factor, 1) ? result : graph.binary(BinaryKind::Multiply, result, factor);
    }
  }
  return Value::None;
}

/// factor * clamp(a * x + b, 0, 1 / factor). With no factor, it must save a node before the clamp.
Value hard_sigmoid(Rewriter& graph, const Node* clamp, double factor) {
  if (!is(clamp, UnaryKind::Clamp)) return Value::None;
  const op::Unary& bounds = *clamp->as<op::Unary>();
  if (bounds.alpha != 0 || factor <= 0 || !is_about(bounds.beta * factor, 1)) return Value::None;
  const Affine inner = affine_of(graph, clamp->inputs[0]);
  if (inner.offset == 0 || graph.uses(clamp->inputs[0]) != 1) return Value::None;
  return graph.unary(UnaryKind::HardSigmoid, inner.x, static_cast<float>(inner.scale * factor),
                     static_cast<float>(inner.offset * factor));
}

}  // namespace

Replacement recognize_activations(Rewriter& graph, const Node& node) {
  if (!is_elementwise(&node) || !is_float32(graph, node.outputs[0])) return {};
  if (const auto step = affine_step(graph, &node)) {
    if (step->offset != 0) return {};
    return hard_sigmoid(graph, made_only_by<op::Unary>(graph, step->x), step->scale);
  }
  if (is(&node, BinaryKind::Multiply)) return gated_activation(graph, node);
  return hard_sigmoid(graph, &node, 1);
}

}  // namespace dunnock::passes
