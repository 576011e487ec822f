// Convolutions and matrix products.

#include <algorithm>
#include <cmath>
#include <limits>

#include "formats/armnn/layer.hpp"

namespace dunnock::armnn_file {
namespace {

// A bias whose scale is this near to the one that the graph assumes differs only by rounding.
constexpr double kScaleTolerance = 1e-4;
constexpr int64_t kLargestAdjugate = 64;

struct Factors {
  Term weights;
  Term bias;
  /// That of the stored bias, which is 1 if there are none.
  std::vector<float> bias_scales{};
};

Term checked_weights(const SourceLayer& layer, Term weights) {
  const TensorInfo info = weights.info();
  if (!is_8_bit(info.type) || !is_quantized(layer.x().info())) {
    require_same_type(info, layer.x(), "its weights");
  }
  if (is_float(info.type) || is_quantized(info)) return weights;
  // Weights that are all zeros may have a scale of 0.
  return weights.encoded({{std::numeric_limits<float>::min()}, {0}});
}

Factors factors_in_slots(const SourceLayer& layer, bool has_bias) {
  layer.require_slots(has_bias ? 3 : 2);
  const Term weights = checked_weights(layer, layer.inputs[1]);
  if (!has_bias) return {weights, layer.none()};
  return {weights, layer.inputs[2], layer.input_scales[2].scales};
}

Factors factors_in_layer(const SourceLayer& layer, Term weights, const schema::Data* bias,
                         bool has_bias) {
  layer.require_slots(1);
  weights = checked_weights(layer, weights);
  if (!has_bias) return {weights, layer.none()};
  const Term stored = layer.constant(bias);
  return {weights, stored, layer.reader.info(bias->info()).quantization.scales};
}

/// Releases moved weights from the layer to its inputs one kind of layer at a time, so the file's
/// version doesn't say where they are.
template <typename Table>
Factors factors_of(const SourceLayer& layer) {
  const auto& table = layer.as<Table>();
  const bool has_bias = layer.settings<Table>().has_bias();
  if (table.weights() == nullptr || layer.inputs.size() > 1) {
    return factors_in_slots(layer, has_bias);
  }
  return factors_in_layer(layer, layer.constant(table.weights()), table.bias(), has_bias);
}

/// CpuRef reads an integer bias by its own scale, and the graph by the input's times the weights'.
Term bias_of(const SourceLayer& layer, const Factors& factors) {
  if (!factors.bias) return factors.bias;
  const Term bias = of_rank(factors.bias, 1, "its bias");
  const Quantization input = layer.x().info().quantization;
  if (input.empty()) {
    require_same_type(bias.info(), layer.x(), "its bias");
    return bias;
  }
  require_types(bias.info(), kInt32, "its bias");
  const std::vector<float> weights = factors.weights.info().quantization.scales;
  const std::vector<float> own =
      factors.bias_scales.empty() ? std::vector{1.0F} : factors.bias_scales;
  if (own.size() != weights.size()) {
    unsupported("its weights have {} scales, but its bias has {}", weights.size(), own.size());
  }
  std::vector<float> ratios(own.size(), 1);
  for (size_t i = 0; i < own.size(); ++i) {
    const double ratio = own[i] / (double{input.scales[0]} * weights[i]);
    // The least scale stands for 0, and says nothing of the ratio.
    const bool is_idle = own[i] == std::numeric_limits<float>::min();
    if (!is_idle && !(std::abs(ratio - 1) < kScaleTolerance)) ratios[i] = static_cast<float>(ratio);
  }
  if (std::ranges::count(ratios, 1.0F) == std::ssize(ratios)) return bias;
  const Term factor = layer.emit.constant(Tensor::of({std::ssize(ratios)}, ratios));
  return (as_floats(bias) * factor).unary(UnaryKind::Round).cast(DataType::Int32);
}

void require_steps(const op::Window& window) {
  if (std::ranges::count(window.strides, 0) + std::ranges::count(window.dilations, 0) > 0) {
    unsupported("its strides and dilations must be at least 1");
  }
}

/// `weights` are in the graph's order.
Terms convolve(const SourceLayer& layer, const op::Window& window, schema::Layout layout,
               const Factors& factors, Term weights, bool is_depthwise = false) {
  require_steps(window);
  const Term x = from_layout(of_rank(layer.x(), weights.rank()), layout);
  const op::Convolution op{window, is_depthwise ? x.fixed_size(-1) : 1};
  return {to_layout(layer.add(op, {x, weights, bias_of(layer, factors)}), layout)};
}

op::Window window_of(const schema::ConvolutionSettings& with) {
  return {.strides = {with.stride_y(), with.stride_x()},
          .dilations = {with.dilation_y(), with.dilation_x()},
          .pads_before = {with.pad_top(), with.pad_left()},
          .pads_after = {with.pad_bottom(), with.pad_right()}};
}

/// The weights are [outputs, channels, height, width] in NCHW, and follow the layout.
Terms convolution(const SourceLayer& layer) {
  const schema::ConvolutionSettings& with = layer.settings<schema::Convolution>();
  const Factors factors = factors_of<schema::Convolution>(layer);
  const Term weights = from_layout(of_rank(factors.weights, 4, "its weights"), with.layout());
  return convolve(layer, window_of(with), with.layout(), factors, weights);
}

/// Makes [1, height, width, outputs] of [multiplier, channels, height, width]. Its scales are for
/// the outputs, which have no one axis there.
Term from_old_depthwise(Term stored, Quantization quantization) {
  const Term moved = of_rank(stored, 4, "its weights").transpose({2, 3, 1, 0});
  quantization.axis = quantization.per_axis() ? 3 : 0;
  return moved.reshape({1, moved.fixed_size(0), moved.fixed_size(1), -1}).encoded(quantization);
}

Factors old_depthwise_factors(const SourceLayer& layer) {
  const auto& table = layer.as<schema::Convolution>();
  const bool has_bias = layer.settings<schema::Convolution>().has_bias();
  if (layer.inputs.size() > 1) {
    Factors factors = factors_in_slots(layer, has_bias);
    const Term weights = factors.weights;
    factors.weights = from_old_depthwise(weights.encoded({}), weights.info().quantization);
    return factors;
  }
  const Term stored = layer.emit.constant(layer.reader.elements(table.weights()));
  const TensorInfo info = layer.reader.info(table.weights()->info());
  return factors_in_layer(layer, from_old_depthwise(stored, info.quantization), table.bias(),
                          has_bias);
}

/// The weights are [1, height, width, outputs] in both layouts.
Terms depthwise(const SourceLayer& layer) {
  const schema::ConvolutionSettings& with = layer.settings<schema::Convolution>();
  const bool is_old = or_defaults(layer.file.versions()).depthwise_channels_last() == 0;
  const Factors factors =
      is_old ? old_depthwise_factors(layer) : factors_of<schema::Convolution>(layer);
  const Term weights = of_rank(factors.weights, 4, "its weights");
  if (weights.fixed_size(0) != 1) {
    unsupported("its weights must be [1, height, width, outputs], but are {}",
                to_string(weights.shape()));
  }
  return convolve(layer, window_of(with), with.layout(), factors, weights.transpose({3, 1, 2, 0}),
                  true);
}

/// The weights are [depth, height, width, channels, outputs] in both layouts.
Terms convolution_3d(const SourceLayer& layer) {
  const schema::Convolution3dSettings& with = layer.settings<schema::Convolution3d>();
  const op::Window window{.strides = {with.stride_z(), with.stride_y(), with.stride_x()},
                          .dilations = {with.dilation_z(), with.dilation_y(), with.dilation_x()},
                          .pads_before = {with.pad_front(), with.pad_top(), with.pad_left()},
                          .pads_after = {with.pad_back(), with.pad_bottom(), with.pad_right()}};
  const Factors factors = factors_in_slots(layer, with.has_bias());
  const Term weights = of_rank(factors.weights, 5, "its weights").transpose({4, 0, 1, 2, 3});
  return convolve(layer, window, with.layout(), factors, weights);
}

Terms transposed(const SourceLayer& layer) {
  const schema::TransposedSettings& with = layer.settings<schema::Transposed>();
  const op::Window window{.strides = {with.stride_y(), with.stride_x()},
                          .pads_before = {with.pad_top(), with.pad_left()},
                          .pads_after = {with.pad_bottom(), with.pad_right()}};
  require_steps(window);
  const Factors factors = factors_of<schema::Transposed>(layer);
  const Term x = from_layout(of_rank(layer.x(), 4), with.layout());
  const Term weights = from_layout(of_rank(factors.weights, 4, "its weights"), with.layout());
  const Integers wanted = short_list(with.output_shape());
  if (!wanted.empty() && wanted.size() != 4) invalid("its output shape must have 4 dimensions");
  const size_t height = is_channels_first(with.layout()) ? 2 : 1;
  const Term sizes = wanted.empty() ? layer.none() : x.list({wanted[height], wanted[height + 1]});
  const Term y = to_layout(
      layer.add(op::TransposedConvolution{window}, {x, weights, bias_of(layer, factors), sizes}),
      with.layout());
  if (!wanted.empty() && layer.has_own_shapes && !compatible(Shape(wanted), y.shape())) {
    invalid("its output shape, {}, doesn't suit its input and weights", to_string(Shape(wanted)));
  }
  return {y};
}

/// Unless they are transposed, the weights are [inputs, outputs].
Terms fully_connected(const SourceLayer& layer) {
  const Factors factors = factors_of<schema::FullyConnected>(layer);
  Term weights = of_rank(factors.weights, 2, "its weights");
  if (!layer.settings<schema::FullyConnected>().transposed()) weights = weights.transpose({1, 0});
  const Term x = layer.x().shape().rank() == 4 ? layer.x().flatten(1) : layer.x();
  if (x.rank() != 2) {
    unsupported("its input must have 2 or 4 dimensions, but is {}", to_string(x.info()));
  }
  return {layer.add(op::FullyConnected{}, {x, weights, bias_of(layer, factors)})};
}

/// The cofactors of each matrix, whose transpose is what Arm NN calls its adjoint.
Term cofactors(Term x) {
  const int64_t size = x.fixed_size(-1);
  if (x.fixed_size(-2) != size) unsupported("only a square matrix has an adjoint");
  if (size > kLargestAdjugate) {
    unsupported("an adjoint is implemented for up to {} rows", kLargestAdjugate);
  }
  if (size <= 1) return x;
  Integers others;
  std::vector<float> signs;
  for (int64_t row = 0; row < size; ++row) {
    for (int64_t column = 0; column < size; ++column) {
      if (column != row) others.push_back(column);
      signs.push_back((row + column) % 2 == 0 ? 1 : -1);
    }
  }
  const Term kept = x.emitter().constant(Tensor::of({size, size - 1}, others));
  const Term minors = x.gather(kept, -2).gather(kept, -1).move_axis(-3, -2);
  return minors.apply(op::Determinant{}) * x.emitter().constant(Tensor::of({size, size}, signs));
}

/// Channels-last, a matrix's axes are the two before the last.
Terms batch_matmul(const SourceLayer& layer) {
  const schema::MatMulSettings& with = layer.settings<schema::MatMul>();
  require_same_type(layer.inputs[1].info(), layer.x(), "its second input");
  if ((with.transpose_x() && with.adjoint_x()) || (with.transpose_y() && with.adjoint_y())) {
    unsupported("an input can't be both transposed and adjoint");
  }
  const bool is_plain = is_channels_first(with.layout_x());
  if (is_plain != is_channels_first(with.layout_y())) unsupported("its inputs' layouts differ");
  Terms operands = layer.inputs;
  for (Term& operand : operands) {
    if (operand.rank() < (is_plain ? 2 : 4)) {
      unsupported("{} has too few dimensions for its layout", to_string(operand.info()));
    }
    if (!is_plain) operand = operand.move_axis(-1, -3);
    if (with.adjoint_x() || with.adjoint_y()) operand = as_floats(operand);
  }
  if (with.adjoint_x()) operands[0] = cofactors(operands[0]);
  if (with.adjoint_y()) operands[1] = cofactors(operands[1]);
  const Term y = layer.add(
      op::MatMul{with.transpose_x() || with.adjoint_x(), with.transpose_y() || with.adjoint_y()},
      operands);
  return {is_plain ? y : y.move_axis(-3, -1)};
}

constexpr Mapping kProductMappings[] = {
    {Kind::Convolution2d, convolution, kReals, kAsSettingsSay},
    {Kind::DepthwiseConvolution2d, depthwise, kReals, kAsSettingsSay},
    {Kind::Convolution3d, convolution_3d, kReals, kAsSettingsSay},
    {Kind::TransposeConvolution2d, transposed},
    {Kind::FullyConnected, fully_connected, kReals, kAsSettingsSay},
    {Kind::BatchMatMul, batch_matmul, kReals, 2},
};

}  // namespace

std::span<const Mapping> product_mappings() { return kProductMappings; }

}  // namespace dunnock::armnn_file
