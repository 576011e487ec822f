#include "core/arena.hpp"

#include <gtest/gtest.h>

#include <random>

namespace dunnock {
namespace {

TEST(Arena, AChainNeedsOnlyItsLargestNeighbours) {
  std::vector<ArenaBlock> blocks{{640, 0, 1}, {128, 1, 2}, {256, 2, 3}, {384, 3, 4}};
  EXPECT_EQ(plan_arena(blocks, 64), 640 + 128);
}

TEST(Arena, BlocksThatLiveTogetherNeverOverlap) {
  std::mt19937 random(1);
  for (int round = 0; round < 50; ++round) {
    // The last round is too crowded for every block to be fitted among its neighbours.
    std::vector<ArenaBlock> blocks(round < 49 ? 1 + random() % 60 : 5000);
    for (ArenaBlock& block : blocks) {
      block.bytes = static_cast<int64_t>(1 + random() % 1000);
      block.first_step = static_cast<int>(random() % 37);
      block.last_step = block.first_step + static_cast<int>(random() % 9);
    }
    const int64_t size = plan_arena(blocks, 64);
    for (const ArenaBlock& a : blocks) {
      ASSERT_EQ(a.offset % 64, 0);
      ASSERT_LE(a.offset + a.bytes, size);
      for (const ArenaBlock& b : blocks) {
        if (&a == &b || a.last_step < b.first_step || b.last_step < a.first_step) continue;
        ASSERT_TRUE(a.offset + a.bytes <= b.offset || b.offset + b.bytes <= a.offset);
      }
    }
  }
}

}  // namespace
}  // namespace dunnock
