#pragma once

// Which nodes the engine takes, and the model that each subset of them becomes.

#include <string>
#include <unordered_map>
#include <vector>

#include "partition.hpp"
#include "subgraph.hpp"

namespace dunnock::delegate {

class Selection {
 public:
  /// Maps the whole subgraph and places it on the back ends, once.
  Selection(Subgraph subgraph, const Options& options);

  /// LiteRT's indices.
  [[nodiscard]] std::vector<int> taken_nodes() const;
  /// A line for each operator and reason among the nodes that are left to LiteRT.
  [[nodiscard]] std::string describe_refusals() const;
  [[nodiscard]] size_t node_count() const { return refusals_.size(); }

  /// For a subset that LiteRT has made of taken nodes.
  [[nodiscard]] Piece piece_for(const litert::Subset& subset) const;

 private:
  [[nodiscard]] std::vector<int> with_derivations(std::span<const int> node_indices) const;

  Subgraph subgraph_;
  /// For each node of the view. Empty if it is taken.
  std::vector<std::string> refusals_;
  /// From LiteRT's index for a node to the view's.
  std::unordered_map<int, int> positions_;
  /// The taken node that derives a tensor from constants alone, as for float16 or sparse weights.
  /// Each piece does that for itself, so that its weights are constants wherever the cuts fall.
  std::unordered_map<int, int> derivers_;
  /// For each tensor: whether the caller, or a node that is left to LiteRT, reads it.
  std::vector<bool> is_read_by_litert_;
};

}  // namespace dunnock::delegate
