#include <algorithm>
#include <cmath>

#include "formats/onnx/families.hpp"
#include "formats/onnx/narrowing.hpp"
#include "formats/onnx/quantization.hpp"

namespace dunnock::onnx {
namespace {

using op::BinaryKind;
using op::CompareKind;
using op::UnaryKind;

void apply_unary(SourceLayer& layer, const op::Unary& op) {
  layer.use_integers({0});
  layer.output(layer.input(0).apply(op, {}, layer.result()));
}

template <UnaryKind kKind>
void unary(SourceLayer& layer) {
  apply_unary(layer, {kKind});
}

/// Whether saturating to this encoding clamps at least as tightly.
bool saturates_within(const TensorInfo& info, float low, float high) {
  const IntegerRange range = range_of(info.type);
  const auto stored = [&](float real) {
    return std::nearbyint(real / info.quantization.scales[0]) +
           static_cast<float>(info.quantization.zero_points[0]);
  };
  return stored(low) <= static_cast<float>(range.low) &&
         stored(high) >= static_cast<float>(range.high);
}

void clamp(SourceLayer& layer, float low, float high) {
  if (layer.use_integers({0}) && saturates_within(*layer.result(), low, high)) {
    layer.output(quantize(layer, layer.symbol(0), *layer.result()));
  } else {
    layer.output(layer.input(0).apply(op::Unary{UnaryKind::Clamp, low, high}, {}, layer.result()));
  }
}

bool holds_floats(SourceLayer& layer) {
  return layer.symbol(0).is_dequantized || is_float(layer.term(layer.symbol(0).value).type());
}

void relu(SourceLayer& layer) {
  if (holds_floats(layer)) return clamp(layer, 0, kInfinity);
  layer.output(layer.input(0).binary(BinaryKind::Maximum, 0));
}

void clip(SourceLayer& layer) {
  Term low = layer.optional_input(1);
  Term high = layer.optional_input(2);
  const std::optional<double> least = low ? low.number() : layer.real("min", -kInfinity);
  const std::optional<double> most = high ? high.number() : layer.real("max", kInfinity);
  if (holds_floats(layer) && least && most && static_cast<float>(*least) == *least &&
      static_cast<float>(*most) == *most) {
    const auto top = static_cast<float>(*most);
    return clamp(layer, std::min(static_cast<float>(*least), top), top);
  }
  const Term x = layer.input(0);
  if (layer.has("min") && !low) low = x.scalar(layer.real("min", 0));
  if (layer.has("max") && !high) high = x.scalar(layer.real("max", 0));
  layer.output(x.clamp(low ? low.reshape({}) : low, high ? high.reshape({}) : high));
}

void gelu(SourceLayer& layer) {
  const bool exact = layer.choice("approximate", {"none", "tanh"}) == 0;
  apply_unary(layer, {exact ? UnaryKind::Gelu : UnaryKind::GeluTanh});
}

template <UnaryKind kKind>
void biased_gelu(SourceLayer& layer) {
  if (!layer.has_input(1)) return unary<kKind>(layer);
  layer.output((layer.input(0) + layer.input(1)).unary(kKind));
}

void swish(SourceLayer& layer, float alpha) {
  if (alpha == 1) return unary<UnaryKind::Silu>(layer);
  const Term x = layer.input(0);
  layer.output(x * (x * alpha).unary(UnaryKind::Sigmoid));
}

void celu(SourceLayer& layer) {
  const float alpha = layer.real("alpha", 1);
  const Term x = layer.input(0);
  const Term below = ((x / alpha).unary(UnaryKind::Exp) - 1) * alpha;
  layer.output(x.binary(BinaryKind::Maximum, 0) + below.binary(BinaryKind::Minimum, 0));
}

void mish(SourceLayer& layer) {
  const Term x = layer.input(0);
  layer.output(x * x.unary(UnaryKind::Softplus).unary(UnaryKind::Tanh));
}

void shrink(SourceLayer& layer) {
  const DataType type = layer.input(0).type();
  const Term x = layer.input(0).cast(is_float(type) ? type : DataType::Float64);
  const float bias = layer.real("bias", 0);
  const float threshold = layer.real("lambd", 0.5F);
  const Term above = x.compare(CompareKind::Greater, threshold).select(x - bias, x.scalar(0));
  layer.output(x.compare(CompareKind::Less, -threshold).select(x + bias, above).cast(type));
}

void binarizer(SourceLayer& layer) {
  const Term x = layer.input(0);
  const Term real = is_float(x.type()) ? x : x.cast(DataType::Float64);
  layer.output(real.compare(CompareKind::Greater, layer.real("threshold", 0)).cast(x.type()));
}

void is_nan(SourceLayer& layer) {
  layer.output(layer.input(0).compare(CompareKind::NotEqual, layer.input(0)));
}

void is_inf(SourceLayer& layer) {
  const bool negative = layer.flag("detect_negative", true);
  const bool positive = layer.flag("detect_positive", true);
  const Term x = negative && positive ? layer.input(0).unary(UnaryKind::Abs) : layer.input(0);
  // Nothing equals NaN.
  layer.output(x.compare(CompareKind::Equal, positive ? kInfinity : negative ? -kInfinity : NAN));
}

/// Before opset 7, an attribute says where the right operand's axes lie among the left's.
Term right_operand(SourceLayer& layer) {
  const Term right = layer.input(1);
  const bool broadcasts = layer.flag("broadcast");
  if (!layer.has("axis")) return right;
  const int axis = ops::normalize_axis(layer.axis(0), layer.input(0).rank());
  if (!broadcasts) return right;
  return right.unsqueeze(integers_from(right.rank(), layer.input(0).rank() - axis));
}

void apply_binary(SourceLayer& layer, BinaryKind kind) {
  if (kind == BinaryKind::Add || kind == BinaryKind::Subtract || kind == BinaryKind::Multiply) {
    layer.use_integers({0, 1});
  }
  layer.output(layer.input(0).apply(op::Binary{kind}, {right_operand(layer)}, layer.result()));
}

template <BinaryKind kKind>
void binary(SourceLayer& layer) {
  apply_binary(layer, kKind);
}

template <CompareKind kKind>
void compare(SourceLayer& layer) {
  layer.output(layer.input(0).compare(kKind, right_operand(layer)));
}

void power(SourceLayer& layer) {
  const Term base = layer.input(0);
  const Term exponent = right_operand(layer);
  if (exponent.number() == 2 && exponent.rank() <= base.shape().rank()) {
    layer.output(is_float(base.type()) ? base.unary(UnaryKind::Square) : base * base);
    return;
  }
  const DataType type =
      is_float(exponent.type()) && !is_float(base.type()) ? DataType::Float64 : base.type();
  layer.output(base.cast(type).binary(BinaryKind::Power, exponent.cast(type)).cast(base.type()));
}

void prelu(SourceLayer& layer) {
  layer.use_integers({0, 1});
  const Term x = layer.input(0);
  Term slope = layer.input(1);
  // Before opset 7, a list of slopes has one for each channel.
  if (layer.opset() < 7 && slope.rank() == 1)
    slope = slope.unsqueeze(integers_from(1, x.rank() - 1));
  layer.output(x.apply(op::Binary{BinaryKind::Prelu}, {slope}, layer.result()));
}

Term combine_inputs(SourceLayer& layer, BinaryKind kind) {
  Term total = layer.input(0);
  for (size_t i = 1; i < layer.input_count(); ++i) total = total.binary(kind, layer.input(i));
  return total;
}

template <BinaryKind kKind>
void variadic(SourceLayer& layer) {
  if (layer.input_count() == 2) return apply_binary(layer, kKind);
  layer.output(combine_inputs(layer, kKind));
}

void mean(SourceLayer& layer) {
  layer.output(combine_inputs(layer, BinaryKind::Add) / static_cast<double>(layer.input_count()));
}

void modulo(SourceLayer& layer) {
  apply_binary(layer, layer.flag("fmod") ? BinaryKind::Remainder : BinaryKind::FloorModulo);
}

void bit_shift(SourceLayer& layer) {
  if (!layer.has("direction")) invalid("attribute \"direction\" is missing");
  const bool left = layer.choice("direction", {"LEFT", "RIGHT"}) == 0;
  apply_binary(layer, left ? BinaryKind::ShiftLeft : BinaryKind::ShiftRight);
}

void where(SourceLayer& layer) {
  const bool quantized = layer.use_integers({1, 2});
  const auto branch = [&](size_t index) {
    return quantized ? quantize(layer, layer.symbol(index), *layer.result()) : layer.input(index);
  };
  layer.output(layer.input(0).select(branch(1), branch(2)));
}

void cast_to(SourceLayer& layer, proto::ElementType narrow, DataType type) {
  // These apply only to 8-bit floats.
  layer.accept("saturate");
  layer.accept("round_mode");
  const Term x = layer.input(0);
  layer.output_symbol(is_widened(narrow) ? narrowed(layer, x, narrow) : Symbol{x.cast(type)});
}

void cast(SourceLayer& layer) {
  const auto type = static_cast<proto::ElementType>(layer.positive("to"));
  cast_to(layer, type, holding_type(type));
}

void cast_like(SourceLayer& layer) {
  cast_to(layer, layer.symbol(1).narrow_type, layer.input(1).type());
}

void dropout(SourceLayer& layer) {
  for (const char* name : {"ratio", "seed", "is_test"}) layer.accept(name);
  Symbol x = layer.symbol(0);
  Term kept = layer.scalar(DataType::Bool, 1);
  if (layer.has_input(2) && layer.input(2).number() != 0 && layer.optional_input(1).number() != 0) {
    constexpr std::string_view kFault =
        "in training mode it drops values at random; export the model in evaluation mode";
    const Term ratio = layer.has_input(1) ? layer.input(1) : layer.scalar(DataType::Float32, 0.5);
    const Term idle = layer.input(2)
                          .unary(UnaryKind::Not)
                          .binary(BinaryKind::Or, ratio.compare(CompareKind::Equal, 0));
    if (idle.number() == 0) unsupported("{}", kFault);
    kept = layer.checked(kept, idle, kFault);
    x = {layer.input(0) * kept.cast(layer.input(0).type())};
  }
  layer.output_symbol(x);
  if (!layer.wants(1)) return;
  const DataType type = layer.opset() < 10 ? layer.input(0).type() : DataType::Bool;
  layer.output(1, kept.cast(type).broadcast_to(layer.term(x.value).dimensions()));
}

constexpr Lowering kElementwiseLowerings[] = {
    {"Abs", unary<UnaryKind::Abs>, "Unary"},
    {"Acos", unary<UnaryKind::Acos>, "Unary"},
    {"Acosh", unary<UnaryKind::Acosh>, "Unary"},
    {"Add", binary<BinaryKind::Add>, "Binary"},
    {"And", binary<BinaryKind::And>, "Binary"},
    {"Asin", unary<UnaryKind::Asin>, "Unary"},
    {"Asinh", unary<UnaryKind::Asinh>, "Unary"},
    {"Atan", unary<UnaryKind::Atan>, "Unary"},
    {"Atanh", unary<UnaryKind::Atanh>, "Unary"},
    {"BitShift", bit_shift, "Binary"},
    {"BitwiseAnd", binary<BinaryKind::And>, "Binary"},
    {"BitwiseNot", unary<UnaryKind::Not>, "Unary"},
    {"BitwiseOr", binary<BinaryKind::Or>, "Binary"},
    {"BitwiseXor", binary<BinaryKind::Xor>, "Binary"},
    {"Cast", cast, "Cast"},
    {"CastLike", cast_like, "Cast"},
    {"Ceil", unary<UnaryKind::Ceil>, "Unary"},
    {"Celu", celu, "Unary, Binary"},
    {"Clip", clip, "Unary, or Binary for run-time bounds"},
    {"Cos", unary<UnaryKind::Cos>, "Unary"},
    {"Cosh", unary<UnaryKind::Cosh>, "Unary"},
    {"Div", binary<BinaryKind::Divide>, "Binary"},
    {"Dropout", dropout, "nothing"},
    {"Elu",
     [](SourceLayer& layer) {
       apply_unary(layer, {UnaryKind::Elu, layer.real("alpha", 1)});
     },
     "Unary"},
    {"Equal", compare<CompareKind::Equal>, "Compare"},
    {"Erf", unary<UnaryKind::Erf>, "Unary"},
    {"Exp", unary<UnaryKind::Exp>, "Unary"},
    {"Floor", unary<UnaryKind::Floor>, "Unary"},
    {"Gelu", gelu, "Unary"},
    {"Greater", compare<CompareKind::Greater>, "Compare"},
    {"GreaterOrEqual", compare<CompareKind::GreaterEqual>, "Compare"},
    {"HardSigmoid",
     [](SourceLayer& layer) {
       apply_unary(layer,
                   {UnaryKind::HardSigmoid, layer.real("alpha", 0.2F), layer.real("beta", 0.5F)});
     },
     "Unary"},
    {"HardSwish", unary<UnaryKind::HardSwish>, "Unary"},
    {"IsInf", is_inf, "Compare"},
    {"IsNaN", is_nan, "Compare"},
    {"LeakyRelu",
     [](SourceLayer& layer) {
       apply_unary(layer, {UnaryKind::LeakyRelu, layer.real("alpha", 0.01F)});
     },
     "Unary"},
    {"Less", compare<CompareKind::Less>, "Compare"},
    {"LessOrEqual", compare<CompareKind::LessEqual>, "Compare"},
    {"Log", unary<UnaryKind::Log>, "Unary"},
    {"Max", variadic<BinaryKind::Maximum>, "Binary"},
    {"Mean", mean, "Binary"},
    {"Min", variadic<BinaryKind::Minimum>, "Binary"},
    {"Mish", mish, "Unary, Binary"},
    {"Mod", modulo, "Binary"},
    {"Mul", binary<BinaryKind::Multiply>, "Binary"},
    {"Neg", unary<UnaryKind::Negate>, "Unary"},
    {"Not", unary<UnaryKind::Not>, "Unary"},
    {"Or", binary<BinaryKind::Or>, "Binary"},
    {"PRelu", prelu, "Binary"},
    {"Pow", power, "Binary"},
    {"Reciprocal", unary<UnaryKind::Reciprocal>, "Unary"},
    {"Relu", relu, "Unary"},
    {"Round", unary<UnaryKind::Round>, "Unary"},
    {"Shrink", shrink, "Compare, Select"},
    {"Sigmoid", unary<UnaryKind::Sigmoid>, "Unary"},
    {"Sign", unary<UnaryKind::Sign>, "Unary"},
    {"Sin", unary<UnaryKind::Sin>, "Unary"},
    {"Sinh", unary<UnaryKind::Sinh>, "Unary"},
    {"Softplus", unary<UnaryKind::Softplus>, "Unary"},
    {"Sqrt", unary<UnaryKind::Sqrt>, "Unary"},
    {"Sub", binary<BinaryKind::Subtract>, "Binary"},
    {"Sum", variadic<BinaryKind::Add>, "Binary"},
    {"Swish", [](SourceLayer& layer) { swish(layer, layer.real("alpha", 1)); }, "Unary"},
    {"Tan", unary<UnaryKind::Tan>, "Unary"},
    {"Tanh", unary<UnaryKind::Tanh>, "Unary"},
    {"Where", where, "Select"},
    {"Xor", binary<BinaryKind::Xor>, "Binary"},
    {"ai.onnx.ml.Binarizer", binarizer, "Compare, Cast"},
    {"com.microsoft.BiasGelu", biased_gelu<UnaryKind::Gelu>, "Binary, Unary"},
    {"com.microsoft.FastGelu", biased_gelu<UnaryKind::GeluTanh>, "Binary, Unary"},
    {"com.microsoft.Gelu", unary<UnaryKind::Gelu>, "Unary"},
    {"com.microsoft.QuickGelu",
     [](SourceLayer& layer) { swish(layer, layer.real("alpha", 1.702F)); }, "Unary, Binary"},
};

}  // namespace

Family elementwise_family() { return kElementwiseLowerings; }

}  // namespace dunnock::onnx
