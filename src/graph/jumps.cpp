#include "graph/jumps.hpp"

#include <algorithm>
#include <cmath>

#include "core/elements.hpp"
#include "core/types.hpp"
#include "ops/traits.hpp"

namespace dunnock::ir {
namespace {

bool is_float_value(const Graph& graph, Value value) {
  return value != Value::None && is_float(graph[value].info.type);
}

/// Tests for NaN and for infinity don't depend on rounding.
bool tests_finiteness(const Graph& graph, const Node& compare) {
  const auto is_infinity = [&](Value value) {
    const Tensor* tensor = graph.constant(value);
    return tensor != nullptr && tensor->shape().element_count() == 1 &&
           std::isinf(read_reals(*tensor).front());
  };
  return compare.inputs[0] == compare.inputs[1] || std::ranges::any_of(compare.inputs, is_infinity);
}

/// Whether the node's results jump with this input, if it is a float.
bool jumps_with(const Graph& graph, const Node& node, size_t input) {
  if (const auto* unary = node.as<op::Unary>()) {
    using enum op::UnaryKind;
    return unary->kind == Floor || unary->kind == Ceil || unary->kind == Round ||
           unary->kind == Sign;
  }
  if (const auto* binary = node.as<op::Binary>()) {
    using enum op::BinaryKind;
    return binary->kind == FloorDivide || binary->kind == FloorModulo ||
           binary->kind == Remainder || binary->kind == Atan2;
  }
  if (const auto* cast = node.as<op::Cast>()) return !is_float(cast->type);
  if (node.as<op::Compare>() != nullptr) return !tests_finiteness(graph, node);
  if (const auto* pool = node.as<op::Pool>()) return pool->indices;
  if (const auto* sample = node.as<op::GridSample>()) {
    return input > 0 && sample->interpolation == op::Interpolation::Nearest;
  }
  if (node.as<op::Resize>() != nullptr || node.as<op::RoiAlign>() != nullptr) return input > 0;
  return ops::traits_of(node.op).jumps;
}

bool ends_search(const Node& node) { return ops::traits_of(node.op).rounds_freely; }

}  // namespace

bool has_jump(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [&](const Node& node) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (is_float_value(graph, node.inputs[i]) && jumps_with(graph, node, i)) return true;
    }
    return std::ranges::any_of(node.bodies, has_jump);
  });
}

std::vector<bool> values_before_jumps(const Graph& graph, JumpsBeyond beyond) {
  std::vector<bool> found(graph.values.size());
  const auto is_found = [&](Value value) -> bool { return found[index_of(value)]; };
  for (const Value output : graph.outputs) {
    found[index_of(output)] = beyond.outputs && is_float_value(graph, output);
  }
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    // Any of a body's inputs is taken to reach any jump in it or after it.
    const bool leads_on = (!ends_search(*node) && std::ranges::any_of(node->outputs, is_found)) ||
                          std::ranges::any_of(node->bodies, has_jump) ||
                          (beyond.variables && touches_state(*node));
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      if (is_float_value(graph, node->inputs[i]) && (leads_on || jumps_with(graph, *node, i))) {
        found[index_of(node->inputs[i])] = true;
      }
    }
  }
  return found;
}

JumpsBeyond jumps_beyond_bodies(const Node& node, const std::vector<bool>& before_jumps,
                                JumpsBeyond beyond) {
  const auto feeds_jump = [&](Value value) { return before_jumps[index_of(value)]; };
  // What one trip gives, the next takes.
  const bool comes_back = node.as<op::Loop>() != nullptr && has_jump(node.bodies[0]);
  return {comes_back || std::ranges::any_of(node.outputs, feeds_jump), beyond.variables};
}

}  // namespace dunnock::ir
