#pragma once

#include <optional>
#include <vector>

#include "graph/graph.hpp"

namespace dunnock::passes {

/// As Transpose takes it: result axis i is the input's axis permutation[i].
using Permutation = std::vector<int64_t>;

/// Nothing unless the node is a Transpose whose permutation is known. It takes null for a node.
std::optional<Permutation> permutation_of(const ir::Graph& graph, const ir::Node* node);

Permutation inverse(const Permutation& permutation);

/// The list's entries in the permutation's order. Of two permutations, the one that does both.
std::vector<int64_t> permuted(const std::vector<int64_t>& list, const Permutation& permutation);

/// Whether transposing a tensor of this shape moves only axes of size 1, and so no element.
bool moves_nothing(const Shape& shape, const Permutation& permutation);

}  // namespace dunnock::passes
