#pragma once

#include "runtime/program.hpp"

namespace dunnock::runtime {

/// How a program's values, nodes and workloads connect. Unlike ir::Links it is a few flat tables,
/// since a plan is revised when a model's weights have just pushed all else out of the caches.
class Wiring {
 public:
  explicit Wiring(const Program& program);

  /// ir::kNoNode for an input or a constant.
  [[nodiscard]] int producer(Value value) const { return at(value).producer; }
  /// True even once its elements have been freed.
  [[nodiscard]] bool is_constant(Value value) const { return at(value).number < 0; }
  /// Counts the values that nodes make, in order.
  [[nodiscard]] int number(Value value) const { return at(value).number; }
  /// In order, and once for each use.
  [[nodiscard]] std::span<const int> readers(Value value) const {
    return {readers_.data() + at(value).first_reader,
            readers_.data() + values_[ir::index_of(value) + 1].first_reader};
  }

  /// The last node of the workload that covers it, or else the node itself.
  [[nodiscard]] int owner(int node) const { return nodes_[node].owner; }
  /// How many values the earlier nodes make, and how many workloads end at one of those. `node` may
  /// be one past the last.
  [[nodiscard]] int values_before(int node) const { return nodes_[node].values_before; }
  [[nodiscard]] int workloads_before(int node) const { return nodes_[node].workloads_before; }

 private:
  struct OfValue {
    int producer = ir::kNoNode;
    int number = -1;
    int first_reader = 0;
  };
  struct OfNode {
    int owner = 0;
    int values_before = 0;
    int workloads_before = 0;
  };

  [[nodiscard]] const OfValue& at(Value value) const { return values_[ir::index_of(value)]; }

  std::vector<OfValue> values_;
  std::vector<OfNode> nodes_;
  std::vector<int> readers_;
};

}  // namespace dunnock::runtime
