#include "backends/cpu/products/epilogue.hpp"

#include <algorithm>
#include <cmath>

#include "core/types.hpp"

namespace dunnock::cpu {
namespace {

bool try_clamp(const ir::Graph& graph, const ir::Node& node, Epilogue& epilogue) {
  const auto* unary = node.as<op::Unary>();
  if (unary == nullptr || unary->kind != op::UnaryKind::Clamp || !epilogue.steps.empty() ||
      !(unary->alpha <= unary->beta) ||
      !same_encoding(graph[epilogue.output].info, graph[node.outputs[0]].info)) {
    return false;
  }
  epilogue.low = std::clamp(epilogue.low, unary->alpha, unary->beta);
  epilogue.high = std::clamp(epilogue.high, unary->alpha, unary->beta);
  return true;
}

/// Whether the other operand is likely to have the same shape, with no broadcast.
bool may_match(const Shape& shape, const Shape& other) {
  if (!shape.has_rank() || !other.has_rank() || !compatible(shape, other)) return false;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if ((shape[axis] == 1) != (other[axis] == 1)) return false;
  }
  return true;
}

bool try_step(const ir::Graph& graph, const ir::Node& node, bool allow_operand, bool is_first,
              Isa isa, Epilogue& epilogue) {
  const TensorInfo& before = graph[epilogue.output].info;
  const TensorInfo& after = graph[node.outputs[0]].info;
  if (size_of(before.type) != size_of(after.type) || is_quantized(before) != is_quantized(after)) {
    return false;
  }
  const auto* binary = node.as<op::Binary>();
  const bool on_left = node.inputs[0] == epilogue.output;
  const Value other = binary != nullptr ? node.inputs[on_left ? 1 : 0] : Value::None;
  if (binary != nullptr && (!allow_operand || epilogue.operand != Value::None ||
                            size_of(graph[other].info.type) != size_of(before.type) ||
                            !may_match(before.shape, graph[other].info.shape))) {
    return false;
  }
  SpanFunction function = span_function(graph, node, isa);
  if (!function) return false;
  if (binary == nullptr) {
    epilogue.steps.push_back({std::move(function)});
    return true;
  }
  epilogue.operand = other;
  epilogue.adds_residual =
      binary->kind == op::BinaryKind::Add && is_first && before.type == DataType::Float32;
  if (!epilogue.adds_residual) {
    epilogue.steps.push_back({std::move(function), on_left ? Epilogue::OperandSide::Right
                                                           : Epilogue::OperandSide::Left});
  }
  return true;
}

}  // namespace

Epilogue match_epilogue(const ir::Graph& graph, const OpenNodes& open, Value value,
                        bool allow_operand, Isa isa) {
  Epilogue epilogue;
  epilogue.output = value;
  epilogue.nodes = open.followers(value, [&](std::span<const int> before, const ir::Node& node) {
    if (!try_clamp(graph, node, epilogue) &&
        !try_step(graph, node, allow_operand, before.empty(), isa, epilogue)) {
      return false;
    }
    epilogue.output = node.outputs[0];
    return true;
  });
  return epilogue;
}

}  // namespace dunnock::cpu
