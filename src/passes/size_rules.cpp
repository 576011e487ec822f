// What each operator does to sizes. Those that aren't here give new symbols.

#include <algorithm>
#include <utility>

#include "backends/ref/ref.hpp"
#include "ops/attention.hpp"
#include "passes/match.hpp"
#include "passes/permutation.hpp"
#include "passes/sizes.hpp"

namespace dunnock::passes {
namespace {

using SizeFunction = SizeArithmetic::Function;

SizeList broadcast_sizes(Sizes& sizes, SizeList left, SizeList right) {
  left = padded_to(std::move(left), right.size());
  right = padded_to(std::move(right), left.size());
  for (size_t i = 0; i < left.size(); ++i) left[i] = sizes.broadcast(left[i], right[i]);
  return left;
}

/// The one size that `known` lacks, if it holds as many elements as `all`.
Size missing_size(Sizes& sizes, SizeList all, const SizeList& known) {
  SizeList rest;
  for (const Size size : known) {
    if (const auto same = std::ranges::find(all, size); same != all.end()) {
      all.erase(same);
    } else if (size.is_known()) {
      rest.push_back(size);
    }
  }
  const SizeList counts{sizes.product(all), sizes.product(rest)};
  const Size exact = sizes.divide(counts[0], counts[1]);
  return exact.is_known() ? exact : sizes.symbol_for(SizeFunction::Quotient, counts);
}

/// One of a tensor's own sizes is taken to mean itself wherever a target has it, even where a 0
/// would keep another dimension. The tensor is empty then.
SizeList reshaped_sizes(Sizes& sizes, const Node& node) {
  const SizeList& from = sizes.of(node.inputs[0]);
  SizeList to = sizes.entries(node.inputs[1]);
  const bool keeps = node.as<op::Reshape>()->zero_keeps_dimension;
  // Beside a size that may be 0, only a -1 is sure to be whatever is left.
  const bool is_determined =
      std::ranges::count(to, Size(-1)) == 1 ||
      std::ranges::count_if(to, [](Size size) { return size.number().value_or(0) <= 0; }) == 1;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    Size& size = to[axis];
    if (!sizes.is_never_negative(size)) size = {};
    if (!keeps || axis >= from.size() || !size.is_known()) continue;
    if (size == 0) size = from[axis];
    if (!size.number() && !sizes.vanishes_with(size, from)) {
      size = sizes.symbol_for(SizeFunction::FirstUnlessZero, {size, from[axis]});
    }
  }
  const auto is_open = [](Size size) { return !size.is_known(); };
  if (is_determined && std::ranges::count_if(to, is_open) == 1) {
    *std::ranges::find_if(to, is_open) = missing_size(sizes, from, to);
  }
  return to;
}

SizeList sliced_sizes(const Rewriter& graph, Sizes& sizes, const Node& node) {
  SizeList result = sizes.of(node.inputs[0]);
  const auto spans = sized_spans_of(graph, sizes, node);
  if (!spans) return {};
  for (size_t axis = 0; axis < result.size(); ++axis) {
    const SizedSpan& span = (*spans)[axis];
    if (takes_all(sizes, span, result[axis])) continue;
    result[axis] =
        sizes.symbol_for(SizeFunction::Slice, {result[axis], span.start, span.end, span.step});
  }
  return result;
}

SizeList squeezed_sizes(const Rewriter& graph, const Node& node, SizeList x) {
  const bool adds = node.as<op::Unsqueeze>() != nullptr;
  if (node.input(1) == Value::None) return {};
  auto axes = axes_of(graph, node.inputs[1], adds ? node.outputs[0] : node.inputs[0]);
  if (!axes) return {};
  SizeList result;
  auto next = x.begin();
  for (int64_t axis = 0; axis < std::ssize(x) + (adds ? std::ssize(*axes) : 0); ++axis) {
    const bool is_listed = std::ranges::count(*axes, axis) != 0;
    if (adds && is_listed) {
      result.emplace_back(1);
    } else if (next != x.end()) {
      if (!is_listed) result.push_back(*next);
      ++next;
    }
  }
  return result;
}

SizeList product_sizes(Sizes& sizes, const op::MatMul& product, SizeList left, SizeList right) {
  if (left.size() < 2 || right.size() < 2) return {};
  const Size rows = left.end()[product.transpose_left ? -1 : -2];
  const Size columns = right.end()[product.transpose_right ? -2 : -1];
  left.resize(left.size() - 2);
  right.resize(right.size() - 2);
  SizeList result = broadcast_sizes(sizes, left, right);
  result.push_back(rows);
  result.push_back(columns);
  return result;
}

SizeList reduced_sizes(const Rewriter& graph, const Node& node, SizeList x) {
  auto axes = reduced_axes(graph, node);
  if (!axes) return {};
  std::ranges::reverse(*axes);
  for (const int64_t axis : *axes) {
    x[axis] = 1;
    if (!node.as<op::Reduce>()->keep_dimensions) x.erase(x.begin() + axis);
  }
  return x;
}

/// Runs a node that picks from a list on the list's indices, to see what it picks.
SizeList picked_entries(const Rewriter& graph, const Node& node, const SizeList& entries) {
  const ops::Operands given = graph.graph().operands(node);
  std::vector<ops::Operand> operands(given.begin(), given.end());
  const ir::Integers indices = ir::integers_from(0, std::ssize(entries));
  const TensorInfo info{DataType::Int64, given[0]->shape};
  const TensorView view(info.shape, indices);
  operands[0] = {&info, &view};
  const auto is_known = [](const ops::Operand& input) { return !input || input.values; };
  if (!std::ranges::all_of(operands, is_known)) return {};
  SizeList result;
  const Tensor chosen = ref::evaluate(node.op, ops::Operands(operands), nullptr).front();
  for (const int64_t index : chosen.values<int64_t>()) result.push_back(entries[index]);
  return result;
}

/// One entry of an elementwise node's result.
Size computed_entry(Sizes& sizes, const Node& node, const SizeList& operands) {
  using enum op::BinaryKind;
  if (is(&node, Add)) return sizes.add(operands[0], operands[1]);
  if (is(&node, Subtract)) return sizes.subtract(operands[0], operands[1]);
  if (is(&node, Multiply)) return sizes.multiply(operands[0], operands[1]);
  if ((is(&node, Divide) || is(&node, FloorDivide)) && operands[1].number()) {
    return sizes.divide(operands[0], operands[1]);
  }
  if (is(&node, op::UnaryKind::Negate)) return sizes.multiply(operands[0], -1);
  if (node.as<op::Select>() != nullptr && operands[0].number()) {
    return operands[operands[0] == 0 ? 2 : 1];
  }
  const auto* compare = node.as<op::Compare>();
  if (compare == nullptr || compare->kind != op::CompareKind::Equal) return {};
  const Size gap = sizes.subtract(operands[0], operands[1]);
  if (gap.number()) return gap == 0 ? 1 : 0;
  return sizes.is_never_negative(sizes.subtract(gap, 1)) ? 0 : Size();
}

}  // namespace

