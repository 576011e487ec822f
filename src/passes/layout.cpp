// A node whose inputs are transposed can mostly work on their sources, and have its result
// transposed instead. That is done where it costs nothing, or where looking ahead shows a transpose
// for this one to cancel.

#include <algorithm>
#include <numeric>

#include "core/types.hpp"
#include "passes/match.hpp"
#include "passes/passes.hpp"
#include "passes/regrouping.hpp"

namespace dunnock::passes {
namespace {

/// How many of a node's first inputs have the axes of its outputs. 0 if it depends on their order.
size_t laid_out_inputs(const ir::Graph& graph, const Node& node) {
  if (is_elementwise(&node) || node.as<op::Concatenate>()) return node.inputs.size();
  if (const auto* reduce = node.as<op::Reduce>()) {
    // The order of a quantised product's factors decides its rounding.
    return reduce->keep_dimensions && reduce->kind != op::ReduceKind::Product ? 1 : 0;
  }
  if (const auto* reduce = node.as<op::ArgReduce>()) return reduce->keep_dimensions ? 1 : 0;
  if (const auto* gather = node.as<op::Gather>()) {
    return gather->batch_dimensions == 0 && graph[node.inputs[1]].info.shape.rank() == 1 ? 1 : 0;
  }
  if (const auto* bitcast = node.as<op::Bitcast>()) {
    return size_of(bitcast->type) == size_of(graph[node.inputs[0]].info.type) ? 1 : 0;
  }
  return node.as<op::Split>() || node.as<op::Slice>() || node.as<op::Pad>() ||
                 node.as<op::Tile>() || node.as<op::Resize>() || node.as<op::Softmax>()
             ? 1
             : 0;
}

/// Whether the node is as fast, and a transpose of its result as cheap, in the new layout.
bool is_indifferent(const Node& node, const Permutation& permutation) {
  if (const auto* softmax = node.as<op::Softmax>()) {
    const auto rank = static_cast<int>(permutation.size());
    return permutation[ops::normalize_axis(softmax->axis, rank)] == rank - 1;
  }
  return !node.as<op::Split>() && !node.as<op::Tile>() && !node.as<op::Gather>() &&
         !node.as<op::Dequantize>();
}

/// Makes the node's attributes and lists speak of the source's axes. False if they can't.
bool renumber_axes(Rewriter& graph, Node& node, const Permutation& permutation) {
  const auto rank = static_cast<int>(permutation.size());
  const auto renumber = [&](int& axis) {
    axis = static_cast<int>(permutation[ops::normalize_axis(axis, rank)]);
  };
  if (auto* concatenate = std::get_if<op::Concatenate>(&node.op)) renumber(concatenate->axis);
  if (auto* split = std::get_if<op::Split>(&node.op)) renumber(split->axis);
  if (auto* softmax = std::get_if<op::Softmax>(&node.op)) renumber(softmax->axis);
  if (auto* reduce = std::get_if<op::ArgReduce>(&node.op)) renumber(reduce->axis);
  if (auto* gather = std::get_if<op::Gather>(&node.op)) renumber(gather->axis);
  if (auto* resize = std::get_if<op::Resize>(&node.op)) {
    const bool was_sorted = std::ranges::is_sorted(resize->axes);
    std::ranges::for_each(resize->axes, renumber);
    // Axes are interpolated one after another, and a quantised result may show in which order.
    const bool keeps_bits = resize->interpolation == op::Interpolation::Nearest ||
                            !is_quantized(graph.info(node.inputs[0])) ||
                            (was_sorted && std::ranges::is_sorted(resize->axes));
    return !resize->axes.empty() && keeps_bits;
  }
  const auto pick = [&](Value list, Value indices) {
    return graph.add(op::Gather{}, {list, indices});
  };
  if (node.as<op::Pad>() || node.as<op::Tile>()) {
    node.inputs[1] = pick(node.inputs[1], graph.integers(inverse(permutation)));
  } else if (node.as<op::Reduce>() && node.input(1) != Value::None) {
    node.inputs[1] = pick(graph.integers(permutation), node.inputs[1]);
  } else if (node.as<op::Slice>() && node.input(3) != Value::None) {
    node.inputs[3] = pick(graph.integers(permutation), node.inputs[3]);
  } else if (node.as<op::Slice>()) {
    const int64_t count = graph.shape(node.inputs[1]).element_count();
    if (count < 0 || count > rank) return false;
    node.inputs.resize(std::max<size_t>(node.inputs.size(), 4), Value::None);
    node.inputs[3] = graph.integers({permutation.begin(), permutation.begin() + count});
  }
  return true;
}

/// The shape with leading axes of size 1, as broadcasting sees it.
Shape extended(const Shape& shape, int rank) {
  std::vector<int64_t> dimensions = dimensions_of(shape);
  dimensions.insert(dimensions.begin(), rank - shape.rank(), 1);
  return Shape(dimensions);
}

/// A view of x as `target`. With several dynamic dimensions, only axes of size 1 may differ.
Value add_view(Rewriter& graph, Value x, const Shape& target) {
  if (is_reshape_target(target)) return graph.term(x).reshape_to(dimensions_of(target));
  const auto unit_axes = [](const Shape& shape) {
    std::vector<int64_t> axes;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (shape[axis] == 1) axes.push_back(axis);
    }
    return axes;
  };
  if (const auto axes = unit_axes(graph.shape(x)); !axes.empty()) x = graph.term(x).squeeze(axes);
  const auto axes = unit_axes(target);
  return axes.empty() ? x : graph.term(x).unsqueeze(axes);
}

/// Whether a LayerNormalization of a transposed tensor makes the value, with or without views.
bool is_normalized_transpose(const Rewriter& graph, Value value) {
  const auto past_view = [&](Value x) {
    return is_reshape(graph.producer(x)) ? graph.producer(x)->inputs[0] : x;
  };
  const Node* node = made_by<op::LayerNormalization>(graph, past_view(value));
  return node != nullptr && node->input(1) == Value::None &&
         made_by<op::Transpose>(graph, past_view(node->inputs[0])) != nullptr;
}

/// Transposes that move elements, which a push would remove and add before a node.
struct Balance {
  int removed = 0;
  int added = 0;
};

class TransposePusher {
 public:
  /// Notes, from the outputs back, the first transpose that each value is on its way to.
  explicit TransposePusher(const ir::Graph& graph)
      : wanted_(graph.values.size()), is_windowed_(graph.values.size()) {
    for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
      if (node->as<op::Convolution>() || node->as<op::Pool>()) {
        is_windowed_[ir::index_of(node->inputs[0])] = true;
      }
      if (auto permutation = permutation_of(graph, &*node)) {
        wanted_[ir::index_of(node->inputs[0])] = *std::move(permutation);
        continue;
      }
      std::optional<Permutation> order = wanted_after(*node);
      if (!order) continue;
      size_t count = laid_out_inputs(graph, *node);
      if (const auto groups = regrouping_of(graph, *node)) {
        order = order_across(groups->to, *order, groups->from);
        count = 1;
      }
      for (size_t i = 0; order && i < count; ++i) {
        Permutation& wanted = wanted_[ir::index_of(node->inputs[i])];
        const int rank = graph[node->inputs[i]].info.shape.rank();
        if (wanted.empty() && rank == std::ssize(*order)) wanted = *order;
      }
    }
  }

