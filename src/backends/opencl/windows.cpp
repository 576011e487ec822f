#include "backends/opencl/fused_layer.hpp"
#include "ops/quantized_reduction.hpp"
#include "ops/resize.hpp"
#include "ops/strides.hpp"

namespace dunnock::opencl {
namespace {

int64_t taps_of(const ops::WindowGeometry& geometry) {
  return indexable(checked_multiply(checked_multiply(geometry.depth.size, geometry.height.size),
                                    geometry.width.size));
}

std::string axis_vector(const ops::WindowAxis& axis, bool transposed) {
  indexable(checked_add(checked_multiply(transposed ? axis.input : axis.output, axis.stride),
                        checked_multiply(axis.size, axis.dilation)));
  indexable(std::abs(axis.pad_before) + std::abs(axis.pad_after));
  return text("(int8)({}, {}, {}, {}, {}, {}, {}, {})", axis.input, axis.output, axis.size,
              axis.stride, axis.dilation, axis.pad_before, axis.pad_after, transposed ? 1 : 0);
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

Array resize_weights(const FusedLayer& layer, const ops::ResizeAxis& axis, bool is_fixed_point) {
  if (is_fixed_point) return layer.table(ops::fixed_point_weights(axis));
  return layer.table(std::vector<float>(axis.weights.begin(), axis.weights.end()));
}

}  // namespace

int64_t define_window(KernelSource& source, const ops::WindowGeometry& geometry, bool transposed) {
  source.define("AXES", text("{}, {}, {}", axis_vector(geometry.depth, transposed),
                             axis_vector(geometry.height, transposed),
                             axis_vector(geometry.width, transposed)));
  source.define("TAPS", taps_of(geometry));
  return taps_of(geometry);
}

Launch launch_window(const FusedLayer& layer, KernelSource& source,
                     const ops::WindowGeometry& geometry, std::string label) {
  constexpr int64_t kMostUnrolled = 49;  // 7 by 7, the largest of the usual windows.
  const auto* pool = layer.node.as<op::Pool>();
  source.define("COUNTS_PADDING", pool != nullptr && pool->count_padding ? 1 : 0);
  source.define("CHANNELS", layer.result().shape[-1]);
  source.define("MULTIPLIER", layer.result().shape[-1] / geometry.input_channels);
  const int64_t unrolled = taps_of(geometry) <= kMostUnrolled ? taps_of(geometry) : 4;
  source.define("UNROLLED_TAPS", layer.device.limits().is_gpu ? unrolled : 1);
  return launch_over_result(layer, source, "window", std::move(label));
}

Launch write_pool(const FusedLayer& layer, const op::Pool& op) {
  const ops::WindowGeometry geometry = ops::geometry_of(op, layer.input(0).shape);
  KernelSource source(layer.is_float(), layer.width());
  const int64_t taps = define_window(source, geometry, false);
  define_input(layer, source, "X", 0, source.width());
  if (op.kind == op::PoolKind::Max) {
    define_extreme(layer, source, true);
    return launch_window(layer, source, geometry, "max_pool");
  }
  source.define("NEUTRAL", 0);
  source.define("TAKE", "REAL_Add");
  define_finish(layer, source,
                layer.is_float() ? "REAL_Divide(value, (FLOATS)((float)counted))"
                                 : quantized_average(layer, source, op, taps));
  return launch_window(layer, source, geometry, "average_pool");
}

Launch write_resize(const FusedLayer& layer, const op::Resize& op) {
  const Shape& shape = layer.result().shape;
  const std::vector<ops::ResizeAxis> axes =
      ops::resize_axes(op, layer.shapes.operands(layer.node), shape);
  const bool is_nearest = op.interpolation == op::Interpolation::Nearest;
  const bool keeps_last_axis = axes.empty() || axes.back().axis != shape.rank() - 1;
  KernelSource source(layer.is_float(), keeps_last_axis ? layer.width() : 1);

  const ops::Strides from_strides = ops::strides_of(layer.input(0).shape);
  const ops::Strides to_strides = ops::strides_of(shape);
  std::vector<IndexAxis> kept(shape.rank());
  for (int axis = 0; axis < shape.rank(); ++axis) kept[axis] = {shape[axis], from_strides[axis]};
  std::string offsets;
  std::string weight = "1";
  int64_t taps = 1;
  for (const ops::ResizeAxis& axis : axes) {
    kept[axis.axis].stride = 0;
    indexable(std::ssize(axis.indices));
    const std::string entry = text("first / {0} % {1} * {2} + tap / {3} % {2}",
                                   to_strides[axis.axis], shape[axis.axis], axis.taps, taps);
    const Array indices =
        layer.table(std::vector<int32_t>(axis.indices.begin(), axis.indices.end()));
    offsets += text(" + {} * {}", source.load(indices, 1, entry), from_strides[axis.axis]);
    if (!is_nearest) {
      weight += " * " + source.load(resize_weights(layer, axis, !layer.is_float()), 1, entry);
    }
    taps = indexable(taps * axis.taps);
  }
  source.define("TAPS", taps);
  source.define("SOURCE", strided_index("first", kept) + offsets);
  source.define("WEIGHT", weight);
  define_input(layer, source, "X", 0, source.width());
  if (layer.is_float()) {
    define_finish(layer, source, "value");
  } else {
    const ops::Encoding from = ops::encoding_of(layer.input(0));
    const ops::Encoding to = ops::encoding_of(layer.result());
    const float scale =
        is_nearest ? ops::scale_ratio(from, to) : ops::resize_scale(from, to, axes.size());
    define_finish(layer, source, requantized(layer, source, "value", source.real(scale)));
  }
  return launch_over_result(layer, source, "resize", "resize");
}

}  // namespace dunnock::opencl
