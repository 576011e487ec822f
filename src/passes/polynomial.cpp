#include "passes/polynomial.hpp"

#include "core/errors.hpp"
#include "passes/match.hpp"

namespace dunnock::passes {
namespace {

using op::BinaryKind;
using op::UnaryKind;

// The longest known form of GeluTanh's argument is five nodes deep.
constexpr int kDeepestPolynomial = 6;

}  // namespace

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

std::optional<Cubic> combined(const Node& node, const Cubic& left, const Cubic& right) {
  if (!is(&node, BinaryKind::Add)) return multiplied(left, right);
  Cubic sum = left;
  for (size_t i = 0; i < sum.size(); ++i) sum[i] += right[i];
  return sum;
}

std::optional<Cubic> polynomial_in(const Rewriter& graph, Value value, Value x, int depth) {
  if (value == x) return kVariable;
  const Node* node = graph.producer(value);
  if (depth == kDeepestPolynomial) return std::nullopt;
  if (const auto step = affine_step(graph, node)) {
    auto result = polynomial_in(graph, step->x, x, depth + 1);
    if (!result) return std::nullopt;
    for (double& coefficient : *result) coefficient *= step->scale;
    (*result)[0] += step->offset;
    return result;
  }
  const bool is_square = is(node, UnaryKind::Square);
  if (!is_square && !is(node, BinaryKind::Add) && !is(node, BinaryKind::Multiply)) {
    return std::nullopt;
  }
  const auto left = polynomial_in(graph, node->inputs[0], x, depth + 1);
  const auto right =
      is_square || !left ? left : polynomial_in(graph, node->inputs[1], x, depth + 1);
  if (!left || !right) return std::nullopt;
  return combined(*node, *left, *right);
}

std::string written(const Cubic& cubic) {
  constexpr std::array kPowers{"", " x", " x^2", " x^3"};
  std::string sum;
  for (size_t i = 0; i < cubic.size(); ++i) {
    if (cubic[i] != 0) sum += text("{}{:.7g}{}", sum.empty() ? "" : " + ", cubic[i], kPowers[i]);
  }
  return sum.empty() ? "0" : sum;
}

}  // namespace dunnock::passes