  Replacement operator()(Rewriter& graph, const Node& node) const {
    const size_t count = is_reshape(&node) ? 1 : laid_out_inputs(graph.graph(), node);
    if (count == 0 || has_per_axis_operand(graph, node)) return {};
    if (is_reshape(&node)) return push_through_reshape(graph, node);
    // A transpose between a Pad and a window would keep the window from taking it in.
    if (node.as<op::Pad>() && is_windowed_[ir::index_of(node.outputs[0])]) return {};
    const auto permutation = choose(graph, node, count);
    if (!permutation || !pays(graph, node, count, *permutation)) return {};

    Node pushed = node;
    if (!renumber_axes(graph, pushed, *permutation)) return {};
    const auto rank = static_cast<int>(permutation->size());
    for (Value& input : std::span(pushed.inputs).first(count)) {
      const Shape shape = graph.shape(input);
      if (is_elementwise(&node) && shape.element_count() == 1) continue;
      std::vector<int64_t> missing(rank - shape.rank());
      std::iota(missing.begin(), missing.end(), 0);
      if (!missing.empty()) input = graph.term(input).unsqueeze(missing);
      input = graph.term(input).transpose(inverse(*permutation));
    }
    std::vector<Value> outputs = graph.add_like(node, pushed.op, pushed.inputs);
    for (Value& output : outputs) output = graph.term(output).transpose(*permutation);
    return outputs;
  }

 private:
  [[nodiscard]] std::optional<Permutation> wanted_after(const Node& node) const {
    for (const Value output : node.outputs) {
      if (!wanted_[ir::index_of(output)].empty()) return wanted_[ir::index_of(output)];
    }
    return std::nullopt;
  }

