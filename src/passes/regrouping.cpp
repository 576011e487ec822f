#include "passes/regrouping.hpp"

#include <algorithm>

#include "passes/match.hpp"

namespace dunnock::passes {
namespace {

std::vector<int64_t> larger_axes(const Shape& shape) {
  std::vector<int64_t> axes;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] != 1) axes.push_back(axis);
  }
  return axes;
}

}  // namespace

std::optional<Regrouping> regrouping_of(const ir::Graph& graph, const ir::Node& node) {
  if (!is_reshape(&node)) return std::nullopt;
  const Shape& from = graph[node.inputs[0]].info.shape;
  const Shape& to = graph[node.outputs[0]].info.shape;
  if (!from.has_rank() || !to.has_rank()) return std::nullopt;
  if (std::ranges::count(from, 0) + std::ranges::count(to, 0) != 0) return std::nullopt;
  // Squeeze and Unsqueeze keep every dimension. A Reshape may trade one dynamic one for another.
  const auto dynamic = std::ranges::count(from, kDynamic);
  if (dynamic != std::ranges::count(to, kDynamic)) return std::nullopt;
  if (dynamic > 1 && node.as<op::Reshape>() != nullptr) return std::nullopt;

  // A dynamic dimension counts as -1, so two products are equal only if both or neither hold it.
  Regrouping result{{from.rank()}, {to.rank()}};
  const std::vector<int64_t> inputs = larger_axes(from);
  const std::vector<int64_t> outputs = larger_axes(to);
  size_t input = 0;
  size_t output = 0;
  while (input < inputs.size() || output < outputs.size()) {
    std::vector<int64_t>& taken = result.from.groups.emplace_back();
    std::vector<int64_t>& given = result.to.groups.emplace_back();
    int64_t taken_count = 1;
    int64_t given_count = 1;
    do {
      const bool takes = taken.empty() || output == outputs.size() ||
                         (!given.empty() && input < inputs.size() &&
                          std::abs(taken_count) < std::abs(given_count));
      if (takes && input == inputs.size()) return std::nullopt;
      std::vector<int64_t>& group = takes ? taken : given;
      const auto axis =
          static_cast<int>(group.emplace_back(takes ? inputs[input++] : outputs[output++]));
      int64_t& count = takes ? taken_count : given_count;
      count = checked_multiply(count, takes ? from[axis] : to[axis]);
    } while (taken_count != given_count || given.empty());
  }
  return result;
}

std::optional<Permutation> order_across(const Regrouping::Side& side, const Permutation& order,
                                        const Regrouping::Side& other) {
  std::vector<int> group_of(side.rank, -1);
  for (int group = 0; group < std::ssize(side.groups); ++group) {
    for (const int64_t axis : side.groups[group]) group_of[axis] = group;
  }
  Permutation grouped = order;
  std::erase_if(grouped, [&](int64_t axis) { return group_of[axis] < 0; });

  Permutation result;
  for (auto next = grouped.begin(); next != grouped.end();) {
    const int group = group_of[*next];
    const std::vector<int64_t>& axes = side.groups[group];
    if (grouped.end() - next < std::ssize(axes) || !std::equal(axes.begin(), axes.end(), next)) {
      return std::nullopt;
    }
    next += std::ssize(axes);
    result.insert(result.end(), other.groups[group].begin(), other.groups[group].end());
  }
  // An axis of size 1 may go anywhere, so it follows the one that it follows now.
  for (int64_t axis = 0; axis < other.rank; ++axis) {
    if (std::ranges::count(result, axis) != 0) continue;
    result.insert(axis == 0 ? result.begin() : std::ranges::find(result, axis - 1) + 1, axis);
  }
  return result;
}

}  // namespace dunnock::passes
