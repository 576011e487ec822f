// Several nodes that only move elements, one after another, become one. Their shapes must be
// static.

#include <algorithm>
#include <numeric>

#include "passes/match.hpp"
#include "passes/passes.hpp"
#include "passes/permutation.hpp"

namespace dunnock::passes {
namespace {

/// An axis of a view of the source, or a factor of one.
struct Factor {
  int64_t size = 1;
  int64_t stride = 0;
};

/// Deals factors, from the outermost, to a shape's axes. Nothing if an axis ends within a factor
/// that doesn't divide there.
std::optional<std::vector<std::vector<Factor>>> dealt(std::vector<Factor> factors,
                                                      const Shape& shape) {
  std::vector<std::vector<Factor>> axes(shape.rank());
  auto next = factors.begin();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    for (int64_t left = shape[axis]; left > 1;) {
      while (next->size == 1) ++next;
      const int64_t size = std::min(left, next->size);
      if (std::max(left, next->size) % size != 0) return std::nullopt;
      next->size /= size;
      left /= size;
      axes[axis].push_back({size, next->stride * next->size});
    }
  }
  return axes;
}

void append_factor(std::vector<Factor>& factors, Factor next) {
  if (!factors.empty() && factors.back().stride == next.size * next.stride) {
    factors.back() = {factors.back().size * next.size, next.stride};
  } else {
    factors.push_back(next);
  }
}

/// The factors of a Transpose's result, given its input's.
std::optional<std::vector<Factor>> transposed(const Rewriter& graph, const Node& node,
                                              const std::vector<Factor>& factors) {
  const auto permutation = permutation_of(graph.graph(), &node);
  const auto axes = dealt(factors, graph.shape(node.inputs[0]));
  if (!permutation || !axes) return std::nullopt;
  std::vector<Factor> result;
  for (const int64_t axis : *permutation) {
    for (const Factor factor : (*axes)[axis]) append_factor(result, factor);
  }
  return result;
}

bool has_fixed_elements(const Rewriter& graph, const Node& node) {
  const Shape from = graph.shape(node.inputs[0]);
  const Shape to = graph.shape(node.outputs[0]);
  return from.is_static() && to.is_static() && from.element_count() > 1 && to.element_count() > 1 &&
         !has_per_axis_operand(graph, node);
}

/// Follows a result's rows, which lie along its last axis, back through the nodes that move them.
class RowTrace {
 public:
  RowTrace(const Rewriter& graph, int64_t length) : graph_(graph), length_(length) {}

  /// Goes on to the node's input, if it only picks whole rows of that, and is its only reader.
  /// The node after that is then returned.
  const Node* follow(const Node& node) {
    if (node.inputs.empty() || node.outputs.size() != 1 || !has_fixed_elements(graph_, node)) {
      return nullptr;
    }
    const Shape to = graph_.shape(node.outputs[0]);
    Value input = node.inputs[0];
    int64_t readers = 1;
    if (graph_.shape(input)[-1] != length_ || to[-1] != length_) return nullptr;
    if (const auto permutation = permutation_of(graph_.graph(), &node)) {
      if (permutation->back() != to.rank() - 1) return nullptr;
      permute(*permutation, graph_.shape(input), to);
    } else if (const auto* concatenate = node.as<op::Concatenate>()) {
      const int axis = ops::normalize_axis(concatenate->axis, to.rank());
      if (!join(node, axis, input)) return nullptr;
      readers = std::ssize(node.inputs);
    } else if (const auto* gather = node.as<op::Gather>()) {
      const auto indices = graph_.graph().integers(node.inputs[1]);
      const Shape from = graph_.shape(input);
      if (gather->axis != 0 || gather->batch_dimensions != 0 || from.rank() != 2 ||
          to.rank() != 2 || !indices || std::ranges::min(*indices) < 0 ||
          std::ranges::max(*indices) >= from[0]) {
        return nullptr;
      }
      pick(*indices, 0, from, to);
    } else if (!is_reshape(&node)) {
      return nullptr;
    }
    source = input;
    return graph_.uses(input) == readers ? graph_.producer(input) : nullptr;
  }

  Value source = Value::None;
  /// The source's row for each of the result's. It is empty while they are in order.
  std::vector<int64_t> rows;
  int copies = 0;

 private:
  template <typename Function>
  void map(const Shape& to, const Function& function) {
    if (rows.empty()) {
      rows.resize(to.element_count() / length_);
      std::iota(rows.begin(), rows.end(), 0);
    }
    std::ranges::transform(rows, rows.begin(), function);
    ++copies;
  }

