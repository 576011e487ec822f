#include "runtime/wiring.hpp"

namespace dunnock::runtime {

Wiring::Wiring(const Program& program)
    : values_(program.graph->values.size() + 1), nodes_(program.nodes.size() + 1) {
  const ir::Graph& graph = *program.graph;
  for (const Value input : graph.inputs) values_[ir::index_of(input)].number = 0;
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const std::vector<int>& covered = program.nodes[index].workload.nodes;
    nodes_[index].owner = index;
    for (const int node : covered) nodes_[node].owner = index;
    int number = nodes_[index].values_before;
    for (const Value output : graph.nodes[index].outputs) {
      values_[ir::index_of(output)].producer = index;
      values_[ir::index_of(output)].number = number++;
    }
    nodes_[index + 1].values_before = number;
    nodes_[index + 1].workloads_before = nodes_[index].workloads_before + (covered.empty() ? 0 : 1);
    for (const Value input : graph.nodes[index].inputs) {
      if (input != Value::None) ++values_[ir::index_of(input)].first_reader;
    }
  }
  // Each count becomes the end of the value's list, and filling that backwards leaves its start.
  int uses = 0;
  for (OfValue& value : values_) value.first_reader = uses += value.first_reader;
  readers_.resize(uses);
  for (int index = static_cast<int>(graph.nodes.size()) - 1; index >= 0; --index) {
    for (const Value input : graph.nodes[index].inputs) {
      if (input != Value::None) readers_[--values_[ir::index_of(input)].first_reader] = index;
    }
  }
}

}  // namespace dunnock::runtime
