#include <algorithm>
#include <unordered_set>

#include "ops/rearrangement.hpp"
#include "passes/match.hpp"
#include "passes/passes.hpp"

namespace dunnock::passes {
namespace {

bool is_half(const Rewriter& graph, Value value) {
  return value != Value::None &&
         (graph.type(value) == DataType::Float16 || graph.type(value) == DataType::BFloat16);
}

/// These lose nothing in half precision, so they are widened only to stay between wide neighbours.
bool does_no_arithmetic(const Node& node) {
  return ops::is_rearrangement(node.op) || is_reshape(&node) || node.as<op::Gather>() != nullptr ||
         node.as<op::Cast>() != nullptr || node.as<op::ShapeOf>() != nullptr;
}

/// Such as a cache of keys, which stays narrow so that it can grow in place.
bool lengthens_input(const Rewriter& graph, const Node& node) {
  return node.as<op::Concatenate>() != nullptr && graph.producer(node.inputs[0]) == nullptr &&
         graph.tensor(node.inputs[0]) == nullptr;
}

class Widening {
 public:
  explicit Widening(bool keeps_halves) : keeps_halves_(keeps_halves) {}

  Replacement operator()(Rewriter& graph, const Node& node) {
    const auto is_narrow = [&](Value value) { return is_half(graph, value); };
    if (std::ranges::none_of(node.inputs, is_narrow)) return {};
    if (ops::is_control(node.op) || node.as<op::Custom>() || node.as<op::Bitcast>()) return {};
    if (node.as<op::PackedFullyConnected>() || node.as<op::Attention>()) return {};
    if (lengthens_input(graph, node)) return {};
    const auto was_wide = [&](Value value) { return wide_source(graph, value) != Value::None; };
    if (does_no_arithmetic(node) && std::ranges::none_of(node.inputs, was_wide)) return {};

    const auto widened = [&](Value input) -> Value {
      if (!is_narrow(input)) return input;
      return was_wide(input) ? wide_source(graph, input) : graph.term(input).widened();
    };
    std::vector<Value> outputs;
    if (keeps_halves_ && has_large_half_weights(graph, node)) {
      outputs = {graph.term(widened(node.inputs[0]))
                     .apply(op::PackedFullyConnected{},
                            {node.inputs[1], Value::None, Value::None, widened(node.input(2))})};
    } else {
      std::vector<Value> inputs = node.inputs;
      std::ranges::transform(inputs, inputs.begin(), widened);
      outputs = graph.add_like(node, node.op, inputs);
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      const DataType type = graph.type(node.outputs[i]);
      if (graph.type(outputs[i]) == type) continue;
      outputs[i] = graph.term(outputs[i]).cast(type);
      if (!graph.feeds_jump(node)) narrowed_.insert(outputs[i]);
    }
    return outputs;
  }

 private:
  /// What this pass narrowed to make the value. The model's own casts keep their rounding, and so
  /// does all that feeds a jump.
  [[nodiscard]] Value wide_source(const Rewriter& graph, Value value) const {
    const Node* cast = narrowed_.contains(value) ? graph.producer(value) : nullptr;
    return cast == nullptr ? Value::None : cast->inputs[0];
  }

  bool keeps_halves_;
  std::unordered_set<Value> narrowed_;
};

}  // namespace

Rule widen_half_precision(bool keeps_halves) { return Widening(keeps_halves); }

}  // namespace dunnock::passes
