#include "formats/onnx/picture_channels.hpp"

#include <array>
#include <map>

namespace dunnock::onnx {
namespace {

/// For each of a value's axes, the input's axis that it comes from.
using Axes = std::array<int, 4>;

bool keeps_axes(const ir::Node& node) {
  return node.as<op::Unary>() || node.as<op::Binary>() || node.as<op::Cast>() ||
         node.as<op::Quantize>() || node.as<op::Dequantize>() || node.as<op::Resize>() ||
         node.as<op::Pad>() || node.as<op::Pool>();
}

}  // namespace

Shape picture_channels(const ir::Graph& graph, Value input) {
  Shape shape = graph[input].info.shape;
  if (!shape.has_rank()) shape = {kDynamic, kDynamic, kDynamic, kDynamic};
  if (shape.rank() != 4 || shape[1] != kDynamic || shape[3] != kDynamic) return Shape::unranked();
  Shape found = Shape::unranked();
  const auto set = [&](int axis, int64_t channels) {
    found = shape;
    found[axis] = channels;
    if (axis % 2 == 0 || (channels != 1 && channels != 3)) found = Shape::unranked();
  };
  std::map<Value, Axes> traced{{input, {0, 1, 2, 3}}};
  for (const ir::Node& node : graph.nodes) {
    auto from = traced.find(node.input(0));
    if (from == traced.end() && node.as<op::Binary>()) from = traced.find(node.input(1));
    if (from == traced.end() || node.outputs.empty()) continue;
    const Axes& axes = from->second;
    if (const auto* convolution = node.as<op::Convolution>()) {
      const Shape& weights = graph[node.inputs[1]].info.shape;
      if (weights.rank() == 4 && weights[3] <= 3 && convolution->groups <= 3)
        set(axes[3], weights[3] * convolution->groups);
      break;
    }
    // A pool takes any number of channels, so a convolution after it has the last word.
    if (node.as<op::Pool>()) set(axes[3], 3);
    if (keeps_axes(node)) traced[node.outputs[0]] = axes;
    if (!node.as<op::Transpose>() || node.input(1) == Value::None) continue;
    if (const auto order = graph.integers(node.inputs[1]); order && order->size() == axes.size()) {
      Axes& moved = traced[node.outputs[0]];
      for (size_t axis = 0; axis < axes.size(); ++axis)
        moved[axis] = axes[((*order)[axis] + 4) % 4];
    }
  }
  return found;
}

}  // namespace dunnock::onnx
