// ONNX has no atan2, so exporters write Atan(y / x) and correct its quadrant by the signs of x and
// y. That is NaN at the origin, and -pi for pi where y is 0. The spectrum of a real signal lies
// exactly there, unless rounding errors happen to move it.
//
// The corrections are spelt in many ways. So long as they see only signs, and only move the angle,
// a few points in each quadrant and one on each half of an axis show what they do everywhere.

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "core/types.hpp"
#include "ops/real_functions.hpp"
#include "passes/match.hpp"
#include "passes/passes.hpp"

namespace dunnock::passes {
namespace {

using op::BinaryKind;
using op::UnaryKind;

// No known form has half so many nodes, and the bound keeps a sweep linear.
constexpr size_t kMostNodes = 48;

/// Works out the corrections at one point. It gives nothing for any other kind of node.
class Probe {
 public:
  Probe(const Rewriter& graph, const Node& arctangent, double y, double x)
      : graph_(graph),
        ratio_(*graph.producer(arctangent.inputs[0])),
        y_(y),
        x_(x),
        known_{{arctangent.outputs[0], std::atan(y / x)}} {}

  std::optional<double> result_of(const Node& node) {
    if (++visited_ > kMostNodes) return std::nullopt;
    if (const auto* compare = node.as<op::Compare>()) return comparison(compare->kind, node);
    if (is(&node, UnaryKind::Sign)) return sign_of(node.inputs[0]);
    std::vector<double> operands;
    for (const Value input : node.inputs) {
      const auto operand = value_of(input);
      if (!operand) return std::nullopt;
      operands.push_back(*operand);
    }
    if (node.as<op::Select>() != nullptr) return operands[operands[0] != 0 ? 1 : 2];
    if (graph_.type(node.inputs[0]) == DataType::Bool) {
      if (node.as<op::Cast>() != nullptr) return operands[0];
      if (is(&node, UnaryKind::Not)) return 1 - operands[0];
      if (is(&node, BinaryKind::And)) return std::min(operands[0], operands[1]);
      if (is(&node, BinaryKind::Or)) return std::max(operands[0], operands[1]);
    }
    if (!is_float(graph_.type(node.inputs[0]))) return std::nullopt;
    if (is(&node, UnaryKind::Negate)) return -operands[0];
    for (const BinaryKind kind : {BinaryKind::Add, BinaryKind::Subtract, BinaryKind::Multiply}) {
      if (is(&node, kind)) return ops::real_binary(kind, operands[0], operands[1]);
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] std::optional<double> constant(Value value) const {
    const bool keeps_shape = broadcasts_into(graph_.shape(value), graph_.shape(ratio_.outputs[0]));
    return keeps_shape ? scalar_of(graph_, value) : std::nullopt;
  }

  [[nodiscard]] std::optional<double> sign_of(Value value) const {
    if (std::ranges::count(ratio_.inputs, value) != 1) return std::nullopt;
    return ops::real_unary({UnaryKind::Sign}, value == ratio_.inputs[0] ? y_ : x_);
  }

  [[nodiscard]] std::optional<double> comparison(op::CompareKind kind, const Node& node) const {
    for (const auto& [value, other] : either_order(node)) {
      const auto sign = sign_of(value);
      if (!sign || constant(other) != 0) continue;
      return value == node.inputs[0] ? ops::holds(kind, *sign, 0.0) : ops::holds(kind, 0.0, *sign);
    }
    return std::nullopt;
  }

  std::optional<double> value_of(Value value) {
    if (const auto found = known_.find(value); found != known_.end()) return found->second;
    const Node* maker = graph_.producer(value);
    const auto result = is_elementwise(maker) ? result_of(*maker) : constant(value);
    if (result) known_[value] = *result;
    return result;
  }

  const Rewriter& graph_;
  const Node& ratio_;
  double y_;
  double x_;
  std::unordered_map<Value, double> known_;
  size_t visited_ = 0;
};

/// Whether the match is atan2 in all but the two ways that exporters miss it, and in one of those.
bool stands_for_atan2(Match& match, const Node& arctangent) {
  const DataType type = match.graph().type(match.root().outputs[0]);
  if (match.graph().type(arctangent.outputs[0]) != type) return false;
  const double tolerance = size_of(type) == 2 ? 2e-3 : 1e-5;
  bool misses = false;
  std::string departure;
  for (const double y : {-3.0, -0.5, 0.0, 0.25, 7.0}) {
    for (const double x : {-2.0, -0.125, 0.0, 0.75, 5.0}) {
      const auto found = Probe(match.graph(), arctangent, y, x).result_of(match.root());
      if (!found) return false;
      const double wanted = std::atan2(y, x);
      if (std::abs(*found - wanted) <= tolerance) continue;
      if (y != 0 && x != 0) return false;
      const bool is_known = x == 0 ? std::isnan(*found) : std::abs(*found + wanted) <= tolerance;
      if ((y != 0 || !is_known) && departure.empty()) {
        departure =
            text("at y = {} and x = {} it gives {:.4g}, and not {:.4g}", y, x, *found, wanted);
      }
      misses = true;
    }
  }
  return misses && match.expect(departure.empty(), "{}", departure);
}

}  // namespace

void define_atan2(Patterns& patterns) {
  const Term y = patterns.tensor();
  const Term x = patterns.tensor();
  const Term angle = (y / x).unary(UnaryKind::Atan);
  patterns.add({.name = "Atan2",
                .formula = patterns.following(angle),
                .holds =
                    [=](Match& match) {
                      return stands_for_atan2(match, *match.graph().producer(match[angle]));
                    },
                .replace = [=](Rewriter& graph, const Match& match) -> Value {
                  return graph.term(match[y]).binary(BinaryKind::Atan2, graph.term(match[x]));
                },
                .changes_rounding = false,
                .needs_float32 = false});
}

}  // namespace dunnock::passes
