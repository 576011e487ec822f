#include <algorithm>
#include <cmath>

#include "core/memory.hpp"
#include "ops/packed.hpp"
#include "passes/match.hpp"
#include "passes/passes.hpp"

namespace dunnock::passes {
namespace {

using op::BinaryKind;

/// One finite float for each of the last axis's `channels`, if that is what the constant holds.
std::optional<std::vector<float>> per_channel(const Rewriter& graph, Value value,
                                              int64_t channels) {
  const Tensor* tensor = graph.tensor(value);
  if (tensor == nullptr || tensor->type() != DataType::Float32) return std::nullopt;
  const std::span<const float> values = tensor->values<float>();
  if (!std::ranges::all_of(values, [](float x) { return std::isfinite(x); })) return std::nullopt;
  if (values.size() == 1) return std::vector<float>(channels, values[0]);
  if (std::ssize(values) != channels || tensor->shape()[-1] != channels) return std::nullopt;
  return std::vector<float>(values.begin(), values.end());
}

Value vector_constant(Rewriter& graph, const std::vector<float>& values) {
  return graph.constant(Tensor::of({std::ssize(values)}, values));
}

/// The weights, with each output channel's multiplied by its scale.
Value scaled_weights(Rewriter& graph, const Node& layer, const std::vector<float>& scales) {
  const Value weights = layer.input(1);
  if (!has_weights(&layer)) {
    auto own = weights == Value::None ? std::vector<float>(scales.size(), 1)
                                      : per_channel(graph, weights, std::ssize(scales));
    if (!own) return Value::None;
    std::ranges::transform(*own, scales, own->begin(), std::multiplies());
    return vector_constant(graph, *own);
  }
  const Tensor* tensor = graph.tensor(weights);
  // Shared weights would be copied for each of their users.
  if (tensor == nullptr || !is_float32(graph, weights) || graph.uses(weights) != 1) {
    return Value::None;
  }
  const Tensor scaled = uninitialized_tensor(DataType::Float32, tensor->shape());
  const float* from = tensor->values<float>().data();
  float* to = scaled.mutable_values<float>().data();
  const size_t run = tensor->values<float>().size() / scales.size();
  for (const float scale : scales) {
    to = std::transform(from, from + run, to, [scale](float weight) { return weight * scale; });
    from += run;
  }
  return graph.constant(scaled);
}

/// A node that ends by scaling and offsetting each channel, with those as its inputs 1 and 2.
const Node* foldable_layer(const Rewriter& graph, Value value) {
  const Node* node = graph.uses(value) == 1 ? graph.producer(value) : nullptr;
  const Shape shape = graph.shape(value);
  if (node == nullptr || shape.rank() == 0 || shape[-1] <= 0) return nullptr;
  if (const auto* normalization = node->as<op::LayerNormalization>()) {
    return normalization->axis == -1 || normalization->axis == shape.rank() - 1 ? node : nullptr;
  }
  if (const auto* packed = node->as<op::PackedFullyConnected>()) {
    return packed->experts == 1 && graph.tensor(node->inputs[1]) != nullptr ? node : nullptr;
  }
  // Constant weights bound the channels, and so the memory that folding takes.
  const Tensor* weights = has_weights(node) ? graph.tensor(node->inputs[1]) : nullptr;
  return weights != nullptr && !weights->bytes().empty() ? node : nullptr;
}

Value fold(Rewriter& graph, const Node& layer, BinaryKind kind, std::vector<float> constants) {
  std::vector<Value> inputs = layer.inputs;
  const bool is_packed = layer.as<op::PackedFullyConnected>() != nullptr;
  const size_t slot = is_packed ? size_t{ops::packed_input::kBias} : 2;
  inputs.resize(std::max(inputs.size(), slot + 1), Value::None);
  auto bias = inputs[slot] == Value::None ? std::vector<float>(constants.size())
                                          : per_channel(graph, inputs[slot], std::ssize(constants));
  const bool is_offset = kind == BinaryKind::Add || kind == BinaryKind::Subtract;
  if (!bias || (is_packed && !is_offset)) return Value::None;
  for (size_t i = 0; i < constants.size(); ++i) {
    if (kind == BinaryKind::Subtract) constants[i] = -constants[i];
    if (kind == BinaryKind::Divide) constants[i] = 1 / constants[i];
    (*bias)[i] = is_offset ? (*bias)[i] + constants[i] : (*bias)[i] * constants[i];
    if (!std::isfinite((*bias)[i])) return Value::None;
  }
  if (!is_offset) {
    inputs[1] = scaled_weights(graph, layer, constants);
    if (inputs[1] == Value::None) return Value::None;
  }
  if (is_offset || inputs[slot] != Value::None) inputs[slot] = vector_constant(graph, *bias);
  return graph.add_like(layer, layer.op, inputs).front();
}

}  // namespace

Replacement fold_scales_and_offsets(Rewriter& graph, const Node& node) {
  const bool commutes = is(&node, BinaryKind::Add) || is(&node, BinaryKind::Multiply);
  if (!commutes && !is(&node, BinaryKind::Subtract) && !is(&node, BinaryKind::Divide)) return {};
  if (!is_float32(graph, node.outputs[0])) return {};
  for (const auto& [x, constant] : either_order(node)) {
    const Node* layer = commutes || x == node.inputs[0] ? foldable_layer(graph, x) : nullptr;
    const Shape shape = graph.shape(x);
    if (layer == nullptr || !broadcasts_into(graph.shape(constant), shape)) continue;
    // A scalar says nothing of how wide a normalisation is, which a hostile file may choose.
    if (!has_weights(layer) && graph.shape(constant).element_count() != shape[-1]) continue;
    if (auto constants = per_channel(graph, constant, shape[-1])) {
      return fold(graph, *layer, node.as<op::Binary>()->kind, *std::move(constants));
    }
  }
  return {};
}

}  // namespace dunnock::passes
