#include "backends/opencl/subgraph.hpp"

#include <algorithm>

namespace dunnock::opencl {
namespace {

bool holds(const Partition& partition, int node) {
  return std::ranges::binary_search(partition.nodes, node);
}

bool is_read_outside(const Partition& partition, Value value) {
  const auto needs_elements = [&](int reader) {
    // A ShapeOf among the partition's nodes is folded in the same plan.
    const bool is_folded = partition.graph.nodes[reader].as<op::ShapeOf>() != nullptr &&
                           reader < partition.nodes.back();
    return !holds(partition, reader) && !is_folded;
  };
  return partition.links.is_output(value) ||
         std::ranges::any_of(partition.links.consumers(value), needs_elements);
}

/// Whether the host needs this input even if it is a constant: to check a Gather's indices in each
/// run, or to copy out a view of it.
bool stays_on_host(const ir::Node& node, size_t input) {
  return ops::is_view(node.op) || (input == 1 && node.as<op::Gather>() != nullptr);
}

void add_inputs(const Partition& partition, int index, Subgraph& subgraph) {
  const Engine& engine = *subgraph.engine;
  const ir::Node& node = partition.graph.nodes[index];
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Value input = node.inputs[i];
    if (input == Value::None || ops::sizes_output(node.op, i)) continue;
    const Tensor* constant = partition.graph.constant(input);
    if (i == 1 && ops::has_weights(node.op)) {
      subgraph.weights[index] =
          pack_weights(engine.device, partition.graph, node, engine.fp16, partition.team);
    } else if (constant != nullptr && !stays_on_host(node, i)) {
      if (subgraph.constants.contains(input)) continue;
      subgraph.constants[input] = {element_of(constant->type()),
                                   engine.device.upload(constant->bytes())};
    } else if (!holds(partition, partition.links.producer(input)) &&
               std::ranges::find(subgraph.inputs, input) == subgraph.inputs.end()) {
      subgraph.inputs.push_back(input);
    }
  }
}

}  // namespace

DeviceType element_of(DataType type) {
  switch (type) {
    case DataType::Int8: return DeviceType::Char;
    case DataType::Bool:
    case DataType::UInt8: return DeviceType::UChar;
    case DataType::Int32: return DeviceType::Int;
    case DataType::Int64: return DeviceType::Long;
    default: return DeviceType::Float;
  }
}

Subgraph prepare_subgraph(const std::shared_ptr<const Engine>& engine, const Partition& partition) {
  Subgraph subgraph{engine,
                    partition.graph,
                    OpenNodes(partition),
                    {partition.nodes.begin(), partition.nodes.end()}};
  for (const int index : partition.nodes) {
    add_inputs(partition, index, subgraph);
    for (const Value output : partition.graph.nodes[index].outputs) {
      if (is_read_outside(partition, output)) subgraph.outputs.push_back(output);
    }
  }
  return subgraph;
}

}  // namespace dunnock::opencl
