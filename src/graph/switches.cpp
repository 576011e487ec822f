#include "graph/switches.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "core/errors.hpp"
#include "core/types.hpp"

namespace dunnock::ir {
namespace {

Node marked(const std::string& name, std::vector<Value> inputs) {
  return {.op = op::Custom{name}, .inputs = std::move(inputs), .refusal = "it isn't lowered"};
}

bool is_marked(const Node& node, std::string_view name) {
  return !node.refusal.empty() && node.as<op::Custom>()->name == name;
}

/// The predicates that must each have a certain value for something to be computed.
using Guard = std::set<std::pair<Value, bool>>;

/// The one predicate on which two guards disagree, with its value in the first.
std::pair<Value, bool> deciding_condition(const Guard& first, const Guard& second) {
  for (const auto& [predicate, holds] : first) {
    Guard opposite = first;
    opposite.erase({predicate, holds});
    opposite.insert({predicate, !holds});
    if (opposite == second) return {predicate, holds};
  }
  invalid(
      "a Merge's inputs must come from opposite branches of one predicate, and have any other "
      "Switches in common; merge inner branches first");
}

/// Gives each node's guard. Inputs are made to bypass Switches, and a Merge's inputs become its
/// predicate, its value if true and its value if false.
std::vector<Guard> trace_branches(Graph& graph) {
  std::vector<Guard> value_guards(graph.values.size());
  std::vector<Value> sources(graph.values.size());
  for (size_t i = 0; i < sources.size(); ++i) sources[i] = static_cast<Value>(i);
  std::vector<Guard> guards;
  for (Node& node : graph.nodes) {
    Guard& guard = guards.emplace_back();
    const std::vector<Value> given = node.inputs;
    for (Value& input : node.inputs) {
      if (input == Value::None) continue;
      guard.insert(value_guards[index_of(input)].begin(), value_guards[index_of(input)].end());
      input = sources[index_of(input)];
    }
    if (is_marked(node, "Merge")) {
      const auto [predicate, holds] =
          deciding_condition(value_guards[index_of(given[0])], value_guards[index_of(given[1])]);
      guard.erase({predicate, true});
      guard.erase({predicate, false});
      node.inputs = {predicate, node.inputs[holds ? 0 : 1], node.inputs[holds ? 1 : 0]};
    }
    for (const auto& [predicate, holds] : guard) {
      if (!guard.contains({predicate, !holds})) continue;
      invalid("{} reads both branches of a Switch, so it would never run", describe(node));
    }
    if (!guard.empty() && touches_state(node)) {
      invalid("{} touches a variable within a Switch's branch; merge first, or use add_if",
              describe(node));
    }
    for (const Value output : node.outputs) value_guards[index_of(output)] = guard;
    if (!is_marked(node, "Switch")) continue;
    for (const bool holds : {false, true}) {
      const Value output = node.outputs[holds ? 1 : 0];
      value_guards[index_of(output)].insert({node.inputs[1], holds});
      sources[index_of(output)] = node.inputs[0];
    }
  }
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    if (value_guards[index_of(graph.outputs[i])].empty()) continue;
    invalid("output {} is computed in only one branch of a Switch, and needs a Merge", i);
  }
  return guards;
}

/// Emits the graph's nodes anew, each at the outermost level at which its guard is met.
class SwitchLowering {
 public:
  explicit SwitchLowering(Graph& graph)
      : guards_(trace_branches(graph)),
        links_(graph),
        nodes_(std::exchange(graph.nodes, {})),
        emitted_(graph.values.size(), Value::None),
        emit_(graph) {}

  void lower() {
    std::vector<int> all(nodes_.size());
    std::iota(all.begin(), all.end(), 0);
    emit_level(all, {});
    emit_.graph().outputs = translated(emit_.graph().outputs);
  }

 private:
  [[nodiscard]] std::vector<Value> translated(std::vector<Value> values) const {
    for (Value& value : values) {
      if (value != Value::None && links_.producer(value) != kNoNode) {
        value = emitted_[index_of(value)];
      }
    }
    return values;
  }

