#include "graph/graph.hpp"

#include <algorithm>

#include "core/elements.hpp"
#include "core/errors.hpp"
#include "core/types.hpp"

namespace dunnock::ir {

Value Graph::add_value(ValueData data) {
  values.push_back(std::move(data));
  return static_cast<Value>(values.size() - 1);
}

const Tensor* Graph::constant(Value value) const {
  if (value == Value::None) return nullptr;
  const std::optional<Tensor>& tensor = (*this)[value].constant;
  return tensor ? &*tensor : nullptr;
}

std::optional<std::vector<int64_t>> Graph::integers(Value value) const {
  const Tensor* tensor = constant(value);
  if (tensor == nullptr || is_float(tensor->type())) return std::nullopt;
  return read_integers(*tensor);
}

ops::Operands Graph::operands(const Node& node) const {
  std::vector<ops::Operand> found;
  found.reserve(node.inputs.size());
  for (const Value input : node.inputs) {
    found.push_back({input == Value::None ? nullptr : &(*this)[input].info, constant(input)});
  }
  return ops::Operands(std::move(found));
}

std::string describe(const Node& node) {
  const std::string op = ops::name_of(node.op);
  return node.name.empty() ? op : text("{} \"{}\"", op, node.name);
}

bool touches_state(const Node& node) {
  return node.as<op::ReadVariable>() != nullptr || node.as<op::WriteVariable>() != nullptr ||
         std::ranges::any_of(node.bodies, [](const Graph& body) {
           return std::ranges::any_of(body.nodes, touches_state);
         });
}

Links::Links(const Graph& graph)
    : producers_(graph.values.size(), kNoNode),
      consumers_(graph.values.size()),
      outputs_(graph.values.size()) {
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    for (const Value input : graph.nodes[index].inputs) {
      if (input != Value::None) consumers_[index_of(input)].push_back(index);
    }
    for (const Value output : graph.nodes[index].outputs) producers_[index_of(output)] = index;
  }
  for (const Value output : graph.outputs) outputs_[index_of(output)] = true;
}

}  // namespace dunnock::ir
