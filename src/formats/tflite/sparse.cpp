#include <algorithm>
#include <numeric>

#include "core/errors.hpp"
#include "core/memory.hpp"
#include "formats/tflite/storage.hpp"

namespace dunnock::tflite {
namespace {

struct Level {
  bool compressed = false;
  int64_t size = 0;
  int64_t stride = 0;  ///< In the dense tensor's elements.
  std::span<const int64_t> offsets{};
  std::span<const int64_t> indices{};
};

std::vector<Level> levels_of(const Sparsity& sparsity, const Shape& shape) {
  const std::vector<int>& order = sparsity.order;
  const std::vector<int>& blocked = sparsity.blocked_axes;
  const int rank = shape.rank();
  std::vector<int> axes(rank + std::min<size_t>(blocked.size(), rank));
  std::iota(axes.begin(), axes.end(), 0);
  if (order.size() != rank + blocked.size() || sparsity.levels.size() != order.size() ||
      !std::ranges::is_permutation(order, axes)) {
    invalid("its sparse form doesn't visit each of its {} axes once", axes.size());
  }
  std::vector<Level> by_axis(axes.size());
  for (int64_t axis = rank - 1, stride = 1; axis >= 0; stride *= shape[axis], --axis) {
    by_axis[axis] = {.size = shape[axis], .stride = stride};
  }
  for (size_t position = 0; position < order.size(); ++position) {
    if (order[position] < rank) continue;
    const int axis = blocked[order[position] - rank];
    const int64_t side = sparsity.levels[position].size;
    if (axis < 0 || axis >= rank || side < 1 || by_axis[axis].size % side != 0) {
      invalid("sparse blocks of {} don't divide axis {} of {}", side, axis, to_string(shape));
    }
    by_axis[order[position]] = {.size = side, .stride = by_axis[axis].stride};
    by_axis[axis].size /= side;
    by_axis[axis].stride *= side;
  }
  std::vector<Level> levels;
  for (size_t position = 0; position < order.size(); ++position) {
    const SparseLevel& from = sparsity.levels[position];
    Level& level = levels.emplace_back(by_axis[order[position]]);
    level.compressed = from.compressed;
    level.offsets = from.offsets;
    level.indices = from.indices;
  }
  return levels;
}

/// Checks that each level has children for all its parents, and gives the number of leaves.
int64_t count_leaves(const std::vector<Level>& levels) {
  int64_t count = 1;
  for (const Level& level : levels) {
    if (!level.compressed) {
      count = checked_multiply(count, level.size);
      continue;
    }
    const auto fits = [&](int64_t index) { return index >= 0 && index < level.size; };
    if (std::ssize(level.offsets) <= count || level.offsets[0] != 0 ||
        !std::ranges::is_sorted(level.offsets) ||
        level.offsets[count] > std::ssize(level.indices) ||
        !std::ranges::all_of(level.indices, fits)) {
      invalid("its sparse indices are out of range or out of order");
    }
    count = level.offsets[count];
  }
  return count;
}

void scatter(std::span<const Level> levels, int64_t parent, int64_t offset,
             const TensorView& stored, const Tensor& dense) {
  if (levels.empty()) {
    const size_t width = size_of(dense.type());
    copy_bytes(&dense.mutable_bytes()[offset * width], &stored.bytes()[parent * width], width);
    return;
  }
  const Level& level = levels.front();
  const int64_t first = level.compressed ? level.offsets[parent] : parent * level.size;
  const int64_t last = level.compressed ? level.offsets[parent + 1] : first + level.size;
  for (int64_t child = first; child < last; ++child) {
    const int64_t index = level.compressed ? level.indices[child] : child - first;
    scatter(levels.subspan(1), child, offset + index * level.stride, stored, dense);
  }
}

}  // namespace

Tensor densify(const Sparsity& sparsity, const Shape& shape, const TensorView& stored) {
  Tensor dense(stored.type(), shape);
  if (dense.bytes().empty()) return dense;
  const std::vector<Level> levels = levels_of(sparsity, shape);
  if (const int64_t count = count_leaves(levels); count > stored.shape().element_count()) {
    invalid("it has {} sparse indices but {} values", count, stored.shape().element_count());
  }
  scatter(levels, 0, 0, stored, dense);
  return dense;
}

}  // namespace dunnock::tflite
