#pragma once

// The tables of lowerings. Each is in the file of its name.

#include "formats/onnx/layer.hpp"

namespace dunnock::onnx {

using Family = std::span<const Lowering>;

Family attention_family();
Family control_family();
Family einsum_family();
Family elementwise_family();
Family indexing_family();
Family machine_learning_family();
Family microsoft_family();
Family movement_family();
Family normalization_family();
Family packed_weight_family();
Family pooling_family();
Family product_family();
Family quantization_family();
Family quantized_operator_family();
Family recurrent_family();
Family reduction_family();
Family resampling_family();
Family sequence_family();
Family signal_family();
Family source_family();

// What one family lends to others.

/// The strides, dilations and padding of a convolution or a pool, with no list left empty but the
/// pads of a padding that isn't explicit.
op::Window read_window(Layer& layer, int axes);
/// The same, but it refuses a padding that isn't explicit.
op::Window explicit_window(Layer& layer, int axes);
/// A convolution's weights, with a known rank, checked against its kernel_shape.
Term ranked_weights(Layer& layer, Term weights);
/// Conv, with the layer's attributes.
Term convolve(Layer& layer, Term x, Term weights, Term bias,
              op::DynamicQuantization dynamic = op::DynamicQuantization::None);
/// An activation that an attribute names, in letters of either case.
op::Unary named_activation(std::string_view name, float alpha, float beta);
/// Pads with a row of `pads`, as before and after, for each of `axes`.
Term pad_axes(Term x, Term axes, Term pads, op::PadMode mode, Term value);

}  // namespace dunnock::onnx
