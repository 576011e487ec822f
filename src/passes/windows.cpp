#include "passes/windows.hpp"

#include <array>

#include "ops/window.hpp"
#include "passes/match.hpp"

namespace dunnock::passes {

bool has_no_padding(const op::Window& window) {
  return window.padding == op::Padding::Explicit && all_are(window.pads_before, 0) &&
         all_are(window.pads_after, 0);
}

std::optional<op::Window> explicit_window(const Rewriter& graph, const Node& node) {
  const op::Convolution& convolution = *node.as<op::Convolution>();
  const Shape input = graph.shape(node.inputs[0]);
  const Shape weights = graph.shape(node.inputs[1]);
  if (!weights.is_static()) return std::nullopt;
  const size_t count = weights.rank() - 2;
  op::Window window = convolution.window;
  window.strides.resize(count, 1);
  window.dilations.resize(count, 1);
  window.pads_before.resize(count);
  window.pads_after.resize(count);
  if (std::exchange(window.padding, op::Padding::Explicit) == op::Padding::Explicit) return window;
  if (!input.is_static()) return std::nullopt;
  const ops::WindowGeometry geometry = ops::geometry_of(convolution, input, weights);
  const std::array axes{geometry.depth, geometry.height, geometry.width};
  for (size_t i = 0; i < count; ++i) {
    window.pads_before[i] = axes[axes.size() - count + i].pad_before;
    window.pads_after[i] = axes[axes.size() - count + i].pad_after;
  }
  return window;
}

}  // namespace dunnock::passes
