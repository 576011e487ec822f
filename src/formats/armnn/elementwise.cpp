// Constants, and arithmetic, logic and conversions, element by element.

#include "formats/armnn/layer.hpp"

namespace dunnock::armnn_file {
namespace {

Terms constant_layer(const SourceLayer& layer) {
  const Term stored = layer.constant(layer.as<schema::Constant>().data());
  const std::optional<TensorInfo>& declared = layer.outputs[0].declared;
  if (!declared) return {stored};
  if (declared->type != stored.type()) {
    unsupported("it holds {}, but its output is {}", to_string(stored.info()),
                to_string(*declared));
  }
  layer.require_shape(0, stored.shape());
  return {relabel(stored, *declared)};
}

Terms activation(const SourceLayer& layer) {
  using Function = schema::ActivationFunction;
  const schema::ActivationSettings& settings = layer.settings<schema::Activation>();
  const float a = settings.a();
  const float b = settings.b();
  const auto with = [&](UnaryKind kind, float alpha = 0, float beta = 0) {
    return Terms{layer.add(op::Unary{kind, alpha, beta}, layer.inputs)};
  };
  switch (settings.function()) {
    case Function::Sigmoid: return with(UnaryKind::Sigmoid);
    case Function::TanH:
      if (a == 1 && b == 1) return with(UnaryKind::Tanh);
      return {(as_floats(layer.x()) * b).unary(UnaryKind::Tanh) * a};
    case Function::Linear: return {as_floats(layer.x()) * a + b};
    case Function::ReLu: return with(UnaryKind::Clamp, 0, ir::kInfinity);
    case Function::BoundedReLu: return with(UnaryKind::Clamp, b, a);
    case Function::SoftReLu: return with(UnaryKind::Softplus);
    case Function::LeakyReLu: return with(UnaryKind::LeakyRelu, a);
    case Function::Abs: return with(UnaryKind::Abs);
    case Function::Sqrt: return with(UnaryKind::Sqrt);
    case Function::Square: return with(UnaryKind::Square);
    case Function::Elu: return with(UnaryKind::Elu, a);
    case Function::HardSwish: return with(UnaryKind::HardSwish);
    case Function::Gelu: return with(UnaryKind::Gelu);
  }
  refuse_choice(static_cast<int>(settings.function()));
}

Terms apply_unary(const SourceLayer& layer, UnaryKind kind) {
  require_types(layer.x().info(), kind == UnaryKind::Not ? kBools : kNumbers, "its input");
  // Those up to Square are defined for integers. The others' results are truncated.
  if (layer.x().type() == DataType::Int32 && kind > UnaryKind::Square) {
    return {as_floats(layer.x()).unary(kind)};
  }
  return {layer.add(op::Unary{kind}, layer.inputs)};
}

template <UnaryKind kKind>
Terms unary(const SourceLayer& layer) {
  return apply_unary(layer, kKind);
}

Terms any_unary(const SourceLayer& layer) {
  return apply_unary(
      layer,
      choose(layer.settings<schema::Unary>().operation(),
             {UnaryKind::Abs, UnaryKind::Rsqrt, UnaryKind::Sqrt, UnaryKind::Exp, UnaryKind::Negate,
              UnaryKind::Not, UnaryKind::Log, UnaryKind::Sin, UnaryKind::Ceil, UnaryKind::Floor}));
}

void require_pair(const SourceLayer& layer) {
  require_same_type(layer.inputs[1].info(), layer.x(), "its second input");
  require_types(layer.inputs[1].info(), kNumbers | kBools, "its second input");
}

Terms apply_binary(const SourceLayer& layer, BinaryKind kind) {
  require_pair(layer);
  return {layer.add(op::Binary{kind}, layer.inputs)};
}

template <BinaryKind kKind>
Terms binary(const SourceLayer& layer) {
  return apply_binary(layer, kKind);
}

Terms any_binary(const SourceLayer& layer) {
  return apply_binary(
      layer, choose(layer.settings<schema::Binary>().operation(),
                    {BinaryKind::Add, BinaryKind::Divide, BinaryKind::Maximum, BinaryKind::Minimum,
                     BinaryKind::Multiply, BinaryKind::Subtract, BinaryKind::SquaredDifference,
                     BinaryKind::Power, BinaryKind::FloorDivide}));
}

Terms logical(const SourceLayer& layer) {
  return apply_binary(layer, choose(layer.settings<schema::Logical>().operation(),
                                    {BinaryKind::And, BinaryKind::Or}));
}

Terms apply_comparison(const SourceLayer& layer, op::CompareKind kind) {
  require_pair(layer);
  if (layer.outputs[0].declared) require_types(layer.result(), kBools, "its output");
  return {layer.x().compare(kind, layer.inputs[1])};
}

template <op::CompareKind kKind>
Terms comparison(const SourceLayer& layer) {
  return apply_comparison(layer, kKind);
}

Terms any_comparison(const SourceLayer& layer) {
  using enum op::CompareKind;
  return apply_comparison(layer, choose(layer.settings<schema::Comparison>().operation(),
                                        {Equal, Greater, GreaterEqual, Less, LessEqual, NotEqual}));
}

/// For a layer whose output alone says what it is to do.
TensorInfo wanted_output(const SourceLayer& layer, unsigned types) {
  if (!layer.outputs[0].declared) invalid("its output's type isn't set");
  require_types(layer.result(), types, "its output");
  return layer.result();
}

/// The conversion to the declared output is all that there is to do.
template <unsigned kOutputs>
Terms conversion(const SourceLayer& layer) {
  std::ignore = wanted_output(layer, kOutputs);
  return layer.inputs;
}

/// It converts stored values. Those of a quantised type are rounded, and saturate.
Terms cast(const SourceLayer& layer) {
  const TensorInfo wanted = wanted_output(layer, kAnyType);
  if (wanted.type == layer.x().type()) return {relabel(layer.x(), wanted)};
  if (!is_integer(wanted.type) || size_of(wanted.type) > 2) return {layer.x().cast(wanted.type)};
  const TensorInfo steps{wanted.type, {}, {{1}, {0}}};
  return {relabel(convert(layer.x().cast(DataType::Float32), steps), wanted)};
}

Terms fill(const SourceLayer& layer) {
  const TensorInfo wanted = wanted_output(layer, kFloats | kInt32);
  const Term value = layer.emit.scalar(DataType::Float32, layer.settings<schema::Fill>().value());
  return {value.cast(wanted.type).fill(layer.given_shape(0))};
}

constexpr Mapping kElementwiseMappings[] = {
    {Kind::Constant, constant_layer, kAnyType, 0, Result::Own},
    {Kind::Activation, activation},
    {Kind::ElementwiseUnary, any_unary, kNumbers | kBools},
    {Kind::Abs, unary<UnaryKind::Abs>, kNumbers},
    {Kind::Rsqrt, unary<UnaryKind::Rsqrt>, kNumbers},
    {Kind::Floor, unary<UnaryKind::Floor>},
    {Kind::ElementwiseBinary, any_binary, kNumbers, 2},
    {Kind::Addition, binary<BinaryKind::Add>, kNumbers, 2},
    {Kind::Subtraction, binary<BinaryKind::Subtract>, kNumbers, 2},
    {Kind::Multiplication, binary<BinaryKind::Multiply>, kNumbers, 2},
    {Kind::Division, binary<BinaryKind::Divide>, kNumbers, 2},
    {Kind::Minimum, binary<BinaryKind::Minimum>, kNumbers, 2},
    {Kind::Maximum, binary<BinaryKind::Maximum>, kNumbers, 2},
    {Kind::Prelu, binary<BinaryKind::Prelu>, kReals, 2},
    {Kind::LogicalBinary, logical, kBools, 2},
    {Kind::Comparison, any_comparison, kNumbers | kBools, 2, Result::Own},
    {Kind::Equal, comparison<op::CompareKind::Equal>, kNumbers | kBools, 2, Result::Own},
    {Kind::Greater, comparison<op::CompareKind::Greater>, kNumbers | kBools, 2, Result::Own},
    {Kind::Quantize, conversion<kQuantized>, kReals, 1, Result::Own},
    {Kind::Dequantize, conversion<kFloats>, kReals, 1, Result::Own},
    {Kind::Cast, cast, kAnyType, 1, Result::Own},
    {Kind::Fill, fill, kInt32, 1, Result::Own},
};

}  // namespace

std::span<const Mapping> elementwise_mappings() { return kElementwiseMappings; }

}  // namespace dunnock::armnn_file
