// A convolution of an image whose blocks have been moved into its channels is a wider, strided
// convolution of the image itself, with the same arithmetic and no copy.

#include <algorithm>

#include "passes/match.hpp"
#include "passes/passes.hpp"
#include "passes/permutation.hpp"
#include "passes/windows.hpp"

namespace dunnock::passes {
namespace {

/// Space to depth, written as a concatenation of strided slices.
struct SlicedImage {
  Value image = Value::None;
  /// What makes the image channels-last.
  Permutation layout{0, 1, 2, 3};
  int64_t size = 1;
  /// For each place in a block, in row-major order, which of the parts holds it.
  std::vector<int64_t> parts{};
};

/// The place in a block that a slice takes, or -1 if it takes anything else.
int64_t place_of(const Rewriter& graph, const Node& slice, const SlicedImage& blocks) {
  const auto spans = spans_of(graph, slice);
  if (!spans || slice.inputs[0] != blocks.image) return -1;
  int64_t place = 0;
  for (int axis = 0; axis < 4; ++axis) {
    const Span span = (*spans)[blocks.layout[axis]];
    const int64_t size = graph.shape(blocks.image)[static_cast<int>(blocks.layout[axis])];
    const int64_t step = axis == 1 || axis == 2 ? blocks.size : 1;
    const bool reaches_end = size == kDynamic ? span.end == kEnd : span.end >= size;
    if (span.step != step || span.start < 0 || span.start >= step || !reaches_end) return -1;
    if (size % step != 0) return -1;
    place = place * step + span.start;
  }
  return place;
}

std::optional<SlicedImage> match_blocks(const Rewriter& graph, Value x) {
  SlicedImage blocks;
  const Node* transpose = made_only_by<op::Transpose>(graph, x);
  if (const auto permutation = permutation_of(graph.graph(), transpose)) {
    blocks.layout = *permutation;
    x = transpose->inputs[0];
  }
  const Node* whole = made_only_by<op::Concatenate>(graph, x);
  if (whole == nullptr || graph.shape(x).rank() != 4 ||
      ops::normalize_axis(whole->as<op::Concatenate>()->axis, 4) != blocks.layout[3]) {
    return std::nullopt;
  }
  const auto count = std::ssize(whole->inputs);
  while (blocks.size * blocks.size < count) ++blocks.size;
  blocks.parts.assign(blocks.size * blocks.size, -1);
  for (int64_t part = 0; part < count; ++part) {
    const Node* slice = made_by<op::Slice>(graph, whole->inputs[part]);
    if (slice == nullptr) return std::nullopt;
    if (part == 0) blocks.image = slice->inputs[0];
    const int64_t place = place_of(graph, *slice, blocks);
    if (place < 0) return std::nullopt;
    blocks.parts[place] = part;
  }
  if (std::ranges::count(blocks.parts, -1) != 0) return std::nullopt;
  return blocks;
}

}  // namespace

Replacement absorb_blocks(Rewriter& graph, const Node& node) {
  const auto* convolution = node.as<op::Convolution>();
  if (convolution == nullptr || convolution->groups != 1) return {};
  const auto blocks = match_blocks(graph, node.inputs[0]);
  auto window = blocks ? explicit_window(graph, node) : std::nullopt;
  if (!blocks || !window || !all_are(window->dilations, 1) || has_per_axis_operand(graph, node)) {
    return {};
  }
  const int64_t size = blocks->size;
  for (auto* list : {&window->strides, &window->pads_before, &window->pads_after}) {
    for (int64_t& entry : *list) entry = checked_multiply(entry, size);
  }
  const Shape shape = graph.shape(node.inputs[1]);
  Term weights =
      graph.term(node.inputs[1]).reshape_to({shape[0], shape[1], shape[2], size * size, -1});
  weights = graph.add(op::Gather{3}, {weights, graph.integers(blocks->parts)});
  weights = weights.reshape_to({shape[0], shape[1], shape[2], size, size, -1});
  weights = weights.transpose({0, 1, 3, 2, 4, 5});
  weights = weights.reshape_to({shape[0], shape[1] * size, shape[2] * size, -1});
  return graph.add_like(
      node, op::Convolution{*window, 1, convolution->dynamic_quantization},
      {graph.term(blocks->image).transpose(blocks->layout), weights, node.input(2)});
}

}  // namespace dunnock::passes
