#include "backends/opencl/fused_layer.hpp"
#include "ops/resize.hpp"
#include "ops/strides.hpp"

namespace dunnock::opencl {
namespace {

Array resize_weights(const FusedLayer& layer, const ops::ResizeAxis& axis, bool is_fixed_point) {
  if (is_fixed_point) return layer.table(ops::fixed_point_weights(axis));
  return layer.table(std::vector<float>(axis.weights.begin(), axis.weights.end()));
}

}  // namespace

void write_operator(const FusedLayer& layer, const op::Resize& op) {
  const Shape& shape = layer.result().shape;
  const std::vector<ops::ResizeAxis> axes =
      ops::resize_axes(op, layer.shapes.operands(layer.node), shape);
  const bool is_nearest = op.interpolation == op::Interpolation::Nearest;
  const bool keeps_last_axis = axes.empty() || axes.back().axis != shape.rank() - 1;
  KernelSource source(layer.number(), keeps_last_axis ? layer.width() : 1);

  const ops::Strides from_strides = ops::strides_of(layer.input(0).shape);
  const ops::Strides to_strides = ops::strides_of(shape);
  std::vector<IndexAxis> kept(shape.rank());
  for (int axis = 0; axis < shape.rank(); ++axis) kept[axis] = {shape[axis], from_strides[axis]};
  std::string offsets;
  std::string weight = "1";
  int64_t taps = 1;
  for (const ops::ResizeAxis& axis : axes) {
    kept[axis.axis].repeats = true;
    indexable(std::ssize(axis.indices));
    const std::string entry = text("ENTRY_{}", axis.axis);
    std::string position = text("quotient(first, {})", source.size(to_strides[axis.axis]));
    position = text("modulo({}, {})", position, source.size(shape[axis.axis]));
    source.define(entry, text("({0} * {1} + tap / {2} % {1})", position, axis.taps, taps));
    const Array indices =
        layer.table(std::vector<int32_t>(axis.indices.begin(), axis.indices.end()));
    offsets += " + " + source.load(indices, 1, entry);
    offsets += " * " + source.integer(from_strides[axis.axis]);
    if (!is_nearest) {
      weight += " * " + source.load(resize_weights(layer, axis, !layer.is_float()), 1, entry);
    }
    taps = indexable(taps * axis.taps);
  }
  source.define("TAPS", taps);
  source.define("SOURCE", strided_index(source, "first", kept) + offsets);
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
  launch_items(layer, source, "resize", "resize", shape.element_count() / source.width());
}

void write_operator(const FusedLayer& layer, const op::GridSample& op) {
  const Shape& shape = layer.input(0).shape;
  const Shape& result = layer.result().shape;
  KernelSource source("float", layer.width());
  source.define("TAPS", ops::taps_per_axis(op.interpolation));
  source.define("PADDING_KIND", static_cast<int>(op.padding));
  source.define("ALIGNS_CORNERS", op.align_corners ? 1 : 0);
  source.define("IMAGE_HEIGHT", source.integer(shape[1]));
  source.define("IMAGE_WIDTH", source.integer(shape[2]));
  source.define("CHANNELS", source.size(shape[3]));
  source.define("POINTS", source.size(result[1] * result[2]));
  define_input(layer, source, "X", 0, source.width());
  define_input(layer, source, "GRID", 1, 1);
  define_finish(layer, source, "value");
  launch_items(layer, source, "grid_sample", "grid_sample",
               result.element_count() / source.width());
}

}  // namespace dunnock::opencl
