// An equivalent of each of Arm NN's layer types, as docs/armnn.md lists them. Switch, Merge and
// the LSTMs have tests of their own.

#include "support/sample.hpp"
#include "support/tensors.hpp"

namespace dunnock::testing {
namespace {

using enum DataType;
using op::BinaryKind;
using op::ReduceKind;
using op::UnaryKind;

/// Each layer is given the 2 by 2 image of one channel that holds 1, -2, 3 and 4.
class Layers : public ::testing::Test {
 protected:
  Value floats(const Shape& shape, const std::vector<float>& values) {
    return s.builder.constant(Tensor::of(shape, values));
  }
  Value list(const std::vector<int64_t>& values) { return s.integers(values); }

  void expect(const std::string& layer, Value value, const std::vector<float>& values) {
    s.builder.output(layer, value);
    expected.push_back(Tensor::of({std::ssize(values)}, values));
  }

  void TearDown() override {
    const Tensors outputs = run(s.builder.build(), s.runs()[0]);
    auto wanted = expected.begin();
    for (const NamedTensor& output : outputs) {
      const Tensor found = dequantize(output.tensor);
      EXPECT_TRUE(close(found.reshaped({found.shape().element_count()}), *wanted++)) << output.name;
    }
  }

  Sample s{1};
  Value x = s.input_of(Tensor::of<float>({1, 2, 2, 1}, {1, -2, 3, 4}));
  Value row = s.reshape(x, {1, 4});
  std::vector<Tensor> expected;
};

TEST_F(Layers, Elementwise) {
  const Value two = s.scalar(2);
  expect("Activation", s.unary(UnaryKind::Clamp, x, 0, 3), {1, 0, 3, 3});
  expect("ElementwiseUnary", s.unary(UnaryKind::Abs, x), {1, 2, 3, 4});
  expect("Addition", s.binary(BinaryKind::Add, x, two), {3, 0, 5, 6});
  expect("Subtraction", s.binary(BinaryKind::Subtract, x, two), {-1, -4, 1, 2});
  expect("Multiplication", s.binary(BinaryKind::Multiply, x, two), {2, -4, 6, 8});
  const Value halves = s.binary(BinaryKind::Divide, x, two);
  expect("Division", halves, {0.5, -1, 1.5, 2});
  expect("Floor", s.unary(UnaryKind::Floor, halves), {0, -1, 1, 2});
  expect("Maximum", s.binary(BinaryKind::Maximum, x, two), {2, 2, 3, 4});
  expect("Minimum", s.binary(BinaryKind::Minimum, x, two), {1, -2, 2, 2});
  expect("ElementwiseBinary", s.binary(BinaryKind::Power, two, x), {2, 0.25, 8, 16});
  expect("Prelu", s.binary(BinaryKind::Prelu, x, two), {1, -4, 3, 4});
  const Value large = s.add(op::Compare{op::CompareKind::Greater}, {x, two});
  expect("Comparison", large, {0, 0, 1, 1});
  const Value negative = s.add(op::Compare{op::CompareKind::Less}, {x, s.scalar(0)});
  expect("LogicalBinary", s.binary(BinaryKind::Or, large, negative), {0, 1, 1, 1});
}

TEST_F(Layers, Conversions) {
  const Value thirds = s.binary(BinaryKind::Divide, x, s.scalar(3));
  expect("Cast", s.add(op::Cast{Int32}, {thirds}), {0, 0, 1, 1});
  const Value half = s.add(op::Cast{Float16}, {thirds});
  const std::vector<float> rounded{0.33325195F, -0.6665039F, 1, 1.3330078F};
  expect("ConvertFp32ToFp16", half, rounded);
  expect("ConvertFp16ToFp32", s.add(op::Cast{Float32}, {half}), rounded);
  const Value stored = s.add(op::Quantize{}, {x}, TensorInfo{UInt8, {}, {{2}, {10}}});
  expect("Quantize", stored, {10, 9, 12, 12});
  expect("Dequantize and FakeQuantization", s.add(op::Dequantize{}, {stored}), {0, -2, 4, 4});
}

TEST_F(Layers, ProductsAndPools) {
  const Value volume = s.reshape(x, {1, 2, 1, 2, 1});
  expect("Convolution2d", s.add(op::Convolution{}, {x, floats({1, 1, 2, 1}, {1, 10})}), {-19, 43});
  expect("Convolution3d", s.add(op::Convolution{}, {volume, floats({1, 2, 1, 1, 1}, {1, 10})}),
         {31, 38});
  expect("DepthwiseConvolution2d",
         s.add(op::Convolution{.groups = 2},
               {s.reshape(x, {1, 1, 2, 2}), floats({2, 1, 2, 1}, {1, 1, 2, 2})}),
         {4, 4});
  expect("TransposeConvolution2d",
         s.add(op::TransposedConvolution{}, {x, floats({1, 1, 2, 1}, {1, 10})}),
         {1, 8, -20, 3, 34, 40});
  expect("FullyConnected",
         s.add(op::FullyConnected{}, {row, floats({1, 4}, {1, 1, 1, 2}), floats({1}, {5})}), {15});
  const Value matrix = s.reshape(x, {1, 2, 2});
  expect("BatchMatMul", s.add(op::MatMul{}, {matrix, matrix}), {-5, -10, 15, 10});
  expect("Pooling2d", s.add(op::Pool{op::PoolKind::Max, {2, 1}}, {x}), {3, 4});
  expect("Pooling3d", s.add(op::Pool{op::PoolKind::Average, {2, 1, 2}}, {volume}), {1.5});
  const Value squares =
      s.add(op::Pool{op::PoolKind::Average, {2, 2}}, {s.unary(UnaryKind::Square, x)});
  expect("L2 pooling", s.unary(UnaryKind::Sqrt, squares), {2.738613F});
}

TEST_F(Layers, ReductionsAndNormalizations) {
  expect("ArgMinMax", s.add(op::ArgReduce{.largest = false}, {row}), {1});
  const auto mean = [&](Value of) {
    return s.add(op::Reduce{ReduceKind::Mean, true}, {of, list({1, 2})});
  };
  expect("Mean", mean(x), {1.5});
  expect("Reduce", s.add(op::Reduce{ReduceKind::Product}, {x}), {-24});
  expect("Softmax", s.add(op::Softmax{}, {row}), {0.0350574F, 0.0017454F, 0.259042F, 0.704155F});
  expect("LogSoftmax", s.add(op::Softmax{.logarithm = true}, {row}),
         {-3.350757F, -6.350757F, -1.350757F, -0.350757F});
  expect("BatchNormalization",
         s.binary(BinaryKind::Add, s.binary(BinaryKind::Multiply, x, floats({1}, {2})),
                  floats({1}, {1})),
         {3, -3, 7, 9});
  const Value centered = s.binary(BinaryKind::Subtract, x, mean(x));
  const Value deviation = s.unary(UnaryKind::Sqrt, mean(s.unary(UnaryKind::Square, centered)));
  expect("InstanceNormalization", s.binary(BinaryKind::Divide, centered, deviation),
         {-0.218218F, -1.527525F, 0.654654F, 1.091089F});
  const Value total =
      s.add(op::Reduce{ReduceKind::Sum, true}, {s.unary(UnaryKind::Square, row), list({-1})});
  expect("L2Normalization", s.binary(BinaryKind::Multiply, row, s.unary(UnaryKind::Rsqrt, total)),
         {0.182574F, -0.365148F, 0.547723F, 0.730297F});
  expect("Normalization", s.add(op::LocalResponseNormalization{.after = 1, .beta = 1}, {row}),
         {1.0F / 6, -2.0F / 14, 3.0F / 26, 4.0F / 17});
}

TEST_F(Layers, Shapes) {
  expect("Constant", floats({2}, {7, 8}), {7, 8});
  expect("Input, Output and Reshape", row, {1, -2, 3, 4});
  const Value shape = s.add(op::ShapeOf{}, {x});
  expect("Shape", shape, {1, 2, 2, 1});
  expect("Rank", s.add(op::ShapeOf{}, {shape}), {4});
  expect("Fill", s.add(op::Broadcast{}, {s.scalar(5), shape}), {5, 5, 5, 5});
  expect("BroadcastTo", s.add(op::Broadcast{}, {x, list({2})}), {1, 1, -2, -2, 3, 3, 4, 4});
  expect("Tile", s.add(op::Tile{}, {row, list({1, 2})}), {1, -2, 3, 4, 1, -2, 3, 4});
  expect("Permute and Transpose", s.transpose(x, {0, 2, 1, 3}), {1, 3, -2, 4});
  expect("ChannelShuffle", s.reshape(s.transpose(s.reshape(row, {1, 2, 2}), {0, 2, 1}), {1, 4}),
         {1, 3, -2, 4});
  expect("Pad", s.add(op::Pad{}, {row, s.pairs({0, 0, 1, 0})}), {0, 1, -2, 3, 4});
  expect("Resize", s.add(op::Resize{{1}}, {x, list({4})}), {1, -2, 1, -2, 3, 4, 3, 4});
}

TEST_F(Layers, PartsAndBlocks) {
  const std::vector<Value> parts = s.builder.add_all(op::Split{1, 2}, {row});
  expect("Splitter", parts[1], {3, 4});
  expect("Concat", s.add(op::Concatenate{1}, {parts[1], parts[0]}), {3, 4, 1, -2});
  const auto column = [&](Value part) { return s.add(op::Unsqueeze{}, {part, list({2})}); };
  expect("Stack", s.add(op::Concatenate{2}, {column(parts[0]), column(parts[1])}), {1, 3, -2, 4});
  expect("Slice", s.add(op::Slice{}, {row, list({1}), list({3}), list({1})}), {-2, 3});
  expect("StridedSlice", s.add(op::StridedSlice{}, {row, list({0, 0}), list({1, 4}), list({1, 2})}),
         {1, 3});
  expect("ReverseV2",
         s.add(op::Slice{}, {row, list({-1}), list({INT64_MIN}), list({1}), list({-1})}),
         {4, 3, -2, 1});
  const Value none = s.pairs({0, 0, 0, 0});
  const Value batched = s.add(op::SpaceToBatch{}, {x, list({1, 2}), none});
  expect("SpaceToBatchNd", batched, {1, 3, -2, 4});
  expect("BatchToSpaceNd", s.add(op::BatchToSpace{}, {batched, list({1, 2}), none}), {1, -2, 3, 4});
  const Value deep = s.add(op::SpaceToDepth{2}, {s.add(op::Concatenate{2}, {x, x})});
  expect("SpaceToDepth", deep, {1, -2, 3, 4, 1, -2, 3, 4});
  expect("DepthToSpace", s.add(op::DepthToSpace{2}, {deep}), {1, -2, 1, -2, 3, 4, 3, 4});
}

TEST_F(Layers, IndexingAndDetection) {
  expect("Gather", s.add(op::Gather{1}, {row, list({3, 0})}), {4, 1});
  expect("GatherNd", s.add(op::GatherNd{}, {row, s.pairs({0, 2})}), {3});
  expect("ScatterNd", s.add(op::ScatterNd{}, {row, s.pairs({0, 2}), floats({1}, {9})}),
         {1, -2, 9, 4});
  const std::vector<Value> inputs{floats({1, 1, 4}, {0, 0, 0, 0}), floats({1, 1, 1}, {0.9F}),
                                  floats({1, 4}, {0.5, 0.5, 0.5, 1})};
  expect("DetectionPostProcess", s.add(op::DetectionPostProcess{.max_detections = 1}, inputs),
         {0.25, 0, 0.75, 1});
}

TEST(StandIn, BuildsButNamesItselfWhenLoaded) {
  Builder builder;
  const Value x = builder.input("x", {});
  builder.output("y", builder.add(op::Custom{"Mystery"}, {x}, {.result = TensorInfo{Int32, {3}}}));
  const Network network = builder.build();
  EXPECT_EQ(network.outputs()[0].info.shape, Shape{3});
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "Mystery",
                      error_of([&] { std::ignore = Model(network); }));
}

}  // namespace
}  // namespace dunnock::testing
