#include <cmath>
#include <numeric>

#include "ops/evaluate.hpp"

namespace dunnock::ops_test {
namespace {

using op::BinaryKind;
using op::ReduceKind;

TEST(Reference, IntegerDivisionNeverTraps) {
  const auto divided = [](BinaryKind kind) {
    return values_of(op::Binary{kind}, {integers({-7, 7, 7, -0x1p63}), integers({2, -2, 0, -1})});
  };
  EXPECT_EQ(divided(BinaryKind::Divide), (Values{-3, -3, 0, -0x1p63}));
  EXPECT_EQ(divided(BinaryKind::FloorDivide), (Values{-4, -4, 0, -0x1p63}));
  EXPECT_EQ(divided(BinaryKind::Remainder), (Values{-1, 1, 0, 0}));
  EXPECT_EQ(divided(BinaryKind::FloorModulo), (Values{1, -1, 0, 0}));
}

TEST(Reference, IntegersWrapAndKeepTheirSign) {
  EXPECT_EQ(values_of(op::Binary{BinaryKind::Power},
                      {list({Int8}, {2, -1, 3, 2}), list({Int8}, {7, -3, 2, -1})}),
            (Values{-128, -1, 9, 0}));
  EXPECT_EQ(values_of(op::Binary{BinaryKind::ShiftRight},
                      {list({Int32}, {-8, -8, 8}), list({Int32}, {1, 99, 99})}),
            (Values{-4, -1, 0}));
  const Input large = list({UInt64}, {0x1p63, 1});
  EXPECT_EQ(values_of(op::Compare{op::CompareKind::Greater}, {large, list({UInt64}, {2})}),
            (Values{1, 0}));
  EXPECT_EQ(values_of(op::Unary{op::UnaryKind::Clamp, 0, INFINITY}, {list({Int8}, {-5, 127})}),
            (Values{0, 127}));
  EXPECT_EQ(values_of(op::Cast{Int8}, {floats({3}, {-1.9, 300, NAN})}), (Values{-1, 127, 0}));
}

TEST(Reference, ExtremesPropagateNaN) {
  const Input x = floats({1, 3, 1}, {1, NAN, 2});
  for (const Values& values :
       {values_of(op::Reduce{ReduceKind::Max}, {x}), values_of(op::Reduce{ReduceKind::Min}, {x}),
        values_of(op::Pool{.size = {3}}, {x}),
        values_of(op::Binary{BinaryKind::Maximum}, {floats({}, {1}), floats({}, {NAN})}),
        values_of(op::Binary{BinaryKind::Minimum}, {floats({}, {NAN}), floats({}, {1})})}) {
    EXPECT_TRUE(std::isnan(values.at(0)));
  }
}

TEST(Reference, EmptyReductionsGiveTheirIdentity) {
  EXPECT_EQ(values_of(op::Reduce{ReduceKind::Sum}, {counting({0})}), Values{0});
  EXPECT_EQ(values_of(op::Reduce{ReduceKind::Product}, {counting({0})}), Values{1});
  EXPECT_EQ(values_of(op::Reduce{ReduceKind::Max}, {counting({0})}), Values{-INFINITY});
  EXPECT_EQ(values_of(op::Reduce{ReduceKind::Min}, {list({Int8}, {})}), Values{127});
  EXPECT_EQ(values_of(op::Reduce{ReduceKind::Max}, {list({Bool}, {})}), Values{0});
}

TEST(Reference, Convolutions) {
  const op::Window window{.strides = {2}, .dilations = {2}, .pads_before = {1}};
  EXPECT_EQ(
      run(op::Convolution{window, 2}, {counting({1, 4, 2}), floats({2, 2, 1}, {1, 10, 100, 1000})}),
      (Output{{1, 2, 2}, {20, 3000, 62, 7300}}));
  const std::vector<Input> inputs{floats({1, 2, 1}, {1, 10}), floats({1, 3, 1}, {1, 2, 3})};
  EXPECT_EQ(values_of(op::TransposedConvolution{{.strides = {2}}, 1, {1}}, inputs),
            (Values{1, 2, 13, 20, 30, 0}));
  EXPECT_EQ(
      values_of(op::TransposedConvolution{{.strides = {2}, .padding = op::Padding::SameLower}},
                inputs),
      (Values{2, 13, 20, 30}));
  EXPECT_EQ(run(op::MatMul{true, true}, {counting({2, 2, 1}), counting({2, 2})}),
            (Output{{2, 1, 2}, {1, 3, 3, 13}}));
}

TEST(Reference, PoolsCountPaddingButNotOverhang) {
  op::Pool pool{op::PoolKind::Average, {3}, {.strides = {2}, .pads_before = {1}}, true, true};
  const Input x = floats({1, 5, 1}, {3, 6, 3, 9, 1});
  EXPECT_EQ(values_of(pool, {x}), (Values{3, 6, 5}));
  pool.kind = op::PoolKind::Max;
  pool.indices = true;
  EXPECT_EQ(run_all(pool, {x})[1].values, (Values{1, 3, 3}));
}

TEST(Reference, NearestResizeSeesExactTies) {
  // Output 4 of 9 lies at exactly 6.5, which a rounded scale of 9 / 14 misses.
  op::Resize resize{{0}};
  EXPECT_EQ(values_of(resize, {counting({14}), integers({9})})[4], 6);
  resize.rounding = op::NearestRounding::HalfUp;
  EXPECT_EQ(values_of(resize, {counting({14}), integers({9})})[4], 7);
}

TEST(Reference, ResizeAntialiasesAndExtrapolates) {
  op::Resize resize{.axes = {0}, .interpolation = op::Interpolation::Linear, .antialias = true};
  EXPECT_EQ(values_of(resize, {floats({4}, {0, 8, 16, 24}), integers({2})}), (Values{5, 19}));
  resize = {.axes = {0},
            .interpolation = op::Interpolation::Linear,
            .coordinates = op::Coordinates::Region,
            .extrapolation = 9};
  EXPECT_EQ(values_of(resize, {counting({3}), integers({3}), {}, floats({2}, {0.25, 1.25})}),
            (Values{0.5, 1.5, 9}));
}

TEST(Reference, GridSampleAndRoiAlign) {
  const Input image = floats({1, 2, 2, 1}, {1, 2, 3, 4});
  const Input grid = floats({1, 1, 3, 2}, {0, 0, 1, -0.5, 1.5, 0.5});
  EXPECT_EQ(values_of(op::GridSample{}, {image, grid}), (Values{2.5, 1, 0}));
  EXPECT_EQ(values_of(op::GridSample{.padding = op::GridPadding::Reflection}, {image, grid}),
            (Values{2.5, 2, 4}));
  EXPECT_EQ(
      values_of(op::RoiAlign{.width = 2}, {image, floats({1, 4}, {0, 0, 2, 2}), integers({0})}),
      (Values{2, 3}));
  EXPECT_THROW(run(op::RoiAlign{}, {image, floats({1, 4}, {0, 0, 1e30, 2}), integers({0})}), Error);
}

TEST(Reference, FourierAtEvenAndOddLengths) {
  EXPECT_TRUE(
      near(values_of(op::Fourier{.one_sided = true}, {counting({4, 1})}), {6, 0, -2, 2, -2, 0}));
  const Output spectrum = run(op::Fourier{}, {counting({5, 1}), integers({6})});
  EXPECT_TRUE(
      near(values_of(op::Fourier{.inverse = true}, {floats(spectrum.shape, spectrum.values)}),
           {0, 0, 1, 0, 2, 0, 3, 0, 4, 0, 0, 0}));
  EXPECT_EQ(values_of(op::Determinant{}, {floats({2, 2, 2}, {0, 2, 3, 1, 1, 2, 2, 4})}),
            (Values{-6, 0}));
}

TEST(Reference, Normalizations) {
  EXPECT_EQ(values_of(op::LayerNormalization{.epsilon = 0},
                      {floats({2}, {1, 5}), floats({}, {3}), floats({2}, {0, 1})}),
            (Values{-3, 4}));
  EXPECT_TRUE(
      near(values_of(op::LocalResponseNormalization{.after = 1, .bias = 0}, {floats({2}, {3, 4})}),
           {0.6, 1}));
  EXPECT_EQ(values_of(op::CumulativeSum{true, true}, {integers({1, 2, 3}), integers({0})}),
            (Values{5, 3, 0}));
}

TEST(Reference, OrdersEqualsByPosition) {
  const Input x = floats({5}, {2, 7, -1, 7, 2});
  EXPECT_EQ(run_all(op::TopK{}, {x, integers({3})}),
            (std::vector<Output>{{{3}, {7, 7, 2}}, {{3}, {1, 3, 0}}}));
  EXPECT_EQ(values_of(op::ArgReduce{.last_of_equals = true}, {x}), Values{3});
  EXPECT_EQ(run_all(op::Unique{.sorted = true}, {x}),
            (std::vector<Output>{
                {{3}, {-1, 2, 7}}, {{3}, {2, 0, 1}}, {{5}, {1, 2, 0, 2, 1}}, {{3}, {1, 2, 2}}}));
  EXPECT_EQ(run(op::NonZero{}, {tensor(quantized(Int8, 1, 5), {2, 2}, {5, 0, 1, 5})}),
            (Output{{2, 2}, {0, 1, 1, 0}}));
}

TEST(Reference, GathersAndScatters) {
  const Input x = counting({2, 3});
  const Input indices = tensor({Int32}, {2, 1}, {-1, 1});
  EXPECT_EQ(values_of(op::Gather{1, 1}, {x, indices}), (Values{2, 4}));
  EXPECT_EQ(values_of(op::GatherElements{1}, {x, indices}), (Values{2, 4}));
  EXPECT_EQ(values_of(op::GatherNd{1}, {x, indices}), (Values{2, 4}));
  EXPECT_EQ(values_of(op::ScatterElements{1}, {x, indices, floats({2, 1}, {8, 9})}),
            (Values{0, 1, 8, 3, 9, 5}));
  EXPECT_EQ(values_of(op::ScatterNd{op::ScatterKind::Add}, {x, indices, x}),
            (Values{0, 1, 2, 6, 9, 12}));
}

TEST(Reference, AnIndexOutOfRangeIsBadInput) {
  try {
    run(op::Gather{}, {counting({3}), integers({3})});
    FAIL() << "it ran";
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), ErrorKind::InvalidInput);
    EXPECT_STREQ(error.what(), "index 3 is out of range for a dimension of 3");
  }
}

