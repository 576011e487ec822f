#include <algorithm>

#include "backends/opencl/fused_layer.hpp"
#include "ops/conversion.hpp"
#include "ops/rearrangement.hpp"

namespace dunnock::opencl {
namespace {

/// Whether it moves aligned fours of neighbours, or fills them with one value.
bool moves_fours(const ops::StridedCopy& copy) {
  const ops::CopyAxis& inner = copy.axes.back();
  const auto aligned = [&](int64_t from, int64_t to) {
    return to % 4 == 0 && (inner.from_stride == 0 || from % 4 == 0);
  };
  return inner.size % 4 == 0 && inner.to_stride == 1 &&
         (inner.from_stride == 0 || inner.from_stride == 1) &&
         aligned(copy.from_offset, copy.to_offset) &&
         std::all_of(copy.axes.begin(), copy.axes.end() - 1, [&](const ops::CopyAxis& axis) {
           return aligned(axis.from_stride, axis.to_stride);
         });
}

Launch write_copy(const FusedLayer& layer, ops::StridedCopy copy) {
  KernelSource source(layer.is_float(), moves_fours(copy) ? 4 : 1);
  const int width = source.width();
  ops::CopyAxis& inner = copy.axes.back();
  std::string load = "0";
  if (copy.input != ops::kZeroSource) {
    load = source.load(layer.array(copy.input), inner.from_stride == 0 ? 1 : width, "i");
  } else if (is_quantized(layer.result())) {
    load = source.integer(ops::encoding_of(layer.result()).zero_point);
  }
  inner = {inner.size / width, inner.from_stride * width, inner.to_stride * width};
  source.define("X(i)", text("(NUMBERS)({})", load));
  source.define("Y(i, value)",
                source.store(layer.arrays.at(layer.node.outputs[copy.output]), "i", "value"));
  source.define("FROM", source.integer(copy.from_offset));
  source.define("TO", source.integer(copy.to_offset));
  source.define("OUTER_FROM_STRIDE", source.integer(copy.axes[0].from_stride));
  source.define("OUTER_TO_STRIDE", source.integer(copy.axes[0].to_stride));
  std::string axes;
  int64_t items = copy.axes[0].size;
  for (size_t axis = copy.axes.size() - 1; axis > 0; --axis) {
    axes += text("AXIS({}, ", source.integer(copy.axes[axis].size));
    axes += text("{}, ", source.integer(copy.axes[axis].from_stride));
    axes += text("{}) ", source.integer(copy.axes[axis].to_stride));
    items *= copy.axes[axis].size;
  }
  source.define("INNER_AXES", axes);
  source.define("ITEMS", source.integer(items));
  return source.launch("copy", "copy", items, layer.preference.group_size);
}

}  // namespace

std::vector<Launch> write_rearrangement(const FusedLayer& layer) {
  std::vector<Launch> launches;
  for (ops::StridedCopy& copy : ops::copies_of(layer.node.op, layer.shapes.operands(layer.node),
                                               layer.shapes.outputs(layer.node))) {
    launches.push_back(write_copy(layer, std::move(copy)));
  }
  return launches;
}

Launch write_gather(const FusedLayer& layer, const op::Gather& op) {
  const Shape& shape = layer.input(0).shape;
  const Shape& indices = layer.input(1).shape;
  const int axis = ops::normalize_axis(op.axis, shape.rank());
  const int batch_rank = op.batch_dimensions + (op.batch_dimensions < 0 ? indices.rank() : 0);
  const int64_t inner = product(shape, axis + 1, shape.rank());
  const int64_t count = product(indices, batch_rank, indices.rank());
  KernelSource source(layer.is_float(), axis + 1 < shape.rank() ? layer.width() : 1);
  const std::string outer = text("at / {}", inner * count);
  const std::string index = source.load(layer.array(1), 1,
                                        text("{0} / {1} * {2} + at / {3} % {2}", outer,
                                             product(shape, batch_rank, axis), count, inner));
  define_finish(layer, source,
                source.load(layer.array(0), source.width(),
                            text("({0} * {1} + wrap_index({2}, {1})) * {3} + at % {3}", outer,
                                 shape[axis], index, inner)));
  return launch_over_result(layer, source, "map", "gather");
}

}  // namespace dunnock::opencl
