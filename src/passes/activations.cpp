#include <cmath>
#include <numbers>

#include "passes/match.hpp"
#include "passes/passes.hpp"

namespace dunnock::passes {
namespace {

using op::UnaryKind;

/// The activations that are x times a gate. Either may have a factor, and one that is left over
/// cancels against the one that follows.
void define_gated_activations(Patterns& patterns) {
  const Term x = patterns.tensor();
  const Term factor = patterns.number();
  const Term gate_factor = patterns.number();
  const Term top = patterns.number();

  /// `height` gives what the gate tends to as x grows.
  const auto add = [&](std::string_view name, UnaryKind kind, Term gate, auto height) {
    patterns.add({name, (x * factor) * (gate * gate_factor),
                  [=](Match& match) { return height(match) > 0 && std::isfinite(height(match)); },
                  [=](Rewriter& graph, const Match& match) -> Value {
                    const Term result = graph.term(match[x]).unary(kind);
                    const double left_over =
                        height(match) * match.number(gate_factor) * match.number(factor);
                    return is_about(left_over, 1) ? result : result * left_over;
                  }});
  };
  const auto of = [&](Term argument, UnaryKind kind, float alpha = 0, float beta = 0) {
    return patterns.unshared(patterns.polynomial(argument).unary(kind, alpha, beta));
  };
  const auto one = [](const Match&) { return 1.0; };
  const auto two = [](const Match&) { return 2.0; };
  const double slope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;

  add("Silu", UnaryKind::Silu, of(x, UnaryKind::Sigmoid), one);
  add("Gelu", UnaryKind::Gelu, of(x / std::numbers::sqrt2, UnaryKind::Erf) + 1, two);
  add("GeluTanh", UnaryKind::GeluTanh, of((x + x * x * x * 0.044715) * slope, UnaryKind::Tanh) + 1,
      two);
  add("HardSwish", UnaryKind::HardSwish, of(x, UnaryKind::HardSigmoid, 1.0F / 6, 0.5F), one);
  add("HardSwish", UnaryKind::HardSwish,
      patterns.unshared(patterns.polynomial((x / 6 + 0.5) * top).clamp(x.scalar(0), top)),
      [=](const Match& match) { return match.number(top); });
}

void define_hard_sigmoid(Patterns& patterns) {
  const Term x = patterns.tensor();
  const Term slope = patterns.number();
  const Term offset = patterns.number();
  const Term top = patterns.number();
  const Term factor = patterns.number();
  const Term clamped = patterns.unshared(x * slope + offset).clamp(x.scalar(0), top);
  patterns.add({"HardSigmoid", patterns.unshared(clamped) * factor,
                [=](Match& match) {
                  // Without an offset, it might save no node.
                  return match.number(offset) != 0 && match.number(factor) > 0 &&
                         is_about(match.number(top) * match.number(factor), 1);
                },
                [=](Rewriter& graph, const Match& match) -> Value {
                  const auto scaled = [&](Term number) {
                    return static_cast<float>(match.number(number) * match.number(factor));
                  };
                  return graph.term(match[x]).unary(UnaryKind::HardSigmoid, scaled(slope),
                                                    scaled(offset));
                }});
}

}  // namespace

void define_activations(Patterns& patterns) {
  define_gated_activations(patterns);
  define_hard_sigmoid(patterns);
}

}  // namespace dunnock::passes
