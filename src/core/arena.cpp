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
  std::vector<std::vector<const ArenaBlock*>> tree_;  // A binary tree of ranges of steps.
  std::multimap<int, const ArenaBlock*> by_start_;
};

int64_t aligned(int64_t offset, int64_t alignment) {
  return checked_add(offset, alignment - 1) / alignment * alignment;
}

/// Places blocks above `size` in order of time, each where one of like size has ended. This packs
/// less tightly, but its time doesn't depend on how many are in use at once.
int64_t place_by_reuse(std::span<ArenaBlock*> blocks, int64_t size, int64_t alignment) {
  struct Place {
    int64_t bytes;
    int64_t offset;
  };
  std::ranges::stable_sort(blocks, {}, &ArenaBlock::first_step);
  std::multimap<int, Place> busy_until;
  std::multimap<int64_t, Place> idle;
  for (ArenaBlock* block : blocks) {
    while (!busy_until.empty() && busy_until.begin()->first < block->first_step) {
      const Place freed = busy_until.extract(busy_until.begin()).mapped();
      idle.emplace(freed.bytes, freed);
    }
    Place place{block->bytes, aligned(size, alignment)};
    if (const auto fit = idle.lower_bound(block->bytes); fit != idle.end()) {
      place = idle.extract(fit).mapped();
    }
    block->offset = place.offset;
    size = std::max(size, checked_add(place.offset, place.bytes));
    busy_until.emplace(block->last_step, place);
  }
  return size;
}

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
  // Real models' blocks meet a few dozen others each.
  int64_t meetings_left = (1 << 20) + 64 * std::ssize(blocks);
  for (size_t index = 0; index < order.size(); ++index) {
    if (meetings_left < 0) return place_by_reuse(std::span(order).subspan(index), size, alignment);
    ArenaBlock* block = order[index];
    placed.find(*block, neighbours);
    meetings_left -= std::ssize(neighbours);
    std::ranges::sort(neighbours, {}, &ArenaBlock::offset);
    block->offset = 0;
    for (const ArenaBlock* neighbour : neighbours) {
      if (neighbour->offset - block->offset >= block->bytes) break;
      block->offset =
          std::max(block->offset, aligned(neighbour->offset + neighbour->bytes, alignment));
    }
    size = std::max(size, checked_add(block->offset, block->bytes));
    placed.insert(block);
  }
  return size;
}

}  // namespace dunnock
