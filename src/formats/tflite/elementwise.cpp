// Arithmetic, logic and conversions, element by element.

#include <algorithm>
#include <cmath>

#include "formats/tflite/layer.hpp"

namespace dunnock::tflite {
namespace {

Values apply(const Layer& layer, const op::Unary& op) { return layer.add(op, layer.exactly(1)); }

template <UnaryKind kKind>
Values unary(const Layer& layer) {
  return apply(layer, {kKind});
}

template <Activation kActivation>
Values clamp(const Layer& layer) {
  return apply(layer, *unary_of(kActivation));
}

Values clamp_0_to_1(const Layer& layer) { return apply(layer, {UnaryKind::Clamp, 0, 1}); }

Values elu(const Layer& layer) { return apply(layer, {UnaryKind::Elu, 1}); }

Values leaky_relu(const Layer& layer) {
  return apply(layer, {UnaryKind::LeakyRelu, layer.attributes.alpha});
}

Values gelu(const Layer& layer) {
  return apply(layer, {layer.attributes.approximate ? UnaryKind::GeluTanh : UnaryKind::Gelu});
}

template <BinaryKind kKind>
Values binary(const Layer& layer) {
  return layer.add(op::Binary{kKind}, layer.exactly(2));
}

template <CompareKind kKind>
Values compare(const Layer& layer) {
  return layer.add(op::Compare{kKind}, layer.exactly(2));
}

/// One part of a complex tensor, with an innermost axis of 1.
Value part(ir::Emitter& emit, Value x, int64_t index) {
  return emit.slice(x, -1, index, index + 1);
}

template <int kIndex>
Values complex_part(const Layer& layer) {
  return {layer.emit.squeeze(part(layer.emit, layer.input(0), kIndex), {-1})};
}

Values complex_abs(const Layer& layer) {
  ir::Emitter& emit = layer.emit;
  const Value squares = emit.unary(UnaryKind::Square, layer.input(0));
  return {emit.unary(UnaryKind::Sqrt, emit.reduce(ReduceKind::Sum, squares, {-1}, false))};
}

Values multiply(const Layer& layer) {
  if (!layer.is_complex(0)) return binary<BinaryKind::Multiply>(layer);
  ir::Emitter& emit = layer.emit;
  const auto term = [&](int left, int right) {
    return emit.binary(BinaryKind::Multiply, part(emit, layer.input(0), left),
                       part(emit, layer.input(1), right));
  };
  const Values terms{term(0, 0), term(1, 1), term(0, 1), term(1, 0)};
  return {emit.concatenate({emit.binary(BinaryKind::Subtract, terms[0], terms[1]),
                            emit.binary(BinaryKind::Add, terms[2], terms[3])},
                           -1)};
}

Values add_all(const Layer& layer) {
  Value sum = real(layer.emit, layer.input(0));
  for (size_t i = 1; i < layer.inputs.size(); ++i) {
    sum = layer.emit.binary(BinaryKind::Add, sum, real(layer.emit, layer.input(i)));
  }
  return {sum};
}

Values choose(const Layer& layer, Value condition) {
  ir::Emitter& emit = layer.emit;
  const TensorInfo& result = layer.declared_output().info;
  const Value if_true = convert(emit, layer.input(1), result);
  const Value chosen = emit.select(condition, if_true, convert(emit, layer.input(2), result));
  // Converters mix the ranks of single elements, so LiteRT gives one its declared shape.
  const Shape found = emit.shape(chosen);
  const Shape& declared = layer.declared_output().default_shape;
  if (found == declared || found.element_count() != 1 || declared.element_count() != 1) {
    return {chosen};
  }
  return {emit.reshape(chosen, emit.integers({declared.begin(), declared.end()}))};
}

/// The first form's condition may be a vector that picks whole slices of the first axis.
Values select(const Layer& layer) {
  ir::Emitter& emit = layer.emit;
  Value condition = layer.input(0);
  if (emit.rank(condition) == 1) condition = along(emit, condition, 0, emit.rank(layer.input(1)));
  return choose(layer, condition);
}

Values select_broadcasting(const Layer& layer) { return choose(layer, layer.input(0)); }

Values cast(const Layer& layer) {
  ir::Emitter& emit = layer.emit;
  const TensorEntry& result = layer.declared_output();
  const bool to_complex = result.contents == Contents::Complex;
  Value x = layer.is_complex(0) && !to_complex ? complex_part<0>(layer)[0] : layer.input(0);
  x = emit.cast(x, result.info.type);
  if (!to_complex || layer.is_complex(0)) return {x};
  x = emit.unsqueeze(x, {-1});
  const Value zeros = filled(emit, scalar_like(emit, x, 0), emit.shape_of(x));
  return {emit.concatenate({x, zeros}, -1)};
}

Values bitcast(const Layer& layer) {
  return layer.add(op::Bitcast{layer.declared_output().info.type}, layer.exactly(1));
}

/// The conversion to the declared output is all that there is to do.
Values pass_on(const Layer& layer) { return layer.exactly(1); }

Values quantize(const Layer& layer) {
  if (!is_quantized(layer.declared_output().info)) {
    invalid("the output of \"{}\" has no scale", layer.name);
  }
  return {relabel(layer.emit, layer.input(0), layer.declared_input(0).info)};
}

Values dequantize(const Layer& layer) {
  const TensorInfo& declared = layer.declared_input(0).info;
  // LiteRT takes a missing scale as 0.
  if (!is_float(declared.type) && !is_quantized(declared)) {
    return {layer.emit.binary(BinaryKind::Multiply,
                              layer.emit.cast(layer.input(0), DataType::Float32), 0.0)};
  }
  return {relabel(layer.emit, layer.input(0), declared)};
}

/// Rounds to a grid that is shifted so that zero lies on it.
Values fake_quantize(const Layer& layer) {
  ir::Emitter& emit = layer.emit;
  const std::vector<float>& bounds = layer.attributes.bounds;
  const int64_t bits = layer.attributes.count;
  if (bounds.size() != 2 || !(bounds[0] < bounds[1]) || bits < 2 || bits > 16) {
    invalid("\"{}\" needs 2 to 16 bits, and a minimum below its maximum", layer.name);
  }
  const float first = layer.attributes.narrow_range ? 1 : 0;
  const auto last = static_cast<float>((1 << bits) - 1);
  const float scale = (bounds[1] - bounds[0]) / (last - first);
  const float zero_point = std::round(std::min(std::max(first - bounds[0] / scale, first), last));
  const float low = (first - zero_point) * scale;
  Value x = emit.unary(UnaryKind::Clamp, layer.input(0), low, (last - zero_point) * scale);
  x = emit.binary(BinaryKind::Multiply, emit.binary(BinaryKind::Subtract, x, low), 1 / scale);
  x = emit.unary(UnaryKind::Floor, emit.binary(BinaryKind::Add, x, 0.5));
  return {emit.binary(BinaryKind::Add, emit.binary(BinaryKind::Multiply, x, scale), low)};
}

/// Counts the boundaries that each element isn't below.
Values bucketize(const Layer& layer) {
  ir::Emitter& emit = layer.emit;
  const std::vector<float>& bounds = layer.attributes.bounds;
  if (!std::ranges::is_sorted(bounds))
    invalid("the boundaries of \"{}\" aren't sorted", layer.name);
  const DataType type =
      emit.type(layer.input(0)) == DataType::Float64 ? DataType::Float64 : DataType::Float32;
  const Value x = emit.unsqueeze(emit.cast(layer.input(0), type), {-1});
  const Value list = emit.cast(emit.constant(Tensor::of({std::ssize(bounds)}, bounds)), type);
  const Value reached = emit.unary(UnaryKind::Not, emit.compare(CompareKind::Less, x, list));
  return {emit.reduce(ReduceKind::Sum, emit.cast(reached, DataType::Int32), {-1}, false)};
}

constexpr Mapping kElementwiseMappings[] = {
    {"ABS", "Abs", unary<UnaryKind::Abs>},
    {"NEG", "Negate", unary<UnaryKind::Negate>},
    {"SIGN", "Sign", unary<UnaryKind::Sign>},
    {"FLOOR", "Floor", unary<UnaryKind::Floor>},
    {"CEIL", "Ceil", unary<UnaryKind::Ceil>},
    {"ROUND", "Round", unary<UnaryKind::Round>},
    {"SQUARE", "Square", unary<UnaryKind::Square>},
    {"SQRT", "Sqrt", unary<UnaryKind::Sqrt>},
    {"RSQRT", "Rsqrt", unary<UnaryKind::Rsqrt>},
    {"EXP", "Exp", unary<UnaryKind::Exp>},
    {"LOG", "Log", unary<UnaryKind::Log>},
    {"SIN", "Sin", unary<UnaryKind::Sin>},
    {"COS", "Cos", unary<UnaryKind::Cos>},
    {"TANH", "Tanh", unary<UnaryKind::Tanh>},
    {"LOGISTIC", "Sigmoid", unary<UnaryKind::Sigmoid>},
    {"HARD_SWISH", "HardSwish", unary<UnaryKind::HardSwish>},
    {"LOGICAL_NOT", "Not", unary<UnaryKind::Not>},
    {"RELU", "Clamp", clamp<Activation::Relu>},
    {"RELU6", "Clamp", clamp<Activation::Relu6>},
    {"RELU_N1_TO_1", "Clamp", clamp<Activation::ReluMinus1To1>},
    {"RELU_0_TO_1", "Clamp", clamp_0_to_1},
    {"ELU", "Elu", elu},
    {"LEAKY_RELU", "LeakyRelu", leaky_relu},
    {"GELU", "Gelu or GeluTanh", gelu},
    {"ADD", "Add", binary<BinaryKind::Add>, true},
    {"SUB", "Subtract", binary<BinaryKind::Subtract>, true},
    {"MUL", "Multiply", multiply, true},
    {"DIV", "Divide", binary<BinaryKind::Divide>},
    {"FLOOR_DIV", "FloorDivide", binary<BinaryKind::FloorDivide>},
    {"FLOOR_MOD", "FloorModulo", binary<BinaryKind::FloorModulo>},
    {"POW", "Power", binary<BinaryKind::Power>},
    {"MINIMUM", "Minimum", binary<BinaryKind::Minimum>},
    {"MAXIMUM", "Maximum", binary<BinaryKind::Maximum>},
    {"SQUARED_DIFFERENCE", "SquaredDifference", binary<BinaryKind::SquaredDifference>},
    {"PRELU", "Prelu", binary<BinaryKind::Prelu>},
    {"ATAN2", "Atan2", binary<BinaryKind::Atan2>},
    {"LOGICAL_AND", "And", binary<BinaryKind::And>},
    {"LOGICAL_OR", "Or", binary<BinaryKind::Or>},
    {"BITWISE_XOR", "Xor", binary<BinaryKind::Xor>},
    {"RIGHT_SHIFT", "ShiftRight", binary<BinaryKind::ShiftRight>},
    {"ADD_N", "Add", add_all},
    {"EQUAL", "Equal", compare<CompareKind::Equal>},
    {"NOT_EQUAL", "NotEqual", compare<CompareKind::NotEqual>},
    {"LESS", "Less", compare<CompareKind::Less>},
    {"LESS_EQUAL", "LessEqual", compare<CompareKind::LessEqual>},
    {"GREATER", "Greater", compare<CompareKind::Greater>},
    {"GREATER_EQUAL", "GreaterEqual", compare<CompareKind::GreaterEqual>},
    {"SELECT", "Select", select},
    {"SELECT_V2", "Select", select_broadcasting},
    {"REAL", "Slice", complex_part<0>, true},
    {"IMAG", "Slice", complex_part<1>, true},
    {"COMPLEX_ABS", "Square, Reduce, Sqrt", complex_abs, true},
    {"CAST", "Cast", cast, true},
    {"BITCAST", "Bitcast", bitcast},
    {"QUANTIZE", "Quantize", quantize},
    {"DEQUANTIZE", "Dequantize, or Cast for float16", dequantize},
    {"DENSIFY", "a constant", pass_on},
    {"FAKE_QUANT", "Clamp, Floor and arithmetic", fake_quantize},
    {"BUCKETIZE", "Less, Reduce", bucketize},
};

}  // namespace

std::span<const Mapping> elementwise_mappings() { return kElementwiseMappings; }

}  // namespace dunnock::tflite
