// The operators of com.microsoft that fuse ONNX's own, take them channels-last, or came before
// them. Those that share a lowering with one of ONNX's are in its family.

#include "formats/onnx/microsoft.hpp"

#include "formats/onnx/families.hpp"

namespace dunnock::onnx {
namespace {

using op::UnaryKind;

/// Lowers another operator of the same inputs and attributes.
Term lower_as(SourceLayer& layer, std::string_view op) {
  std::vector<Symbol> inputs;
  for (size_t i = 0; i < layer.input_count(); ++i) {
    inputs.push_back(layer.has_input(i) ? layer.symbol(i) : Symbol{});
  }
  return layer.term(layer.delegate(op, std::move(inputs)).value);
}

void bias_add(SourceLayer& layer) {
  layer.output(layer.input(0) + layer.input(1) + layer.input(2));
}

void bias_split_gelu(SourceLayer& layer) {
  const std::vector<Value> halves =
      layer.emitter().add_all(op::Split{-1, 2}, {layer.input(0) + layer.input(1)});
  layer.output(layer.term(halves[0]) * layer.term(halves[1]).unary(UnaryKind::Gelu));
}

/// Each row of the bias serves a run of the input's rows, or else the rows take turns.
void bias_softmax(SourceLayer& layer) {
  const Term x = layer.input(0);
  const Term width = x.count(layer.axis(1));
  const Term rows = layer.input(1).count() / width;
  const Term any = layer.list({-1});
  const Term one = layer.list({1});
  const bool in_runs = layer.integer("is_inner_broadcast") != 0;
  const auto arranged = [&](Term values, Term repeats) {
    return values.reshape_to(in_runs ? concatenate({rows, repeats, width})
                                     : concatenate({repeats, rows, width}));
  };
  layer.output((arranged(x, any) + arranged(layer.input(1), one))
                   .apply(op::Softmax{})
                   .reshape_to(x.dimensions()));
}

void gemm_fast_gelu(SourceLayer& layer) {
  const Term y = layer.input(0).apply(op::MatMul{}, {layer.input(1)});
  layer.output((layer.has_input(2) ? y + layer.input(2) : y).unary(UnaryKind::GeluTanh));
}

void fused_matmul_activation(SourceLayer& layer) {
  const Term y = lower_as(layer, "com.microsoft.FusedMatMul");
  const std::string_view name = layer.string("activation");
  layer.output(name == "Softmax" ? y.apply(op::Softmax{layer.axis(-1, "activation_axis")})
                                 : activated(y, name, layer.real("activation_alpha", 0),
                                             layer.real("activation_beta", 0)));
}

template <bool kSkip>
void group_norm(SourceLayer& layer) {
  const bool is_last = layer.flag("channels_last", true);
  const auto image = [&](Term x) {
    return is_last ? x.with_rank(4) : x.with_rank(4).channels_last();
  };
  const auto output = [&](size_t index, Term y) {
    layer.output(index, is_last ? y : y.channels_first());
  };
  Term x = image(layer.input(0));
  if (kSkip) {
    const Term skip = layer.ranked_input(3);
    x = x + (skip.rank() == 2 ? skip.unsqueeze({1, 2}) : image(skip));
    if (layer.has_input(4)) x = x + layer.input(4);
    output(1, x);
  }
  const Term planes = x.cast(DataType::Float32).channels_first();
  const Term normal = normalized_groups(planes, layer.positive("groups"),
                                        layer.real("epsilon", 1e-5F), planes.type())
                          .reshape_to(planes.dimensions())
                          .with_rank(4)
                          .channels_last();
  const Term y = normal * layer.input(1).cast(normal.type()) + layer.input(2).cast(normal.type());
  const bool has_silu = layer.bounded("activation", std::nullopt, 0, 1) == 1;
  output(0, (has_silu ? y.unary(UnaryKind::Silu) : y).cast(x.type()));
}

Term channels_first(SourceLayer& layer, size_t index) {
  return layer.has_input(index) ? layer.ranked_input(index).channels_first() : layer.none();
}

/// Its weights are channels-last too.
void nhwc_conv(SourceLayer& layer) {
  layer.output(
      convolve(layer, channels_first(layer, 0), channels_first(layer, 1), layer.optional_input(2))
          .channels_last());
}

void nhwc_fused_conv(SourceLayer& layer) {
  const Symbol y = layer.delegate("com.microsoft.FusedConv", {{channels_first(layer, 0)},
                                                              layer.symbol(1),
                                                              {layer.optional_input(2)},
                                                              {channels_first(layer, 3)}});
  layer.output(layer.term(y.value).channels_last());
}

void nhwc_max_pool(SourceLayer& layer) {
  Symbol x = layer.symbol(0);
  x.value = layer.ranked(layer.term(x.value), 0).channels_first();
  Symbol y = layer.delegate("MaxPool", {x});
  y.value = layer.term(y.value).channels_last();
  layer.output_symbol(y);
}

/// The pads crop what an unpadded transposed convolution gives.
void conv_transpose_with_pads(SourceLayer& layer) {
  if (layer.string("auto_pad", "NOTSET") != "NOTSET") unsupported("auto_pad isn't implemented");
  const Term y = layer.term(
      layer.delegate("ConvTranspose", {layer.symbol(0), layer.symbol(1), {layer.optional_input(3)}})
          .value);
  const Term crops = layer.input(2).reshape({2, -1}).transpose({1, 0}).unary(UnaryKind::Negate);
  layer.output(pad_axes(y, layer.list(integers_from(2, y.rank())), crops, op::PadMode::Constant,
                        layer.none()));
}

void expand_dims(SourceLayer& layer) {
  layer.output(layer.moved_input().apply(op::Unsqueeze{}, {layer.input(1).reshape({1})}));
}

void range_with_default_step(SourceLayer& layer) {
  const Term start = layer.input(0).reshape({});
  const Term step = layer.has_input(2) ? layer.input(2).reshape({}) : start.scalar(1);
  layer.output(start.apply(op::Range{}, {layer.input(1).reshape({}), step}));
}

void torch_embedding(SourceLayer& layer) {
  std::ignore = layer.has_input(3);  // Inputs 2 and 3 affect only gradients.
  layer.output(layer.moved_input().gather(layer.input(1)));
}

void unfold_tensor(SourceLayer& layer) {
  const Term x = layer.ranked_input(0);
  const int axis = ops::normalize_axis(layer.axis(-1, "dim"), x.rank());
  const Term size = layer.list({layer.positive("size")});
  const double step = layer.positive("step", 1);
  const Term count = (x.dimension(axis) - size) / step + 1;
  layer.output(
      x.gather((count.iota() * step).unsqueeze({1}) + size.iota(), axis).move_axis(axis + 1, -1));
}

void unique_in_order(SourceLayer& layer) {
  const std::vector<Value> found =
      layer.emitter().add_all(op::Unique{}, {layer.input(0).with_rank(1)});
  layer.outputs({found[0], found[2], found[3]});
}

void blocked_layout(SourceLayer& /*layer*/) {
  unsupported(
      "its layout is private to the processor that ONNX Runtime optimised it on; use the original "
      "model, or save it at the level ORT_ENABLE_EXTENDED");
}

constexpr Lowering kMicrosoftLowerings[] = {
    {"com.microsoft.BiasAdd", bias_add, "Add"},
    {"com.microsoft.BiasSoftmax", bias_softmax, "Add, Softmax"},
    {"com.microsoft.BiasSplitGelu", bias_split_gelu, "Split, Unary, Binary"},
    {"com.microsoft.CDist", pairwise_distances, "MatMul in float64"},
    {"com.microsoft.ComplexMul", [](SourceLayer& layer) { complex_product(layer, false); },
     "Binary"},
    {"com.microsoft.ComplexMulConj", [](SourceLayer& layer) { complex_product(layer, true); },
     "Binary"},
    {"com.microsoft.ConvTransposeWithDynamicPads", conv_transpose_with_pads,
     "TransposedConvolution, Pad"},
    {"com.microsoft.CropAndResize", crop_and_resize, "GatherNd, Binary"},
    {"com.microsoft.ExpandDims", expand_dims, "Unsqueeze"},
    {"com.microsoft.FusedMatMulActivation", fused_matmul_activation, "MatMul, Unary or Softmax"},
    {"com.microsoft.GatherND", [](SourceLayer& layer) { lower_as(layer, "GatherND"); }, "GatherNd"},
    {"com.microsoft.GemmFastGelu", gemm_fast_gelu, "MatMul, Unary"},
    {"com.microsoft.GroupNorm", group_norm<false>, "LayerNormalization"},
    {"com.microsoft.Inverse", matrix_inverse, "Loop"},
    {"com.microsoft.Irfft", inverse_real_fourier, "Fourier"},
    {"com.microsoft.NhwcConv", nhwc_conv, "Convolution"},
    {"com.microsoft.NhwcFusedConv", nhwc_fused_conv, "Convolution, Unary"},
    {"com.microsoft.NhwcMaxPool", nhwc_max_pool, "Pool"},
    {"com.microsoft.Pad", [](SourceLayer& layer) { lower_as(layer, "Pad"); }, "Pad"},
    {"com.microsoft.Range", range_with_default_step, "Range"},
    {"com.microsoft.Rfft", real_fourier, "Fourier"},
    {"com.microsoft.SkipGroupNorm", group_norm<true>, "Add, LayerNormalization"},
    {"com.microsoft.TorchEmbedding", torch_embedding, "Gather"},
    {"com.microsoft.TransposeMatMul",
     [](SourceLayer& layer) { lower_as(layer, "com.microsoft.FusedMatMul"); }, "MatMul, Multiply"},
    {"com.microsoft.Trilu", [](SourceLayer& layer) { lower_as(layer, "Trilu"); }, "as Trilu"},
    {"com.microsoft.UnfoldTensor", unfold_tensor, "Gather"},
    {"com.microsoft.Unique", unique_in_order, "Unique"},
    {"com.microsoft.nchwc.AveragePool", blocked_layout},
    {"com.microsoft.nchwc.Conv", blocked_layout},
    {"com.microsoft.nchwc.GlobalAveragePool", blocked_layout},
    {"com.microsoft.nchwc.GlobalMaxPool", blocked_layout},
    {"com.microsoft.nchwc.MaxPool", blocked_layout},
    {"com.microsoft.nchwc.ReorderInput", blocked_layout},
    {"com.microsoft.nchwc.ReorderOutput", blocked_layout},
    {"com.microsoft.nchwc.Upsample", blocked_layout},
};

}  // namespace

Family microsoft_family() { return kMicrosoftLowerings; }

}  // namespace dunnock::onnx
