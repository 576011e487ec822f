#include "passes/sizes.hpp"

#include <algorithm>
#include <memory>

#include "core/elements.hpp"
#include "core/errors.hpp"
#include "core/types.hpp"
#include "passes/match.hpp"

namespace dunnock::passes {
namespace {

constexpr size_t kMostViews = 8;

/// A target with which Reshape gives these sizes. A 0 in it keeps a dimension.
std::optional<ir::Integers> constant_target(const SizeList& from, const SizeList& to) {
  const auto open = std::ranges::count_if(to, [](Size size) { return !size.number(); });
  ir::Integers target;
  for (const Size size : to) {
    if (size == 0) return std::nullopt;
    const bool is_own = open > 1 && target.size() < from.size() && size == from[target.size()];
    target.push_back(size.number().value_or(is_own ? 0 : -1));
  }
  return std::ranges::count(target, -1) > 1 ? std::nullopt : std::optional(target);
}

}  // namespace

bool is_short_list(const TensorInfo& info) {
  const bool has_type =
      info.type == DataType::Int64 || info.type == DataType::Int32 || info.type == DataType::Bool;
  return has_type && !is_quantized(info) && info.shape.is_static() && info.shape.rank() <= 1 &&
         info.shape.element_count() <= kMaxRank;
}

SizeList reordered(const SizeList& sizes, const std::vector<int64_t>& permutation) {
  SizeList result(permutation.size());
  for (size_t i = 0; i < result.size(); ++i) result[i] = sizes[permutation[i]];
  return result;
}

SizeList padded_to(SizeList sizes, size_t rank) {
  if (sizes.size() < rank) sizes.insert(sizes.begin(), rank - sizes.size(), 1);
  return sizes;
}

Sizes::Sizes(Rewriter& graph) : graph_(graph), is_input_(graph.graph().values.size()) {
  for (const Value input : graph.graph().inputs) is_input_[ir::index_of(input)] = true;
}

bool Sizes::is_input(Value value) const {
  return ir::index_of(value) < is_input_.size() && is_input_[ir::index_of(value)];
}

const Node* Sizes::maker(Value value) const {
  if (const Node* node = graph_.producer(value)) return node;
  for (const Node& node : graph_.graph().nodes) {
    if (std::ranges::count(node.outputs, value) != 0) return &node;
  }
  return nullptr;
}

const Sizes::Facts& Sizes::facts(Value value) {
  if (const auto found = facts_.find(value); found != facts_.end()) return found->second;
  // A graph may be far deeper than the call stack.
  std::vector<Value> waiting{value};
  while (!waiting.empty()) {
    const Value next = waiting.back();
    if (facts_.contains(next)) {
      waiting.pop_back();
      continue;
    }
    const TensorInfo& info = graph_.graph()[next].info;
    const Node* node = info.shape.is_static() && !is_short_list(info) ? nullptr : maker(next);
    // Nothing is said of those, and they may have any number of inputs and outputs.
    if (node != nullptr && (ops::is_control(node->op) || node->as<op::Custom>())) node = nullptr;
    for (size_t i = 0; node != nullptr && i < node->inputs.size(); ++i) {
      const Value input = node->inputs[i];
      if (input != Value::None && !facts_.contains(input)) waiting.push_back(input);
    }
    if (waiting.back() == next) record(next, node);
  }
  return facts_.at(value);
}

void Sizes::follow(const Node& node) {
  if (node.outputs.size() == 1 && !ops::is_control(node.op) && !facts_.contains(node.outputs[0])) {
    record(node.outputs[0], &node);
  }
}

void Sizes::record(Value value, const Node* node) {
  const TensorInfo& info = graph_.graph()[value].info;
  Facts found;
  try {
    if (node != nullptr && is_short_list(info)) {
      found.entries = entries_after(graph_, *this, *node);
    } else if (node != nullptr && (value == node->outputs[0] || node->as<op::Split>())) {
      found.dimensions = dimensions_after(graph_, *this, *node);
    }
  } catch (const Error&) {
    found = {};  // The node will fail its run, if that comes.
  }
  const size_t rank = info.shape.has_rank() ? info.shape.rank() : 0;
  if (found.dimensions.size() != rank) found.dimensions.assign(rank, {});
  for (size_t axis = 0; axis < rank; ++axis) {
    Size& size = found.dimensions[axis];
    if (const int64_t known = info.shape[static_cast<int>(axis)]; known != kDynamic) size = known;
    if (!is_never_negative(size)) size = new_symbol();
  }
  if (is_short_list(info) && std::ssize(found.entries) != info.shape.element_count()) {
    found.entries.assign(info.shape.element_count(), {});
    if (const Tensor* tensor = graph_.tensor(value)) {
      std::ranges::copy(read_integers(*tensor), found.entries.begin());
    }
  }
  facts_[value] = std::move(found);
  offer_origins(value, is_input(value));
  if (node != nullptr && node->as<op::ShapeOf>() != nullptr) offer_origins(node->inputs[0], true);
}

bool Sizes::exists(const Origin& origin) const {
  return origin.tensor != Value::None &&
         (is_input(origin.tensor) || maker(origin.tensor) != nullptr);
}

void Sizes::offer_origins(Value tensor, bool is_read) {
  const SizeList& sizes = of(tensor);
  for (int axis = 0; axis < std::ssize(sizes); ++axis) {
    const auto symbol = symbol_of(sizes[axis]);
    if (!symbol) continue;
    Origin& origin = origins_[*symbol];
    if (!exists(origin) || (is_read && !origin.is_read)) origin = {tensor, axis, is_read};
  }
}

Term Sizes::symbol_term(int symbol, bool may_expand) {
  // The node that broadcasts may be one that is about to be dropped. This one has few elements.
  if (const SizeList operands = may_expand ? broadcast_of(symbol) : SizeList(); !operands.empty()) {
    Term line = graph_.scalar(DataType::Bool, 0);
    for (const Size operand : operands) line = line.broadcast_to(size_term(operand, false));
    return line.dimensions();
  }
  const Origin origin = origins_[symbol];
  if (!exists(origin)) unsupported("no tensor shows a size");
  return graph_.term(origin.tensor).dimension(origin.axis);
}

Term Sizes::size_term(Size size, bool may_expand) {
  if (!size.is_known()) unsupported("a size isn't known");
  Term sum = graph_.term(Value::None);
  for (const Summand& summand : formula_of(size)) {
    const bool has_factor = summand.factor != 1 || summand.symbols.empty();
    Term part = has_factor ? graph_.integers({summand.factor}) : graph_.term(Value::None);
    for (const int symbol : summand.symbols) {
      const Term next = symbol_term(symbol, may_expand);
      part = part ? part * next : next;
    }
    sum = sum ? sum + part : part;
  }
  return sum;
}

Term Sizes::list(const SizeList& sizes) {
  std::vector<Term> parts;
  parts.reserve(sizes.size());
  for (const Size size : sizes) parts.push_back(size_term(size, true));
  return parts.empty() ? graph_.integers({}) : concatenate(parts);
}

std::vector<Value> Sizes::viewed(Value x) const {
  std::vector<Value> values{x};
  while (values.size() < kMostViews) {
    const Node* node = maker(values.back());
    if (!is_reshape(node) || has_per_axis_operand(graph_, *node)) break;
    values.push_back(node->inputs[0]);
  }
  return values;
}

Value Sizes::plain_view(Value x, const SizeList& sizes) {
  std::vector<Value> sources = viewed(x);
  std::ranges::reverse(sources);
  for (const Value source : sources) {
    if (graph_.shape(source).has_rank() && of(source) == sizes) return source;
  }
  for (const Value source : sources) {
    if (const auto target = constant_target(of(source), sizes)) {
      return graph_.term(source).reshape(*target);
    }
  }
  return Value::None;
}

Term Sizes::view(Value x, const SizeList& sizes) {
  if (const Value plain = plain_view(x, sizes); plain != Value::None) return graph_.term(plain);
  const Term result = graph_.term(viewed(x).back()).reshape_to(list(sizes));
  for (int axis = 0; axis < std::ssize(sizes); ++axis) {
    if (const auto number = sizes[axis].number()) graph_.graph()[result].info.shape[axis] = *number;
  }
  return result;
}

Rule with_sizes(std::vector<SizedRule> rules) {
  return [rules = std::move(rules), sizes = std::shared_ptr<Sizes>()](Rewriter& graph,
                                                                      const Node& node) mutable {
    if (!sizes) sizes = std::make_shared<Sizes>(graph);
    for (const SizedRule& rule : rules) {
      if (Replacement replacement = rule(graph, *sizes, node)) return replacement;
    }
    return Replacement{};
  };
}

}  // namespace dunnock::passes
