#include "backends/grouping.hpp"

namespace dunnock {

OpenNodes::OpenNodes(const Partition& partition)
    : graph_(&partition.graph), open_(partition.nodes.begin(), partition.nodes.end()) {
  for (const int node : partition.nodes) {
    for (const Value output : graph_->nodes[node].outputs) {
      const int consumer = partition.links.sole_consumer(output);
      if (is_open(consumer)) edges_[output] = {node, consumer};
    }
  }
}

OpenNodes::Edge OpenNodes::edge_of(Value value) const {
  const auto found = edges_.find(value);
  return found == edges_.end() ? Edge{} : found->second;
}

int OpenNodes::sole_consumer(Value value) const {
  const int consumer = edge_of(value).consumer;
  return is_open(consumer) ? consumer : ir::kNoNode;
}

std::vector<int> OpenNodes::followers(Value value, const Accepts& accepts) const {
  std::vector<int> found;
  for (int next = 0; (next = sole_consumer(value)) != ir::kNoNode;) {
    const ir::Node& node = graph_->nodes[next];
    if (!ops::is_elementwise(node.op) || !accepts(found, node)) break;
    found.push_back(next);
    value = node.outputs[0];
  }
  return found;
}

std::vector<int> OpenNodes::take_group(int head, const Accepts& accepts) {
  std::vector<int> group = followers(graph_->nodes[head].outputs[0], accepts);
  group.insert(group.begin(), head);
  for (const int node : group) take(node);
  return group;
}

}  // namespace dunnock
