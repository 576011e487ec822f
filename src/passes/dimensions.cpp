// Exporters compute a Reshape's target from ShapeOf even where most of it is fixed. This follows
// each entry of such a list, so that the fixed ones are known at load.

#include <algorithm>
#include <unordered_map>

#include "backends/ref/ref.hpp"
#include "core/elements.hpp"
#include "core/types.hpp"
#include "passes/match.hpp"
#include "passes/passes.hpp"

namespace dunnock::passes {
namespace {

/// A number, or else one dimension of a tensor, or else nothing that is known.
struct Entry {
  std::optional<int64_t> number{};
  Value tensor = Value::None;
  int axis = 0;
};
using Entries = std::vector<Entry>;

bool is_short_list(const TensorInfo& info) {
  return (info.type == DataType::Int64 || info.type == DataType::Int32) && !is_quantized(info) &&
         info.shape.is_static() && info.shape.rank() <= 1 && info.shape.element_count() <= kMaxRank;
}

class Dimensions {
 public:
  Replacement operator()(Rewriter& graph, const Node& node) {
    if (node.outputs.size() != 1) return {};
    if (node.as<op::Reshape>() != nullptr) {
      if (Replacement replacement = fix_target(graph, node)) return replacement;
    }
    if (!is_short_list(graph.graph()[node.outputs[0]].info)) return {};
    const Entries entries = follow(graph, node);
    if (entries.empty()) return {};
    if (std::ranges::any_of(entries, [](const Entry& entry) { return !entry.number; })) {
      lists_[node.outputs[0]] = entries;
      return {};
    }
    std::vector<int64_t> numbers;
    for (const Entry& entry : entries) numbers.push_back(entry.number.value_or(0));
    const Tensor tensor(graph.type(node.outputs[0]), graph.shape(node.outputs[0]));
    write_integers(numbers, tensor);
    return graph.constant(tensor);
  }

 private:
  /// Empty unless the value is a short list.
  [[nodiscard]] Entries entries_of(const Rewriter& graph, Value value) const {
    if (!is_short_list(graph.graph()[value].info)) return {};
    if (const auto found = lists_.find(value); found != lists_.end()) return found->second;
    Entries entries(graph.shape(value).element_count());
    if (const auto numbers = graph.graph().integers(value)) {
      for (size_t i = 0; i < entries.size(); ++i) entries[i].number = (*numbers)[i];
    }
    return entries;
  }

  /// Runs a node that picks from a list on the list's indices, to see what it picks.
  static Entries picked(const Rewriter& graph, const Node& node, const Entries& entries) {
    const ops::Operands given = graph.graph().operands(node);
    std::vector<ops::Operand> operands(given.begin(), given.end());
    std::vector<int64_t> indices(entries.size());
    for (int64_t i = 0; i < std::ssize(indices); ++i) indices[i] = i;
    const TensorInfo info{DataType::Int64, given[0]->shape};
    const TensorView view(info.shape, indices);
    operands[0] = {&info, &view};
    const auto is_known = [](const ops::Operand& input) { return !input || input.values; };
    if (!std::ranges::all_of(operands, is_known)) return {};
    Entries result;
    const Tensor chosen = ref::evaluate(node.op, ops::Operands(operands), nullptr).front();
    for (const int64_t index : chosen.values<int64_t>()) result.push_back(entries[index]);
    return result;
  }

  [[nodiscard]] Entries follow(const Rewriter& graph, const Node& node) const {
    if (node.input(0) == Value::None) return {};
    const Value x = node.inputs[0];
    Entries entries;
    if (node.as<op::ShapeOf>() != nullptr) {
      for (const int64_t size : graph.shape(x)) {
        const int axis = static_cast<int>(entries.size());
        entries.push_back(size == kDynamic ? Entry{std::nullopt, x, axis} : Entry{size});
      }
    } else if (node.as<op::Concatenate>() != nullptr) {
      for (const Value part : node.inputs) {
        const Entries more = entries_of(graph, part);
        entries.insert(entries.end(), more.begin(), more.end());
      }
    } else if (is_reshape(&node) || node.as<op::Cast>() != nullptr) {
      entries = entries_of(graph, x);
    } else if (lists_.contains(x) &&
               (node.as<op::Gather>() || node.as<op::Slice>() || node.as<op::StridedSlice>())) {
      entries = picked(graph, node, lists_.at(x));
    }
    const bool is_whole = std::ssize(entries) == graph.shape(node.outputs[0]).element_count();
    return is_whole ? entries : Entries{};
  }

  /// A constant target, if each unknown entry is the input's own dimension, or the only one.
  Replacement fix_target(Rewriter& graph, const Node& node) const {
    const auto found = lists_.find(node.inputs[1]);
    if (found == lists_.end()) return {};
    const Entries& entries = found->second;
    const auto is_free = [](const Entry& entry) { return entry.number.value_or(-1) <= 0; };
    const bool one_is_free = std::ranges::count_if(entries, is_free) == 1;
    std::vector<int64_t> target;
    for (const Entry& entry : entries) {
      const bool is_own = entry.tensor == node.inputs[0] && entry.axis == std::ssize(target);
      if (entry.number == 0 || (!entry.number && !is_own && !one_is_free)) return {};
      target.push_back(entry.number.value_or(one_is_free ? -1 : 0));
    }
    return graph.add(op::Reshape{!one_is_free}, {node.inputs[0], graph.integers(target)});
  }

  std::unordered_map<Value, Entries> lists_;
};

}  // namespace

Rule fold_dimensions() { return Dimensions(); }

}  // namespace dunnock::passes
