#include "passes/rewriter.hpp"

#include <algorithm>
#include <limits>

#include "backends/ref/ref.hpp"
#include "core/types.hpp"
#include "dunnock/error.hpp"

namespace dunnock::passes {
namespace {

// Without a bound, merging a long chain would take quadratic time.
constexpr size_t kLongestMergedName = 2048;

/// The node limit is on what a model holds, and not on how often its nodes are rewritten.
Limits without_node_limit(Limits limits) {
  limits.nodes = std::numeric_limits<int64_t>::max();
  return limits;
}

/// Makes `shape` say all that `other` does, and gives whether that is news.
bool refine(Shape& shape, const Shape& other) {
  if (!other.has_rank() || !compatible(shape, other)) return false;
  const Shape before = shape;
  if (!shape.has_rank()) shape = other;
  for (int axis = 0; axis < shape.rank(); ++axis) shape[axis] = std::max(shape[axis], other[axis]);
  return shape != before;
}

/// Changes of layout and shape arithmetic vanish, rather than merge into another layer.
bool merges(const ir::Graph& graph, const Node& node) {
  return !ops::is_view(node.op) && node.as<op::Transpose>() == nullptr &&
         graph[node.outputs[0]].info.type != DataType::Int64;
}

}  // namespace

Rewriter::Rewriter(ir::Graph& graph, const Limits& limits, const Rule& tidy)
    : Emitter(graph, ref::evaluate, without_node_limit(limits)),
      tidy_(tidy),
      records_(graph.values.size()) {}

void Rewriter::sweep(ir::Graph& graph, const Limits& limits, ir::JumpsBeyond beyond,
                     const Rule& rule, const Rule& tidy) {
  Rewriter self(graph, limits, tidy);
  const std::vector<bool> before_jumps = ir::values_before_jumps(graph, beyond);
  for (size_t i = 0; i < before_jumps.size(); ++i) self.records_[i].feeds_jump = before_jumps[i];
  std::vector<Node> nodes = std::exchange(graph.nodes, {});
  for (const Node& node : nodes) self.count_uses(node.inputs);
  self.count_uses(graph.outputs);
  self.kept_.reserve(nodes.size());
  for (Node& node : nodes) self.visit(node, rule, false);
  self.resolve(graph.outputs);
  // Most sweeps change little, and a large graph is far from the cache, so nodes move only at need.
  const bool is_in_place = self.added_.empty();
  std::vector<Node> longer;
  if (!is_in_place) longer.resize(self.kept_.size());
  std::vector<Node>& to = is_in_place ? nodes : longer;
  auto next = to.begin();
  for (size_t index = 0; index < self.kept_.size(); ++index) {
    if (self.dropped_[index]) continue;
    if (&*next != self.kept_[index]) *next = std::move(*self.kept_[index]);
    ++next;
  }
  to.erase(next, to.end());
  graph.nodes = std::move(to);
}

const Node* Rewriter::producer(Value value) const {
  if (ir::index_of(value) >= records_.size()) return nullptr;
  const int index = records_[ir::index_of(value)].producer;
  return index == ir::kNoNode || dropped_[index] ? nullptr : kept_[index];
}

int64_t Rewriter::uses(Value value) const {
  return ir::index_of(value) < records_.size() ? records_[ir::index_of(value)].uses : 0;
}

bool Rewriter::feeds_jump(const Node& node) const {
  return !node.outputs.empty() && records_[ir::index_of(node.outputs[0])].feeds_jump;
}

std::vector<Value> Rewriter::add_like(const Node& node, const Operator& op,
                                      const std::vector<Value>& inputs) {
  const TensorInfo result = info(node.outputs[0]);
  return add_all(op, inputs, &result);
}

Value Rewriter::add_on(const Node& node, Value x) {
  std::vector<Value> inputs = node.inputs;
  inputs[0] = x;
  return add_like(node, node.op, inputs).front();
}

void Rewriter::infer_again(const Node& node) {
  if (node.as<op::Custom>() || node.as<op::ReadVariable>() || node.outputs.empty()) return;
  const auto outputs = ir::infer_outputs(graph(), node, &graph()[node.outputs[0]].info);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Value output = node.outputs[i];
    records_[ir::index_of(output)].is_news |= refine(graph()[output].info.shape, outputs[i].shape);
  }
}

