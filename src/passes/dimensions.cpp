// Exporters compute shapes from ShapeOf even where most of one is fixed, and do so afresh in each
// layer. These rules use what can be proved of those sizes.

#include <algorithm>

#include "core/elements.hpp"
#include "passes/match.hpp"
#include "passes/passes.hpp"
#include "passes/permutation.hpp"

namespace dunnock::passes {
namespace {

constexpr size_t kMostFlattenedNodes = 4;

bool has_open_result(const Rewriter& graph, const Node& node) {
  const Shape shape = graph.shape(node.outputs[0]);
  return shape.has_rank() && !shape.is_static();
}

Value fold_list(Rewriter& graph, Sizes& sizes, const Node& node) {
  const Value list = node.outputs[0];
  ir::Integers numbers;
  for (const Size entry : sizes.entries(list)) {
    const auto number = entry.number();
    if (!number) return Value::None;
    numbers.push_back(*number);
  }
  if (numbers.empty()) return Value::None;
  const Tensor tensor(graph.type(list), graph.shape(list));
  write_integers(numbers, tensor);
  return graph.constant(tensor);
}

/// Makes the result's shape show the numbers in a computed target.
void show_fixed_entries(Rewriter& graph, Sizes& sizes, const Node& node) {
  Shape& shape = graph.graph()[node.outputs[0]].info.shape;
  const SizeList& target = sizes.entries(node.inputs[1]);
  const int64_t least = node.as<op::Reshape>() != nullptr ? 1 : 2;
  for (int axis = -1; axis >= -std::min<int64_t>(std::ssize(target), shape.rank()); --axis) {
    const int64_t number = target.end()[axis].number().value_or(0);
    if (number >= least && shape[axis] == kDynamic) shape[axis] = number;
  }
}

Value fix_target(Rewriter& graph, Sizes& sizes, const Node& node) {
  if (has_per_axis_operand(graph, node)) return Value::None;
  const Value x = node.inputs[0];
  const SizeList& wanted = sizes.of(node.outputs[0]);
  for (const Value source : sizes.viewed(x)) {
    if (graph.shape(source).has_rank() && sizes.of(source) == wanted) return source;
  }
  if (node.as<op::Reshape>() == nullptr) return Value::None;
  const Shape shape = graph.shape(node.outputs[0]);
  const auto is_open = [](Size size) { return !size.number(); };
  const bool shows_all =
      std::ranges::count_if(wanted, is_open) == std::ranges::count(shape, kDynamic);
  return graph.tensor(node.inputs[1]) != nullptr && shows_all ? Value::None
                                                              : sizes.plain_view(x, wanted);
}

bool is_whole_slice(const Rewriter& graph, Sizes& sizes, const Node& node) {
  const auto spans = sized_spans_of(graph, sizes, node);
  const auto is_whole = [&](const SizedSpan& span, Size size) {
    return takes_all(sizes, span, size);
  };
  return spans && std::ranges::equal(*spans, sizes.of(node.inputs[0]), is_whole);
}

/// The input whose leading axes the node leaves alone, and how many last axes it works on.
std::pair<Value, size_t> worked_rows(const Rewriter& graph, const Node& node) {
  if (has_per_axis_operand(graph, node) && !has_weights(&node)) return {Value::None, 0};
  if (const auto permutation = permutation_of(graph.graph(), &node)) {
    return {*permutation == Permutation{0, 2, 1} ? node.inputs[0] : Value::None, 2};
  }
  if (is(&node, op::BinaryKind::Add)) {
    for (const auto& [x, bias] : either_order(node)) {
      if (graph.shape(bias).rank() == 1 && broadcasts_into(graph.shape(bias), graph.shape(x))) {
        return {x, 1};
      }
    }
  }
  const auto* product = node.as<op::MatMul>();
  const auto* packed = node.as<op::PackedFullyConnected>();
  const bool multiplies =
      node.as<op::FullyConnected>() != nullptr || (packed && node.inputs.size() <= 5) ||
      (product && !product->transpose_left && graph.shape(node.inputs[1]).rank() == 2);
  return {multiplies ? node.inputs[0] : Value::None, 1};
}

}  // namespace

Replacement fold_dimensions(Rewriter& graph, Sizes& sizes, const Node& node) {
  if (node.outputs.size() != 1 || ops::is_control(node.op) || node.as<op::Custom>()) return {};
  if (is_short_list(graph.graph()[node.outputs[0]].info)) {
    sizes.follow(node);
    return fold_list(graph, sizes, node);
  }
  const bool cuts = node.as<op::Slice>() != nullptr;
  const bool stretches = node.as<op::Broadcast>() != nullptr;
  if ((!cuts && !stretches && !is_reshape(&node)) || !has_open_result(graph, node)) return {};
  const Value x = node.inputs[0];
  if (cuts) return is_whole_slice(graph, sizes, node) ? x : Value::None;
  if (stretches || node.as<op::Reshape>() != nullptr) show_fixed_entries(graph, sizes, node);
  sizes.follow(node);
  if (!stretches) return fix_target(graph, sizes, node);
  return sizes.of(x) == sizes.of(node.outputs[0]) ? x : Value::None;
}

Replacement undo_flattening(Rewriter& graph, Sizes& sizes, const Node& node) {
  if (node.as<op::Reshape>() == nullptr || has_per_axis_operand(graph, node)) return {};
  std::vector<std::pair<const Node*, Value>> steps;
  Value flat = node.inputs[0];
  size_t axes = 0;
  while (steps.size() < kMostFlattenedNodes && graph.uses(flat) == 1) {
    const Node* step = graph.producer(flat);
    if (step == nullptr) return {};
    const auto [rows, own_axes] = worked_rows(graph, *step);
    if (rows == Value::None) break;
    axes = std::max(axes, own_axes);
    steps.emplace_back(step, flat = rows);
  }
  if (steps.empty() || !is_reshape(graph.producer(flat))) return {};
  sizes.follow(node);
  SizeList wanted = sizes.of(node.outputs[0]);
  const SizeList& before = sizes.of(flat);
  const SizeList& after = sizes.of(node.inputs[0]);
  const auto last = static_cast<int64_t>(axes);
  if (before.size() != axes + 1 || wanted.size() <= before.size() || after.size() != axes + 1 ||
      !std::equal(after.end() - last, after.end(), wanted.end() - last)) {
    return {};
  }
  std::copy(before.end() - last, before.end(), wanted.end() - last);
  Term x = graph.term(sizes.plain_view(flat, wanted));
  if (!x) return {};
  std::ranges::reverse(steps);
  for (const auto& [step, rows] : steps) {
    if (step->as<op::Transpose>() != nullptr) {
      x = x.move_axis(-1, -2);
      continue;
    }
    std::vector<Value> inputs = step->inputs;
    *std::ranges::find(inputs, rows) = x;
    x = graph.term(graph.add_like(*step, step->op, inputs).front());
  }
  return x;
}

Replacement share_dimensions(Rewriter& graph, Sizes& sizes, const Node& node) {
  if (ops::is_control(node.op) || node.as<op::Custom>() != nullptr) return {};
  const auto is_followed = [&](Value list) {
    if (list == Value::None || graph.tensor(list) != nullptr) return false;
    if (!is_short_list(graph.graph()[list].info)) return false;
    const SizeList& entries = sizes.entries(list);
    return !entries.empty() && std::ranges::all_of(entries, &Size::is_known);
  };
  if (std::ranges::none_of(node.inputs, is_followed)) return {};
  sizes.follow(node);
  if (node.outputs.size() == 1 && is_followed(node.outputs[0])) return {};
  std::vector<Value> inputs = node.inputs;
  for (Value& input : inputs) {
    if (!is_followed(input)) continue;
    const Term list = sizes.list(sizes.entries(input)).cast(graph.type(input));
    input = graph.shape(input).rank() == 0 ? list.reshape({}) : list;
  }
  return graph.add_like(node, node.op, inputs);
}

}  // namespace dunnock::passes
