#include <algorithm>
#include <limits>

#include "core/types.hpp"
#include "passes/match.hpp"
#include "passes/passes.hpp"
#include "passes/windows.hpp"

namespace dunnock::passes {
namespace {

/// Adds pairs of pads, one for each spatial axis, to an explicit window's own.
void add_pads(op::Window& window, std::span<const int64_t> pairs) {
  const size_t axes = pairs.size() / 2;
  window.pads_before.resize(axes);
  window.pads_after.resize(axes);
  for (size_t axis = 0; axis < axes; ++axis) {
    window.pads_before[axis] = checked_add(window.pads_before[axis], pairs[2 * axis]);
    window.pads_after[axis] = checked_add(window.pads_after[axis], pairs[2 * axis + 1]);
  }
}

/// The pairs of a constant Pad that only grows spatial axes.
std::optional<std::vector<int64_t>> spatial_pads(const Rewriter& graph, const Node& pad) {
  const auto pairs = graph.graph().integers(pad.inputs[1]);
  if (pad.as<op::Pad>()->mode != op::PadMode::Constant || !pairs || pairs->size() < 6) {
    return std::nullopt;
  }
  if (std::ranges::min(*pairs) < 0) return std::nullopt;
  const size_t last = pairs->size() - 1;
  if (!all_are({(*pairs)[0], (*pairs)[1], (*pairs)[last - 1], (*pairs)[last]}, 0)) {
    return std::nullopt;
  }
  return std::vector(pairs->begin() + 2, pairs->end() - 2);
}

/// What a Pad fills with: the real value, or if it is quantised, its steps from the zero point.
std::optional<double> fill_of(const Rewriter& graph, const Node& pad) {
  if (pad.input(2) == Value::None) return 0;
  const auto stored = scalar_of(graph, pad.inputs[2]);
  const Quantization& quantization = graph.graph()[pad.inputs[0]].info.quantization;
  if (!stored || quantization.empty()) return stored;
  return *stored - quantization.zero_points[0];
}

Replacement pad_convolution(Rewriter& graph, const Node& node, const Node& pad,
                            const std::vector<int64_t>& pairs) {
  op::Convolution convolution = *node.as<op::Convolution>();
  if (fill_of(graph, pad) != 0) return {};
  const auto window = explicit_window(graph, node);
  if (!window) return {};
  convolution.window = *window;
  add_pads(convolution.window, pairs);
  std::vector<Value> inputs = node.inputs;
  inputs[0] = pad.inputs[0];
  return graph.add_like(node, convolution, inputs);
}

/// A maximum ignores its own padding. That is the same only if every window holds some of the
/// input, and none of the input is less than the fill.
bool maximum_ignores(const Rewriter& graph, const op::Pool& pool, const Node& pad,
                     const std::vector<int64_t>& pairs) {
  if (pool.indices || !all_are(pool.window.dilations, 1)) return false;
  const Shape shape = graph.shape(pad.inputs[0]);
  if (std::ranges::count(shape, 0) != 0) return false;
  for (size_t i = 0; i < pairs.size(); ++i) {
    if (pairs[i] >= pool.size[i / 2]) return false;
  }
  const auto fill = fill_of(graph, pad);
  if (!fill) return false;
  const Node* before = graph.producer(pad.inputs[0]);
  const bool is_rectified =
      is(before, op::UnaryKind::Clamp) &&
      std::min(before->as<op::Unary>()->alpha, before->as<op::Unary>()->beta) >= 0;
  const TensorInfo& info = graph.graph()[pad.inputs[0]].info;
  const double least = is_quantized(info) ? static_cast<double>(range_of(info.type).low) -
                                                info.quantization.zero_points[0]
                                          : -std::numeric_limits<double>::infinity();
  return *fill <= least || (is_rectified && *fill <= 0);
}

Replacement pad_pool(Rewriter& graph, const Node& node, const Node& pad,
                     const std::vector<int64_t>& pairs) {
  op::Pool pool = *node.as<op::Pool>();
  if (pool.ceil_mode || !has_no_padding(pool.window) || pool.size.size() * 2 != pairs.size()) {
    return {};
  }
  if (pool.kind == op::PoolKind::Average) {
    if (fill_of(graph, pad) != 0) return {};
    pool.count_padding = true;
  } else if (!maximum_ignores(graph, pool, pad, pairs)) {
    return {};
  }
  add_pads(pool.window, pairs);
  return graph.add_like(node, pool, {pad.inputs[0]});
}

}  // namespace

Replacement absorb_padding(Rewriter& graph, const Node& node) {
  const bool is_pool = node.as<op::Pool>() != nullptr;
  if (!is_pool && node.as<op::Convolution>() == nullptr) return {};
  const Node* pad = made_by<op::Pad>(graph, node.inputs[0]);
  if (pad == nullptr || has_per_axis_operand(graph, *pad)) return {};
  const auto pairs = spatial_pads(graph, *pad);
  if (!pairs) return {};
  return is_pool ? pad_pool(graph, node, *pad, *pairs) : pad_convolution(graph, node, *pad, *pairs);
}

}  // namespace dunnock::passes
