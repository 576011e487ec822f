#include "ops/definition.hpp"
#include "ops/evaluate.hpp"

namespace dunnock::ops_test {
namespace {

constexpr int64_t kAny = kDynamic;
const Input kUnranked = unknown(Shape::unranked());

TEST(Inference, BroadcastKeepsWhatEitherSideKnows) {
  EXPECT_EQ(shape_of(op::Binary{}, {unknown({kAny, kAny, kAny, 1}), unknown({2, 1, 3, 0, 0})}),
            "[2, ?, 3, 0, 0]");
  EXPECT_EQ(shape_of(op::Binary{}, {kUnranked, unknown({2})}), "[...]");
}

TEST(Inference, Reshape) {
  EXPECT_EQ(shape_of(op::Reshape{}, {kUnranked, unknown({3}, Int32)}), "[?, ?, ?]");
  EXPECT_EQ(shape_of(op::Reshape{}, {unknown({kAny, 6}), integers({-1, 2})}), "[?, 2]");
  EXPECT_EQ(shape_of(op::Reshape{true}, {unknown({kAny, 3, 4}), integers({0, -1})}), "[?, 12]");
  EXPECT_EQ(shape_of(op::Reshape{}, {unknown({0, 3}), integers({3, 0})}), "[3, 0]");
  EXPECT_EQ(shape_of(op::Reshape{}, {unknown({1, 1}), integers({})}), "[]");
  EXPECT_EQ(shape_of(op::Squeeze{}, {unknown({kAny, 1})}), "[...]");
  EXPECT_EQ(shape_of(op::Unsqueeze{}, {unknown({kAny, 2}), integers({-1, 0})}), "[1, ?, 2, 1]");
}

TEST(Inference, Reduce) {
  const op::Reduce keep{.keep_dimensions = true};
  EXPECT_EQ(shape_of(keep, {unknown({1, 5, kAny}), unknown({2}, Int32)}), "[1, ?, ?]");
  EXPECT_EQ(shape_of(op::Reduce{}, {unknown({2, 5}), unknown({1}, Int32)}), "[?]");
  EXPECT_EQ(shape_of(op::Reduce{}, {unknown({2, 5}), unknown({2}, Int32)}), "[...]");
  EXPECT_EQ(shape_of(op::Reduce{}, {unknown({2, kAny, 3}), integers({1, -2})}), "[2, 3]");
  EXPECT_EQ(shape_of(op::Reduce{}, {kUnranked}), "[]");
}

TEST(Inference, Windows) {
  const op::Window same{.strides = {2, 2}, .padding = op::Padding::Same};
  EXPECT_EQ(shape_of(op::Convolution{}, {kUnranked, unknown({8, 3, 3, 2})}), "[?, ?, ?, 8]");
  EXPECT_EQ(shape_of(op::Convolution{same}, {unknown({1, 7, kAny, 2}), kUnranked}), "[1, 4, ?, ?]");
  EXPECT_EQ(
      shape_of(op::TransposedConvolution{same}, {unknown({1, 7, kAny, 2}), unknown({8, 3, 3, 2})}),
      "[1, 14, ?, 8]");
  const op::Pool pool{
      .size = {2, 2}, .window = {.strides = {2, 2}, .pads_after = {0, 1}}, .ceil_mode = true};
  EXPECT_EQ(shape_of(pool, {unknown({kAny, 5, 4, 3})}), "[?, 3, 2, 3]");
}

TEST(Inference, Movement) {
  const Input one = unknown({1}, Int64);
  EXPECT_EQ(shape_of(op::Slice{}, {unknown({2, 5, 3}), one, one, integers({1})}), "[2, ?, 3]");
  EXPECT_EQ(shape_of(op::StridedSlice{.shrink_axis_mask = 1}, {unknown({kAny, 5}), one, one, one}),
            "[5]");
  EXPECT_EQ(shape_of(op::Concatenate{0}, {kUnranked, unknown({2, kAny}), unknown({1, 4})}),
            "[?, 4]");
  EXPECT_EQ(shape_of(op::Transpose{}, {kUnranked, integers({1, 0})}), "[?, ?]");
  EXPECT_EQ(shape_of(op::Pad{}, {unknown({kAny, 2}), pairs({1, 1, 1, 1})}), "[?, 4]");
  EXPECT_EQ(shape_of(op::Gather{1}, {unknown({2, kAny, 3}), unknown({kAny, 4}, Int32)}),
            "[2, ?, 4, 3]");
  EXPECT_EQ(shape_of(op::MatMul{}, {unknown({kAny, 1, 4, kAny}), unknown({6, 5, 2})}),
            "[?, 6, 4, 2]");
  EXPECT_EQ(shape_of(op::NonZero{}, {unknown({2, 3})}), "[?, 2]");
}

TEST(Inference, ScalesFollowTheirAxis) {
  const TensorInfo weights{Int8, {2, 3}, {{1, 2, 3}, {0, 0, 0}, 1}};
  EXPECT_EQ(ops::infer(op::Transpose{}, ops::Operands({{&weights}}))[0].quantization.axis, 0);
  const Input shape = integers({2, 1, 3, 1});
  EXPECT_EQ(
      ops::infer(op::Reshape{}, ops::Operands({{&weights}, {&*shape.info, &*shape.tensor}}))[0]
          .quantization.axis,
      2);
  EXPECT_EQ(refusal_of(op::Reshape{}, {{weights}, integers({3, 2})}),
            "the input must have one scale, but has 3");
}

TEST(Validation, NamesWhatWasExpectedAndFound) {
  const Input image = unknown({1, 4, 4, 3});
  const Input weights = unknown({8, 3, 3, 3});
  const Input bytes = tensor(quantized(Int8, 1), {1, 1}, {0});
  EXPECT_EQ(refusal_of(op::Binary{}, {image}), "it needs 2 inputs, but input 1 is missing");
  EXPECT_EQ(refusal_of(op::Unary{}, {image, image}), "it takes at most 1 inputs, but has 2");
  EXPECT_EQ(refusal_of(op::Binary{}, {unknown({2}), unknown({3})}),
            "shapes [2] and [3] don't broadcast");
  EXPECT_EQ(refusal_of(op::Binary{}, {unknown({2}), bytes}),
            "its operands must be of one type, but are float32[2] and quantised int8[1, 1]");
  EXPECT_EQ(refusal_of(op::Convolution{.groups = 2}, {image, weights}),
            "the input's channels and those that the weights take must match, but are 3 and 6");
  EXPECT_EQ(refusal_of(op::Convolution{}, {image, weights, unknown({7})}),
            "the numbers of outputs and of biases must match, but are 8 and 7");
  EXPECT_EQ(refusal_of(op::Convolution{{.dilations = {2, 2}}}, {image, weights}),
            "a window that spans 5 doesn't fit in 4, padded to 4");
  EXPECT_EQ(refusal_of(op::FullyConnected{}, {unknown({1}), bytes}),
            "quantised weights need a quantised input, or dynamic quantisation, but the input is "
            "float32[1]");
  EXPECT_EQ(refusal_of(op::Concatenate{}, {bytes, tensor(quantized(Int8, 2), {1, 1}, {0})}),
            "each input must be quantised as quantised int8[1, 1] is, but its scale or zero point "
            "differs");
  EXPECT_EQ(refusal_of(op::Reshape{}, {image, integers({5, -1})}),
            "[1, 4, 4, 3] can't be reshaped to [5, -1]");
  EXPECT_EQ(refusal_of(op::Transpose{}, {image, integers({0, 1, 2, -2})}),
            "axis 2 is listed twice in [0, 1, 2, -2]");
  EXPECT_EQ(refusal_of(op::Softmax{4}, {image}), "axis 4 is out of range for rank 4");
}

TEST(Validation, StopsHostileAttributesAndSizes) {
  const Input image = unknown({1, 4, 4, 3});
  EXPECT_EQ(refusal_of(op::Pool{.size = {1, 1}, .window = {.strides = {0, 1}}}, {image}),
            "a stride must be from 1 to 2147483647, but is 0");
  EXPECT_EQ(refusal_of(op::Unary{static_cast<op::UnaryKind>(99)}, {image}),
            "the kind must be from 0 to 35, but is 99");
  EXPECT_EQ(refusal_of(op::Tile{}, {unknown({4}), integers({0x1p62})}),
            "a size of 4 x 4611686018427387904 is too large");
  EXPECT_EQ(refusal_of(op::Broadcast{}, {unknown({}), integers({0x1p31, 0x1p31})}),
            "a size of 4611686018427387904 x 4 is too large");
  EXPECT_EQ(refusal_of(op::Pad{}, {unknown({2}), pairs({-2, -1})}),
            "pads of -2 and -1 crop more than a size of 2");
  EXPECT_EQ(refusal_of(op::Range{}, {integers({0}), integers({1}), integers({0})}),
            "the step is 0");
  EXPECT_EQ(refusal_of(op::Resize{{1}}, {image, {}, floats({1}, {-1})}),
            "a scale must be positive, but is -1");
  EXPECT_EQ(refusal_of(op::Reshape{}, {image, unknown({1LL << 40}, Int64)}),
            "a tensor has more than 8 dimensions");
}

}  // namespace
}  // namespace dunnock::ops_test
