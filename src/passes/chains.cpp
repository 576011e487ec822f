#include <algorithm>

#include "core/types.hpp"
#include "passes/match.hpp"
#include "passes/passes.hpp"
#include "passes/permutation.hpp"

namespace dunnock::passes {
namespace {

Value add_slice(Rewriter& graph, Value x, const std::vector<Span>& spans) {
  std::vector<int64_t> starts;
  std::vector<int64_t> ends;
  std::vector<int64_t> axes;
  std::vector<int64_t> steps;
  for (int axis = 0; axis < std::ssize(spans); ++axis) {
    if (spans[axis] == Span{}) continue;
    starts.push_back(spans[axis].start);
    ends.push_back(spans[axis].end);
    axes.push_back(axis);
    steps.push_back(spans[axis].step);
  }
  if (axes.empty()) return x;
  return graph.add(op::Slice{}, {x, graph.integers(starts), graph.integers(ends),
                                 graph.integers(axes), graph.integers(steps)});
}

/// One span that takes what `second` takes of `first`, whatever the axis's size.
std::optional<Span> composed(const Span& first, const Span& second) {
  if (first == Span{}) return second;
  if (second == Span{}) return first;
  if (std::min({first.start, first.end, first.step, second.start, second.end, second.step}) < 0) {
    return std::nullopt;
  }
  const auto position = [&](int64_t index) {
    return index > (kEnd - first.start) / first.step ? kEnd : first.start + index * first.step;
  };
  const int64_t step = checked_multiply(first.step, second.step);
  if (step == 0) return std::nullopt;
  return Span{position(second.start), std::min(first.end, position(second.end)), step};
}

Replacement merge_slices(Rewriter& graph, const Node& node) {
  // A slice that has other readers is looked through too, as none of them may need it in the end.
  const Node* first = made_by<op::Slice>(graph, node.inputs[0]);
  if (first == nullptr) return {};
  auto spans = spans_of(graph, *first);
  const auto later = spans_of(graph, node);
  if (!spans || !later) return {};
  for (size_t axis = 0; axis < spans->size(); ++axis) {
    const auto both = composed((*spans)[axis], (*later)[axis]);
    if (!both) return {};
    (*spans)[axis] = *both;
  }
  return add_slice(graph, first->inputs[0], *spans);
}

/// A StridedSlice that steps forwards and keeps every axis is a Slice, which other rules know.
Replacement plain_slice(Rewriter& graph, const Node& node, const op::StridedSlice& slice) {
  const Shape shape = graph.shape(node.inputs[0]);
  const auto begin = graph.graph().integers(node.inputs[1]);
  const auto end = graph.graph().integers(node.inputs[2]);
  const auto strides = graph.graph().integers(node.inputs[3]);
  if ((slice.ellipsis_mask | slice.new_axis_mask | slice.shrink_axis_mask) != 0) return {};
  if (slice.end_is_length || !begin || !end || !strides) return {};
  if (std::ssize(*begin) > shape.rank() || !shape.has_rank()) return {};
  if (end->size() != begin->size() || strides->size() != begin->size()) return {};
  std::vector<Span> spans(begin->size());
  for (size_t i = 0; i < spans.size(); ++i) {
    if ((*strides)[i] <= 0) return {};
    spans[i] = {(slice.begin_mask >> i & 1) != 0 ? 0 : (*begin)[i],
                (slice.end_mask >> i & 1) != 0 ? kEnd : (*end)[i], (*strides)[i]};
  }
  return add_slice(graph, node.inputs[0], spans);
}

Replacement merge_reshapes(Rewriter& graph, const Node& node) {
  const Node* first = graph.producer(node.inputs[0]);
  if (!is_reshape(first) || has_per_axis_operand(graph, node)) return {};
  const Shape shape = graph.shape(node.outputs[0]);
  if (is_reshape_target(shape))
    return graph.term(first->inputs[0]).reshape_to(dimensions_of(shape));
  const auto* reshape = node.as<op::Reshape>();
  if (reshape == nullptr || reshape->zero_keeps_dimension) return {};
  return graph.add_on(node, first->inputs[0]);
}

Replacement merge_transposes(Rewriter& graph, const Node& node) {
  const Node* first = graph.producer(node.inputs[0]);
  const auto earlier = permutation_of(graph.graph(), first);
  const auto later = earlier ? permutation_of(graph.graph(), &node) : std::nullopt;
  if (!earlier || !later || earlier->size() != later->size()) return {};
  return graph.term(first->inputs[0]).transpose(permuted(*earlier, *later));
}

Replacement merge_clamps(Rewriter& graph, const Node& node) {
  const Node* first = made_only_by<op::Unary>(graph, node.inputs[0]);
  if (!is(first, op::UnaryKind::Clamp)) return {};
  const TensorInfo middle = graph.info(node.inputs[0]);
  if (!same_encoding(middle, graph.info(first->inputs[0])) ||
      !same_encoding(middle, graph.info(node.outputs[0]))) {
    return {};
  }
  const op::Unary& earlier = *first->as<op::Unary>();
  const op::Unary& later = *node.as<op::Unary>();
  const bool is_ordered = earlier.alpha <= earlier.beta && later.alpha <= later.beta;
  if (!is_ordered) return {};
  return graph.term(first->inputs[0])
      .unary(op::UnaryKind::Clamp, std::clamp(earlier.alpha, later.alpha, later.beta),
             std::clamp(earlier.beta, later.alpha, later.beta));
}

}  // namespace

Replacement merge_chains(Rewriter& graph, const Node& node) {
  if (is_reshape(&node)) return merge_reshapes(graph, node);
  if (node.as<op::Transpose>() != nullptr) return merge_transposes(graph, node);
  if (node.as<op::Slice>() != nullptr) return merge_slices(graph, node);
  if (const auto* slice = node.as<op::StridedSlice>()) return plain_slice(graph, node, *slice);
  if (is(&node, op::UnaryKind::Clamp)) return merge_clamps(graph, node);
  return {};
}

}  // namespace dunnock::passes