  /// The permutation to push: that of an input, by preference one whose elements it moves.
  [[nodiscard]] std::optional<Permutation> choose(const Rewriter& graph, const Node& node,
                                                  size_t count) const {
    const int rank = graph.shape(node.outputs[0]).rank();
    std::optional<Permutation> chosen;
    for (const Value input : std::span(node.inputs).first(count)) {
      if (!graph.shape(input).has_rank()) return std::nullopt;
      const Node* transpose = graph.producer(input);
      auto permutation = permutation_of(graph.graph(), transpose);
      if (!permutation || std::ssize(*permutation) != rank) continue;
      if (!moves_nothing(graph.shape(transpose->inputs[0]), *permutation)) return permutation;
      if (!chosen) chosen = std::move(permutation);
    }
    // A Pad has to come after the transpose, to be taken in by the window that follows.
    // So does what follows an instance normalisation, which can then run without its transposes.
    const bool pulls = node.as<op::Pad>() ||
                       std::ranges::any_of(std::span(node.inputs).first(count), [&](Value x) {
                         return is_elementwise(&node) && is_normalized_transpose(graph, x);
                       });
    const auto wanted = chosen || pulls ? wanted_after(node) : std::nullopt;
    return wanted && std::ssize(*wanted) == rank ? inverse(*wanted) : chosen;
  }

  static Balance balance(const Rewriter& graph, const Node& node, size_t count,
                         const Permutation& permutation) {
    Balance result;
    for (const Value input : std::span(node.inputs).first(count)) {
      if (graph.tensor(input) != nullptr) continue;
      Shape shape = extended(graph.shape(input), static_cast<int>(permutation.size()));
      Permutation needed = inverse(permutation);
      const Node* transpose = graph.producer(input);
      const auto own = permutation_of(graph.graph(), transpose);
      if (own && own->size() == needed.size()) {
        shape = graph.shape(transpose->inputs[0]);
        needed = permuted(*own, needed);
        if (graph.uses(input) == 1 && !moves_nothing(shape, *own)) ++result.removed;
      }
      if (!moves_nothing(shape, needed)) ++result.added;
    }
    return result;
  }

  [[nodiscard]] bool pays(const Rewriter& graph, const Node& node, size_t count,
                          const Permutation& permutation) const {
    const Balance before = balance(graph, node, count, permutation);
    bool moves = false;
    for (const Value output : node.outputs) {
      const Shape shape = graph.shape(output);
      if (shape.rank() != std::ssize(permutation)) return false;
      if (moves_nothing(shape, inverse(permutation))) continue;
      moves = true;
      const Permutation& wanted = wanted_[ir::index_of(output)];
      const Shape source(permuted(dimensions_of(shape), inverse(permutation)));
      if (wanted.size() == permutation.size() &&
          moves_nothing(source, permuted(permutation, wanted))) {
        return before.added <= before.removed + 1;
      }
    }
    return before.added == 0 &&
           (!moves || (before.removed > 0 && is_indifferent(node, permutation)));
  }

  /// Lays the result out as it is wanted later, or else as the transpose's source is.
  Replacement push_through_reshape(Rewriter& graph, const Node& node) const {
    const Value x = node.inputs[0];
    const auto permutation = permutation_of(graph.graph(), graph.producer(x));
    const auto groups = permutation ? regrouping_of(graph.graph(), node) : std::nullopt;
    if (!permutation || !groups) return {};
    std::optional<Permutation> after = wanted_after(node);
    if (after && std::ssize(*after) != groups->to.rank) return {};
    auto before = after ? order_across(groups->to, *after, groups->from) : std::nullopt;
    if (!before) {
      if (graph.uses(x) != 1) return {};
      before = inverse(*permutation);
      after = order_across(groups->from, *before, groups->to);
    }
    if (!after) return {};
    const Shape target(permuted(dimensions_of(graph.shape(node.outputs[0])), *after));
    return graph.term(add_view(graph, graph.term(x).transpose(*before), target))
        .transpose(inverse(*after));
  }

  /// Indexed by the values that the graph had before the sweep, and empty where none is wanted.
  std::vector<Permutation> wanted_;
  /// Likewise, whether a convolution or a pool reads the value.
  std::vector<bool> is_windowed_;
};

}  // namespace

Rule push_transposes(const ir::Graph& graph) { return TransposePusher(graph); }

Replacement look_past_transposes(Rewriter& graph, const Node& node) {
  const Node* transpose = node.as<op::ShapeOf>() ? graph.producer(node.inputs[0]) : nullptr;
  const auto permutation = permutation_of(graph.graph(), transpose);
  if (!permutation) return {};
  return graph.add(op::Gather{},
                   {graph.term(transpose->inputs[0]).dimensions(), graph.integers(*permutation)});
}

Replacement view_idle_transposes(Rewriter& graph, const Node& node) {
  const auto permutation = permutation_of(graph.graph(), &node);
  if (!permutation || has_per_axis_operand(graph, node)) return {};
  const Shape shape = graph.shape(node.inputs[0]);
  if (!moves_nothing(shape, *permutation)) return {};
  return add_view(graph, node.inputs[0], Shape(permuted(dimensions_of(shape), *permutation)));
}

}  // namespace dunnock::passes