std::optional<std::vector<SizedSpan>> sized_spans_of(const Rewriter& graph, Sizes& sizes,
                                                     const Node& node) {
  const Shape shape = graph.shape(node.inputs[0]);
  const SizeList& starts = sizes.entries(node.inputs[1]);
  const SizeList& ends = sizes.entries(node.inputs[2]);
  const size_t count = starts.size();
  std::optional axes = ir::integers_from(0, std::ssize(starts));
  if (node.input(3) != Value::None) axes = axes_of(graph, node.inputs[3], node.inputs[0]);
  const SizeList steps =
      node.input(4) == Value::None ? SizeList(count, 1) : sizes.entries(node.inputs[4]);
  if (!shape.has_rank() || !axes || count == 0 || std::ssize(starts) > shape.rank() ||
      ends.size() != count || axes->size() != count || steps.size() != count) {
    return std::nullopt;
  }
  std::vector<SizedSpan> spans(shape.rank());
  for (size_t i = 0; i < count; ++i) spans[(*axes)[i]] = {starts[i], ends[i], steps[i]};
  return spans;
}

bool takes_all(Sizes& sizes, const SizedSpan& span, Size size) {
  return span.step == 1 && (span.start == 0 || sizes.add(span.start, size) == 0) &&
         (span.end == kEnd || sizes.is_never_negative(sizes.subtract(span.end, size)));
}

