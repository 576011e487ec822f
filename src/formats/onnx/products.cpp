// Convolutions and matrix products.

#include <algorithm>

#include "formats/onnx/blocked_weights.hpp"
#include "formats/onnx/families.hpp"
#include "formats/onnx/quantization.hpp"

namespace dunnock::onnx {
namespace {

/// The weights and the bias of a product, in integers if it can run on those.
struct Parameters {
  Term weights;
  Term bias;
};

Parameters read_parameters(SourceLayer& layer, int output_axis, bool may_use_integers = true) {
  if (may_use_integers) {
    if (const std::optional<Term> bias = use_integer_product(layer, output_axis)) {
      return {layer.quantized_input(1), *bias};
    }
  }
  return {layer.input(1), layer.optional_input(2)};
}

void conv(SourceLayer& layer) {
  const Parameters parameters = read_parameters(layer, 0);
  layer.output(convolve(layer, layer.input(0), parameters.weights, parameters.bias));
}

/// From [channels, outputs / groups, window...] to [outputs, window..., channels / groups].
Term transposed_weights(Term weights, int64_t groups) {
  if (groups == 1) return weights.move_axis(0, -1);
  const Term split =
      weights.reshape_to(concatenate({weights.list({groups, -1}), weights.dimensions(1)}));
  const Term moved = split.move_axis(1, -1);
  return moved.reshape_to(concatenate({weights.list({-1}), moved.dimensions(2)}));
}

void conv_transpose(SourceLayer& layer) {
  const int64_t groups = layer.integer("group", 1);
  const Parameters parameters = read_parameters(layer, 1, groups == 1);
  const Term weights = ranked_weights(layer, parameters.weights);
  const int axes = weights.rank() - 2;
  op::TransposedConvolution op{read_window(layer, axes), groups, layer.integers("output_padding")};
  Term sizes = layer.none();
  if (const Integers shape = layer.integers("output_shape"); !shape.empty()) {
    if (std::ssize(shape) < axes) invalid("output_shape needs {} sizes", axes);
    sizes = layer.list({shape.end() - axes, shape.end()});
    if (op.window.padding != op::Padding::Same) op.window.padding = op::Padding::SameLower;
    op.window.pads_before.clear();
    op.window.pads_after.clear();
  }
  const Term arranged = transposed_weights(weights, groups);
  const Term x = layer.input(0).with_rank(axes + 2).channels_last();
  layer.output(x.apply(op, {arranged, parameters.bias, sizes}, layer.result()).channels_first());
}

void fused_conv(SourceLayer& layer) {
  Term y = convolve(layer, layer.input(0), layer.input(1), layer.optional_input(2));
  if (layer.has_input(3)) y = y + layer.input(3);
  if (!layer.has("activation")) return layer.output(y);
  std::vector<float> parameters = layer.reals("activation_params");
  parameters.resize(2);
  layer.output(activated(y, layer.string("activation"), parameters[0], parameters[1]));
}

void matmul(SourceLayer& layer) {
  const Term right = layer.quantized_input(1);
  if (right && right.shape().rank() == 2 &&
      (right.constant() || right.info().quantization.per_axis()) && use_integer_product(layer, 1)) {
    layer.output(
        layer.input(0).apply(op::FullyConnected{}, {right.transpose({1, 0})}, layer.result()));
    return;
  }
  if (const Term y = blocked_product(layer, false)) return layer.output(y);
  layer.use_integers({0, 1});
  layer.output(layer.input(0).apply(op::MatMul{}, {layer.input(1)}, layer.result()));
}

/// x * factor, for integers too.
Term scaled(Term x, float factor) {
  if (factor == 1 || is_float(x.type())) return x * factor;
  return (x.cast(DataType::Float64) * factor).cast(x.type());
}

void gemm(SourceLayer& layer) {
  op::MatMul product{layer.flag("transA"), layer.flag("transB")};
  const float alpha = layer.real("alpha", 1);
  const float beta = layer.real("beta", 1);
  layer.accept("broadcast");
  const auto [right, bias] =
      read_parameters(layer, product.transpose_right ? 0 : 1, alpha == 1 && beta == 1);
  Term left = layer.opset() < 29 ? layer.input(0).with_rank(2) : layer.input(0);
  if (product.transpose_left) {
    left = layer.ranked(left, 0);
    product.transpose_left = left.rank() > 1;
  }
  if (layer.runs_on_integers()) {
    if (product.transpose_left) left = left.move_axis(-1, -2);
    const Term weights = product.transpose_right ? right : right.transpose({1, 0});
    layer.output(left.apply(op::FullyConnected{}, {weights, bias}, layer.result()));
    return;
  }
  Term y =
      product.transpose_left ? layer.none() : blocked_product(layer, product.transpose_right, left);
  y = scaled(y ? y : left.apply(product, {right.with_rank(2)}), alpha);
  layer.output(bias && beta != 0 ? y + scaled(bias, beta) : y);
}

void fused_gemm(SourceLayer& layer) {
  std::vector<Symbol> inputs{layer.symbol(0), layer.symbol(1)};
  if (layer.has_input(2)) inputs.push_back(layer.symbol(2));
  const Term y = layer.term(layer.delegate("Gemm", inputs).value);
  // Only Selu has a gamma, and it has no beta.
  const char* second = layer.has("activation_gamma") ? "activation_gamma" : "activation_beta";
  layer.output(activated(y, layer.string("activation"), layer.real("activation_alpha", 0),
                         layer.real(second, 0)));
}

void fused_matmul(SourceLayer& layer) {
  const auto operand = [&](size_t index, std::string_view transposes_batch) {
    return layer.flag(transposes_batch) ? layer.ranked_input(index).move_axis(0, -2)
                                        : layer.input(index);
  };
  const op::MatMul product{layer.flag("transA"), layer.flag("transB")};
  const Term left = operand(0, "transBatchA");
  layer.output(left.apply(product, {operand(1, "transBatchB")}) * layer.real("alpha", 1));
}

/// A row at a time, so that only its own groups' weights are gathered at once.
void grouped_matmul(SourceLayer& layer) {
  const Term weights = layer.input(1).with_rank(3);
  const Term groups = layer.input(2).with_rank(2);
  const op::MatMul product{.transpose_right = layer.flag("transB")};
  const auto row = [&](const Trip& trip) {
    const Term chosen = weights.gather(layer.term(trip.slices[1]));
    return TripResult{.collected = {layer.term(trip.slices[0]).apply(product, {chosen})}};
  };
  const Term y = layer
                     .term(layer.emitter().add_loop(
                         {.scanned = {layer.input(0).with_rank(2), groups}}, row)[0])
                     .reshape_to(concatenate({groups.dimensions(),
                                              weights.dimension(product.transpose_right ? 1 : 2)}));
  layer.output(layer.has_input(3) ? y + layer.input(3).with_rank(2).gather(groups) : y);
}

/// Samples the input under each tap, and then weighs the taps as one row of a convolution.
void deform_conv(SourceLayer& layer) {
  const Term x = layer.ranked_input(0);
  if (x.rank() != 4) unsupported("only 2 spatial axes are implemented");
  const Term weights = ranked_weights(layer, layer.input(1)).with_rank(4);
  const Term offsets = layer.input(2).with_rank(4);
  const op::Window window = explicit_window(layer, 2);
  const int64_t groups = layer.positive("offset_group", 1);
  const Term batch = x.dimension(0);
  const Term images = batch * static_cast<double>(groups);
  const Term taps = weights.count(2);
  const Term pixels = offsets.count(2);

  // [image, tap row, tap column, axis, output row, output column]
  const Term shifts = offsets.reshape_to(
      concatenate({images, weights.dimensions(2), layer.list({2}), offsets.dimensions(2)}));
  std::vector<Term> coordinates;
  for (const int axis : {1, 0}) {
    const auto steps = [&](Term count, int64_t step, int64_t later_axes) {
      return (count.iota().cast(x.type()) * static_cast<double>(step))
          .unsqueeze(integers_from(1, 1 + later_axes));
    };
    const Term position = shifts.at(axis, 3) +
                          steps(weights.dimension(2 + axis), window.dilations[axis], 3 - axis) +
                          steps(offsets.dimension(2 + axis), window.strides[axis], 1 - axis) -
                          static_cast<double>(window.pads_before[axis]);
    coordinates.push_back((position * 2 + 1) / x.dimension(2 + axis).cast(x.type()) - 1);
  }
  const Term grid =
      stack(coordinates, -1).reshape_to(concatenate({images, taps, pixels, layer.list({2})}));
  Term samples = x.reshape_to(concatenate({images, layer.list({-1}), x.dimensions(2)}))
                     .channels_last()
                     .apply(op::GridSample{}, {grid});
  if (layer.has_input(4)) {
    samples =
        samples * layer.input(4).reshape_to(concatenate({images, taps, pixels, layer.list({1})}));
  }
  const Term rows =
      samples.reshape_to(concatenate({batch, layer.list({groups}), samples.dimensions(1)}))
          .transpose({0, 3, 2, 1, 4})
          .reshape({0, 0, 0, -1});
  const Term y =
      rows.apply(op::Convolution{.groups = layer.integer("group", 1)},
                 {weights.reshape({0, 0, 1, -1}).channels_last(), layer.optional_input(3)});
  layer.output(y.channels_first().reshape_to(
      concatenate({batch, weights.dimension(0), offsets.dimensions(2)})));
}

/// A list with an entry for each spatial axis, `times` over.
Integers window_list(SourceLayer& layer, std::string_view name, int axes, int64_t fallback,
                     int times = 1) {
  Integers values = layer.integers(name);
  if (values.empty()) values.assign(axes * times, fallback);
  if (std::ssize(values) != axes * times) {
    invalid("{} needs {} entries, but has {}", name, axes * times, values.size());
  }
  for (const int64_t value : values) {
    if (value < fallback || value > std::numeric_limits<int32_t>::max()) {
      invalid("{} can't hold {}", name, value);
    }
  }
  return values;
}

constexpr Lowering kProductLowerings[] = {
    {"Conv", conv, "Convolution"},
    {"ConvTranspose", conv_transpose, "TransposedConvolution"},
    {"DeformConv", deform_conv, "GridSample, Convolution"},
    {"Det", [](SourceLayer& layer) { layer.output(layer.input(0).apply(op::Determinant{})); },
     "Determinant"},
    {"Gemm", gemm, "MatMul, Add"},
    {"GroupedMatMul", grouped_matmul, "Loop, Gather, MatMul"},
    {"MatMul", matmul, "MatMul"},
    {"com.microsoft.FusedConv", fused_conv, "Convolution, Unary"},
    {"com.microsoft.FusedGemm", fused_gemm, "MatMul, Add, Unary"},
    {"com.microsoft.FusedMatMul", fused_matmul, "MatMul, Multiply"},
};

}  // namespace

op::Window read_window(SourceLayer& layer, int axes) {
  if (axes < 1) invalid("it needs at least one spatial axis");
  op::Window window{window_list(layer, "strides", axes, 1),
                    window_list(layer, "dilations", axes, 1)};
  const Integers pads = window_list(layer, "pads", axes, 0, 2);
  const size_t mode = layer.choice("auto_pad", {"NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER"});
  if (mode >= 3) {
    window.padding = mode == 3 ? op::Padding::Same : op::Padding::SameLower;
    return window;
  }
  window.pads_before.assign(axes, 0);
  window.pads_after.assign(axes, 0);
  if (mode < 2) {
    window.pads_before.assign(pads.begin(), pads.begin() + axes);
    window.pads_after.assign(pads.begin() + axes, pads.end());
  }
  return window;
}

op::Window explicit_window(SourceLayer& layer, int axes) {
  op::Window window = read_window(layer, axes);
  if (window.padding != op::Padding::Explicit) unsupported("auto_pad isn't implemented");
  return window;
}

Term ranked_weights(SourceLayer& layer, Term weights) {
  const Integers size = layer.integers("kernel_shape");
  if (size.empty()) return layer.ranked(weights, 1);
  weights = weights.with_rank(static_cast<int>(size.size()) + 2);
  for (int axis = 0; axis < std::ssize(size); ++axis) {
    if (weights.size(2 + axis) != kDynamic && weights.size(2 + axis) != size[axis]) {
      invalid("kernel_shape has {} on axis {}, but the weights are {}", size[axis], axis,
              to_string(weights.info()));
    }
  }
  return weights;
}

Term convolve(SourceLayer& layer, Term x, Term weights, Term bias,
              op::DynamicQuantization dynamic) {
  weights = ranked_weights(layer, weights);
  const op::Convolution op{read_window(layer, weights.rank() - 2), layer.integer("group", 1),
                           dynamic};
  return x.with_rank(weights.rank())
      .channels_last()
      .apply(op, {weights.channels_last(), bias}, layer.result())
      .channels_first();
}

Family product_family() { return kProductLowerings; }

}  // namespace dunnock::onnx
