#include "backends/opencl/fused_layer.hpp"

#include <algorithm>

#include "ops/conversion.hpp"
#include "ops/rearrangement.hpp"

namespace dunnock::opencl {
namespace {

std::vector<IndexAxis> broadcast_axes(const FusedLayer& layer, Value operand, Value result) {
  const Shape& from = layer.shapes.info(operand).shape;
  const Shape& to = layer.shapes.info(result).shape;
  std::vector<IndexAxis> axes;
  int64_t stride = 1;
  bool is_dense = true;
  for (int axis = -1; axis >= -to.rank(); --axis) {
    if (layer.declared(result)[axis] == 1) continue;
    const bool repeats =
        -axis > from.rank() || layer.declared(operand)[axis] == 1 || from[axis] != to[axis];
    if (axes.empty() || axes.back().repeats != repeats)
      axes.push_back({1, stride, repeats, is_dense});
    axes.back().size *= to[axis];
    if (!repeats) stride *= to[axis];
    is_dense &= repeats;
  }
  std::ranges::reverse(axes);
  return axes;
}

}  // namespace

int FusedLayer::width() const {
  const auto allows = [&](const ir::Node* each) {
    return ops::is_view(each->op) ||
           (has_fours(each->outputs[0]) && has_vector_form(subgraph.graph, *each));
  };
  return allows(&node) && std::ranges::all_of(fused, allows) ? 4 : 1;
}

int64_t FusedLayer::group_size() const {
  // Smaller groups spread a small layer over more compute units.
  const int64_t usual = std::min(profile().group_size, 128);
  return std::min(choice % 3 == 0 ? usual : choice % 3 == 1 ? usual / 2 : usual * 2, largest_group);
}

Array FusedLayer::scratch(DeviceType element, int64_t count, bool is_exported) const {
  dispatch.scratch.push_back({indexable(count) * size_of(element), is_exported});
  return {element, nullptr, Array::kFirstScratch + 1 - static_cast<int>(dispatch.scratch.size())};
}

void write_layer(const FusedLayer& layer) {
  const Operator& op = layer.node.op;
  if (ops::is_rearrangement(op)) return write_rearrangement(layer);
  if (ops::is_elementwise(op)) return write_elementwise(layer);
  if (layer.weights != nullptr && layer.weights->format == Weights::Format::Depthwise) {
    return write_depthwise(layer);
  }
  if (ops::is_product(op)) return write_product(layer);
  std::visit(
      [&]<typename Op>(const Op& each) {
        if constexpr (HasWriter<Op>) write_operator(layer, each);
      },
      op);
}

int count_choices(const Device& device) {
  return 1 + std::max(static_cast<int>(tilings_for(device).size()),
                      count_attention_tiles(device.profile()));
}

void define_input(const FusedLayer& layer, KernelSource& source, std::string_view macro,
                  size_t input, int width) {
  std::string load = source.load(layer.array(input), width, "i");
  if (is_quantized(layer.input(input))) {
    load = text("({} - {})", load, source.integer(ops::encoding_of(layer.input(input)).zero_point));
  }
  source.define(text("{}(i)", macro), load);
}

std::string load_index(const FusedLayer& layer, KernelSource& source, size_t input,
                       std::string_view i) {
  source.include("indices");
  const Array& indices = layer.array(input);
  return text("index_of_{}({}, {})", name_of(indices.element), source.pointer(indices), i);
}

std::string fault_arguments(const FusedLayer& layer, KernelSource& source) {
  const std::string faults = source.pointer({}, true);
  layer.dispatch.names_its_head = true;
  return text("{}, {}", faults, source.integer(layer.dispatch.head));
}

std::string broadcast_index(const FusedLayer& layer, KernelSource& source, Value operand,
                            Value result, std::string_view at) {
  return strided_index(source, at, broadcast_axes(layer, operand, result));
}

std::string broadcast_load(const FusedLayer& layer, KernelSource& source, Value operand,
                           Value result) {
  const std::vector<IndexAxis> axes = broadcast_axes(layer, operand, result);
  const int width = axes.empty() || axes.back().repeats ? 1 : source.width();
  return source.load(layer.array_of(operand), width, strided_index(source, "at", axes));
}

bool is_whole(const FusedLayer& layer, Value operand, Value result) {
  return std::ranges::none_of(broadcast_axes(layer, operand, result), &IndexAxis::repeats);
}

void launch_items(const FusedLayer& layer, KernelSource& source, std::string_view file,
                  std::string label, int64_t items) {
  if (items == 0) return;
  source.define("COUNT", source.integer(indexable(items)));
  layer.add(source.launch(file, std::move(label), items, layer.group_size()));
}

void launch_finish(const FusedLayer& layer, KernelSource& source, std::string label) {
  source.define("BODY", "FINISH(0, item * WIDTH)");
  launch_items(layer, source, "map", std::move(label),
               layer.result().shape.element_count() / source.width());
}

}  // namespace dunnock::opencl
