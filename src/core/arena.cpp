#include "core/arena.hpp"

#include <algorithm>
#include <map>
#include <vector>

namespace dunnock {
namespace {

/// Finds the placed blocks that meet a lifetime, in time that follows their number.
class LifetimeIndex {
 public:
  explicit LifetimeIndex(int steps) : steps_(steps), tree_(2 * static_cast<size_t>(steps)) {}

  void insert(const ArenaBlock* block) {
    by_start_.emplace(block->first_step, block);
    int low = block->first_step + steps_;
    for (int end = block->last_step + steps_ + 1; low < end; low /= 2, end /= 2) {
      if (low % 2 == 1) tree_[low++].push_back(block);
      if (end % 2 == 1) tree_[--end].push_back(block);
    }
  }

  /// Those in use at the block's first step, and those that start later within it.
  void find(const ArenaBlock& block, std::vector<const ArenaBlock*>& found) const {
    found.clear();
    for (int node = block.first_step + steps_; node > 0; node /= 2) {
      found.insert(found.end(), tree_[node].begin(), tree_[node].end());
    }
    for (auto later = by_start_.upper_bound(block.first_step);
         later != by_start_.end() && later->first <= block.last_step; ++later) {
      found.push_back(later->second);
    }
  }

 private:
  int steps_;
  std::vector<std::vector<const ArenaBlock*>> tree_;  // A segment tree over the steps.
  std::multimap<int, const ArenaBlock*> by_start_;
};

}  // namespace

int64_t plan_arena(std::span<ArenaBlock> blocks, int64_t alignment) {
  std::vector<ArenaBlock*> order;
  int steps = 0;
  for (ArenaBlock& block : blocks) {
    order.push_back(&block);
    steps = std::max(steps, block.last_step + 1);
  }
  std::ranges::stable_sort(order, std::greater(), &ArenaBlock::bytes);

  LifetimeIndex placed(steps);
  std::vector<const ArenaBlock*> neighbours;
  int64_t size = 0;
  for (ArenaBlock* block : order) {
    placed.find(*block, neighbours);
    std::ranges::sort(neighbours, {}, &ArenaBlock::offset);
    block->offset = 0;
    for (const ArenaBlock* neighbour : neighbours) {
      if (neighbour->offset - block->offset >= block->bytes) break;
      const int64_t end = checked_add(neighbour->offset + neighbour->bytes, alignment - 1);
      block->offset = std::max(block->offset, end / alignment * alignment);
    }
    size = std::max(size, checked_add(block->offset, block->bytes));
    placed.insert(block);
  }
  return size;
}

}  // namespace dunnock
