// Convolutions, pools and matrix products.

#include <algorithm>
#include <limits>
#include <numeric>

#include "formats/tflite/layer.hpp"

namespace dunnock::tflite {
namespace {

/// The bias of a product with x: floats of its type, or the integers as they are.
Term bias_for(const SourceLayer& layer, Term x, size_t index) {
  Term bias = layer.optional(index);
  if (!bias || bias.shape().element_count() == 0) return layer.none();
  if (bias.shape().rank() != 1) bias = bias.reshape_to({-1});
  return is_float(bias.type()) && is_float(x.type()) ? bias.cast(x.type()) : bias;
}

Values convolve(const SourceLayer& layer, Term weights, int64_t groups, bool asymmetric) {
  const Term x = layer.input(0);
  return layer.add(
      op::Convolution{layer.attributes.window, groups, hybrid_form(x, weights, asymmetric)},
      {x, weights, bias_for(layer, x, 2)});
}

Term weights_of(const SourceLayer& layer) {
  TensorInfo info = layer.input(1).info();
  if (is_quantized(layer.input(0).info()) && is_8_bit(info.type) && !is_quantized(info)) {
    // Weights that are all zeros may have a scale of 0, which elsewhere means none.
    info.quantization = {{std::numeric_limits<float>::min()}, {0}};
    return relabel(layer.input(1), info);
  }
  return weights_for(layer.input(0), layer.input(1));
}

Values convolution(const SourceLayer& layer) {
  const int64_t channels = layer.fixed_dimension(0, -1);
  const int64_t in_group = layer.fixed_dimension(1, -1);
  if (in_group == 0 || channels % in_group != 0) {
    invalid("\"{}\" has weights for {} channels, but its input has {}", layer.name, in_group,
            channels);
  }
  const Term weights = weights_of(layer);
  const std::vector<float> scales = weights.info().quantization.scales;
  // LiteRT's choice of hybrid kernel depends on whether the channels' scales differ.
  const bool asymmetric = std::ranges::adjacent_find(scales, std::not_equal_to()) != scales.end();
  return convolve(layer, weights, channels / in_group, asymmetric);
}

Values depthwise(const SourceLayer& layer) {
  const Term weights = weights_of(layer).transpose({3, 1, 2, 0});
  return convolve(layer, weights, layer.fixed_dimension(0, -1), true);
}

Values convolution_3d(const SourceLayer& layer) {
  return convolve(layer, weights_of(layer).transpose({4, 0, 1, 2, 3}), 1, true);
}

/// x as a hybrid kernel sees it, for products that have no DynamicQuantization: rounded to 8 bits,
/// with a scale for each row along `axes`.
Term rounded_to_bytes(Term x, const std::vector<int64_t>& axes, bool asymmetric) {
  const auto limit = [&](ReduceKind kind, BinaryKind bound) {
    return x.reduce(kind, axes).binary(bound, 0);
  };
  const Term above = limit(ReduceKind::Max, BinaryKind::Maximum);
  const Term below = limit(ReduceKind::Min, BinaryKind::Minimum).unary(UnaryKind::Negate);
  const Term range = above.binary(asymmetric ? BinaryKind::Add : BinaryKind::Maximum, below);
  const double steps = asymmetric ? 255 : 127;
  const Term scale = (range / steps).binary(BinaryKind::Maximum, std::numeric_limits<float>::min());
  const Term stored = (x / scale).unary(UnaryKind::Round);
  return stored * scale;
}

/// The inputs are the output's shape, the weights, x and the bias.
Values convolve_transposed(const SourceLayer& layer, const std::vector<int64_t>& weights_order) {
  Term x = layer.input(2);
  Term weights = weights_for(x, layer.input(1)).transpose(weights_order);
  if (hybrid_form(x, weights, true) != op::DynamicQuantization::None) {
    std::vector<int64_t> image(weights_order.size() - 1);
    std::iota(image.begin(), image.end(), 1);
    x = rounded_to_bytes(x, image, true);
    weights = real(weights);
  }
  const Term sizes = layer.input(0).slice(0, 1, -1);
  return layer.add(op::TransposedConvolution{layer.attributes.window},
                   {x, weights, bias_for(layer, x, 3), sizes});
}

Values transposed(const SourceLayer& layer) { return convolve_transposed(layer, {0, 1, 2, 3}); }

Values transposed_3d(const SourceLayer& layer) {
  return convolve_transposed(layer, {3, 0, 1, 2, 4});
}

/// Undoes a layout in blocks of 4 by 16, whose bytes have had their top bits flipped.
Term unshuffle(const SourceLayer& layer) {
  ir::Emitter& emit = layer.emit;
  const int64_t outputs = layer.fixed_dimension(1, 0);
  const int64_t inputs = layer.fixed_dimension(1, 1);
  TensorInfo info = layer.input(1).info();
  if (info.type != DataType::UInt8 || info.quantization.zero_points != std::vector{128}) {
    invalid("shuffled weights must be uint8 with a zero point of 128");
  }
  const Term blocks = layer.input(1).reshape_to({outputs / 4, inputs / 16, 4, 16});
  const Term rows = blocks.transpose({0, 2, 1, 3}).reshape_to({outputs, inputs});
  info.type = DataType::Int8;
  info.quantization.zero_points = {0};
  return emit.add(op::Bitcast{info.type}, {rows}, &info);
}

/// LiteRT quantises the inputs of all such layers, though with a scale for each row.
Values packed_fully_connected(const SourceLayer& layer, const ir::PackedWeights& weights) {
  Term x = layer.input(0);
  if (!layer.attributes.keep_dimensions &&
      (x.shape().rank() != 2 || x.size(1) != weights.columns)) {
    x = x.reshape_to({-1, weights.columns});
  }
  return {packed_product(x, weights, bias_for(layer, x, 2), true)};
}

Values fully_connected(const SourceLayer& layer) {
  if (layer.packed) return packed_fully_connected(layer, *layer.packed);
  ir::Emitter& emit = layer.emit;
  const bool shuffled = layer.attributes.shuffled_weights;
  const Term weights = shuffled ? unshuffle(layer) : weights_of(layer);
  Term x = layer.input(0);
  const Shape shape = x.shape();
  const Shape stored = weights.shape();
  const bool is_matrix = shape.rank() == 2 && stored.rank() == 2 && shape[1] == stored[1];
  if (!layer.attributes.keep_dimensions && !is_matrix) {
    x = x.reshape_to(concatenate({emit.integers({-1}), weights.dimension(-1)}));
  }
  Values results =
      layer.add(op::FullyConnected{hybrid_form(x, weights, layer.attributes.asymmetric_inputs)},
                {x, weights, bias_for(layer, x, 2)});
  if (shuffled) results.push_back(Value::None);  // Working space for LiteRT's kernel.
  return results;
}

Values batch_matmul(const SourceLayer& layer) {
  ir::Emitter& emit = layer.emit;
  const op::MatMul& op = layer.attributes.matmul;
  Term left = layer.first_of(2);
  Term right = weights_of(layer);
  const TensorInfo& result = layer.declared_output().info;
  if (result.type == DataType::Int32) {
    // This form gives the sums of the stored integers, and takes no notice of zero points.
    left = left.cast(result.type);
    return {relabel(emit.add(op, {left, right.cast(result.type)}), result)};
  }
  const auto form = hybrid_form(left, right, layer.attributes.asymmetric_inputs);
  if (form == op::DynamicQuantization::None) return layer.add(op, {left, right});
  const int rank = right.rank();
  const Shape shape = right.shape();
  if (rank < 2 || rank > left.rank() || !shape.is_static() || product(shape, 0, rank - 2) != 1 ||
      op.transpose_left) {
    left =
        rounded_to_bytes(left, {op.transpose_left ? -2 : -1}, layer.attributes.asymmetric_inputs);
    return layer.add(op, {left, real(right)});
  }
  if (rank > 2) right = right.reshape_to({shape[-2], shape[-1]});
  if (!op.transpose_right) right = right.transpose({1, 0});
  return layer.add(op::FullyConnected{form}, {left, right});
}

op::Pool pool_of(const SourceLayer& layer, op::PoolKind kind) {
  return {.kind = kind,
          .size = layer.attributes.dimensions,
          .window = layer.attributes.window,
          .rounding = op::Rounding::TiesAway};
}

template <op::PoolKind kKind>
Values pool(const SourceLayer& layer) {
  return {layer.emit.add(pool_of(layer, kKind), layer.exactly(1))};
}

Values l2_pool(const SourceLayer& layer) {
  ir::Emitter& emit = layer.emit;
  const Term squares = real(layer.input(0)).unary(UnaryKind::Square);
  return {emit.add(pool_of(layer, op::PoolKind::Average), {squares}).unary(UnaryKind::Sqrt)};
}

Values resize_bilinear(const SourceLayer& layer) {
  op::Resize resize{{1, 2}, op::Interpolation::Linear, op::Coordinates::Asymmetric};
  if (layer.attributes.align_corners && layer.attributes.half_pixel) {
    invalid("\"{}\" can't both align corners and use half-pixel centres", layer.name);
  }
  if (layer.attributes.align_corners) resize.coordinates = op::Coordinates::AlignCorners;
  if (layer.attributes.half_pixel) resize.coordinates = op::Coordinates::HalfPixel;
  return {layer.emit.add(resize, {layer.input(0), as_list(layer.input(1))})};
}

/// With both flags, LiteRT rounds (i + 0.5) * (input - 1) / (output - 1), which no Resize does.
Term resize_by_centres_and_corners(const SourceLayer& layer) {
  Term x = layer.input(0);
  for (const int axis : {1, 2}) {
    const Term count = as_list(layer.input(1)).at(axis - 1);
    const Term gaps = count.compare(CompareKind::Greater, 1).cast(DataType::Int64);
    const Term length = length_along(x, axis);
    const Term scale =
        (length - gaps).cast(DataType::Float32) / (count - gaps).cast(DataType::Float32);
    const Term position = (steps_along(count).cast(DataType::Float32) + 0.5) * scale;
    const Term nearest = (position.cast(DataType::Float64) + 0.5).cast(DataType::Int64);
    x = x.gather(nearest.binary(BinaryKind::Minimum, length - 1), axis);
  }
  return x;
}

Values resize_nearest(const SourceLayer& layer) {
  op::Resize resize{
      {1, 2}, op::Interpolation::Nearest, op::Coordinates::Asymmetric, op::NearestRounding::Floor};
  if (layer.attributes.half_pixel) resize.coordinates = op::Coordinates::HalfPixelUnshifted;
  if (layer.attributes.align_corners) {
    if (layer.attributes.half_pixel) return {resize_by_centres_and_corners(layer)};
    resize.coordinates = op::Coordinates::AlignCorners;
    resize.rounding = op::NearestRounding::HalfUp;
  }
  return {layer.emit.add(resize, {layer.input(0), as_list(layer.input(1))})};
}

constexpr Mapping kProductMappings[] = {
    {"CONV_2D", "Convolution", convolution},
    {"DEPTHWISE_CONV_2D", "Convolution", depthwise},
    {"CONV_3D", "Convolution", convolution_3d},
    {"TRANSPOSE_CONV", "TransposedConvolution", transposed},
    {"CONV_3D_TRANSPOSE", "TransposedConvolution", transposed_3d},
    {"FULLY_CONNECTED", "FullyConnected or PackedFullyConnected", fully_connected},
    {"BATCH_MATMUL", "MatMul, or FullyConnected for dynamic-range weights", batch_matmul},
    {"AVERAGE_POOL_2D", "AveragePool", pool<op::PoolKind::Average>},
    {"MAX_POOL_2D", "MaxPool", pool<op::PoolKind::Max>},
    {"L2_POOL_2D", "Square, AveragePool, Sqrt", l2_pool},
    {"RESIZE_BILINEAR", "Resize", resize_bilinear},
    {"RESIZE_NEAREST_NEIGHBOR", "Resize", resize_nearest},
};

}  // namespace

std::span<const Mapping> product_mappings() { return kProductMappings; }

}  // namespace dunnock::tflite
