// Operators that take integers together with their scales and zero points. Each is its float
// operator between a DequantizeLinear and a QuantizeLinear, and so runs on integers when they do.

#include "formats/onnx/arrange.hpp"
#include "formats/onnx/families.hpp"
#include "formats/onnx/quantization.hpp"

namespace dunnock::onnx {
namespace {

/// The real values of the input at `index`, which its scale and zero point follow.
Symbol real_input(SourceLayer& layer, size_t index, int axis = 1) {
  return dequantize(layer, layer.symbol(index),
                    {layer.input(index + 1), layer.optional_input(index + 2), axis});
}

/// Lowers `op`, and quantises its output by the scale at `index` and the zero point after it.
Symbol quantized(SourceLayer& layer, std::string_view op, std::vector<Symbol> inputs, size_t index,
                 size_t typed_like = 0) {
  const ScaleAndZero encoding{layer.input(index), layer.optional_input(index + 1)};
  const DataType type = encoding.zero_point ? encoding.zero_point.type()
                                            : layer.term(layer.symbol(typed_like).value).type();
  std::optional<TensorInfo> destination;
  if (encoding.scale.number()) {
    if (const auto quantization = fixed_quantization(encoding, {type})) {
      destination = {type, {}, *quantization};
    }
  }
  return quantize(layer, layer.delegate(op, std::move(inputs), destination), encoding, type);
}

/// An int32 bias, whose scale is that of input 1 times that of input 4.
Symbol real_bias(SourceLayer& layer, size_t index, float factor = 1) {
  if (!layer.has_input(index)) return {};
  Term scale = layer.input(1) * layer.input(4) * factor;
  // The emitter folds only a short list.
  const std::optional<double> input_scale = layer.input(1).number();
  if (auto scales = layer.input(4).reals(); scales && input_scale) {
    for (double& each : *scales) each *= *input_scale * factor;
    scale = layer.constant(
        Tensor::of({std::ssize(*scales)}, std::vector<float>(scales->begin(), scales->end())));
  }
  return dequantize(layer, layer.symbol(index), {scale, layer.none(), -1});
}

/// The part of QLinearAdd's name, and those like it, that names the float operator.
std::string_view float_operator(const SourceLayer& layer) {
  return layer.op().substr(std::string_view("com.microsoft.QLinear").size());
}

void quantized_binary(SourceLayer& layer) {
  layer.output_symbol(
      quantized(layer, float_operator(layer), {real_input(layer, 0), real_input(layer, 3)}, 6));
}

void quantized_unary(SourceLayer& layer) {
  layer.output_symbol(quantized(layer, float_operator(layer), {real_input(layer, 0)}, 3));
}

/// The same for an operator whose first input and output may be channels-last.
void spatial(SourceLayer& layer, std::string_view op, std::vector<Symbol> inputs, size_t index) {
  const bool is_last = layer.flag("channels_last");
  if (is_last) inputs[0].value = layer.ranked(layer.term(inputs[0].value), 0).channels_first();
  Symbol y = quantized(layer, op, std::move(inputs), index);
  if (is_last) y.value = layer.term(y.value).channels_last();
  layer.output_symbol(y);
}

void quantized_pool(SourceLayer& layer) {
  spatial(layer, float_operator(layer), {real_input(layer, 0)}, 3);
}

void quantized_concat(SourceLayer& layer) {
  std::vector<Symbol> parts;
  for (size_t i = 2; i < layer.input_count(); i += 3) parts.push_back(real_input(layer, i));
  layer.output_symbol(quantized(layer, "Concat", parts, 0, 2));
}

void quantized_where(SourceLayer& layer) {
  layer.output_symbol(quantized(
      layer, "Where", {layer.symbol(0), real_input(layer, 1), real_input(layer, 4)}, 7, 1));
}

void quantized_conv(SourceLayer& layer) {
  spatial(layer, "Conv", {real_input(layer, 0), real_input(layer, 3, 0), real_bias(layer, 8)}, 6);
}

void quantized_matmul(SourceLayer& layer) {
  layer.output_symbol(
      quantized(layer, "MatMul", {real_input(layer, 0, -2), real_input(layer, 3, -1)}, 6));
}

void quantized_gemm(SourceLayer& layer) {
  const std::vector<Symbol> inputs{real_input(layer, 0),
                                   real_input(layer, 3, layer.flag("transB") ? 0 : 1),
                                   real_bias(layer, 6, layer.real("alpha", 1))};
  layer.output_symbol(layer.has_input(7) ? quantized(layer, "Gemm", inputs, 7)
                                         : layer.delegate("Gemm", inputs));
}

/// x - zero_point as `type`. A list of zero points runs along the axis that has `later` after it.
Term centred(Term x, Term zero_point, DataType type, int later = 0) {
  if (!zero_point) return x.cast(type);
  if (zero_point.shape().rank() == 1) {
    zero_point = zero_point.shape().element_count() == 1
                     ? zero_point.reshape({})
                     : zero_point.unsqueeze(integers_from(1, 1 + later));
  }
  return x.cast(type) - zero_point.cast(type);
}

void matmul_integer(SourceLayer& layer) {
  const Term left = centred(layer.input(0), layer.optional_input(2), DataType::Int32, 1);
  const Term right = centred(layer.input(1), layer.optional_input(3), DataType::Int32);
  layer.output(left.apply(op::MatMul{}, {right}));
}

void mul_integer(SourceLayer& layer) {
  layer.output(centred(layer.input(0), layer.optional_input(1), DataType::Int32) *
               centred(layer.input(2), layer.optional_input(3), DataType::Int32));
}

/// The type of the sums of MatMulInteger16 and ReduceSumInteger.
DataType sum_type(SourceLayer& layer) {
  const bool is_signed = !is_unsigned(layer.input(0).type()) ||
                         (layer.has_input(1) && !is_unsigned(layer.input(1).type()));
  return is_signed ? DataType::Int32 : DataType::UInt32;
}

void matmul_integer_16(SourceLayer& layer) {
  const DataType type = sum_type(layer);
  layer.output(layer.input(0).cast(type).apply(op::MatMul{}, {layer.input(1).cast(type)}));
}

void reduce_sum_integer(SourceLayer& layer) {
  const op::Reduce sum{op::ReduceKind::Sum, layer.flag("keepdims", true), true};
  layer.output(
      layer.input(0).cast(sum_type(layer)).apply(sum, {layer.list(layer.integers("axes"))}));
}

/// Float64 holds any sum of 8-bit products exactly.
void conv_integer(SourceLayer& layer) {
  const Term weights = ranked_weights(layer, layer.input(1));
  const Term x = centred(layer.input(0), layer.optional_input(2), DataType::Float64);
  const Term taps = centred(weights, layer.optional_input(3), x.type(), weights.rank() - 1);
  layer.output(convolve(layer, x, taps, layer.none()).cast(DataType::Int32));
}

void matmul_integer_to_float(SourceLayer& layer) {
  const Term scale = layer.input(2) * layer.input(3);
  const Term left = centred(layer.input(0), layer.optional_input(4), DataType::Float32, 1);
  const Term right = centred(layer.input(1), layer.optional_input(5), DataType::Float32);
  const Term y = left.apply(op::MatMul{}, {right}).cast(scale.type()) * scale;
  layer.output(layer.has_input(6) ? y + layer.input(6) : y);
}

/// Input 1 with the scale and zero point that follow it, if those are constants.
std::optional<Term> dynamic_weights(SourceLayer& layer, int axis) {
  const Term weights = layer.input(1);
  if (!weights.constant() || !is_8_bit(weights.type())) return std::nullopt;
  const auto quantization =
      fixed_quantization({layer.input(2), layer.optional_input(3), axis}, weights.info());
  return quantization ? std::optional(weights.encoded(*quantization)) : std::nullopt;
}

void dynamic_matmul(SourceLayer& layer) {
  const Term bias = layer.optional_input(4);
  const auto weights =
      layer.input(1).shape().rank() == 2 ? dynamic_weights(layer, 1) : std::nullopt;
  if (weights) {
    layer.output(layer.input(0).apply(op::FullyConnected{op::DynamicQuantization::TensorAsymmetric},
                                      {weights->transpose({1, 0}), bias}));
    return;
  }
  const DynamicallyQuantized x = quantize_dynamically(layer.input(0));
  layer.delegate("com.microsoft.MatMulIntegerToFloat", {{x.stored},
                                                        layer.symbol(1),
                                                        {x.scale},
                                                        layer.symbol(2),
                                                        {x.zero_point},
                                                        {layer.optional_input(3)},
                                                        {bias}});
}

Term dynamic_convolution(SourceLayer& layer) {
  if (const auto weights = layer.input(2).number() ? dynamic_weights(layer, 0) : std::nullopt) {
    return convolve(layer, layer.input(0), *weights, layer.none(),
                    op::DynamicQuantization::TensorAsymmetric);
  }
  const DynamicallyQuantized x = quantize_dynamically(layer.input(0));
  const Symbol sums = layer.delegate(
      "ConvInteger", {{x.stored}, layer.symbol(1), {x.zero_point}, {layer.optional_input(3)}});
  return layer.term(sums.value).cast(DataType::Float32) * (x.scale * layer.input(2));
}

void dynamic_conv(SourceLayer& layer) {
  const Term y = dynamic_convolution(layer);
  layer.output(layer.has_input(4) ? y + layer.input(4).cast(y.type()) * layer.input(5) : y);
}

constexpr Lowering kQuantizedOperatorLowerings[] = {
    {"ConvInteger", conv_integer, "dynamic Convolution, or Convolution in float64"},
    {"MatMulInteger", matmul_integer, "dynamic FullyConnected, or MatMul in int32"},
    {"QLinearConv", quantized_conv, "quantised Convolution"},
    {"QLinearMatMul", quantized_matmul, "quantised FullyConnected or MatMul"},
    {"com.microsoft.DynamicQuantizeMatMul", dynamic_matmul, "dynamic FullyConnected"},
    {"com.microsoft.MatMulInteger16", matmul_integer_16, "MatMul in 32 bits"},
    {"com.microsoft.MatMulIntegerToFloat", matmul_integer_to_float,
     "dynamic FullyConnected, or MatMul"},
    {"com.microsoft.MulInteger", mul_integer, "Multiply in int32"},
    {"com.microsoft.QGemm", quantized_gemm, "quantised FullyConnected"},
    {"com.microsoft.QLinearAdd", quantized_binary, "quantised Add"},
    {"com.microsoft.QLinearAveragePool", quantized_pool, "quantised Pool"},
    {"com.microsoft.QLinearConcat", quantized_concat, "Quantize, Concatenate"},
    {"com.microsoft.QLinearConv", quantized_conv, "quantised Convolution"},
    {"com.microsoft.QLinearGlobalAveragePool", quantized_pool, "quantised Reduce"},
    {"com.microsoft.QLinearLeakyRelu", quantized_unary, "quantised Unary"},
    {"com.microsoft.QLinearMul", quantized_binary, "quantised Multiply"},
    {"com.microsoft.QLinearReduceMean", quantized_unary, "quantised Reduce"},
    {"com.microsoft.QLinearSigmoid", quantized_unary, "quantised Unary"},
    {"com.microsoft.QLinearSoftmax", quantized_unary, "quantised Softmax"},
    {"com.microsoft.QLinearWhere", quantized_where, "Quantize, Select"},
    {"com.microsoft.ReduceSumInteger", reduce_sum_integer, "Reduce in 32 bits"},
    {kDynamicConvolution, dynamic_conv},
};

}  // namespace

Family quantized_operator_family() { return kQuantizedOperatorLowerings; }

}  // namespace dunnock::onnx
