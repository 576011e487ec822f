#include <algorithm>

#include "passes/match.hpp"
#include "passes/passes.hpp"

namespace dunnock::passes {
namespace {

using op::BinaryKind;
using op::ReduceKind;
using op::UnaryKind;

Term mean(Term x) { return x.reduce(ReduceKind::Mean, {-1}); }
Term square(Term x) { return x.unary(UnaryKind::Square); }

/// Whether the reductions are over every axis of x from their first on.
bool is_over_last_axes(const Match& match, Value x) {
  const Shape shape = match.graph().shape(x);
  return std::ssize(match.axes()) == std::count_if(shape.begin() + match.axes()[0], shape.end(),
                                                   [](int64_t size) { return size != 1; });
}

bool expect_parameter(Match& match, std::string_view name, Value value, Value x) {
  const Rewriter& graph = match.graph();
  return value == Value::None ||
         (match.expect(graph.tensor(value) != nullptr, "its {} isn't a constant", name) &&
          match.expect(broadcasts_into(graph.shape(value), graph.shape(x)),
                       "its {} may be larger than its input", name));
}

void define_layer_normalizations(Patterns& patterns) {
  const Term x = patterns.tensor();
  const Term scale = patterns.tensor();
  const Term bias = patterns.tensor();
  const Term epsilon = patterns.number();

  const auto holds = [=](Match& match) {
    return match.expect(is_over_last_axes(match, match[x]), "it isn't over the last axes") &&
           match.expect(match.number(epsilon) >= 0, "its epsilon is negative") &&
           expect_parameter(match, "scale", match[scale], match[x]) &&
           expect_parameter(match, "bias", match[bias], match[x]);
  };
  const auto add = [&](bool subtract_mean, Term formula) {
    patterns.add(
        {subtract_mean ? "LayerNormalization" : "RMS normalisation", formula, holds,
         [=](Rewriter& graph, const Match& match) -> Value {
           const op::LayerNormalization op{static_cast<int>(match.axes()[0]),
                                           static_cast<float>(match.number(epsilon)),
                                           subtract_mean};
           const bool is_zero = scalar_of(graph, match[bias]) == 0;
           return graph.add(op, {match[x], match[scale], is_zero ? Value::None : match[bias]});
         }});
  };
  const auto gain_for = [&](Term spread) {
    const Term inverse_root = (spread + epsilon).unary(UnaryKind::Rsqrt);
    return patterns.either({inverse_root, inverse_root * scale});
  };
  const auto normalized = [&](Term deviation, Term spread) {
    return patterns.either(
        {deviation / (spread + epsilon).unary(UnaryKind::Sqrt), deviation * gain_for(spread)});
  };

  const Term centre = mean(x);
  const Term mean_square = mean(square(x));
  const Term difference = mean_square - square(centre);
  const Term variance = patterns.either(
      {mean(square(x - centre)), mean(x.binary(BinaryKind::SquaredDifference, centre)), difference,
       difference.clamp(x.scalar(0), x.with(Value::None))});
  add(true, normalized(x - centre, variance));
  add(false, normalized(x, mean_square));
  // As TensorFlow writes it.
  const Term gain = gain_for(variance);
  const Term shift = centre * gain;
  add(true, x * gain + patterns.either({bias - shift, shift.unary(UnaryKind::Negate)}));
}

void define_softmax(Patterns& patterns) {
  const Term x = patterns.tensor();
  const Term powers =
      patterns.either({x - x.reduce(ReduceKind::Max, {-1}), x}).unary(UnaryKind::Exp);
  patterns.add({"Softmax", powers / powers.reduce(ReduceKind::Sum, {-1}),
                [](Match& match) {
                  return match.expect(match.axes().size() == 1, "it is over more than one axis");
                },
                [=](Rewriter& graph, const Match& match) -> Value {
                  return graph.add(op::Softmax{static_cast<int>(match.axes()[0])}, {match[x]});
                }});
}

}  // namespace

void define_normalizations(Patterns& patterns) {
  define_layer_normalizations(patterns);
  define_softmax(patterns);
}

}  // namespace dunnock::passes
