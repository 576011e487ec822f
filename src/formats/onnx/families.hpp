#pragma once

// The tables of lowerings. Each is in the file of its name.

#include "formats/onnx/layer.hpp"

namespace dunnock::onnx {

using Family = std::span<const Lowering>;

Family activation_family();
Family aten_family();
Family attention_family();
Family bit_family();
Family branch_family();
Family cumulative_family();
Family einsum_family();
Family elementwise_family();
Family embedding_family();
Family expert_family();
Family fused_attention_family();
Family gguf_family();
Family grouped_attention_family();
Family indexing_family();
Family legacy_family();
Family linear_attention_family();
Family loop_family();
Family loss_family();
Family machine_learning_family();
Family microsoft_family();
Family movement_family();
Family ngram_family();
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
op::Window read_window(SourceLayer& layer, int axes);
/// The same, but it refuses a padding that isn't explicit.
op::Window explicit_window(SourceLayer& layer, int axes);
/// A convolution's weights, with a known rank, checked against its kernel_shape.
Term ranked_weights(SourceLayer& layer, Term weights);
/// Conv, with the layer's attributes.
Term convolve(SourceLayer& layer, Term x, Term weights, Term bias,
              op::DynamicQuantization dynamic = op::DynamicQuantization::None);
/// Whether an attribute's name for an activation, in letters of either case, is `known`.
bool names_activation(std::string_view name, std::string_view known);
/// An activation that an attribute names, if it is one of the graph's own.
op::Unary named_activation(std::string_view name, float alpha, float beta);
/// Any activation that an attribute names, of `x`.
Term activated(Term x, std::string_view name, float alpha, float beta);
/// A vector with an entry for each channel, shaped to broadcast against `x`.
Term per_channel(Term vector, Term x);
/// GroupNormalization as [batch, groups, the rest], before its scale and bias.
Term normalized_groups(Term x, int64_t groups, float epsilon, DataType stash);
/// Trilu: zeros on one side of a diagonal, which is the main one if it is left out.
Term triangle(Term x, Term diagonal, bool upper);
/// Pads with a row of `pads`, as before and after, for each of `axes`.
Term pad_axes(Term x, Term axes, Term pads, op::PadMode mode, Term value);

}  // namespace dunnock::onnx