  /// The nodes that the values depend on and that are yet to be emitted, in order.
  [[nodiscard]] std::vector<int> needed_for(std::vector<Value> values) const {
    std::set<int> needed;
    while (!values.empty()) {
      const Value value = values.back();
      values.pop_back();
      if (value == Value::None || emitted_[index_of(value)] != Value::None) continue;
      const int producer = links_.producer(value);
      if (producer == kNoNode || !needed.insert(producer).second) continue;
      values.insert(values.end(), nodes_[producer].inputs.begin(), nodes_[producer].inputs.end());
    }
    return {needed.begin(), needed.end()};
  }

  /// Merges wait until one of them is needed, so that those of one predicate share an If.
  void emit_level(const std::vector<int>& indices, const Guard& met) {
    std::vector<int> waiting;
    for (const int index : indices) {
      const Node& node = nodes_[index];
      if (is_marked(node, "Switch") || !std::ranges::includes(met, guards_[index])) continue;
      const bool is_merge = is_marked(node, "Merge");
      if (!waiting.empty()) {
        const std::vector<int> needed = needed_for(node.inputs);
        if (std::ranges::find_first_of(needed, waiting) != needed.end() ||
            (is_merge && node.inputs[0] != nodes_[waiting[0]].inputs[0])) {
          emit_if(std::exchange(waiting, {}), met);
        }
      }
      if (is_merge) {
        waiting.push_back(index);
      } else {
        emit_node(node);
      }
    }
    if (!waiting.empty()) emit_if(waiting, met);
  }

  void emit_node(const Node& node) {
    Node copy = node;
    copy.inputs = translated(node.inputs);
    std::vector<TensorInfo> infos;
    for (const Value output : node.outputs) infos.push_back(emit_.info(output));
    const std::vector<Value> outputs = emit_.add_declared(std::move(copy), infos);
    for (size_t i = 0; i < outputs.size(); ++i) emitted_[index_of(node.outputs[i])] = outputs[i];
  }

  void emit_if(const std::vector<int>& merges, const Guard& met) {
    const Value predicate = nodes_[merges[0]].inputs[0];
    const auto branch = [&](bool holds) {
      std::vector<Value> results;
      results.reserve(merges.size());
      for (const int merge : merges) results.push_back(nodes_[merge].inputs[holds ? 1 : 2]);
      const std::vector<int> needed = needed_for(results);
      Guard within = met;
      within.insert({predicate, holds});
      emit_level(needed, within);
      results = translated(results);
      for (const int index : needed) {
        for (const Value output : nodes_[index].outputs) emitted_[index_of(output)] = Value::None;
      }
      return results;
    };
    const std::vector<Value> outputs = emit_.add_if(
        translated({predicate})[0], [&] { return branch(true); }, [&] { return branch(false); });
    for (size_t i = 0; i < merges.size(); ++i) {
      emitted_[index_of(nodes_[merges[i]].outputs[0])] = outputs[i];
    }
  }

  std::vector<Guard> guards_;
  Links links_;
  std::vector<Node> nodes_;
  /// What now stands for each output of those nodes.
  std::vector<Value> emitted_;
  Emitter emit_;
};

}  // namespace

Branches add_switch(Emitter& emit, Value value, Value predicate) {
  const TensorInfo condition = emit.info(predicate);
  if (condition.type != DataType::Bool || condition.shape.element_count() > 1 ||
      condition.shape.element_count() == 0) {
    invalid("a Switch's predicate is one bool, and can't be {}", to_string(condition));
  }
  const std::vector<Value> outputs =
      emit.add_declared(marked("Switch", {value, predicate}), {emit.info(value), emit.info(value)});
  return {.if_false = outputs[0], .if_true = outputs[1]};
}

Value add_merge(Emitter& emit, Value first, Value second) {
  TensorInfo info = emit.info(first);
  const TensorInfo other = emit.info(second);
  if (!same_encoding(info, other) || !compatible(info.shape, other.shape)) {
    invalid("a Merge's inputs need one type, shape and quantisation, but are {} and {}",
            to_string(info), to_string(other));
  }
  info.shape = either(info.shape, other.shape);
  return emit.add_declared(marked("Merge", {first, second}), {info}).front();
}

void lower_switches(Graph& graph) {
  for (Node& node : graph.nodes) std::ranges::for_each(node.bodies, lower_switches);
  if (std::ranges::any_of(graph.nodes, [](const Node& node) { return !node.refusal.empty(); })) {
    SwitchLowering(graph).lower();
  }
}

}  // namespace dunnock::ir
