#include "formats/tflite/layer.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "formats/tflite/tflite.hpp"

namespace dunnock::tflite {
namespace {

auto families() {
  return std::array{elementwise_mappings(), product_mappings(),   axis_mappings(),
                    movement_mappings(),    indexing_mappings(),  recurrent_mappings(),
                    control_mappings(),     custom_mappings(),    mediapipe_mappings(),
                    sound_mappings(),       stablehlo_mappings(), hashing_mappings(),
                    generative_mappings()};
}

}  // namespace

const Mapping* find_mapping(const NodeEntry& node) {
  for (const std::span<const Mapping> family : families()) {
    const auto found = std::ranges::find(family, node.name, &Mapping::name);
    if (found != family.end() && found->is_custom == node.is_custom) return &*found;
  }
  return nullptr;
}

std::vector<std::pair<std::string, std::string>> supported_operators() {
  std::vector<std::pair<std::string, std::string>> rows;
  for (const std::span<const Mapping> family : families()) {
    for (const Mapping& mapping : family) rows.emplace_back(mapping.name, mapping.lowered_to);
  }
  std::ranges::sort(rows);
  return rows;
}

Term SourceLayer::input(size_t index) const {
  if (!optional(index)) invalid("input {} of \"{}\" is missing", index, name);
  return optional(index);
}

const Values& SourceLayer::exactly(size_t count) const {
  if (inputs.size() != count) {
    invalid("\"{}\" needs {} inputs, but has {}", name, count, inputs.size());
  }
  for (size_t i = 0; i < count; ++i) std::ignore = input(i);
  return inputs;
}

int64_t SourceLayer::constant_integer(size_t index) const {
  const TensorInfo info = input(index).info();
  if (!is_integer(info.type) || (info.shape.is_static() && info.shape.element_count() != 1)) {
    invalid("input {} of \"{}\" must be one integer, but is {}", index, name, to_string(info));
  }
  const auto values = emit.graph().integers(input(index));
  if (!values) unsupported("input {} must be a constant", index);
  return values->front();
}

int64_t SourceLayer::fixed_dimension(size_t index, int axis) const {
  for (const Shape& shape : {input(index).shape(), declared_input(index).default_shape}) {
    if (!shape.has_rank()) continue;
    if (axis < -shape.rank() || axis >= shape.rank()) {
      invalid("input {} of \"{}\" has too few axes: {}", index, name, to_string(shape));
    }
    if (shape[axis] != kDynamic) return shape[axis];
  }
  unsupported("axis {} of input {} must have a known size", axis, index);
}

const TensorEntry& SourceLayer::declared_input(size_t index) const {
  std::ignore = input(index);
  return tensor_at(graph, node.inputs[index]);
}

const TensorEntry& SourceLayer::declared_output(size_t index) const {
  if (index >= node.outputs.size()) invalid("output {} of \"{}\" is missing", index, name);
  return tensor_at(graph, node.outputs[index]);
}

Values finish(const SourceLayer& layer, Values results) {
  if (results.size() != layer.node.outputs.size()) {
    invalid("\"{}\" gives {} outputs, but has {}", layer.name, results.size(),
            layer.node.outputs.size());
  }
  layer.emit.set_layer(layer.name);
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i] == Value::None) continue;
    results[i] = convert(layer.emit.term(results[i]), layer.declared_output(i).info);
    results[i] = activate(layer.emit.term(results[i]), layer.attributes.activation);
  }
  return results;
}

Term scalar_like(Term x, double real_value) {
  ir::Emitter& emit = x.emitter();
  const TensorInfo info = x.info();
  if (!is_quantized(info)) return emit.scalar(info.type, real_value);
  const Tensor value = Tensor::of<double>({}, {real_value});
  if (info.quantization.per_axis()) unsupported("its input is quantised along an axis");
  return emit.constant(quantize(value, info.type, info.quantization), info.quantization);
}

Term as_list(Term x) {
  if (!is_integer(x.type())) invalid("integers are wanted, not {}", to_string(x.info()));
  return (x.shape().rank() == 1 ? x : x.reshape_to({-1})).cast(DataType::Int64);
}

Term identity_mask(Term rows, Term columns) {
  return steps_along(rows, 0, 2).compare(CompareKind::Equal, steps_along(columns));
}

Term length_along(Term x, int axis) { return x.dimension(axis).reshape({}); }

Term steps_along(Term count, int axis, int rank) {
  return count.cast(DataType::Int64).iota().on_axis(axis, rank);
}

std::optional<op::Unary> unary_of(Activation activation) {
  switch (activation) {
    case Activation::None: return std::nullopt;
    case Activation::Relu:
      return op::Unary{UnaryKind::Clamp, 0, std::numeric_limits<float>::infinity()};
    case Activation::ReluMinus1To1: return op::Unary{UnaryKind::Clamp, -1, 1};
    case Activation::Relu6: return op::Unary{UnaryKind::Clamp, 0, 6};
    case Activation::Tanh: return op::Unary{UnaryKind::Tanh};
    case Activation::SignBit: break;
  }
  unsupported("the activation SIGN_BIT isn't implemented");
}

Term activate(Term x, Activation activation) {
  const std::optional<op::Unary> unary = unary_of(activation);
  return unary ? x.apply(*unary) : x;
}

Term signed_weights(Term weights) {
  TensorInfo info = weights.info();
  const auto is_zero = [](int32_t zero_point) { return zero_point == 0; };
  if (info.type != DataType::UInt8 || !is_quantized(info) ||
      !std::ranges::all_of(info.quantization.zero_points, is_zero)) {
    return weights;
  }
  info.type = DataType::Int8;
  return weights.apply(op::Bitcast{info.type}, {}, &info);
}

Term weights_for(Term x, Term weights) {
  if (!weights || !is_float(x.type())) return weights;
  const TensorInfo info = weights.info();
  if (is_quantized(info) && is_8_bit(info.type) && x.type() == DataType::Float32) {
    return signed_weights(weights);
  }
  return real(weights).cast(x.type());
}

op::DynamicQuantization hybrid_form(Term x, Term weights, bool asymmetric) {
  if (!is_float(x.type()) || !is_quantized(weights.info())) {
    return op::DynamicQuantization::None;
  }
  return asymmetric ? op::DynamicQuantization::RowAsymmetric
                    : op::DynamicQuantization::RowSymmetric;
}

}  // namespace dunnock::tflite
