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

/// The statements with which an `item` does its part of a copy. It has so many axes whatever the
/// shapes, and its sizes and strides are arguments, so that most copies share a kernel.
std::string copy_statements(const FusedLayer& layer, KernelSource& source, ops::StridedCopy copy,
                            size_t rank) {
  const int width = source.width();
  ops::CopyAxis& inner = copy.axes.back();
  std::string load = "0";
  if (copy.input != ops::kZeroSource) {
    const int loaded = inner.from_stride == 0 ? 1 : width;
    load = source.load(layer.array(copy.input), loaded, "from");
  } else if (is_quantized(layer.result())) {
    load = source.integer(ops::encoding_of(layer.result()).zero_point);
  }
  inner = {inner.size / width, inner.from_stride * width, inner.to_stride * width};
  copy.axes.insert(copy.axes.begin(), rank - copy.axes.size(), {});
  std::string statements = text("int from = {}; ", source.integer(copy.from_offset));
  statements += text("int to = {}; int position; ", source.integer(copy.to_offset));
  for (size_t axis = rank; axis-- > 0;) {
    statements += axis == 0 ? "position = rest; "
                            : text("position = take_position(&rest, {}); ",
                                   source.size(copy.axes[axis].size));
    statements += text("from += position * {}; ", source.integer(copy.axes[axis].from_stride));
    statements += text("to += position * {}; ", source.integer(copy.axes[axis].to_stride));
  }
  load = text("(NUMBERS)({})", load);
  if (layer.node.outputs.size() == 1) return statements + text("FINISH({}, to);", load);
  return statements + source.store(layer.array_of(layer.node.outputs[copy.output]), "to", load) +
         ";";
}

void launch_copies(const FusedLayer& layer, std::span<const ops::StridedCopy> copies, int width,
                   size_t rank) {
  KernelSource source(layer.number(), width);
  if (layer.node.outputs.size() == 1) define_finish(layer, source, "value");
  std::string body = "int rest = item; ";
  int64_t total = 0;
  for (const ops::StridedCopy& copy : copies) {
    int64_t items = 1;
    for (const ops::CopyAxis& axis : copy.axes) items *= axis.size;
    total += items / width;
    const std::string count = source.integer(items / width);
    body += text("if (rest < {0}) {{ {1} return; }} rest -= {0}; ", count,
                 copy_statements(layer, source, copy, rank));
  }
  source.define("BODY", body);
  launch_items(layer, source, "map", "copy", total);
}

}  // namespace

void write_rearrangement(const FusedLayer& layer) {
  // Their arguments fit in one kernel's.
  constexpr size_t kMostAxes = 18;
  const std::vector<ops::StridedCopy> copies = ops::copies_of(
      layer.node.op, layer.shapes.operands(layer.node), layer.shapes.outputs(layer.node));
  const Shape& declared = layer.declared(layer.node.outputs[0]);
  size_t rank = declared.is_static() ? 1 : declared.rank();
  for (const ops::StridedCopy& copy : copies) rank = std::max(rank, copy.axes.size());
  rank = round_up(static_cast<int64_t>(rank), 3);
  const bool has_fours =
      layer.has_fours(layer.node.inputs[0]) && std::ranges::all_of(copies, moves_fours);
  const size_t at_once = std::clamp<size_t>(kMostAxes / rank, 1, layer.fused.empty() ? 4 : 2);
  for (size_t first = 0; first < copies.size(); first += at_once) {
    launch_copies(layer, std::span(copies).subspan(first, std::min(at_once, copies.size() - first)),
                  has_fours ? layer.width() : 1, rank);
  }
}

}  // namespace dunnock::opencl
