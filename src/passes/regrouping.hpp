#pragma once

// How a reshape relates its input's axes to its output's, and so how a transpose can pass it.

#include <optional>
#include <vector>

#include "passes/permutation.hpp"

namespace dunnock::passes {

/// Runs of axes that hold the same elements before and after a reshape, as small as can be. Axes of
/// size 1 are in none.
struct Regrouping {
  struct Side {
    int rank = 0;
    std::vector<std::vector<int64_t>> groups{};
  };
  Side from{};
  Side to{};
};

/// Nothing unless the node is a reshape, and enough is known of its shapes.
std::optional<Regrouping> regrouping_of(const ir::Graph& graph, const ir::Node& node);

/// The order of the other side's axes that lays the elements out as `order` of this side's does.
/// Nothing if `order` breaks up a group.
std::optional<Permutation> order_across(const Regrouping::Side& side, const Permutation& order,
                                        const Regrouping::Side& other);

}  // namespace dunnock::passes