void Rewriter::visit(Node& node, const Rule& rule, bool is_new) {
  resolve(node.inputs);
  if (is_dead(node)) {
    release(node.inputs);
    node = {};
    return;
  }
  const auto is_news = [&](Value input) {
    return input != Value::None && records_[ir::index_of(input)].is_news;
  };
  const auto is_open = [&](Value output) { return !graph()[output].info.shape.is_static(); };
  if (is_new || std::ranges::any_of(node.inputs, is_news) ||
      std::ranges::any_of(node.outputs, is_open)) {
    infer_again(node);
  }
  if (apply(rule, node) || apply(tidy_, node)) {
    node = {};
    return;
  }
  for (const Value output : node.outputs) {
    records_[ir::index_of(output)].producer = static_cast<int>(kept_.size());
  }
  kept_.push_back(&node);
  dropped_.push_back(false);
}

bool Rewriter::apply(const Rule& rule, const Node& node) {
  if (!rule) return false;
  const size_t first_new = graph().values.size();
  Replacement replacement;
  set_layer({});
  try {
    replacement = rule(*this, node);
  } catch (const Error&) {
    // The node may be a fold that fails, in a branch that never runs. If not, the run says why.
    replacement = {};
  }
  std::vector<Node> emitted = std::exchange(graph().nodes, {});
  if (!replacement) return false;

  records_.resize(graph().values.size());
  for (const Node& added : emitted) count_uses(added.inputs);
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const Value from = node.outputs[i];
    const Value to = replacement.values[i];
    records_[ir::index_of(from)].replacement = to;
    records_[ir::index_of(to)].uses += std::exchange(records_[ir::index_of(from)].uses, 0);
    records_[ir::index_of(to)].feeds_jump |= records_[ir::index_of(from)].feeds_jump;
    if (ir::index_of(to) >= first_new) refine(graph()[to].info.shape, graph()[from].info.shape);
    records_[ir::index_of(to)].is_news |= tensor(to) != nullptr || shape(to) != shape(from);
    if (graph()[to].name.empty()) graph()[to].name = std::move(graph()[from].name);
  }
  const std::vector<int> dropped = release(node.inputs);
  const std::string name = emitted.empty() ? "" : merged_name(dropped, node);
  if (emitted.empty() && !dropped.empty() && node.outputs.size() == 1 && merges(graph(), node)) {
    // It has cancelled the end of an earlier layer, whose rest now does the work of both.
    if (const Node* maker = producer(replacement.values[0]); maker && merges(graph(), *maker)) {
      const int index = records_[ir::index_of(replacement.values[0])].producer;
      kept_[index]->name = merged_name({index}, node);
    }
  }
  for (Node& added : emitted) {
    if (added.name.empty()) added.name = name;
    visit(added_.emplace_back(std::move(added)), {}, true);
  }
  return true;
}

void Rewriter::count_uses(const std::vector<Value>& values) {
  for (const Value value : values) {
    if (value != Value::None) ++records_[ir::index_of(value)].uses;
  }
}

void Rewriter::resolve(std::vector<Value>& values) const {
  for (Value& value : values) {
    while (value != Value::None && records_[ir::index_of(value)].replacement != Value::None) {
      value = records_[ir::index_of(value)].replacement;
    }
  }
}

bool Rewriter::is_dead(const Node& node) const {
  // A node without outputs can be there only for its effect.
  const auto is_unused = [&](Value output) { return uses(output) == 0; };
  return !node.outputs.empty() && std::ranges::all_of(node.outputs, is_unused) &&
         !ir::touches_state(node);
}

std::vector<int> Rewriter::release(std::vector<Value> values) {
  std::vector<int> dropped;
  while (!values.empty()) {
    const Value value = values.back();
    values.pop_back();
    if (value == Value::None || --records_[ir::index_of(value)].uses > 0) continue;
    graph()[value].constant.reset();
    if (const Node* node = producer(value); node != nullptr && is_dead(*node)) {
      dropped_[dropped.emplace_back(records_[ir::index_of(value)].producer)] = true;
      values.insert(values.end(), node->inputs.begin(), node->inputs.end());
    }
  }
  std::ranges::sort(dropped);
  return dropped;
}

std::string Rewriter::merged_name(const std::vector<int>& dropped, const Node& node) const {
  std::string joined = " + ";
  const auto append = [&](const std::string& name) {
    if (name.empty() || joined.size() > kLongestMergedName) return;
    if (joined.find(" + " + name + " + ") == std::string::npos) joined += name + " + ";
  };
  for (const int index : dropped) {
    if (merges(graph(), *kept_[index])) append(kept_[index]->name);
  }
  append(node.name);
  return joined.size() > 3 ? joined.substr(3, joined.size() - 6) : "";
}

}  // namespace dunnock::passes
