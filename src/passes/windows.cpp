// Padding and dilation that a model spells out in nodes of their own become a window's attributes.

#include <algorithm>
#include <limits>

#include "core/types.hpp"
#include "ops/window.hpp"
#include "passes/match.hpp"
#include "passes/passes.hpp"

namespace dunnock::passes {
namespace {

bool all_are(const std::vector<int64_t>& values, int64_t wanted) {
  return std::ranges::count(values, wanted) == std::ssize(values);
}

bool has_no_padding(const op::Window& window) {
  return window.padding == op::Padding::Explicit && all_are(window.pads_before, 0) &&
         all_are(window.pads_after, 0);
}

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

/// What a Pad fills with: the real value, or if it is quantised, something of that sign.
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
  op::Window& window = convolution.window;
  if (window.padding != op::Padding::Explicit) {
    const Shape input = graph.shape(node.inputs[0]);
    const Shape weights = graph.shape(node.inputs[1]);
    if (!input.is_static() || !weights.is_static()) return {};
    const ops::WindowGeometry geometry = ops::geometry_of(convolution, input, weights);
    const std::array axes{geometry.depth, geometry.height, geometry.width};
    window = {.strides = window.strides, .dilations = window.dilations};
    for (const ops::WindowAxis& axis : std::span(axes).last(pairs.size() / 2)) {
      window.pads_before.push_back(axis.pad_before);
      window.pads_after.push_back(axis.pad_after);
    }
  }
  add_pads(window, pairs);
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
  return *fill == -std::numeric_limits<double>::infinity() || (is_rectified && *fill <= 0);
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

/// Where a view of a sequence has put an axis of size 1, to make it an image: 1 or 2.
std::optional<int> added_axis(const Shape& sequence, const Shape& image) {
  if (sequence.rank() != 3 || image.rank() != 4 || !is_reshape_target(image)) return std::nullopt;
  if (image == Shape{sequence[0], 1, sequence[1], sequence[2]}) return 1;
  if (image == Shape{sequence[0], sequence[1], 1, sequence[2]}) return 2;
  return std::nullopt;
}

/// The nodes between a SpaceToBatch and a BatchToSpace.
struct Dilated {
  const Node* space_to_batch = nullptr;
  const Node* convolution = nullptr;
  const Node* activation = nullptr;
  std::optional<int> added_axis{};
};

std::optional<Dilated> match_dilated(const Rewriter& graph, Value result) {
  const auto sole_producer = [&](Value value) {
    return graph.uses(value) == 1 ? graph.producer(value) : nullptr;
  };
  Dilated found;
  const Node* view = sole_producer(result);
  Value value = is_reshape(view) ? view->inputs[0] : result;
  if (value != result) {
    found.added_axis = added_axis(graph.shape(result), graph.shape(value));
    if (!found.added_axis) return std::nullopt;
  }
  found.activation = made_only_by<op::Unary>(graph, value);
  if (found.activation != nullptr) value = found.activation->inputs[0];
  found.convolution = made_only_by<op::Convolution>(graph, value);
  if (found.convolution == nullptr) return std::nullopt;
  value = found.convolution->inputs[0];
  if (found.added_axis) {
    view = sole_producer(value);
    if (!is_reshape(view) ||
        added_axis(graph.shape(view->inputs[0]), graph.shape(value)) != found.added_axis) {
      return std::nullopt;
    }
    value = view->inputs[0];
  }
  found.space_to_batch = made_by<op::SpaceToBatch>(graph, value);
  if (found.space_to_batch == nullptr) return std::nullopt;
  return found;
}

}  // namespace

Replacement fold_padding(Rewriter& graph, const Node& node) {
  const bool is_pool = node.as<op::Pool>() != nullptr;
  if (!is_pool && node.as<op::Convolution>() == nullptr) return {};
  const Node* pad = made_by<op::Pad>(graph, node.inputs[0]);
  if (pad == nullptr || has_per_axis_operand(graph, *pad)) return {};
  const auto pairs = spatial_pads(graph, *pad);
  if (!pairs) return {};
  return is_pool ? pad_pool(graph, node, *pad, *pairs) : pad_convolution(graph, node, *pad, *pairs);
}

Replacement recognize_dilation(Rewriter& graph, const Node& node) {
  if (node.as<op::BatchToSpace>() == nullptr) return {};
  const auto found = match_dilated(graph, node.inputs[0]);
  if (!found) return {};
  op::Convolution convolution = *found->convolution->as<op::Convolution>();
  op::Window& window = convolution.window;
  // Dynamic quantisation goes image by image, so it would see other ranges.
  if (!has_no_padding(window) || !all_are(window.strides, 1) || !all_are(window.dilations, 1) ||
      convolution.dynamic_quantization != op::DynamicQuantization::None) {
    return {};
  }
  auto block = graph.graph().integers(node.inputs[1]);
  auto pads = graph.graph().integers(found->space_to_batch->inputs[2]);
  const auto crops = graph.graph().integers(node.inputs[2]);
  if (!block || !pads || !crops || pads->size() != crops->size()) return {};
  if (block != graph.graph().integers(found->space_to_batch->inputs[1])) return {};
  for (size_t i = 0; i < pads->size(); ++i) {
    if ((*crops)[i] < 0 || (*crops)[i] > (*pads)[i]) return {};
    (*pads)[i] -= (*crops)[i];
  }

  std::vector<Value> inputs = found->convolution->inputs;
  inputs[0] = found->space_to_batch->inputs[0];
  if (found->added_axis) {
    if (block->size() != 1) return {};
    inputs[0] = graph.unsqueeze(inputs[0], {*found->added_axis});
    block->insert(*found->added_axis == 1 ? block->begin() : block->end(), 1);
    pads->insert(*found->added_axis == 1 ? pads->begin() : pads->end(), 2, 0);
  }
  window = {.dilations = *block};
  add_pads(window, *pads);
  Value result = graph.add_like(*found->convolution, convolution, inputs).front();
  if (found->activation != nullptr) result = graph.add_on(*found->activation, result);
  return found->added_axis ? graph.squeeze(result, {*found->added_axis}) : result;
}

}  // namespace dunnock::passes
