#include <algorithm>
#include <limits>

#include "passes/match.hpp"
#include "passes/passes.hpp"

namespace dunnock::passes {
namespace {

using op::BinaryKind;
using op::ReduceKind;
using op::UnaryKind;

/// A reduction that keeps its dimensions. Axes of size 1 are left out.
struct Statistic {
  Value x = Value::None;
  std::vector<int64_t> axes{};

  bool operator==(const Statistic& other) const = default;
};

std::optional<Statistic> statistic(const Rewriter& graph, Value value, ReduceKind kind) {
  const Node* node = made_by<op::Reduce>(graph, value);
  if (node == nullptr) return std::nullopt;
  const op::Reduce& reduce = *node->as<op::Reduce>();
  auto axes = reduced_axes(graph, *node);
  if (reduce.kind != kind || !reduce.keep_dimensions || !axes) return std::nullopt;
  const Shape shape = graph.shape(node->inputs[0]);
  std::erase_if(*axes, [&](int64_t axis) { return shape[static_cast<int>(axis)] == 1; });
  if (axes->empty()) return std::nullopt;
  return Statistic{node->inputs[0], *axes};
}

/// The statistic, if the value is `combination` of a tensor and that statistic of it.
std::optional<Statistic> against_own(const Rewriter& graph, Value value, BinaryKind combination,
                                     ReduceKind kind) {
  const Node* node = graph.producer(value);
  if (!is(node, combination)) return std::nullopt;
  const auto found = statistic(graph, node->inputs[1], kind);
  return found && found->x == node->inputs[0] ? found : std::nullopt;
}

std::optional<Statistic> centered(const Rewriter& graph, Value value) {
  return against_own(graph, value, BinaryKind::Subtract, ReduceKind::Mean);
}

/// A variance or a mean square, with what is added to it before its root is taken.
struct Spread {
  Statistic over{};
  bool subtract_mean = true;
  double epsilon = 0;
};

/// mean(x ^ 2) - mean(x) ^ 2, perhaps kept from going below zero.
std::optional<Spread> difference_of_squares(const Rewriter& graph, Value value) {
  const Node* node = graph.producer(value);
  if (is(node, UnaryKind::Clamp) && node->as<op::Unary>()->alpha == 0 &&
      node->as<op::Unary>()->beta > std::numeric_limits<float>::max()) {
    node = graph.producer(node->inputs[0]);
  }
  if (!is(node, BinaryKind::Subtract)) return std::nullopt;
  const auto squares = statistic(graph, node->inputs[0], ReduceKind::Mean);
  const auto mean =
      statistic(graph, operand_of(graph, node->inputs[1], UnaryKind::Square), ReduceKind::Mean);
  if (!squares || !mean || squares->axes != mean->axes) return std::nullopt;
  if (operand_of(graph, squares->x, UnaryKind::Square) != mean->x) return std::nullopt;
  return Spread{*mean};
}

std::optional<Spread> variance(const Rewriter& graph, Value value) {
  const auto mean = statistic(graph, value, ReduceKind::Mean);
  if (!mean) return difference_of_squares(graph, value);
  const Value squared = operand_of(graph, mean->x, UnaryKind::Square);
  const auto inner =
      squared != Value::None
          ? centered(graph, squared)
          : against_own(graph, mean->x, BinaryKind::SquaredDifference, ReduceKind::Mean);
  if (inner && inner->axes == mean->axes) return Spread{*inner};
  if (squared == Value::None) return std::nullopt;
  return Spread{{squared, mean->axes}, false};
}

/// What the value is the `root` of, if that is a spread over the last axes.
std::optional<Spread> spread_under(const Rewriter& graph, Value value, UnaryKind root) {
  const Value sum = operand_of(graph, value, root);
  if (sum == Value::None) return std::nullopt;
  const Affine step = affine_step(graph, graph.producer(sum)).value_or(Affine{sum});
  auto spread = step.scale == 1 && step.offset >= 0 ? variance(graph, step.x) : std::nullopt;
  if (!spread) return std::nullopt;
  const Shape shape = graph.shape(spread->over.x);
  const auto larger = std::count_if(shape.begin() + spread->over.axes[0], shape.end(),
                                    [](int64_t size) { return size != 1; });
  if (larger != std::ssize(spread->over.axes)) return std::nullopt;
  spread->epsilon = step.offset;
  return spread;
}

bool is_parameter(const Rewriter& graph, Value value, const Spread& spread) {
  return graph.tensor(value) != nullptr &&
         broadcasts_into(graph.shape(value), graph.shape(spread.over.x));
}

/// scale / sqrt(spread)
struct Gain {
  Spread spread{};
  Value scale = Value::None;
};

std::optional<Gain> gain_of(const Rewriter& graph, Value value) {
  if (const auto spread = spread_under(graph, value, UnaryKind::Rsqrt)) return Gain{*spread};
  const Node* node = graph.producer(value);
  if (!is(node, BinaryKind::Multiply)) return std::nullopt;
  for (const auto& [root, scale] : either_order(*node)) {
    const auto spread = spread_under(graph, root, UnaryKind::Rsqrt);
    if (spread && is_parameter(graph, scale, *spread)) return Gain{*spread, scale};
  }
  return std::nullopt;
}

Value add_normalization(Rewriter& graph, const Gain& gain, Value bias = Value::None) {
  const Spread& spread = gain.spread;
  return graph.add(op::LayerNormalization{static_cast<int>(spread.over.axes[0]),
                                          static_cast<float>(spread.epsilon), spread.subtract_mean},
                   {spread.over.x, gain.scale, bias});
}

/// (x - mean) * gain, or x * gain for RMS normalisation.
Value scaled_deviation(Rewriter& graph, Value deviation, const std::optional<Gain>& gain) {
  if (!gain) return Value::None;
  const Spread& spread = gain->spread;
  const bool matches =
      spread.subtract_mean ? centered(graph, deviation) == spread.over : deviation == spread.over.x;
  return matches ? add_normalization(graph, *gain) : Value::None;
}

/// The other operand, if the value is a product with `factor`.
Value cofactor(const Rewriter& graph, Value value, Value factor) {
  const Node* node = graph.producer(value);
  if (!is(node, BinaryKind::Multiply)) return Value::None;
  if (node->inputs[0] == factor) return node->inputs[1];
  return node->inputs[1] == factor ? node->inputs[0] : Value::None;
}

/// x * gain + (bias - mean * gain), as TensorFlow writes it.
Value scaled_and_shifted(Rewriter& graph, Value scaled, Value shift) {
  const Node* product = graph.producer(scaled);
  const Node* difference = graph.producer(shift);
  const bool has_bias = is(difference, BinaryKind::Subtract);
  if (!is(product, BinaryKind::Multiply) || (!has_bias && !is(difference, UnaryKind::Negate))) {
    return Value::None;
  }
  const Value bias = has_bias ? difference->inputs[0] : Value::None;
  for (const auto& [x, factor] : either_order(*product)) {
    const auto gain = gain_of(graph, factor);
    if (!gain || !gain->spread.subtract_mean || gain->spread.over.x != x) continue;
    const Value mean = cofactor(graph, difference->inputs.back(), factor);
    if (statistic(graph, mean, ReduceKind::Mean) != gain->spread.over) continue;
    if (has_bias && !is_parameter(graph, bias, gain->spread)) continue;
    return add_normalization(graph, *gain, scalar_of(graph, bias) == 0 ? Value::None : bias);
  }
  return Value::None;
}

/// exp(x) / sum(exp(x)), where x may have had its maximum subtracted.
Value softmax(Rewriter& graph, Value powers, Value total) {
  const auto sum = statistic(graph, total, ReduceKind::Sum);
  Value x = operand_of(graph, powers, UnaryKind::Exp);
  if (!sum || sum->x != powers || sum->axes.size() != 1 || x == Value::None) return Value::None;
  const auto peak = against_own(graph, x, BinaryKind::Subtract, ReduceKind::Max);
  if (peak && peak->axes == sum->axes) x = peak->x;
  return graph.add(op::Softmax{static_cast<int>(sum->axes[0])}, {x});
}

}  // namespace

Replacement recognize_normalizations(Rewriter& graph, const Node& node) {
  if (node.as<op::Binary>() == nullptr || !is_float32(graph, node.outputs[0])) return {};
  if (is(&node, BinaryKind::Divide)) {
    const auto spread = spread_under(graph, node.inputs[1], UnaryKind::Sqrt);
    return spread ? scaled_deviation(graph, node.inputs[0], Gain{*spread})
                  : softmax(graph, node.inputs[0], node.inputs[1]);
  }
  for (const auto& [first, second] : either_order(node)) {
    Value found = Value::None;
    if (is(&node, BinaryKind::Multiply)) {
      found = scaled_deviation(graph, first, gain_of(graph, second));
    } else if (is(&node, BinaryKind::Add)) {
      found = scaled_and_shifted(graph, first, second);
    }
    if (found != Value::None) return found;
  }
  return {};
}

}  // namespace dunnock::passes
