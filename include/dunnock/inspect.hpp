#pragma once

// What is in a model, and where each part of it runs.

#include <cstdint>
#include <string>
#include <vector>

#include "dunnock/model.hpp"

namespace dunnock {

struct InspectedNode : NodeInfo {
  /// A multiply-add is two operations. It is 0 where the shapes aren't known.
  std::int64_t operations = 0;
  /// The size of the constants that it reads.
  std::int64_t weight_bytes = 0;
};

/// A tensor's way from one node to another. A subgraph's inputs come from the node that owns it.
struct Edge {
  /// An index into the nodes, or -1 for the model's inputs.
  int from = -1;
  /// Which of that node's outputs, or of the model's inputs. It is -1 for a subgraph's input.
  int from_port = 0;
  /// An index into the nodes, or -1 for the model's outputs.
  int to = -1;
  int to_port = 0;
};

/// Nodes that follow each other on one back end.
struct PartitionInfo {
  /// As in NodeInfo.
  std::string backend{};
  /// Indices into the nodes.
  std::vector<int> nodes{};
  std::int64_t operations = 0;
};

struct OperatorCount {
  std::string op{};
  std::string backend{};
  int count = 0;
};

/// Nodes that have the operators of a pattern, such as GELU's, but weren't fused into one.
struct NearMiss {
  /// The last of them, as an index into the nodes.
  int node = 0;
  /// What they would have become.
  std::string pattern{};
  std::string reason{};
};

/// Later releases may add fields at the end of this and the structs above.
struct Inspection {
  std::vector<std::string> signatures{};
  std::vector<Port> inputs{};
  std::vector<Port> outputs{};
  /// Those of the optimised graph, as Model::nodes lists them.
  std::vector<InspectedNode> nodes{};
  std::vector<Edge> edges{};
  std::vector<PartitionInfo> partitions{};
  std::vector<OperatorCount> operators{};
  /// Whether every node has a back end.
  bool runnable = false;

  /// The size of the constants, before back ends pack them.
  std::int64_t weight_bytes = 0;
  /// The inputs' shapes for the figures below: an unknown batch counts as 1.
  std::vector<Shape> planned_shapes{};
  /// The arithmetic in one run, where a multiply-add is two operations.
  std::int64_t operations = 0;
  /// A session's working memory on the host, less its inputs and outputs.
  std::int64_t working_bytes = 0;
  /// How that memory is shared out.
  std::vector<MemoryBlock> memory{};
  /// False if those figures leave something out, or count a subgraph once however often it runs:
  /// what depends on unknown shapes, on the data, or on an operator that nothing can run.
  bool exact = false;

  /// In the order of their nodes.
  std::vector<NearMiss> near_misses{};
  Metadata metadata{};
};

/// What a load with these options would make of the network, even if it couldn't run.
DUNNOCK_API Inspection inspect(const Network& network, const Options& options = {});
DUNNOCK_API Inspection inspect(const Model& model);

}  // namespace dunnock