SizeList dimensions_after(const Rewriter& graph, Sizes& sizes, const Node& node) {
  const auto is_ranked = [&](Value x) { return x == Value::None || graph.shape(x).has_rank(); };
  if (node.input(0) == Value::None || !std::ranges::all_of(node.inputs, is_ranked)) return {};
  SizeList x = sizes.of(node.inputs[0]);
  const auto axis_at = [&](int axis) {
    return ops::normalize_axis(axis, static_cast<int>(x.size()));
  };

  if (is_elementwise(&node)) {
    for (const Value other : std::span(node.inputs).subspan(1)) {
      x = broadcast_sizes(sizes, std::move(x), sizes.of(other));
    }
    return x;
  }
  if (node.as<op::Softmax>() || node.as<op::LayerNormalization>() || node.as<op::Rotary>() ||
      node.as<op::CumulativeSum>() || node.as<op::ScatterNd>() || node.as<op::ScatterElements>()) {
    return x;
  }
  if (const auto permutation = permutation_of(graph.graph(), &node)) {
    return reordered(x, *permutation);
  }
  if (node.as<op::Reshape>()) return reshaped_sizes(sizes, node);
  if (is_reshape(&node)) return squeezed_sizes(graph, node, x);
  if (node.as<op::Slice>()) return sliced_sizes(graph, sizes, node);
  if (node.as<op::Reduce>()) return reduced_sizes(graph, node, x);
  if (node.as<op::GatherElements>()) return sizes.of(node.inputs[1]);
  if (const auto* product = node.as<op::MatMul>()) {
    return product_sizes(sizes, *product, x, sizes.of(node.inputs[1]));
  }
  if (node.as<op::Broadcast>() && is_short_list(graph.graph()[node.inputs[1]].info)) {
    return broadcast_sizes(sizes, x, sizes.entries(node.inputs[1]));
  }
  if (node.as<op::Range>()) {
    const auto entry = [&](size_t input) {
      const SizeList& entries = sizes.entries(node.inputs[input]);
      return entries.empty() ? Size() : entries[0];
    };
    return {entry(2) == 1 ? sizes.subtract(entry(1), entry(0)) : Size()};
  }
  if (x.empty()) return {};

  if (node.as<op::FullyConnected>() || node.as<op::PackedFullyConnected>()) {
    x.back() = {};
  } else if (node.as<op::Convolution>() || node.as<op::Pool>()) {
    std::fill(x.begin() + 1, x.end(), Size());
  } else if (const auto* attention = node.as<op::Attention>()) {
    const Value values = node.input(ops::attention_input::kValues);
    x[2] = sizes.subtract(x[2], sizes.multiply(attention->packed_key_heads, 2));
    if (values != Value::None) x[3] = sizes.of(values)[3];
  } else if (const auto* split = node.as<op::Split>()) {
    x[axis_at(split->axis)] = {};
  } else if (const auto* concatenate = node.as<op::Concatenate>()) {
    const int axis = axis_at(concatenate->axis);
    Size total = 0;
    for (const Value part : node.inputs) total = sizes.add(total, sizes.of(part)[axis]);
    // Any part would do. A cache's last is the one that follows from the queries' own source.
    x = sizes.of(node.inputs.back());
    x[axis] = total;
  } else if (node.as<op::Tile>() && sizes.entries(node.inputs[1]).size() == x.size()) {
    const SizeList& repeats = sizes.entries(node.inputs[1]);
    for (size_t i = 0; i < x.size(); ++i) x[i] = sizes.multiply(x[i], repeats[i]);
  } else if (const auto* gather = node.as<op::Gather>(); gather && gather->batch_dimensions == 0) {
    const SizeList& indices = sizes.of(node.inputs[1]);
    const int axis = axis_at(gather->axis);
    x.erase(x.begin() + axis);
    x.insert(x.begin() + axis, indices.begin(), indices.end());
  } else {
    return {};
  }
  return x;
}

SizeList entries_after(const Rewriter& graph, Sizes& sizes, const Node& node) {
  if (node.input(0) == Value::None) return {};
  if (node.as<op::ShapeOf>()) return sizes.of(node.inputs[0]);
  const SizeList& x = sizes.entries(node.inputs[0]);
  SizeList result;
  if (node.as<op::Concatenate>()) {
    for (const Value part : node.inputs) {
      const SizeList& more = sizes.entries(part);
      result.insert(result.end(), more.begin(), more.end());
    }
    return result;
  }
  if (x.empty()) return {};
  if (is_reshape(&node)) return x;
  if (node.as<op::Gather>() || node.as<op::Slice>() || node.as<op::StridedSlice>()) {
    return picked_entries(graph, node, x);
  }
  const DataType type = graph.type(node.outputs[0]);
  if (const auto* reduce = node.as<op::Reduce>()) {
    const bool multiplies = reduce->kind == op::ReduceKind::Product && type == DataType::Int64 &&
                            reduced_axes(graph, node) == ir::Integers{0};
    return multiplies ? SizeList{sizes.product(x)} : SizeList{};
  }
  if (!is_elementwise(&node)) return {};
  const bool converts = node.as<op::Cast>() != nullptr;
  if (type == DataType::Bool && node.as<op::Compare>() == nullptr) return {};
  for (int64_t i = 0; i < graph.shape(node.outputs[0]).element_count(); ++i) {
    SizeList operands;
    for (const Value input : node.inputs) {
      const SizeList& entries = sizes.entries(input);
      if (entries.empty()) return {};
      operands.push_back(entries[i % std::ssize(entries)]);
    }
    const Size entry = converts ? operands[0] : computed_entry(sizes, node, operands);
    // A size is taken to fit in 32 bits if the model puts it there, but a number may be meant to
    // wrap.
    const int64_t number = entry.number().value_or(0);
    result.push_back(type == DataType::Int32 && !std::in_range<int32_t>(number) ? Size() : entry);
  }
  return result;
}

}  // namespace dunnock::passes
