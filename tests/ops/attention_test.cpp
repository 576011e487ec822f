#include <bit>
#include <cmath>
#include <limits>

#include "core/halves.hpp"
#include "core/types.hpp"
#include "ops/evaluate.hpp"

namespace dunnock::ops_test {
namespace {

/// With queries of zero, each result is the mean of the values that are seen: 1, 2, 4 and 8.
Values means_seen(const op::Attention& op, int64_t tokens, std::vector<Input> others = {}) {
  others.insert(others.begin(), {floats({1, tokens, 1, 1}, Values(tokens)), counting({1, 4, 1, 1}),
                                 floats({1, 4, 1, 1}, {1, 2, 4, 8})});
  return values_of(op, others);
}

TEST(Attention, WeighsValuesByTheSoftmaxOfScaledScores) {
  const std::vector<Input> inputs{floats({1, 1, 1, 4}, {1, 1, 1, 1}),
                                  floats({1, 2, 1, 4}, {0, 0, 0, 0, 1, 0, 0, 1}),
                                  floats({1, 2, 1, 1}, {0, 1})};
  const auto sigmoid = [](double x) { return Values{1 / (1 + std::exp(-x))}; };
  EXPECT_TRUE(near(values_of(op::Attention{}, inputs), sigmoid(1)));
  EXPECT_TRUE(near(values_of(op::Attention{.scale = 2}, inputs), sigmoid(4)));
  EXPECT_TRUE(near(values_of(op::Attention{.cap = 2}, inputs), sigmoid(2 * std::tanh(0.5))));
}

TEST(Attention, BoundsCountFromTheOffset) {
  EXPECT_TRUE(near(means_seen({.after = 0}, 3), {1, 1.5, 7.0 / 3}));
  EXPECT_TRUE(near(means_seen({.before = 0, .after = 1}, 2), {1.5, 3}));
  EXPECT_TRUE(near(means_seen({.before = 1, .after = 0}, 2, {{}, {}, {}, integers({2})}), {3, 6}));
  EXPECT_TRUE(near(means_seen({.after = 0}, 2, {{}, {}, {}, integers({-1})}), {0, 1}));
  EXPECT_TRUE(near(means_seen({}, 1, {{}, {}, {}, {}, integers({2})}), {1.5}));
}

TEST(Attention, MasksAndSinks) {
  EXPECT_TRUE(near(means_seen({}, 1, {list({Bool}, {1, 0, 0, 1})}), {4.5}));
  EXPECT_TRUE(near(means_seen({}, 1, {floats({4}, {std::log(3), -INFINITY, 0, -1e9})}), {1.75}));
  EXPECT_TRUE(near(means_seen({}, 1, {{}, {}, {}, {}, {}, {}, floats({1}, {0})}), {3}));
  const Input hidden = floats({}, {-INFINITY});
  EXPECT_EQ(means_seen({}, 1, {hidden}), Values{0});
  EXPECT_TRUE(std::isnan(means_seen({.zero_if_blind = false}, 1, {hidden}).at(0)));
}

TEST(Attention, ARowOfHugeTermsIsUniformAsInFloat32) {
  for (const double term : {-1e9, static_cast<double>(std::numeric_limits<float>::lowest())}) {
    EXPECT_TRUE(near(values_of(op::Attention{}, {floats({1, 1, 1, 1}, {1}), counting({1, 2, 1, 1}),
                                                 counting({1, 2, 1, 1}), floats({}, {term})}),
                     {0.5}));
  }
}

TEST(Attention, NeighbouringHeadsShareAKeyHead) {
  const Input queries = floats({1, 1, 4, 1}, Values(4));
  const Input pairs = counting({1, 2, 2, 1});
  EXPECT_EQ(values_of(op::Attention{}, {queries, pairs, pairs}), (Values{1, 1, 2, 2}));
  EXPECT_EQ(values_of(op::Attention{.keys_by_head = true}, {queries, pairs, pairs}),
            (Values{0.5, 0.5, 2.5, 2.5}));
  EXPECT_EQ(values_of(op::Attention{.packed_key_heads = 2}, {counting({1, 1, 8, 1})}),
            (Values{6, 6, 7, 7}));
}

TEST(Attention, NewKeysJoinThePastAtTheOffset) {
  const Input past = floats({1, 1, 2, 1}, {1, 2});
  std::vector<Input> inputs{floats({1, 1, 1, 1}, {0}),
                            floats({1, 1, 1, 1}, {5}),
                            floats({1, 1, 1, 1}, {9}),
                            {},
                            past,
                            past};
  EXPECT_EQ(run_all(op::Attention{}, inputs),
            (std::vector<Output>{
                {{1, 1, 1, 1}, {4}}, {{1, 1, 3, 1}, {1, 2, 5}}, {{1, 1, 3, 1}, {1, 2, 9}}}));
  inputs.insert(inputs.end(), {integers({1}), {}, tensor({Int64}, {}, {3})});
  EXPECT_EQ(run_all(op::Attention{}, inputs),
            (std::vector<Output>{
                {{1, 1, 1, 1}, {5}}, {{1, 1, 3, 1}, {1, 5, 0}}, {{1, 1, 3, 1}, {1, 9, 0}}}));
  inputs[6] = integers({3});
  EXPECT_THROW(run_all(op::Attention{}, inputs), Error);
  inputs[8] = tensor({Int64}, {}, {4});  // They would fit, but after a gap.
  EXPECT_THROW(run_all(op::Attention{}, inputs), Error);
}

TEST(Attention, ASumOverNoKeysIsZero) {
  const Input none = floats({1, 0, 1, 1}, {});
  EXPECT_EQ(
      values_of(op::Attention{.zero_if_blind = false}, {floats({1, 1, 1, 1}, {2}), none, none}),
      Values{0});
}

TEST(Attention, NewKeysAreNarrowedAsAnyFloat16Is) {
  // Every tie, and its neighbours.
  for (int64_t tie = 0; tie < int64_t{1} << 32; tie += 0x1000) {
    for (const int64_t pattern : {tie - 1, tie, tie + 1}) {
      const auto value = std::bit_cast<float>(static_cast<uint32_t>(pattern));
      uint16_t bits = 0;
      narrow_to_float16({&value, 1}, &bits);
      if (bits != to_float16(value)) FAIL() << value;
    }
  }
}

TEST(Rotary, PairsHalvesOrNeighbours) {
  const std::vector<Input> inputs{counting({1, 1, 2, 5}), floats({1, 1, 4}, {1, 1, 1, 1}),
                                  floats({1, 1, 4}, {10, 20, 30, 40})};
  EXPECT_EQ(values_of(op::Rotary{.kept_heads = 1}, inputs),
            (Values{-20, -59, 2, 43, 4, 5, 6, 7, 8, 9}));
  EXPECT_EQ(values_of(op::Rotary{.interleaved = true}, inputs),
            (Values{-10, 1, -88, 83, 4, -55, 106, -233, 288, 9}));
}

}  // namespace
}  // namespace dunnock::ops_test
