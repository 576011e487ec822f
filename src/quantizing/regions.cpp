#include "quantizing/regions.hpp"

#include <algorithm>

#include "ops/rearrangement.hpp"

namespace dunnock::quantizing {
namespace {

template <typename Kind>
bool is_among(Kind kind, std::initializer_list<Kind> kinds) {
  return std::ranges::count(kinds, kind) > 0;
}

bool resizes_integers(const ir::Graph& graph, const ir::Node& node, const op::Resize& op) {
  if (op.coordinates == op::Coordinates::Region) return false;
  if (op.interpolation == op::Interpolation::Nearest) return true;
  const Shape& from = graph[node.inputs[0]].info.shape;
  const Shape& to = graph[node.outputs[0]].info.shape;
  const bool is_planar = op.axes.size() <= 2 || (from.rank() == 4 && to.rank() == 4 &&
                                                 from[-1] == to[-1] && from[0] == to[0]);
  return op.interpolation == op::Interpolation::Linear && !op.antialias && is_planar;
}

/// Whether it has a fast form for integers, which 8 bits serve well.
bool suits_integers(const ir::Graph& graph, const ir::Node& node) {
  if (const auto* unary = node.as<op::Unary>()) {
    using enum op::UnaryKind;
    return is_among(unary->kind, {Clamp, LeakyRelu, Elu, Sigmoid, HardSigmoid, HardSwish, Silu,
                                  Gelu, GeluTanh, Tanh});
  }
  if (const auto* binary = node.as<op::Binary>()) {
    using enum op::BinaryKind;
    return is_among(binary->kind, {Add, Subtract, Multiply, Minimum, Maximum, Prelu});
  }
  if (const auto* pool = node.as<op::Pool>()) return !pool->indices;
  if (const auto* reduce = node.as<op::Reduce>()) return reduce->kind == op::ReduceKind::Mean;
  if (const auto* resize = node.as<op::Resize>()) return resizes_integers(graph, node, *resize);
  if (node.as<op::Pad>() != nullptr && node.input(2) != Value::None) {
    const Tensor* fill = graph.constant(node.inputs[2]);
    return fill != nullptr && fill->type() == DataType::Float32 && fill->values<float>()[0] == 0;
  }
  return ops::is_rearrangement(node.op) || (ops::is_view(node.op) && !node.as<op::Bitcast>());
}

/// Whether its operands are integers already, but for any that lose little by being made so.
bool has_integer_operands(const ir::Graph& graph, const ir::Links& links, const ir::Node& node,
                          const std::vector<bool>& is_made) {
  const auto made = [&](Value value) { return is_made[ir::index_of(value)]; };
  const std::span<const Value> operands = operands_of(node);
  if (std::ranges::all_of(operands, made)) return true;
  const auto* binary = node.as<op::Binary>();
  if (binary == nullptr) return false;
  if (binary->kind == op::BinaryKind::Prelu)
    return made(operands[0]) && graph[operands[1]].constant;
  return binary->kind == op::BinaryKind::Multiply &&
         ((made(operands[0]) && is_gate(graph, links, operands[1])) ||
          (made(operands[1]) && is_gate(graph, links, operands[0])));
}

}  // namespace

Regions find_regions(const ir::Graph& graph, const std::vector<Layer>& layers,
                     const std::vector<bool>& chosen, const std::vector<bool>& in_floats) {
  const ir::Links links(graph);
  Regions regions{std::vector<bool>(graph.nodes.size()), std::vector<bool>(graph.values.size())};
  for (size_t index = 0; index < layers.size(); ++index) {
    if (chosen[index] && layers[index].form == Form::Static) {
      regions.is_integer[layers[index].node] = true;
    }
  }
  std::vector<bool> is_able = regions.is_integer;
  std::vector<bool> is_made(graph.values.size());
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const ir::Node& node = graph.nodes[index];
    is_able[index] = is_able[index] || (suits_integers(graph, node) &&
                                        has_integer_operands(graph, links, node, is_made));
    for (const Value output : node.outputs) is_made[ir::index_of(output)] = is_able[index];
  }
  const auto is_wanted = [&](Value value) -> bool {
    return regions.is_wanted[ir::index_of(value)];
  };
  for (size_t index = graph.nodes.size(); index-- > 0;) {
    const ir::Node& node = graph.nodes[index];
    if (is_able[index] && !in_floats[index] && std::ranges::any_of(node.outputs, is_wanted)) {
      regions.is_integer[index] = true;
    }
    if (!regions.is_integer[index]) continue;
    for (const Value operand : operands_of(node)) regions.is_wanted[ir::index_of(operand)] = true;
  }
  // A mean of what is in 8 bits anyway spares the whole tensor its conversion.
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const ir::Node& node = graph.nodes[index];
    if (is_able[index] && node.as<op::Reduce>() != nullptr && is_wanted(node.inputs[0])) {
      regions.is_integer[index] = true;
    }
  }
  return regions;
}

std::span<const Value> operands_of(const ir::Node& node) {
  const bool takes_all = node.as<op::Binary>() != nullptr || node.as<op::Concatenate>() != nullptr;
  return std::span(node.inputs).first(takes_all ? node.inputs.size() : 1);
}

bool keeps_encoding(const ir::Node& node) {
  if (const auto* unary = node.as<op::Unary>()) return unary->kind == op::UnaryKind::Clamp;
  if (const auto* pool = node.as<op::Pool>()) return pool->kind == op::PoolKind::Max;
  if (const auto* resize = node.as<op::Resize>()) {
    return resize->interpolation == op::Interpolation::Nearest;
  }
  return ops::is_rearrangement(node.op) || ops::is_view(node.op);
}

bool is_gate(const ir::Graph& graph, const ir::Links& links, Value value) {
  constexpr int kMostViews = 4;
  for (int views = 0; views <= kMostViews && links.producer(value) != ir::kNoNode; ++views) {
    const ir::Node& node = graph.nodes[links.producer(value)];
    if (const auto* unary = node.as<op::Unary>()) {
      return unary->kind == op::UnaryKind::Sigmoid || unary->kind == op::UnaryKind::HardSigmoid;
    }
    if (!ops::is_view(node.op)) break;
    value = node.inputs[0];
  }
  return false;
}

bool is_depthwise(const Reader& reader) {
  return reader.groups > 1 && reader.weights.shape()[-1] == 1;
}

bool is_thin(const Reader& reader) { return reader.groups == 1 && reader.weights.shape()[-1] <= 4; }

}  // namespace dunnock::quantizing
