#include "passes/passes.hpp"

namespace dunnock::passes {

void drop_unused_values(ir::Graph& graph) {
  std::vector<Value> used;
  std::vector<Value> numbers(graph.values.size(), Value::None);
  const auto renumber = [&](std::vector<Value>& values) {
    for (Value& value : values) {
      if (value == Value::None) continue;
      Value& number = numbers[ir::index_of(value)];
      if (number == Value::None) {
        number = static_cast<Value>(used.size());
        used.push_back(value);
      }
      value = number;
    }
  };
  renumber(graph.inputs);
  for (Node& node : graph.nodes) {
    renumber(node.inputs);
    renumber(node.outputs);
  }
  renumber(graph.outputs);
  std::vector<ir::ValueData> kept;
  kept.reserve(used.size());
  for (const Value value : used) kept.push_back(std::move(graph[value]));
  graph.values = std::move(kept);
}

}  // namespace dunnock::passes