TEST(Reference, SuppressionIsHardOrSoft) {
  // The first two boxes overlap by exactly a half.
  std::vector<Input> inputs{floats({1, 3, 4}, {0, 0, 1, 2, 1, 1, 0, 0, 5, 5, 6, 6}),
                            floats({1, 1, 3}, {1, 0.75, 0.625}), integers({9}), floats({}, {0.5})};
  EXPECT_EQ(values_of(op::NonMaxSuppression{}, inputs), (Values{0, 0, 0, 0, 0, 1, 0, 0, 2}));
  inputs.insert(inputs.end(), {floats({}, {0}), floats({}, {0})});
  EXPECT_EQ(values_of(op::NonMaxSuppression{}, inputs), (Values{0, 0, 0, 0, 0, 2}));
  inputs[3] = floats({}, {1});
  inputs[5] = floats({}, {0.5});
  EXPECT_TRUE(
      near(run_all(op::NonMaxSuppression{}, inputs)[1].values, {1, 0.625, 0.75 * std::exp(-0.25)}));
}

TEST(Reference, DetectionPostProcess) {
  // Two anchors in one place, which favour different classes.
  const std::vector<Input> inputs{floats({1, 2, 4}, {10, 0, 0, 0, 10, 0, 0, 0}),
                                  floats({1, 2, 3}, {1, 0.5, 0, 1, 0, 0.75}),
                                  floats({2, 4}, {1, 1, 2, 2, 1, 1, 2, 2})};
  op::DetectionPostProcess detect{.classes = 2, .max_detections = 2, .score_threshold = 0.25F};
  EXPECT_EQ(run_all(detect, inputs), (std::vector<Output>{{{1, 2, 4}, {2, 0, 4, 2, 0, 0, 0, 0}},
                                                          {{1, 2}, {1, 0}},
                                                          {{1, 2}, {0.75, 0}},
                                                          {{1}, {1}}}));
  detect.per_class_suppression = true;
  EXPECT_EQ(run_all(detect, inputs)[2].values, (Values{0.75, 0.5}));
}

TEST(Reference, RandomFollowsItsSeedAndCounter) {
  const auto noise = [](uint64_t seed, double counter) {
    return values_of(op::Random{op::Distribution::Normal, seed},
                     {integers({10000}), integers({counter})});
  };
  const Values values = noise(1, 0);
  EXPECT_EQ(values, noise(1, 0));
  EXPECT_NE(values, noise(1, 1));
  EXPECT_NE(values, noise(2, 0));
  EXPECT_NEAR(std::accumulate(values.begin(), values.end(), 0.0) / 10000, 0, 0.04);
  EXPECT_NEAR(std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / 10000, 1,
              0.06);
}

}  // namespace
}  // namespace dunnock::ops_test
