#include "backends/opencl/fused_layer.hpp"
#include "ops/quantized_reduction.hpp"

namespace dunnock::opencl {
namespace {

int64_t taps_of(const ops::WindowGeometry& geometry) {
  return indexable(checked_multiply(checked_multiply(geometry.depth.size, geometry.height.size),
                                    geometry.width.size));
}

std::string axis_vector(KernelSource& source, const ops::WindowAxis& axis, bool transposed) {
  indexable(checked_add(checked_multiply(transposed ? axis.input : axis.output, axis.stride),
                        checked_multiply(axis.size, axis.dilation)));
  indexable(std::abs(axis.pad_before) + std::abs(axis.pad_after));
  std::string parts = source.integer(axis.input);
  for (const int64_t size : {axis.output, axis.size, axis.stride})
    parts += ", " + source.size(size);
  for (const int64_t number : {axis.dilation, axis.pad_before, axis.pad_after}) {
    parts += ", " + source.integer(number);
  }
  return text("((int16)({}, 0, 0, 0, 0, 0, 0))", parts);
}

/// The stored average of a window's centred sum.
std::string quantized_average(const FusedLayer& layer, KernelSource& source, const op::Pool& op,
                              int64_t taps) {
  const ops::Encoding from = ops::encoding_of(layer.input(0));
  if (op.rounding == op::Rounding::TiesAway) {
    return text("DIVIDE_TIES_AWAY((value) + counted * {}, counted)",
                source.integer(from.zero_point));
  }
  const ops::Encoding to = ops::encoding_of(layer.result());
  std::vector<float> scales(taps + 1);
  for (int64_t count = 0; count <= taps; ++count) scales[count] = ops::mean_scale(from, to, count);
  return requantized(layer, source, "value", source.load(layer.table(scales), 1, "counted"));
}

/// How many neighbouring pixels an item of a depthwise convolution has.
int64_t span_of(const FusedLayer& layer, const ops::WindowGeometry& geometry) {
  if (geometry.width.stride != 1 || geometry.width.dilation != 1) return 1;
  if (layer.choice > 0) return int64_t{1} << layer.choice / 3 % 3;
  if (!layer.profile().is_large) return 2;
  // Until a layer is large, it is quickest in as many items as it can have.
  const Shape& result = layer.declared(layer.node.outputs[0]);
  return !result.is_static() || result[0] > 4 ? 2 : 1;
}

/// Launches window.cl, once NEUTRAL, TAKE and FINISH are defined.
void launch_window(const FusedLayer& layer, KernelSource& source, ops::WindowGeometry geometry,
                   std::string label) {
  constexpr int64_t kMostColumns = 11;
  constexpr int64_t kMostUnrolled = 25;
  const auto* pool = layer.node.as<op::Pool>();
  const bool transposed = layer.node.as<op::TransposedConvolution>() != nullptr;
  const int64_t taps = taps_of(geometry);
  const int64_t columns = geometry.width.size > kMostColumns ? 1 : geometry.width.size;
  const int64_t span = pool != nullptr || transposed || columns == 1 ? 1 : span_of(layer, geometry);
  const int64_t channels = layer.result().shape[-1];
  const int64_t lines = layer.result().shape.element_count() / channels / geometry.width.output;
  source.define("LINE_LENGTH", source.integer(geometry.width.output));
  geometry.width.output = divide_up(geometry.width.output, span);
  geometry.width.stride *= span;
  define_geometry(source, geometry, layer.input(0).shape.rank() - 2, transposed);
  source.ask_for_registers(
      std::min<int64_t>(8 * columns * (taps <= 9 ? taps / columns : 2) + 32, 168));
  source.define("SPAN", span);
  source.define("COLUMNS", columns);
  const bool is_unrolled = layer.profile().is_large && taps <= kMostUnrolled;
  source.define("ROWS",
                is_unrolled ? std::to_string(taps / columns) : source.integer(taps / columns));
  source.define("TURNS", is_unrolled ? taps / columns : 1);
  source.define("COUNTS_PADDING", pool != nullptr && pool->count_padding ? 1 : 0);
  source.define("CHANNELS", source.integer(channels));
  source.define("CHANNEL_ITEMS", source.size(channels / source.width()));
  source.define("INPUT_CHANNELS", source.integer(geometry.input_channels));

  const int64_t multiplier = channels / geometry.input_channels;
  define_input(layer, source, "X", 0, multiplier == 1 ? source.width() : 1);
  std::string load = "X((start) + channel)";
  if (multiplier > 1) {
    source.define("X_OF_OUTPUT(c)",
                  text("X(max(pixel, 0) * INPUT_CHANNELS + (c) / {})", multiplier));
    load = source.width() == 1 ? "X_OF_OUTPUT(channel)"
                               : text("SPREAD({}, X_OF_OUTPUT, channel, 1, 4)", layer.number());
  }
  if (layer.input(0).shape.element_count() == 0) load = "0";
  source.define("X_OF_CHANNEL(start, channel)", load);
  launch_items(layer, source, "window", std::move(label),
               lines * geometry.width.output * channels / source.width());
}

}  // namespace

ops::WindowGeometry geometry_of(const FusedLayer& layer) {
  const Shape& x = layer.input(0).shape;
  const Shape& weights = layer.input(1).shape;
  if (const auto* op = layer.node.as<op::Convolution>()) return ops::geometry_of(*op, x, weights);
  return ops::geometry_of(*layer.node.as<op::TransposedConvolution>(), x, weights,
                          layer.result().shape);
}

void define_geometry(KernelSource& source, const ops::WindowGeometry& geometry, int axes,
                     bool transposed) {
  source.include("geometry");
  source.define("AXES", axes);
  source.define("TRANSPOSED", transposed ? 1 : 0);
  const std::array all{geometry.width, geometry.height, geometry.depth};
  for (int axis = 0; axis < std::ssize(all); ++axis) {
    source.define(text("AXIS_{}", axis),
                  axis < axes ? axis_vector(source, all[axis], transposed) : "AXIS_0");
  }
}

void write_depthwise(const FusedLayer& layer) {
  KernelSource source(layer.number(), layer.width());
  source.define("NEUTRAL", 0);
  source.define("TAKE(total, x, tap)", text("MULTIPLY_ADD(NUMBERS)(x, {}, total)",
                                            source.load(layer.weights->matrix, source.width(),
                                                        "tap * CHANNELS + channel")));
  define_product_finish(layer, source);
  launch_window(layer, source, geometry_of(layer), "depthwise");
}

void write_operator(const FusedLayer& layer, const op::Pool& op) {
  const ops::WindowGeometry geometry = ops::geometry_of(op, layer.input(0).shape);
  KernelSource source(layer.number(), layer.width());
  source.define("OPERANDS(index, channel)", "(Operands)(0)");
  if (op.kind == op::PoolKind::Max) {
    source.define("TAKE(total, x, tap)", text("{}(total, x)", define_extreme(layer, source, true)));
    return launch_window(layer, source, geometry, "max_pool");
  }
  source.define("NEUTRAL", 0);
  source.define("TAKE(total, x, tap)", "(total + x)");
  define_finish(layer, source,
                layer.is_float() ? "REAL_Divide(value, (FLOATS)((float)counted))"
                                 : quantized_average(layer, source, op, taps_of(geometry)));
  launch_window(layer, source, geometry, "average_pool");
}

}  // namespace dunnock::opencl
