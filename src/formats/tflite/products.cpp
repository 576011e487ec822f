// Convolutions, pools and matrix products.

#include <algorithm>
#include <limits>
#include <numeric>

#include "formats/tflite/formula.hpp"

namespace dunnock::tflite {
namespace {

/// The bias of a product with x: floats of its type, or the integers as they are.
Value bias_for(const Layer& layer, Value x, size_t index) {
  ir::Emitter& emit = layer.emit;
  Value bias = layer.optional(index);
  if (bias == Value::None || emit.shape(bias).element_count() == 0) return Value::None;
  if (emit.shape(bias).rank() != 1) bias = emit.reshape(bias, {-1});
  return is_float(emit.type(bias)) && is_float(emit.type(x)) ? emit.cast(bias, emit.type(x)) : bias;
}

Values convolve(const Layer& layer, Value weights, int64_t groups, bool asymmetric) {
  const Value x = layer.input(0);
  return layer.add(op::Convolution{layer.attributes.window, groups,
                                   hybrid_form(layer.emit, x, weights, asymmetric)},
                   {x, weights, bias_for(layer, x, 2)});
}

Value weights_of(const Layer& layer) {
  ir::Emitter& emit = layer.emit;
  TensorInfo info = emit.info(layer.input(1));
  if (is_quantized(emit.info(layer.input(0))) && is_8_bit(info.type) && !is_quantized(info)) {
    // Weights that are all zeros may have a scale of 0, which elsewhere means none.
    info.quantization = {{std::numeric_limits<float>::min()}, {0}};
    return relabel(emit, layer.input(1), info);
  }
  return weights_for(emit, layer.input(0), layer.input(1));
}

Values convolution(const Layer& layer) {
  const int64_t channels = layer.fixed_dimension(0, -1);
  const int64_t in_group = layer.fixed_dimension(1, -1);
  if (in_group == 0 || channels % in_group != 0) {
    invalid("\"{}\" has weights for {} channels, but its input has {}", layer.name, in_group,
            channels);
  }
  const Value weights = weights_of(layer);
  const std::vector<float> scales = layer.emit.info(weights).quantization.scales;
  // LiteRT's choice of hybrid kernel depends on whether the channels' scales differ.
  const bool asymmetric = std::ranges::adjacent_find(scales, std::not_equal_to()) != scales.end();
  return convolve(layer, weights, channels / in_group, asymmetric);
}

Values depthwise(const Layer& layer) {
  const Value weights = layer.emit.transpose(weights_of(layer), {3, 1, 2, 0});
  return convolve(layer, weights, layer.fixed_dimension(0, -1), true);
}

Values convolution_3d(const Layer& layer) {
  return convolve(layer, layer.emit.transpose(weights_of(layer), {4, 0, 1, 2, 3}), 1, true);
}

/// x as a hybrid kernel sees it, for products that have no DynamicQuantization: rounded to 8 bits,
/// with a scale for each row along `axes`.
Value rounded_to_bytes(ir::Emitter& emit, Value x, const std::vector<int64_t>& axes,
                       bool asymmetric) {
  const auto limit = [&](ReduceKind kind, BinaryKind bound) {
    return emit.binary(bound, emit.reduce(kind, x, axes, true), 0.0);
  };
  const Value above = limit(ReduceKind::Max, BinaryKind::Maximum);
  const Value below = emit.unary(UnaryKind::Negate, limit(ReduceKind::Min, BinaryKind::Minimum));
  const Value range = emit.binary(asymmetric ? BinaryKind::Add : BinaryKind::Maximum, above, below);
  const double steps = asymmetric ? 255 : 127;
  const Value scale =
      emit.binary(BinaryKind::Maximum, emit.binary(BinaryKind::Divide, range, steps),
                  std::numeric_limits<float>::min());
  const Value stored = emit.unary(UnaryKind::Round, emit.binary(BinaryKind::Divide, x, scale));
  return emit.binary(BinaryKind::Multiply, stored, scale);
}

/// The inputs are the output's shape, the weights, x and the bias.
Values convolve_transposed(const Layer& layer, const std::vector<int64_t>& weights_order) {
  ir::Emitter& emit = layer.emit;
  Value x = layer.input(2);
  Value weights = emit.transpose(weights_for(emit, x, layer.input(1)), weights_order);
  if (hybrid_form(emit, x, weights, true) != op::DynamicQuantization::None) {
    std::vector<int64_t> image(weights_order.size() - 1);
    std::iota(image.begin(), image.end(), 1);
    x = rounded_to_bytes(emit, x, image, true);
    weights = real(emit, weights);
  }
  const Value sizes = emit.slice(layer.input(0), 0, 1, -1);
  return layer.add(op::TransposedConvolution{layer.attributes.window},
                   {x, weights, bias_for(layer, x, 3), sizes});
}

Values transposed(const Layer& layer) { return convolve_transposed(layer, {0, 1, 2, 3}); }

Values transposed_3d(const Layer& layer) { return convolve_transposed(layer, {3, 0, 1, 2, 4}); }

/// Undoes a layout in blocks of 4 by 16, whose bytes have had their top bits flipped.
Value unshuffle(const Layer& layer) {
  ir::Emitter& emit = layer.emit;
  const int64_t outputs = layer.fixed_dimension(1, 0);
  const int64_t inputs = layer.fixed_dimension(1, 1);
  TensorInfo info = emit.info(layer.input(1));
  if (info.type != DataType::UInt8 || info.quantization.zero_points != std::vector{128}) {
    invalid("shuffled weights must be uint8 with a zero point of 128");
  }
  const Value blocks = emit.reshape(layer.input(1), {outputs / 4, inputs / 16, 4, 16});
  const Value rows = emit.reshape(emit.transpose(blocks, {0, 2, 1, 3}), {outputs, inputs});
  info.type = DataType::Int8;
  info.quantization.zero_points = {0};
  return emit.add(op::Bitcast{info.type}, {rows}, &info);
}

Values fully_connected(const Layer& layer) {
  ir::Emitter& emit = layer.emit;
  const bool shuffled = layer.attributes.shuffled_weights;
  const Value weights = shuffled ? unshuffle(layer) : weights_of(layer);
  Value x = layer.input(0);
  const Shape shape = emit.shape(x);
  const Shape stored = emit.shape(weights);
  const bool is_matrix = shape.rank() == 2 && stored.rank() == 2 && shape[1] == stored[1];
  if (!layer.attributes.keep_dimensions && !is_matrix) {
    x = emit.reshape(x, emit.concatenate({emit.integers({-1}), emit.dimension(weights, -1)}));
  }
  Values results = layer.add(
      op::FullyConnected{hybrid_form(emit, x, weights, layer.attributes.asymmetric_inputs)},
      {x, weights, bias_for(layer, x, 2)});
  if (shuffled) results.push_back(Value::None);  // Working space for LiteRT's kernel.
  return results;
}

Values batch_matmul(const Layer& layer) {
  ir::Emitter& emit = layer.emit;
  const op::MatMul& op = layer.attributes.matmul;
  Value left = layer.exactly(2)[0];
  Value right = weights_of(layer);
  const TensorInfo& result = layer.declared_output().info;
  if (result.type == DataType::Int32) {
    // This form gives the sums of the stored integers, and takes no notice of zero points.
    left = emit.cast(left, result.type);
    return {relabel(emit, emit.add(op, {left, emit.cast(right, result.type)}), result)};
  }
  const auto form = hybrid_form(emit, left, right, layer.attributes.asymmetric_inputs);
  if (form == op::DynamicQuantization::None) return layer.add(op, {left, right});
  const int rank = emit.rank(right);
  const Shape shape = emit.shape(right);
  if (rank < 2 || rank > emit.rank(left) || !shape.is_static() ||
      product(shape, 0, rank - 2) != 1 || op.transpose_left) {
    left = rounded_to_bytes(emit, left, {op.transpose_left ? -2 : -1},
                            layer.attributes.asymmetric_inputs);
    return layer.add(op, {left, real(emit, right)});
  }
  if (rank > 2) right = emit.reshape(right, {shape[-2], shape[-1]});
  if (!op.transpose_right) right = emit.transpose(right, {1, 0});
  return layer.add(op::FullyConnected{form}, {left, right});
}

op::Pool pool_of(const Layer& layer, op::PoolKind kind) {
  return {.kind = kind,
          .size = layer.attributes.dimensions,
          .window = layer.attributes.window,
          .rounding = op::Rounding::TiesAway};
}

template <op::PoolKind kKind>
Values pool(const Layer& layer) {
  return {layer.emit.add(pool_of(layer, kKind), layer.exactly(1))};
}

Values l2_pool(const Layer& layer) {
  ir::Emitter& emit = layer.emit;
  const Value squares = emit.unary(UnaryKind::Square, real(emit, layer.input(0)));
  return {emit.unary(UnaryKind::Sqrt, emit.add(pool_of(layer, op::PoolKind::Average), {squares}))};
}

Values resize_bilinear(const Layer& layer) {
  op::Resize resize{{1, 2}, op::Interpolation::Linear, op::Coordinates::Asymmetric};
  if (layer.attributes.align_corners && layer.attributes.half_pixel) {
    invalid("\"{}\" can't both align corners and use half-pixel centres", layer.name);
  }
  if (layer.attributes.align_corners) resize.coordinates = op::Coordinates::AlignCorners;
  if (layer.attributes.half_pixel) resize.coordinates = op::Coordinates::HalfPixel;
  return {layer.emit.add(resize, {layer.input(0), as_list(layer.emit, layer.input(1))})};
}

/// With both flags, LiteRT rounds (i + 0.5) * (input - 1) / (output - 1), which no Resize does.
Value resize_by_centres_and_corners(const Layer& layer) {
  ir::Emitter& emit = layer.emit;
  Value x = layer.input(0);
  for (const int axis : {1, 2}) {
    const Formula count = Formula(emit, as_list(emit, layer.input(1))).at(axis - 1);
    const Formula gaps = count(CompareKind::Greater, 1).cast(DataType::Int64);
    const Formula length = length_along(emit, x, axis);
    const Formula scale =
        (length - gaps).cast(DataType::Float32) / (count - gaps).cast(DataType::Float32);
    const Formula position = (steps_along(emit, count).cast(DataType::Float32) + 0.5) * scale;
    const Formula nearest = (position.cast(DataType::Float64) + 0.5).cast(DataType::Int64);
    x = emit.add(op::Gather{axis}, {x, nearest(BinaryKind::Minimum, length - 1)});
  }
  return x;
}

Values resize_nearest(const Layer& layer) {
  op::Resize resize{
      {1, 2}, op::Interpolation::Nearest, op::Coordinates::Asymmetric, op::NearestRounding::Floor};
  if (layer.attributes.half_pixel) resize.coordinates = op::Coordinates::HalfPixelUnshifted;
  if (layer.attributes.align_corners) {
    if (layer.attributes.half_pixel) return {resize_by_centres_and_corners(layer)};
    resize.coordinates = op::Coordinates::AlignCorners;
    resize.rounding = op::NearestRounding::HalfUp;
  }
  return {layer.emit.add(resize, {layer.input(0), as_list(layer.emit, layer.input(1))})};
}

constexpr Mapping kProductMappings[] = {
    {"CONV_2D", "Convolution", convolution},
    {"DEPTHWISE_CONV_2D", "Convolution", depthwise},
    {"CONV_3D", "Convolution", convolution_3d},
    {"TRANSPOSE_CONV", "TransposedConvolution", transposed},
    {"CONV_3D_TRANSPOSE", "TransposedConvolution", transposed_3d},
    {"FULLY_CONNECTED", "FullyConnected", fully_connected},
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
