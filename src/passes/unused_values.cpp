#include "passes/passes.hpp"

namespace dunnock::passes {

void drop_unused_values(ir::Graph& graph) {
  std::vector<ir::ValueData> old_values = std::exchange(graph.values, {});
  std::vector<Value> numbers(old_values.size(), Value::None);
  const auto renumber = [&](std::vector<Value>& values) {
    for (Value& value : values) {
      if (value == Value::None) continue;
      Value& number = numbers[ir::index_of(value)];
      if (number == Value::None) {
        number = graph.add_value(std::move(old_values[ir::index_of(value)]));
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
}

}  // namespace dunnock::passes
