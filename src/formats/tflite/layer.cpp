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
                    sound_mappings(),       stablehlo_mappings(), hashing_mappings()};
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

Value Layer::input(size_t index) const {
  if (optional(index) == Value::None) invalid("input {} of \"{}\" is missing", index, name);
  return inputs[index];
}

const Values& Layer::exactly(size_t count) const {
  if (inputs.size() != count) {
    invalid("\"{}\" needs {} inputs, but has {}", name, count, inputs.size());
  }
  for (size_t i = 0; i < count; ++i) std::ignore = input(i);
  return inputs;
}

int64_t Layer::constant_integer(size_t index) const {
  const TensorInfo info = emit.info(input(index));
  if (!is_integer(info.type) || (info.shape.is_static() && info.shape.element_count() != 1)) {
    invalid("input {} of \"{}\" must be one integer, but is {}", index, name, to_string(info));
  }
  const auto values = emit.graph().integers(input(index));
  if (!values) unsupported("input {} must be a constant", index);
  return values->front();
}

int64_t Layer::fixed_dimension(size_t index, int axis) const {
  for (const Shape& shape : {emit.shape(input(index)), declared_input(index).default_shape}) {
    if (!shape.has_rank()) continue;
    if (axis < -shape.rank() || axis >= shape.rank()) {
      invalid("input {} of \"{}\" has too few axes: {}", index, name, to_string(shape));
    }
    if (shape[axis] != kDynamic) return shape[axis];
  }
  unsupported("axis {} of input {} must have a known size", axis, index);
}

const TensorEntry& Layer::declared_input(size_t index) const {
  std::ignore = input(index);
  return tensor_at(graph, node.inputs[index]);
}

const TensorEntry& Layer::declared_output(size_t index) const {
  if (index >= node.outputs.size()) invalid("output {} of \"{}\" is missing", index, name);
  return tensor_at(graph, node.outputs[index]);
}

Values finish(const Layer& layer, Values results) {
  if (results.size() != layer.node.outputs.size()) {
    invalid("\"{}\" gives {} outputs, but has {}", layer.name, results.size(),
            layer.node.outputs.size());
  }
  layer.emit.set_layer(layer.name);
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i] == Value::None) continue;
    results[i] = convert(layer.emit, results[i], layer.declared_output(i).info);
    results[i] = activate(layer.emit, results[i], layer.attributes.activation);
  }
  return results;
}

TensorInfo without_idle_scale(TensorInfo info) {
  if (size_of(info.type) > 2) info.quantization = {};
  return info;
}

Value convert(ir::Emitter& emit, Value x, const TensorInfo& wanted) {
  const TensorInfo found = emit.info(x);
  if (same_encoding(found, wanted)) return x;
  if (is_quantized(wanted) && (is_quantized(found) || is_float(found.type))) {
    if (!is_quantized(found)) x = emit.cast(x, DataType::Float32);
    return emit.add(op::Quantize{op::Rounding::TiesAway}, {x}, &wanted);
  }
  if (is_float(wanted.type)) x = real(emit, x);
  if (found.type != wanted.type) x = emit.cast(x, wanted.type);
  return relabel(emit, x, without_idle_scale(wanted));
}

Value relabel(ir::Emitter& emit, Value x, const TensorInfo& wanted) {
  const TensorInfo found = emit.info(x);
  if (same_encoding(found, wanted)) return x;
  if (found.type != wanted.type) {
    invalid("{} is wanted, but {} is given", to_string(wanted), to_string(found));
  }
  if (const Tensor* data = emit.graph().constant(x)) {
    return emit.constant(Tensor(*data), wanted.quantization);
  }
  return emit.add(op::Bitcast{wanted.type}, {x}, &wanted);
}

Value real(ir::Emitter& emit, Value x) {
  return is_quantized(emit.info(x)) ? emit.add(op::Dequantize{}, {x}) : x;
}

Value scalar_like(ir::Emitter& emit, Value x, double real_value) {
  const TensorInfo info = emit.info(x);
  if (!is_quantized(info)) return emit.scalar(info.type, real_value);
  const Tensor value = Tensor::of<double>({}, {real_value});
  if (info.quantization.per_axis()) unsupported("its input is quantised along an axis");
  return emit.constant(quantize(value, info.type, info.quantization), info.quantization);
}

Value as_list(ir::Emitter& emit, Value x) {
  if (!is_integer(emit.type(x))) invalid("integers are wanted, not {}", to_string(emit.info(x)));
  return emit.cast(emit.shape(x).rank() == 1 ? x : emit.reshape(x, {-1}), DataType::Int64);
}

Value as_scalar(ir::Emitter& emit, Value x) {
  return emit.shape(x) == Shape{} ? x : emit.reshape(x, emit.integers({}));
}

Value filled(ir::Emitter& emit, Value element, Value shape) {
  return emit.add(op::Broadcast{}, {as_scalar(emit, element), shape});
}

Value along(ir::Emitter& emit, Value vector, int axis, int rank) {
  std::vector<int64_t> others;
  for (int other = 0; other < rank; ++other) {
    if (other != axis) others.push_back(other);
  }
  return others.empty() ? vector : emit.unsqueeze(vector, others);
}

Value identity_mask(ir::Emitter& emit, Value rows, Value columns) {
  const Value row = along(emit, count_to(emit, rows), 0, 2);
  return emit.compare(CompareKind::Equal, row, count_to(emit, columns));
}

Value count_to(ir::Emitter& emit, Value count) {
  const Value limit = as_scalar(emit, emit.cast(count, DataType::Int64));
  return emit.add(op::Range{},
                  {emit.scalar(DataType::Int64, 0), limit, emit.scalar(DataType::Int64, 1)});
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

Value activate(ir::Emitter& emit, Value x, Activation activation) {
  const std::optional<op::Unary> unary = unary_of(activation);
  return unary ? emit.add(*unary, {x}) : x;
}

Value signed_weights(ir::Emitter& emit, Value weights) {
  TensorInfo info = emit.info(weights);
  const auto is_zero = [](int32_t zero_point) { return zero_point == 0; };
  if (info.type != DataType::UInt8 || !is_quantized(info) ||
      !std::ranges::all_of(info.quantization.zero_points, is_zero)) {
    return weights;
  }
  info.type = DataType::Int8;
  return emit.add(op::Bitcast{info.type}, {weights}, &info);
}

Value weights_for(ir::Emitter& emit, Value x, Value weights) {
  if (weights == Value::None || !is_float(emit.type(x))) return weights;
  const TensorInfo info = emit.info(weights);
  if (is_quantized(info) && is_8_bit(info.type) && emit.type(x) == DataType::Float32) {
    return signed_weights(emit, weights);
  }
  return emit.cast(real(emit, weights), emit.type(x));
}

op::DynamicQuantization hybrid_form(const ir::Emitter& emit, Value x, Value weights,
                                    bool asymmetric) {
  if (!is_float(emit.type(x)) || !is_quantized(emit.info(weights))) {
    return op::DynamicQuantization::None;
  }
  return asymmetric ? op::DynamicQuantization::RowAsymmetric
                    : op::DynamicQuantization::RowSymmetric;
}

}  // namespace dunnock::tflite
