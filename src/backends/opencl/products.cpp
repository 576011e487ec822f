#include <algorithm>

#include "backends/opencl/fused_layer.hpp"
#include "ops/requantize.hpp"
#include "ops/strides.hpp"

namespace dunnock::opencl {
namespace {

/// Packed weights are [taps, inputs of a group, groups, padded outputs of a group].
struct WeightLayout {
  WeightLayout(const ir::Node& node, const Shape& weights) {
    if (const auto* forward = node.as<op::Convolution>()) groups = forward->groups;
    if (const auto* transposed = node.as<op::TransposedConvolution>()) groups = transposed->groups;
    is_depthwise = groups > 1 && weights[-1] == 1;
    outputs = weights[0] / groups;
    padded_outputs = is_depthwise ? outputs : round_up(outputs, 4);
    depth = product(weights, 1, weights.rank());
  }

  int64_t groups = 1;
  bool is_depthwise;
  int64_t outputs;
  int64_t padded_outputs;
  int64_t depth;
};

/// `weight(output, index)` gives the packed form of the element at an index of the model's weights.
template <typename Stored, typename Weight>
Memory pack(const Device& device, const WeightLayout& packing, Team& team, const Weight& weight) {
  constexpr int64_t kBand = 16;  // Of the depth: a cache line of each output's floats.
  const int64_t row = packing.groups * packing.padded_outputs;
  std::vector<Stored> packed(indexable(packing.depth * row));
  team.run(divide_up(packing.depth, kBand), [&](int64_t band, int) {
    const int64_t end = std::min((band + 1) * kBand, packing.depth);
    for (int64_t output = 0; output < packing.groups * packing.outputs; ++output) {
      const int64_t column =
          output / packing.outputs * packing.padded_outputs + output % packing.outputs;
      for (int64_t k = band * kBand; k < end; ++k) {
        packed[k * row + column] = weight(output, output * packing.depth + k);
      }
    }
  });
  return device.upload(std::as_bytes(std::span(packed)));
}

ops::WindowGeometry geometry_of(const FusedLayer& layer) {
  const Shape& x = layer.input(0).shape;
  const Shape& weights = layer.input(1).shape;
  if (const auto* op = layer.node.as<op::Convolution>()) return ops::geometry_of(*op, x, weights);
  if (const auto* op = layer.node.as<op::TransposedConvolution>()) {
    return ops::geometry_of(*op, x, weights, layer.result().shape);
  }
  ops::WindowGeometry geometry;
  geometry.input_channels = weights[1];
  geometry.output_channels = weights[0];
  return geometry;
}

bool is_pointwise(const ops::WindowGeometry& geometry) {
  return std::ranges::all_of(std::array{geometry.depth, geometry.height, geometry.width},
                             [](const ops::WindowAxis& axis) {
                               return axis.size == 1 && axis.stride == 1 && axis.pad_before == 0 &&
                                      axis.input == axis.output;
                             });
}

/// Adds the bias to the sum, and requantises it if it is an integer.
void define_product_finish(const FusedLayer& layer, KernelSource& source) {
  std::string sum = "(value)";
  if (layer.node.input(2) != Value::None) {
    sum = text("ADD(NUMBERS)(value, {})",
               broadcast_load(layer, source, layer.array(2), layer.input(2).shape));
  }
  if (layer.is_float()) return define_finish(layer, source, sum);
  const Quantization& weights = layer.input(1).quantization;
  const std::vector<float> scales =
      ops::product_scales(layer.input(0).quantization, weights, layer.result().quantization,
                          std::ssize(weights.scales));
  const std::string scale =
      weights.per_axis() ? broadcast_load(layer, source, layer.table(scales), {std::ssize(scales)})
                         : source.real(scales[0]);
  define_finish(layer, source, requantized(layer, source, sum, scale));
}

Launch write_depthwise(const FusedLayer& layer, const ops::WindowGeometry& geometry,
                       bool transposed) {
  KernelSource source(layer.is_float(),
                      geometry.input_channels == geometry.output_channels ? layer.width() : 1);
  define_window(source, geometry, transposed);
  define_input(layer, source, "X", 0, source.width());
  source.define("NEUTRAL", 0);
  source.define("TAKE(total, x)",
                text("MULTIPLY_ADD(NUMBERS)(x, {}, total)",
                     source.load(*layer.weights, source.width(), "tap * CHANNELS + channel")));
  define_product_finish(layer, source);
  return launch_window(layer, source, geometry, "depthwise");
}

/// The index, among an operand's matrices, of the one that makes the result's `matrix`.
std::string operand_matrix(const Shape& operand, const Shape& result, int stack_rank) {
  const Shape stack(std::span(operand.begin(), std::max(operand.rank() - 2, 0)));
  const ops::Strides strides = ops::broadcast_strides(stack, stack_rank);
  std::vector<IndexAxis> axes(stack_rank);
  for (int axis = 0; axis < stack_rank; ++axis) axes[axis] = {result[axis], strides[axis]};
  return strided_index("matrix", axes);
}

}  // namespace

Array pack_weights(const Device& device, const ir::Graph& graph, const ir::Node& node, bool halves,
                   Team& team) {
  const Tensor& weights = *graph.constant(node.inputs[1]);
  const WeightLayout packing(node, weights.shape());
  if (weights.type() == DataType::Float32) {
    const float* values = weights.values<float>().data();
    const auto whole = [&](int64_t, int64_t index) { return values[index]; };
    const auto half = [&](int64_t, int64_t index) { return to_float16(values[index]); };
    return halves ? Array{DeviceType::Half, pack<uint16_t>(device, packing, team, half)}
                  : Array{DeviceType::Float, pack<float>(device, packing, team, whole)};
  }
  const std::vector<int32_t>& zero_points = graph[node.inputs[1]].info.quantization.zero_points;
  const bool is_signed = weights.type() == DataType::Int8;
  const auto centered = [&](int64_t output, int64_t index) {
    const std::byte stored = weights.bytes()[index];
    return static_cast<int16_t>(
        (is_signed ? static_cast<int8_t>(stored) : static_cast<uint8_t>(stored)) -
        zero_points[zero_points.size() > 1 ? output : 0]);
  };
  return {DeviceType::Short, pack<int16_t>(device, packing, team, centered)};
}

Launch write_product(const FusedLayer& layer) {
  const WeightLayout packing(layer.node, layer.input(1).shape);
  const ops::WindowGeometry geometry = geometry_of(layer);
  const bool transposed = layer.node.as<op::TransposedConvolution>() != nullptr;
  if (packing.is_depthwise) return write_depthwise(layer, geometry, transposed);

  KernelSource source(layer.is_float(), packing.outputs % 4 == 0 ? 4 : 1);
  const int64_t inputs = layer.input(1).shape[-1];
  const int step = inputs % 4 == 0 ? 4 : 1;
  const ProductSize size{layer.result().shape.element_count() / geometry.output_channels,
                         packing.padded_outputs / 4, packing.groups,
                         define_window(source, geometry, transposed), inputs / step};
  const WorkTiling tiling = tile_product(size, layer.preference, layer.device.limits());
  const int64_t row_blocks = divide_up(size.pixels, tiling.rows * tiling.down);
  const int64_t column_blocks = divide_up(size.fours, tiling.columns * tiling.across);
  // Enough turns to hide the latency of their loads, within the registers that the tile leaves.
  const int64_t turns = divide_up(size.steps, tiling.slices);
  const int64_t unrolled = layer.device.limits().is_gpu
                               ? std::clamp<int64_t>(16 / (tiling.rows * tiling.columns), 2, 4)
                               : 1;
  source.define("POINTWISE", is_pointwise(geometry) ? 1 : 0);
  source.define("PIXELS", size.pixels);
  source.define("GROUPS", packing.groups);
  source.define("INPUTS", inputs);
  source.define("OUTPUTS", packing.outputs);
  source.define("PADDED_OUTPUTS", packing.padded_outputs);
  source.define("STEP", step);
  source.define("ROWS", tiling.rows);
  source.define("COLUMNS", tiling.columns);
  source.define("ACROSS", tiling.across);
  source.define("DOWN", tiling.down);
  source.define("SLICES", tiling.slices);
  source.define("ROW_BLOCKS", row_blocks);
  source.define("COLUMN_BLOCKS", column_blocks);
  source.define("UNROLLED_STEPS", unrolled);
  source.define("UNROLLED_TAPS", unrolled > 1 && step == 1 && turns <= 4
                                     ? std::min<int64_t>(geometry.width.size, 7)
                                     : 1);
  define_input(layer, source, "X", 0, step);
  source.define("W(i)", source.load(*layer.weights, 4, "i"));
  define_product_finish(layer, source);
  const int64_t group = tiling.across * tiling.down * tiling.slices;
  return source.launch("product",
                       text("product_{}x{}_in_{}x{}x{}", tiling.rows, 4 * tiling.columns,
                            tiling.down, tiling.across, tiling.slices),
                       row_blocks * column_blocks * packing.groups * group, group);
}

Launch write_matmul(const FusedLayer& layer, const op::MatMul& op) {
  const Shape& left = layer.input(0).shape;
  const Shape& right = layer.input(1).shape;
  const Shape& result = layer.result().shape;
  const int64_t rows = left.rank() == 1 ? 1 : left[op.transpose_left ? -1 : -2];
  const int64_t columns = right.rank() == 1 ? 1 : right[op.transpose_right ? -2 : -1];
  const int stack_rank = std::max({left.rank() - 2, right.rank() - 2, 0});
  KernelSource source(layer.is_float(), columns % 4 == 0 && !op.transpose_right ? 4 : 1);
  const int64_t items =
      product(result, 0, stack_rank) * divide_up(rows, 4) * (columns / source.width());
  source.define("ITEMS", items);
  source.define("ROWS", rows);
  source.define("COLUMNS", columns);
  source.define("DEPTH", left[op.transpose_left ? -2 : -1]);
  source.define("TRANSPOSE_LEFT", op.transpose_left ? 1 : 0);
  source.define("TRANSPOSE_RIGHT", op.transpose_right ? 1 : 0);
  source.define("LEFT_MATRIX", operand_matrix(left, result, stack_rank));
  source.define("RIGHT_MATRIX", operand_matrix(right, result, stack_rank));
  define_input(layer, source, "LEFT", 0, 1);
  define_input(layer, source, "RIGHT", 1, source.width());
  define_product_finish(layer, source);
  return source.launch("matmul", "matmul", items, layer.preference.group_size);
}

}  // namespace dunnock::opencl
