// Arithmetic, logic and conversions, element by element.

#include <algorithm>
#include <cmath>

#include "formats/tflite/layer.hpp"

namespace dunnock::tflite {
namespace {

Values apply(const SourceLayer& layer, const op::Unary& op) {
  return layer.add(op, layer.exactly(1));
}

template <UnaryKind kKind>
Values unary(const SourceLayer& layer) {
  return apply(layer, {kKind});
}

template <Activation kActivation>
Values clamp(const SourceLayer& layer) {
  return apply(layer, *unary_of(kActivation));
}

Values clamp_0_to_1(const SourceLayer& layer) { return apply(layer, {UnaryKind::Clamp, 0, 1}); }

Values elu(const SourceLayer& layer) { return apply(layer, {UnaryKind::Elu, 1}); }

Values leaky_relu(const SourceLayer& layer) {
  return apply(layer, {UnaryKind::LeakyRelu, layer.attributes.alpha});
}

Values gelu(const SourceLayer& layer) {
  return apply(layer, {layer.attributes.approximate ? UnaryKind::GeluTanh : UnaryKind::Gelu});
}

template <BinaryKind kKind>
Values binary(const SourceLayer& layer) {
  return layer.add(op::Binary{kKind}, layer.exactly(2));
}

template <CompareKind kKind>
Values compare(const SourceLayer& layer) {
  return layer.add(op::Compare{kKind}, layer.exactly(2));
}

/// One part of a complex tensor, with an innermost axis of 1.
Term part(Term x, int64_t index) { return x.slice(-1, index, index + 1); }

template <int kIndex>
Values complex_part(const SourceLayer& layer) {
  return {part(layer.input(0), kIndex).squeeze({-1})};
}

Values complex_abs(const SourceLayer& layer) {
  const Term squares = layer.input(0).unary(UnaryKind::Square);
  return {squares.reduce(ReduceKind::Sum, {-1}, false).unary(UnaryKind::Sqrt)};
}

Values multiply(const SourceLayer& layer) {
  if (!layer.is_complex(0)) return binary<BinaryKind::Multiply>(layer);
  const auto term = [&](int left, int right) {
    return part(layer.input(0), left) * part(layer.input(1), right);
  };
  const Terms terms{term(0, 0), term(1, 1), term(0, 1), term(1, 0)};
  return {concatenate({terms[0] - terms[1], terms[2] + terms[3]}, -1)};
}

Values add_all(const SourceLayer& layer) {
  Term sum = real(layer.input(0));
  for (size_t i = 1; i < layer.inputs.size(); ++i) {
    sum = sum + real(layer.input(i));
  }
  return {sum};
}

Values choose(const SourceLayer& layer, Term condition) {
  const TensorInfo& result = layer.declared_output().info;
  const Term if_true = convert(layer.input(1), result);
  const Term chosen = condition.select(if_true, convert(layer.input(2), result));
  // Converters mix the ranks of single elements, so LiteRT gives one its declared shape.
  const Shape found = chosen.shape();
  const Shape& declared = layer.declared_output().default_shape;
  if (found == declared || found.element_count() != 1 || declared.element_count() != 1) {
    return {chosen};
  }
  return {chosen.reshape_to({declared.begin(), declared.end()})};
}

/// The first form's condition may be a vector that picks whole slices of the first axis.
Values select(const SourceLayer& layer) {
  Term condition = layer.input(0);
  if (condition.rank() == 1) condition = condition.on_axis(0, layer.input(1).rank());
  return choose(layer, condition);
}

Values select_broadcasting(const SourceLayer& layer) { return choose(layer, layer.input(0)); }

Values cast(const SourceLayer& layer) {
  const TensorEntry& result = layer.declared_output();
  const bool to_complex = result.contents == Contents::Complex;
  Term x = layer.input(0);
  if (layer.is_complex(0) && !to_complex) x = part(x, 0).squeeze({-1});
  x = x.cast(result.info.type);
  if (!to_complex || layer.is_complex(0)) return {x};
  x = x.unsqueeze({-1});
  const Term zeros = scalar_like(x, 0).fill(x.dimensions());
  return {concatenate({x, zeros}, -1)};
}

Values bitcast(const SourceLayer& layer) {
  return layer.add(op::Bitcast{layer.declared_output().info.type}, layer.exactly(1));
}

/// The conversion to the declared output is all that there is to do.
Values pass_on(const SourceLayer& layer) { return layer.exactly(1); }

Values quantize(const SourceLayer& layer) {
  if (!is_quantized(layer.declared_output().info)) {
    invalid("the output of \"{}\" has no scale", layer.name);
  }
  return {relabel(layer.input(0), layer.declared_input(0).info)};
}

Values dequantize(const SourceLayer& layer) {
  const TensorInfo& declared = layer.declared_input(0).info;
  // LiteRT takes a missing scale as 0.
  if (!is_float(declared.type) && !is_quantized(declared)) {
    return {layer.input(0).cast(DataType::Float32) * 0};
  }
  return {relabel(layer.input(0), declared)};
}

/// Rounds to a grid that is shifted so that zero lies on it.
Values fake_quantize(const SourceLayer& layer) {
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
  Term x = layer.input(0).unary(UnaryKind::Clamp, low, (last - zero_point) * scale);
  x = x.binary(BinaryKind::Subtract, low).binary(BinaryKind::Multiply, 1 / scale);
  x = (x + 0.5).unary(UnaryKind::Floor);
  return {x.binary(BinaryKind::Multiply, scale).binary(BinaryKind::Add, low)};
}

/// Counts the boundaries that each element isn't below.
Values bucketize(const SourceLayer& layer) {
  ir::Emitter& emit = layer.emit;
  const std::vector<float>& bounds = layer.attributes.bounds;
  if (!std::ranges::is_sorted(bounds))
    invalid("the boundaries of \"{}\" aren't sorted", layer.name);
  const DataType type =
      layer.input(0).type() == DataType::Float64 ? DataType::Float64 : DataType::Float32;
  const Term x = layer.input(0).cast(type).unsqueeze({-1});
  const Term list = emit.constant(Tensor::of({std::ssize(bounds)}, bounds)).cast(type);
  const Term reached = x.compare(CompareKind::Less, list).unary(UnaryKind::Not);
  return {reached.cast(DataType::Int32).reduce(ReduceKind::Sum, {-1}, false)};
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
