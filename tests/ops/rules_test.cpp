// The integer rules of docs/numbers.md, at their exact ties and their limits.

#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/evaluate.hpp"
#include "ops/quantized_elementwise.hpp"
#include "ops/requantize.hpp"

namespace dunnock::ops_test {
namespace {

using op::BinaryKind;
using op::ReduceKind;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

/// Each test runs for each type, on values that are given relative to its zero point.
class Rules : public testing::TestWithParam<DataType> {
 protected:
  static int zero() { return GetParam() == UInt8 ? 101 : -3; }
  static TensorInfo scaled(float scale) { return quantized(GetParam(), scale, zero()); }
  static Values stored(Values values) {
    for (double& value : values) value += zero();
    return values;
  }
  static Input input(float scale, const Shape& shape, const Values& values) {
    return tensor(scaled(scale), shape, stored(values));
  }
  static Input input(float scale, const Values& values) {
    return list(scaled(scale), stored(values));
  }
};
INSTANTIATE_TEST_SUITE_P(Types, Rules, testing::Values(Int8, UInt8, Int16),
                         [](const auto& type) { return std::string(to_string(type.param)); });

TEST_P(Rules, QuantizeRoundsEitherWay) {
  const Input x = floats({6}, {1, 3, 5, -1, -3, NAN});
  EXPECT_EQ(values_of(op::Quantize{}, {x}, scaled(2)), stored({0, 2, 2, 0, -2, 0}));
  EXPECT_EQ(values_of(op::Quantize{op::Rounding::TiesAway}, {x}, scaled(2)),
            stored({1, 2, 3, -1, -2, 0}));
  const Input q = input(1, {1, 3, -1, -5});
  EXPECT_EQ(values_of(op::Quantize{}, {q}, scaled(2)), stored({0, 2, 0, -2}));
  EXPECT_EQ(values_of(op::Quantize{op::Rounding::TiesAway}, {q}, scaled(2)),
            stored({1, 2, -1, -3}));
}

TEST_P(Rules, QuantizeKeepsTiesWhateverTheScale) {
  for (int scale = 1; scale < 200; ++scale) {
    const Input x = floats({4}, {0.5 * scale, 1.5 * scale, 6.5 * scale, 61.5 * scale});
    ASSERT_EQ(values_of(op::Quantize{}, {x}, scaled(scale)), stored({0, 2, 6, 62})) << scale;
  }
}

TEST_P(Rules, QuantizeSaturates) {
  const IntegerRange range = range_of(GetParam());
  EXPECT_EQ(values_of(op::Quantize{}, {floats({2}, {-1e30, kInfinity})}, scaled(1)),
            (Values{static_cast<double>(range.low), static_cast<double>(range.high)}));
}

TEST_P(Rules, AddRoundsOnceAfterTheSum) {
  const Input left = input(0.25F, {1, 1, 2, -1, -6, 10});
  const Input right = input(0.125F, {2, 10, 16, -2, 0, 1});
  EXPECT_EQ(values_of(op::Binary{BinaryKind::Add}, {left, right}, scaled(1)),
            stored({0, 2, 2, 0, -2, 3}));
  EXPECT_EQ(values_of(op::Binary{BinaryKind::Subtract}, {left, right}, scaled(1)),
            stored({0, -1, -2, 0, -2, 2}));
}

TEST_P(Rules, MultiplyAndPrelu) {
  const Input left = input(0.5F, {1, 3, 5, -1, -3, -5});
  const Input right = input(0.5F, {2});
  EXPECT_EQ(values_of(op::Binary{BinaryKind::Multiply}, {left, right}, scaled(1)),
            stored({0, 2, 2, 0, -2, -2}));
  EXPECT_EQ(values_of(op::Binary{BinaryKind::Prelu}, {left, input(0.5F, {6})}, scaled(1)),
            stored({0, 2, 2, -2, -4, -8}));
}

TEST_P(Rules, OtherBinaryKindsAndCompare) {
  const Input left = input(0.5F, {1, 3, 10, -7});
  const Input right = input(2, {0, 1, 1, -1});
  EXPECT_EQ(values_of(op::Binary{BinaryKind::Maximum}, {left, right}, scaled(1)),
            stored({0, 2, 5, -2}));
  EXPECT_EQ(values_of(op::Binary{BinaryKind::Minimum}, {left, right}, scaled(1)),
            stored({0, 2, 2, -4}));
  EXPECT_EQ(values_of(op::Binary{BinaryKind::SquaredDifference}, {left, right}, scaled(0.5F)),
            stored({0, 0, 18, 4}));
  EXPECT_EQ(values_of(op::Compare{op::CompareKind::LessEqual}, {input(0.5F, {0, 3, 4, -3}), right}),
            (Values{1, 1, 1, 0}));
}

TEST_P(Rules, UnaryIsItsTable) {
  const op::Unary leaky{op::UnaryKind::LeakyRelu, 0.5F};
  EXPECT_EQ(values_of(leaky, {input(1, {-1, -3, -5, 7})}, scaled(1)), stored({0, -2, -2, 7}));
  const ops::Encoding from = ops::encoding_of(scaled(0.03F));
  Values all;
  for (int64_t x = from.range.low; x <= from.range.high; ++x) all.push_back(x);
  const op::Unary gelu{op::UnaryKind::Gelu};
  const std::vector<int32_t> table = ops::unary_table(gelu, from, ops::encoding_of(scaled(0.02F)));
  EXPECT_EQ(values_of(gelu, {list(scaled(0.03F), all)}, scaled(0.02F)),
            Values(table.begin(), table.end()));
}

TEST_P(Rules, ClampIsItsRange) {
  const TensorInfo info = scaled(0.4F);
  for (const auto& [low, high] : {std::pair{0.0F, 6.0F}, {-1, 1}, {0, kInfinity}, {3, -3}}) {
    const IntegerRange range = ops::clamp_range(info, low, high);
    const std::vector<int32_t> table = ops::unary_table(
        {op::UnaryKind::Clamp, low, high}, ops::encoding_of(info), ops::encoding_of(info));
    for (int64_t i = 0; i < std::ssize(table); ++i) {
      ASSERT_EQ(table[i], std::clamp(range_of(info.type).low + i, range.low, range.high));
    }
  }
}

TEST_P(Rules, ProductsHaveAScaleAndZeroPointForEachOutput) {
  const TensorInfo encoding{Int8, {}, {{0.5F, 0.25F}, {1, -2}, 0}};
  const Input bias = list({Int32}, {0, 2});
  const Values x{1, 0, 1, 1, 1, 2};
  const Values weights{2, 3, 2, 2};                  // Centred: 1 2 and 4 4.
  const Values wanted = stored({0, 2, 2, 2, 2, 4});  // 0.5 1.5, 1.5 2.5, 2.5 3.5
  EXPECT_EQ(values_of(op::FullyConnected{},
                      {input(1, {3, 2}, x), tensor(encoding, {2, 2}, weights), bias}, scaled(1)),
            wanted);
  const std::vector<Input> inputs{input(1, {1, 3, 2}, x), tensor(encoding, {2, 1, 2}, weights),
                                  bias};
  EXPECT_EQ(values_of(op::Convolution{}, inputs, scaled(1)), wanted);
  EXPECT_EQ(values_of(op::TransposedConvolution{}, inputs, scaled(1)), wanted);
  EXPECT_EQ(values_of(op::MatMul{}, {input(1, {3, 2}, x), input(0.5F, {2, 1}, {1, 2})}, scaled(1)),
            stored({0, 2, 2}));
}

TEST_P(Rules, Reduce) {
  const Input x = input(0.5F, {4, 2}, {0, 1, 1, 2, -2, -3, 5, 2});
  const auto reduced = [&](ReduceKind kind, float scale) {
    return values_of(op::Reduce{kind}, {x, integers({1})}, scaled(scale));
  };
  EXPECT_EQ(reduced(ReduceKind::Sum, 1), stored({0, 2, -2, 4}));
  EXPECT_EQ(reduced(ReduceKind::Mean, 0.5F), stored({0, 2, -2, 4}));
  EXPECT_EQ(reduced(ReduceKind::Max, 1), stored({0, 1, -1, 2}));
  EXPECT_EQ(reduced(ReduceKind::Min, 1), stored({0, 0, -2, 1}));
  EXPECT_EQ(reduced(ReduceKind::Product, 1), stored({0, 0, 2, 2}));
}

TEST_P(Rules, AveragePool) {
  op::Pool pool{op::PoolKind::Average, {2}, {.strides = {2}}};
  const Input x = input(1, {1, 6, 1}, {0, 1, 1, 2, 4, 5});
  EXPECT_EQ(values_of(pool, {x}), stored({0, 2, 4}));
  // Away from the stored zero, which lies below these for uint8, and among them for the others.
  pool.rounding = op::Rounding::TiesAway;
  EXPECT_EQ(values_of(pool, {x}), GetParam() == UInt8 ? stored({1, 2, 5}) : stored({0, 1, 5}));
}

TEST_P(Rules, Softmax) {
  // Four equal inputs get half a step each, or one and a half.
  const Input x = input(0.1F, {7, 7, 7, 7});
  EXPECT_EQ(values_of(op::Softmax{}, {x}, scaled(0.5F)), stored({0, 0, 0, 0}));
  EXPECT_EQ(values_of(op::Softmax{}, {x}, scaled(1.0F / 6)), stored({2, 2, 2, 2}));
  // The shares are 0.09003, 0.24473 and 0.66524.
  EXPECT_EQ(
      values_of(op::Softmax{.beta = 2}, {input(0.125F, {0, 4, 8})}, quantized(Int16, 0x1p-15F)),
      (Values{2950, 8019, 21799}));
  EXPECT_EQ(values_of(op::Softmax{}, {input(1, {0, 1, 2})}, quantized(Int8, 0x1p-8F, -128)),
            (Values{-105, -65, 42}));
}

TEST_P(Rules, LinearResize) {
  const op::Resize resize{{0}, op::Interpolation::Linear, op::Coordinates::AlignCorners};
  EXPECT_EQ(values_of(resize, {input(1, {0, 1, 2, -7}), integers({7})}),
            stored({0, 0, 1, 2, 2, -2, -7}));
}

TEST(AddRule, StaysWithin32BitsAndHalfAStepForAnyScales) {
  const ops::Encoding output = ops::encoding_of(quantized(Int8, 1));
  for (const float scale : {1e-30F, 1e-4F, 0.37F, 1.0F, 1.9999999F, 300.0F, 1e30F}) {
    const ops::Encoding left = ops::encoding_of(quantized(UInt8, scale));
    const ops::Encoding right = ops::encoding_of(quantized(UInt8, 0.7F));
    const ops::AddRule rule = ops::add_rule(BinaryKind::Add, left, left, output);
    EXPECT_LE(
        255LL * rule.left_multiplier + 255LL * rule.right_multiplier + (1LL << (rule.shift - 1)),
        INT32_MAX);
    const ops::QuantizedBinary subtract(BinaryKind::Subtract, left, right, output);
    for (int a = 0; a < 256 && scale < 1000; ++a) {
      ASSERT_NEAR(subtract(a, 100), std::min(a * scale - 70, 127.0F), 0.52) << scale;
    }
  }
}

TEST(Products, ChangeTypeAndKeep64BitsForInt16) {
  const Input weights = tensor(quantized(Int8, 1), {1, 1024}, Values(1024, 127));
  EXPECT_EQ(
      values_of(op::FullyConnected{},
                {list(quantized(Int16, 1), Values(1024, 32512)), weights, list({Int64}, {0x1p32})},
                quantized(Int8, 0x1p27F)),
      Values{64});  // 31.502 + 32
  EXPECT_EQ(values_of(op::FullyConnected{}, {list(quantized(UInt8, 1), Values(1024, 255)), weights},
                      quantized(Int16, 2048)),
            Values{16192});  // 16192.5
  EXPECT_EQ(values_of(op::MatMul{}, {list({Int32}, {65536, 1}), list({Int32}, {65536, 7})}),
            Values{7});
}

TEST(Products, QuantizeTheirInputsDynamically) {
  using enum op::DynamicQuantization;
  const Input identity = tensor(quantized(Int8, 0.5F), {2, 2}, {2, 0, 0, 2});
  const auto passed = [&](op::DynamicQuantization kind, const Values& x) {
    return values_of(op::FullyConnected{kind}, {floats({2, 2}, x), identity, floats({2}, {0, 1})});
  };
  EXPECT_EQ(passed(RowSymmetric, {127, 2.5, -254, 7}), (Values{127, 3, -254, 9}));
  EXPECT_EQ(passed(RowAsymmetric, {255, 2.5, -100, 410}), (Values{255, 3, -100, 411}));
  EXPECT_EQ(passed(TensorAsymmetric, {3, 5, -100, 410}), (Values{4, 5, -100, 411}));
  EXPECT_EQ(passed(RowAsymmetric, {0, 0, 0, 0}), (Values{0, 1, 0, 1}));
}

TEST(Conversion, FollowsAnAxis) {
  const TensorInfo encoding{Int8, {}, {{1, 2}, {0, 10}, 1}};
  EXPECT_EQ(values_of(op::Quantize{}, {floats({2, 2}, {2.5, 5, -3, -3})}, encoding),
            (Values{2, 12, -3, 8}));
  EXPECT_EQ(values_of(op::Dequantize{}, {tensor(encoding, {2, 2}, {2, 12, -3, 8})}),
            (Values{2, 4, -3, -4}));
}

}  // namespace
}  // namespace dunnock::ops_test
