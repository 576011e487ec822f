#include "ops/rearrangement.hpp"

#include <algorithm>

#include "ops/evaluate.hpp"

namespace dunnock::ops_test {
namespace {

using op::PadMode;

Output sliced(const op::StridedSlice& op, const Values& begin, const Values& end,
              const Values& strides) {
  return run(op, {counting({2, 3, 2}), integers(begin), integers(end), integers(strides)});
}

TEST(StridedSlice, HonoursEachMask) {
  EXPECT_EQ(sliced({}, {1, 1}, {2, 3}, {1, 1}), (Output{{1, 2, 2}, {8, 9, 10, 11}}));
  EXPECT_EQ(sliced({.begin_mask = 2}, {1, 1}, {2, 1}, {1, 1}), (Output{{1, 1, 2}, {6, 7}}));
  EXPECT_EQ(sliced({.end_mask = 1}, {0, 2}, {0, 3}, {1, 1}), (Output{{2, 1, 2}, {4, 5, 10, 11}}));
  EXPECT_EQ(sliced({.ellipsis_mask = 1}, {0, 1}, {0, 2}, {1, 1}),
            (Output{{2, 3, 1}, {1, 3, 5, 7, 9, 11}}));
  EXPECT_EQ(sliced({.new_axis_mask = 2}, {0, 9, 1}, {1, 9, 2}, {1, 1, 1}),
            (Output{{1, 1, 1, 2}, {2, 3}}));
  EXPECT_EQ(sliced({.shrink_axis_mask = 3}, {-1, 1}, {0, 0}, {1, 1}), (Output{{2}, {8, 9}}));
  EXPECT_EQ(sliced({.end_is_length = true}, {1, 1}, {1, 1}, {1, 1}), (Output{{1, 1, 2}, {8, 9}}));
  // An ellipsis beats a new axis on one bit.
  EXPECT_EQ(sliced({.ellipsis_mask = 2, .new_axis_mask = 3, .shrink_axis_mask = 4}, {0, 0, 0},
                   {0, 0, 0}, {1, 1, 1}),
            (Output{{1, 2, 3}, {0, 2, 4, 6, 8, 10}}));
}

TEST(StridedSlice, RunsBackwards) {
  EXPECT_EQ(sliced({.begin_mask = 7, .end_mask = 7}, {0, 0, 0}, {0, 0, 0}, {-1, -2, -1}),
            (Output{{2, 2, 2}, {11, 10, 7, 6, 5, 4, 1, 0}}));
  EXPECT_EQ(sliced({}, {0, 99}, {-99, 0}, {-1, -1}), (Output{{1, 2, 2}, {4, 5, 2, 3}}));
  EXPECT_EQ(sliced({}, {0}, {1}, {-1}), (Output{{0, 3, 2}, {}}));
}

TEST(Slice, TakesExtremePositionsAndSteps) {
  const auto slice = [](double start, double end, double step) {
    return values_of(op::Slice{},
                     {counting({5}), integers({start}), integers({end}), {}, integers({step})});
  };
  EXPECT_EQ(slice(-1, -0x1p63, -2), (Values{4, 2, 0}));
  EXPECT_EQ(slice(1, 0x1p63, 0x1p63), Values{1});
  EXPECT_EQ(slice(0x1p63, -0x1p63, -0x1p63), Values{4});
}

TEST(Pad, Modes) {
  const auto padded = [](PadMode mode) {
    return values_of(op::Pad{mode}, {floats({3}, {1, 2, 3}), pairs({2, 1})});
  };
  EXPECT_EQ(padded(PadMode::Constant), (Values{0, 0, 1, 2, 3, 0}));
  EXPECT_EQ(padded(PadMode::Edge), (Values{1, 1, 1, 2, 3, 3}));
  EXPECT_EQ(padded(PadMode::Reflect), (Values{3, 2, 1, 2, 3, 2}));
  EXPECT_EQ(padded(PadMode::Symmetric), (Values{2, 1, 1, 2, 3, 3}));
  EXPECT_EQ(padded(PadMode::Wrap), (Values{2, 3, 1, 2, 3, 1}));
  EXPECT_EQ(values_of(op::Pad{}, {list(quantized(UInt8, 1, 9), {1}), pairs({1, 1})}),
            (Values{9, 1, 9}));
  EXPECT_EQ(run(op::Pad{}, {counting({2, 2}), pairs({-1, 1, 1, -1}), floats({}, {7})}),
            (Output{{2, 2}, {7, 2, 7, 7}}));
  EXPECT_EQ(values_of(op::Pad{}, {counting({2}), pairs({-3, 3}), floats({}, {7})}), (Values{7, 7}));
}

/// Where a position comes from, by bouncing it off the ends one step at a time. -1 is the constant.
int source_of(PadMode mode, int position, int size) {
  while (position < 0 || position >= size) {
    const bool low = position < 0;
    if (mode == PadMode::Constant) return -1;
    if (mode == PadMode::Edge || size == 1) return low ? 0 : size - 1;
    if (mode == PadMode::Wrap) position += low ? size : -size;
    if (mode == PadMode::Reflect) position = low ? -position : 2 * size - 2 - position;
    if (mode == PadMode::Symmetric) position = low ? -1 - position : 2 * size - 1 - position;
  }
  return position;
}

TEST(Pad, CropsAndThenPadsByAnyAmount) {
  for (const PadMode mode :
       {PadMode::Constant, PadMode::Edge, PadMode::Reflect, PadMode::Symmetric, PadMode::Wrap}) {
    for (int before = -1; before < 14; ++before) {
      for (const int after : {-1, 0, 2, 5, 19}) {
        const int first = std::max(-before, 0);
        const int cropped = first + std::max(-after, 0);
        Values wanted;
        for (int y = 0; y < 3 + before + after; ++y) {
          for (int x = 0; x < 4 + before + after; ++x) {
            const int row = source_of(mode, y - std::max(before, 0), 3 - cropped);
            const int column = source_of(mode, x - std::max(before, 0), 4 - cropped);
            wanted.push_back(row < 0 || column < 0 ? -1 : (row + first) * 4 + column + first);
          }
        }
        const Input pads = pairs({1.0 * before, 1.0 * after, 1.0 * before, 1.0 * after});
        ASSERT_EQ(values_of(op::Pad{mode}, {counting({3, 4}), pads, floats({}, {-1})}), wanted)
            << static_cast<int>(mode) << " " << before << " " << after;
      }
    }
  }
}

void expect_both_ways(const Input& space, const Values& block, const Values& pads,
                      const Output& batched) {
  EXPECT_EQ(run(op::SpaceToBatch{}, {space, integers(block), pairs(pads)}), batched);
  EXPECT_EQ(run(op::BatchToSpace{},
                {floats(batched.shape, batched.values), integers(block), pairs(pads)}),
            run(op::Cast{}, {space}));
}

TEST(SpaceToBatch, AndBackAtRank3) {
  expect_both_ways(floats({2, 3, 1}, {1, 2, 3, 4, 5, 6}), {2}, {1, 0},
                   {{4, 2, 1}, {0, 2, 0, 5, 1, 3, 4, 6}});
  expect_both_ways(floats({1, 7, 1}, {1, 2, 3, 4, 5, 6, 7}), {3}, {4, 1},
                   {{3, 4, 1}, {0, 0, 3, 6, 0, 1, 4, 7, 0, 2, 5, 0}});
}

TEST(SpaceToBatch, AndBackAtRank4) {
  expect_both_ways(counting({1, 2, 4, 2}), {2, 2}, {0, 0, 0, 0},
                   {{4, 1, 2, 2}, {0, 1, 4, 5, 2, 3, 6, 7, 8, 9, 12, 13, 10, 11, 14, 15}});
  expect_both_ways(floats({1, 2, 2, 1}, {1, 2, 3, 4}), {2, 3}, {1, 1, 0, 1},
                   {{6, 2, 1, 1}, {0, 3, 0, 4, 0, 0, 1, 0, 2, 0, 0, 0}});
}

TEST(SpaceToDepth, AndBackInBothOrders) {
  const Output deep{{1, 1, 2, 4}, {0, 1, 4, 5, 2, 3, 6, 7}};
  EXPECT_EQ(run(op::SpaceToDepth{2}, {counting({1, 2, 4, 1})}), deep);
  EXPECT_EQ(run(op::DepthToSpace{2}, {counting({1, 1, 2, 4})}),
            (Output{{1, 2, 4, 1}, deep.values}));
  EXPECT_EQ(run(op::DepthToSpace{2, true}, {counting({1, 1, 1, 8})}),
            (Output{{1, 2, 2, 2}, {0, 4, 1, 5, 2, 6, 3, 7}}));
}

TEST(Rearrangement, TransposeBroadcastTileJoinAndSplit) {
  EXPECT_EQ(run(op::Transpose{}, {counting({2, 3})}), (Output{{3, 2}, {0, 3, 1, 4, 2, 5}}));
  EXPECT_EQ(run(op::Broadcast{}, {counting({2, 1}), integers({2, 1, 2})}),
            (Output{{2, 2, 2}, {0, 0, 1, 1, 0, 0, 1, 1}}));
  EXPECT_EQ(run(op::Tile{}, {counting({1, 2}), integers({2, 2})}),
            (Output{{2, 4}, {0, 1, 0, 1, 0, 1, 0, 1}}));
  EXPECT_EQ(run(op::Concatenate{-1}, {counting({2, 1}), counting({2, 0}), counting({2, 2})}),
            (Output{{2, 3}, {0, 0, 1, 1, 2, 3}}));
  EXPECT_EQ(run_all(op::Split{1, 2}, {counting({2, 3})}),
            (std::vector<Output>{{{2, 2}, {0, 1, 3, 4}}, {{2, 1}, {2, 5}}}));
  EXPECT_EQ(run_all(op::Split{0, 2}, {counting({3}), integers({-1, 2})}),
            (std::vector<Output>{{{1}, {0}}, {{2}, {1, 2}}}));
}

TEST(Rearrangement, MergesLoops) {
  const TensorInfo x{Float32, {1, 4, 5, 6}};
  const Input order = integers({0, 3, 1, 2});
  const ops::Operands inputs({{&x}, {&*order.info, &*order.tensor}});
  const auto copies = ops::copies_of(op::Transpose{}, inputs, ops::infer(op::Transpose{}, inputs));
  ASSERT_EQ(copies.size(), 1U);
  ASSERT_EQ(copies[0].axes.size(), 2U);
  EXPECT_EQ(copies[0].axes[1].size, 20);
  EXPECT_EQ(copies[0].axes[1].from_stride, 6);
}

}  // namespace
}  // namespace dunnock::ops_test