  void permute(const Permutation& permutation, const Shape& from, const Shape& to) {
    std::vector<int64_t> strides;
    for (const int64_t axis : permutation) {
      strides.push_back(product(from, static_cast<int>(axis) + 1, from.rank()) / length_);
    }
    map(to, [&](int64_t row) {
      int64_t found = 0;
      for (int axis = to.rank() - 2; axis >= 0; row /= to[axis--]) {
        found += row % to[axis] * strides[axis];
      }
      return found;
    });
  }

  void pick(const std::vector<int64_t>& indices, int axis, const Shape& from, const Shape& to) {
    const int64_t inner = product(to, axis + 1, to.rank() - 1);
    map(to, [&](int64_t row) {
      return (row / inner / to[axis] * from[axis] + indices[row / inner % to[axis]]) * inner +
             row % inner;
    });
  }

  /// For slices of one tensor along the axis, as a roll is written.
  bool join(const Node& node, int axis, Value& whole) {
    const Shape to = graph_.shape(node.outputs[0]);
    if (axis == to.rank() - 1) return false;
    std::vector<int64_t> indices;
    for (const Value part : node.inputs) {
      const std::optional<Piece> piece =
          made_only_by<op::Slice>(graph_, part) ? piece_of(graph_, part) : std::nullopt;
      if (!piece || piece->axis != axis || piece->step != 1 ||
          (part != node.inputs[0] && piece->whole != whole)) {
        return false;
      }
      whole = piece->whole;
      for (int64_t index = 0; index < piece->count; ++index) {
        indices.push_back(piece->start + index);
      }
    }
    if (!graph_.shape(whole).is_static() || std::ssize(indices) != to[axis]) return false;
    pick(indices, axis, graph_.shape(whole), to);
    // Slices are views only along the outermost axis.
    copies += product(to, 0, axis) > 1;
    return true;
  }

  const Rewriter& graph_;
  int64_t length_;
};

}  // namespace

Replacement merge_reshaped_transposes(Rewriter& graph, const Node& node) {
  if (node.as<op::Transpose>() == nullptr || graph.uses(node.inputs[0]) != 1) return {};
  const Node* view = graph.producer(node.inputs[0]);
  const Node* first =
      is_reshape(view) ? made_only_by<op::Transpose>(graph, view->inputs[0]) : nullptr;
  if (first == nullptr || !has_fixed_elements(graph, *first) || !has_fixed_elements(graph, node)) {
    return {};
  }
  auto factors = transposed(graph, *first, {{graph.shape(first->inputs[0]).element_count(), 1}});
  if (factors) factors = transposed(graph, node, *factors);
  if (!factors || std::ssize(*factors) > kMaxRank) return {};
  std::vector<int64_t> sizes(factors->size());
  Permutation permutation;
  for (const Factor factor : *factors) {
    permutation.push_back(std::ranges::count_if(
        *factors, [&](const Factor& other) { return other.stride > factor.stride; }));
    sizes[permutation.back()] = factor.size;
  }
  const std::vector<int64_t> result = dimensions_of(graph.shape(node.outputs[0]));
  return graph.term(first->inputs[0]).reshape_to(sizes).transpose(permutation).reshape_to(result);
}

Replacement gather_moved_rows(Rewriter& graph, const Node& node) {
  // An index is 8 bytes, which should be small beside its row, and beside the model.
  constexpr int64_t kLeastRowLength = 32;
  constexpr int64_t kMostRows = 1 << 16;
  // Far more than a roll along each axis and a cut into windows need.
  constexpr int kMostNodes = 16;
  if (node.as<op::Transpose>() == nullptr && node.as<op::Concatenate>() == nullptr) return {};
  const Shape shape = graph.shape(node.outputs[0]);
  if (!shape.is_static() || shape.rank() < 2 || shape[-1] < kLeastRowLength ||
      shape.element_count() / shape[-1] > kMostRows) {
    return {};
  }
  RowTrace trace(graph, shape[-1]);
  const Node* next = &node;
  for (int left = kMostNodes; left > 0 && next != nullptr; --left) next = trace.follow(*next);
  if (trace.copies < 2) return {};
  const Term rows = graph.term(trace.source).reshape_to({-1, shape[-1]});
  return graph.add(op::Gather{}, {rows, graph.integers(trace.rows)})
      .reshape_to(dimensions_of(shape));
}

}  // namespace dunnock::passes
