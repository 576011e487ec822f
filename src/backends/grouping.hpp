#pragma once

// Fusion, for all back ends. A group is a node, its head, and the elementwise nodes that follow it,
// each the only reader of the one before. So the values within a group need never be stored, and
// it can run in the place of its last node. A back end says only which followers it can take.

#include <unordered_map>
#include <unordered_set>

#include "backends/backend.hpp"

namespace dunnock {

/// A partition's nodes that no group has taken yet. It needs only the graph to outlive it, so a
/// back end may keep it, and group a copy once the shapes are known.
class OpenNodes {
 public:
  /// Whether a back end can add `next` to a group that has these followers so far.
  using Accepts = std::function<bool(std::span<const int> followers, const ir::Node& next)>;

  explicit OpenNodes(const Partition& partition);

  [[nodiscard]] bool is_open(int node) const { return open_.contains(node); }
  /// The open node that makes the only use of one of the partition's results, or ir::kNoNode.
  [[nodiscard]] int sole_consumer(Value value) const;
  /// Those that read one of the partition's results, once for each use, whether or not they are
  /// open. It is empty if anything outside the partition reads it too.
  [[nodiscard]] std::span<const int> readers(Value value) const;
  /// The node that makes a value that has such readers, or ir::kNoNode.
  [[nodiscard]] int producer(Value value) const;
  /// The node that makes a value, if a group could hold both it and the value's reader.
  [[nodiscard]] int fusible_producer(Value value) const {
    return readers(value).size() == 1 ? producer(value) : ir::kNoNode;
  }
  /// The longest run of open elementwise nodes after `value`, offered to `accepts` in turn.
  [[nodiscard]] std::vector<int> followers(Value value, const Accepts& accepts) const;

  void take(int node) { open_.erase(node); }
  /// Takes an open node and its followers, and gives them in order.
  std::vector<int> take_group(int head, const Accepts& accepts);

 private:
  struct Edges {
    int producer = ir::kNoNode;
    std::vector<int> readers;
  };

  const ir::Graph* graph_;
  std::unordered_set<int> open_;
  /// Of the values that are made in the partition, and used only there.
  std::unordered_map<Value, Edges> edges_;
};

}  // namespace dunnock
