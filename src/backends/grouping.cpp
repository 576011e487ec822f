#include "backends/grouping.hpp"

#include <algorithm>

namespace dunnock {

OpenNodes::OpenNodes(const Partition& partition)
    : graph_(&partition.graph), open_(partition.nodes.begin(), partition.nodes.end()) {
  for (const int node : partition.nodes) {
    for (const Value output : graph_->nodes[node].outputs) {
      const std::vector<int>& readers = partition.links.consumers(output);
      if (!partition.links.is_output(output) &&
          std::ranges::all_of(readers, [&](int reader) { return is_open(reader); })) {
        edges_[output] = {node, readers};
      }
    }
  }
}

std::span<const int> OpenNodes::readers(Value value) const {
  const auto found = edges_.find(value);
  return found == edges_.end() ? std::span<const int>() : found->second.readers;
}

int OpenNodes::sole_consumer(Value value) const {
  const std::span<const int> all = readers(value);
  return all.size() == 1 && is_open(all[0]) ? all[0] : ir::kNoNode;
}

int OpenNodes::producer(Value value) const {
  return readers(value).empty() ? ir::kNoNode : edges_.at(value).producer;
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
