#include "passes/permutation.hpp"

#include <algorithm>
#include <bitset>
#include <numeric>

namespace dunnock::passes {

std::optional<Permutation> permutation_of(const ir::Graph& graph, const ir::Node* node) {
  if (node == nullptr || node->as<op::Transpose>() == nullptr) return std::nullopt;
  const Shape& shape = graph[node->inputs[0]].info.shape;
  if (!shape.has_rank()) return std::nullopt;
  if (node->input(1) == Value::None) {
    Permutation reversed(shape.rank());
    std::iota(reversed.rbegin(), reversed.rend(), 0);
    return reversed;
  }
  // Rewrites may have shown a list or a rank that the node's definition hasn't checked.
  auto permutation = graph.integers(node->inputs[1]);
  if (!permutation || std::ssize(*permutation) != shape.rank()) return std::nullopt;
  std::bitset<kMaxRank> seen;
  for (int64_t& axis : *permutation) {
    axis += axis < 0 ? shape.rank() : 0;
    if (axis < 0 || axis >= shape.rank() || seen[axis]) return std::nullopt;
    seen[axis] = true;
  }
  return permutation;
}

Permutation inverse(const Permutation& permutation) {
  Permutation result(permutation.size());
  for (int64_t axis = 0; axis < std::ssize(permutation); ++axis) result[permutation[axis]] = axis;
  return result;
}

std::vector<int64_t> permuted(const std::vector<int64_t>& list, const Permutation& permutation) {
  std::vector<int64_t> result = permutation;
  for (int64_t& entry : result) entry = list[entry];
  return result;
}

bool moves_nothing(const Shape& shape, const Permutation& permutation) {
  Permutation larger = permutation;
  std::erase_if(larger, [&](int64_t axis) { return shape[static_cast<int>(axis)] == 1; });
  return std::ranges::is_sorted(larger);
}

}  // namespace dunnock::passes
