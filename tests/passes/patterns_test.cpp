#include <limits>

#include "passes/pieces.hpp"

namespace dunnock::testing {
namespace {

using enum UnaryKind;
using enum ReduceKind;

Term rows(Sample& sample) { return floats(sample, {maybe_dynamic(sample, 3), 5, 8}, 4); }

TEST(Activations, GeluInEachGrouping) {
  const auto gate = [](const Term& x) { return (x / 1.4142135F).apply(Erf) + 1; };
  expect_passes("Gelu", [&](Sample& sample) {
    const Term x = rows(sample);
    return x * gate(x) * 0.5F;
  });
  expect_passes("Gelu", [&](Sample& sample) {
    const Term x = rows(sample);
    return sample.chance(0.5) ? x * 0.5F * gate(x) : x * (gate(x) * 0.5F);
  });
}

TEST(Activations, GeluWithTanh) {
  expect_passes("GeluTanh", [](Sample& sample) {
    const Term x = rows(sample);
    const Term cube = sample.chance(0.5) ? x.with(BinaryKind::Power, sample.scalar(3)) * 0.044715F
                                         : x * (x * (x * 0.044715F));
    return x * ((((x + cube) * 0.7978846F).apply(Tanh) + 1) * 0.5F);
  });
}

TEST(Activations, SiluHardSwishAndHardSigmoid) {
  expect_passes("Silu", [](Sample& sample) {
    const Term x = rows(sample);
    return x * x.apply(Sigmoid);
  });
  expect_passes("HardSwish", [](Sample& sample) {
    const Term x = rows(sample);
    const Term gate = (x + 3).apply(Clamp, 0, 6);
    return sample.chance(0.5) ? x * gate / 6 : x * (gate / 6);
  });
  expect_passes("HardSigmoid",
                [](Sample& sample) { return (rows(sample) * 0.2F + 0.5F).apply(Clamp, 0, 1); });
}

TEST(Activations, NearMissesAreLeftAlone) {
  expect_passes("Divide Erf Add Multiply", [](Sample& sample) {
    const Term x = rows(sample);
    return x * ((x / 1.5F).apply(Erf) + 1);
  });
  expect_passes("Sigmoid Multiply", [](Sample& sample) {
    const Term x = floats(sample, {4});
    return x * floats(sample, {4}).apply(Sigmoid);
  });
  expect_passes("Add Clamp Multiply", [](Sample& sample) {
    const Term x = rows(sample);
    return x * (x + 2).apply(Clamp, 0, 6);
  });
}

TEST(Normalizations, LayerNormalizationAsPyTorchWritesIt) {
  expect_passes("LayerNormalization", [](Sample& sample) {
    const Term x = rows(sample);
    const Term centered = x - x.reduce(Mean, {-1});
    const Term variance = centered.with(BinaryKind::Power, sample.scalar(2)).reduce(Mean, {2});
    return centered / (variance + 0.1F).apply(Sqrt) * parameter(sample, {8}) +
           parameter(sample, {8});
  });
}

TEST(Normalizations, LayerNormalizationAsTensorFlowWritesIt) {
  expect_passes("LayerNormalization", [](Sample& sample) {
    const Term x = floats(sample, {1, maybe_dynamic(sample, 6), 8});
    const Term mean = x.reduce(Mean, {0, 2}, false);
    const Term squares = x.with(BinaryKind::SquaredDifference, mean.reshape({1, -1, 1}));
    const Term gain = (squares.reduce(Mean, {0, 2}, false) + 0.1F).apply(Rsqrt);
    const Term shift = Term{sample, sample.scalar(sample.pick({0.0F, 2.0F}))} - gain * mean;
    return x * gain.reshape({1, -1, 1}) + shift.reshape({1, -1, 1});
  });
}

TEST(Normalizations, LayerNormalizationFromSums) {
  expect_passes("LayerNormalization", [](Sample& sample) {
    const Term x = rows(sample);
    const Term mean = x.reduce(Sum, {2}) * 0.125F;
    const Term variance = ((x * x).reduce(Sum, {2}) * 0.125F - mean * mean)
                              .with(BinaryKind::Maximum, sample.scalar(0));
    const Term gain = (variance + 0.1F).apply(Sqrt).apply(Reciprocal) * parameter(sample, {8});
    return (x - mean) * gain + parameter(sample, {8});
  });
}

TEST(Normalizations, RootMeanSquare) {
  expect_passes("LayerNormalization", [](Sample& sample) {
    const Term x = rows(sample);
    return x * (x.apply(Square).reduce(Mean, {1, 2}) + 0.1F).apply(Rsqrt);
  });
}

TEST(Normalizations, AreFoundAfterAReshape) {
  expect_passes("LayerNormalization", [](Sample& sample) {
    const Term x = rows(sample).reshape({-1, 5, 2, 4});
    return x / ((x * x).reduce(Mean, {-1}) + 0.1F).apply(Sqrt);
  });
}

TEST(Normalizations, OtherAxesAreLeftAlone) {
  expect_passes("Square ReduceMean Rsqrt Multiply", [](Sample& sample) {
    const Term x = rows(sample);
    return x * x.apply(Square).reduce(Mean, {1}).apply(Rsqrt);
  });
}

TEST(Normalizations, Softmax) {
  expect_passes("Softmax", [](Sample& sample) {
    const Term x = rows(sample);
    const int64_t axis = sample.signed_axis(3);
    const Term powers = (sample.chance(0.7) ? x - x.reduce(Max, {axis}) : x).apply(Exp);
    return powers / powers.reduce(Sum, {axis});
  });
}

TEST(Arithmetic, PowersAndBounds) {
  expect_passes("Square Sqrt", [](Sample& sample) {
    const Term square = rows(sample).with(BinaryKind::Power, sample.scalar(2));
    return square.with(BinaryKind::Power, sample.scalar(0.5));
  });
  expect_passes("Clamp", [](Sample& sample) {
    const Term x = rows(sample).apply(Clamp, sample.real(-3, 0), sample.real(0, 3));
    return x.with(BinaryKind::Maximum, sample.scalar(sample.real(-4, 4)))
        .with(BinaryKind::Minimum, sample.scalar(sample.real(-4, 4)));
  });
}

TEST(Arithmetic, AScalarOfHigherRankStillBroadcasts) {
  expect_passes("Multiply", [](Sample& sample) {
    return floats(sample, {3}) * sample.builder.constant(Tensor::of<float>({1, 1}, {1}));
  });
}

TEST(Products, ScalesAndOffsetsFold) {
  const auto normalized = [](Sample& sample, const Operator& op, const Shape& weights) {
    const Term y{sample,
                 sample.product(op, floats(sample, {2, maybe_dynamic(sample, 5), 4}), weights)};
    return (y - parameter(sample, {6})) / parameter(sample, {1, 1, 6}) * 3 + parameter(sample, {6});
  };
  expect_passes("Convolution", [&](Sample& s) {
    return normalized(s, op::Convolution{{}, 2}, {6, 3, 2});
  });
  expect_passes("TransposedConvolution", [&](Sample& s) {
    return normalized(s, op::TransposedConvolution{}, {6, 3, 4});
  });
  expect_passes("FullyConnected", [&](Sample& s) {
    return normalized(s, op::FullyConnected{}, {6, 4});
  });
  expect_passes("FullyConnected Multiply", [](Sample& sample) {
    const Value y = sample.product(op::FullyConnected{}, floats(sample, {6, 4}), {6, 4});
    return parameter(sample, {6, 1}) * y;
  });
}

TEST(Products, ABiasFoldsAcrossAView) {
  expect_passes("FullyConnected Clamp", [](Sample& sample) {
    const Term y{sample, sample.product(op::FullyConnected{}, floats(sample, {6, 4}), {5, 4})};
    return (y.reshape({2, 3, 5}) + parameter(sample, {5})).apply(Clamp, 0, 6);
  });
}

TEST(Products, MatMulByAConstantIsFullyConnected) {
  expect_passes("FullyConnected", [](Sample& sample) {
    const DataType type = sample.pick({DataType::Float32, DataType::Int8, DataType::UInt8});
    const Value x = sample.input(sample.info(type, {maybe_dynamic(sample, 2), 3, 7}));
    const Value weights = sample.constant(sample.weights_info(x, {7, 5}, 1, 7, false));
    return sample.add(op::MatMul{}, {x, weights}, sample.result_like(x));
  });
}

TEST(Products, MatMulTakesInTransposes) {
  expect_passes("MatMul", [](Sample& sample) {
    const Value left = floats(sample, {2, 4, 3}).transpose({0, 2, 1});
    const Value right = floats(sample, {2, 4, 5}).transpose({0, 2, 1});
    return sample.add(op::MatMul{.transpose_right = true}, {left, right});
  });
}

Value padded(Sample& sample, Value x, Value fill = Value::None) {
  return sample.add(op::Pad{}, {x, sample.pairs({0, 0, 1, 2, 0, 1, 0, 0}), fill});
}

Value image(Sample& sample) {
  const DataType type = sample.pick({DataType::Float32, DataType::Int8, DataType::UInt8});
  return sample.input(sample.info(type, {2, 7, 6, 3}));
}

TEST(Windows, PadFoldsIntoConvolution) {
  expect_passes("Convolution", [](Sample& sample) {
    const op::Window window{.strides = {2, 1}, .padding = sample.up_to(op::Padding::SameLower)};
    return sample.product(op::Convolution{window}, padded(sample, image(sample)), {4, 3, 2, 3});
  });
  expect_passes("Pad Convolution", [](Sample& sample) {
    const Value x = padded(sample, floats(sample, {1, 4, 4, 3}), sample.scalar(1));
    return sample.product(op::Convolution{}, x, {4, 3, 3, 3});
  });
}

TEST(Windows, PadFoldsIntoAPoolOnlyWhereThatIsRight) {
  const op::Pool maximum{op::PoolKind::Max, {3, 3}};
  const auto bytes = [](Sample& sample, int32_t zero_point) {
    return sample.input({DataType::Int8, {2, 7, 6, 3}, {{0.1F}, {zero_point}}});
  };
  expect_passes("Pad MaxPool", [&](Sample& s) {
    return s.add(maximum, {padded(s, floats(s, {1, 4, 4, 3}))});
  });
  expect_passes("Pad MaxPool",
                [&](Sample& s) { return s.add(maximum, {padded(s, bytes(s, -127))}); });
  expect_passes("MaxPool", [&](Sample& s) { return s.add(maximum, {padded(s, bytes(s, -128))}); });
  expect_passes("Clamp MaxPool", [&](Sample& sample) {
    const Value x = sample.chance(0.5) ? bytes(sample, 5) : floats(sample, {1, 4, 4, 3});
    return sample.add(maximum, {padded(sample, sample.unary(Clamp, x, 0, 6))});
  });
  expect_passes("MaxPool", [&](Sample& sample) {
    const Value lowest = sample.scalar(-std::numeric_limits<float>::infinity());
    return sample.add(maximum, {padded(sample, floats(sample, {1, 4, 4, 3}), lowest)});
  });
  expect_passes("AveragePool", [](Sample& sample) {
    const op::Pool average{.kind = op::PoolKind::Average,
                           .size = {3, 3},
                           .rounding = sample.up_to(op::Rounding::TiesAway)};
    return sample.add(average, {padded(sample, image(sample))});
  });
  expect_passes("Pad AveragePool", [](Sample& sample) {
    const op::Pool average{op::PoolKind::Average, {3, 3}, {.padding = op::Padding::Same}};
    return sample.add(average, {padded(sample, image(sample))});
  });
}

/// The four phases of an image, in any order, along its channels.
Value phases(Sample& sample, Value x, bool channels_first, int64_t end) {
  const Value axes =
      sample.integers(channels_first ? std::vector<int64_t>{2, 3} : std::vector<int64_t>{1, 2});
  std::vector<Value> parts;
  for (const int64_t place : sample.permutation(4)) {
    parts.push_back(
        sample.add(op::Slice{}, {x, sample.integers({place / 2, place % 2}),
                                 sample.integers({end, end}), axes, sample.integers({2, 2})}));
  }
  const Value whole = sample.add(op::Concatenate{channels_first ? 1 : -1}, parts);
  return channels_first ? sample.transpose(whole, {0, 2, 3, 1}) : whole;
}

TEST(Windows, SpaceToDepthFoldsIntoConvolution) {
  const auto convolve = [](Sample& sample, Value x) {
    const op::Window window{.strides = {1, sample.integer(1, 2)},
                            .padding = sample.up_to(op::Padding::Same)};
    return sample.product(op::Convolution{window}, x, {5, 3, 2, 12});
  };
  expect_passes("Convolution", [&](Sample& s) {
    return convolve(s, phases(s, floats(s, {2, 8, 6, 3}), false, 99));
  });
  expect_passes("Transpose Convolution", [&](Sample& s) {
    return convolve(s, phases(s, floats(s, {1, 3, 8, 6}), true, 8));
  });
  expect_passes("Slice Slice Slice Slice Concatenate Convolution", [&](Sample& s) {
    return convolve(s, phases(s, floats(s, {1, 8, 8, 3}), false, 6));
  });
}

TEST(Windows, TapsThatMeetOnlyPaddingAreCut) {
  compare_optimized(150, "Convolution", [](Sample& sample) {
    const op::Window window{{sample.integer(1, 3)},
                            {sample.integer(1, 3)},
                            op::Padding::Explicit,
                            {sample.integer(4, 9)},
                            {sample.integer(5, 9)}};
    const Value x = sample.input(sample.info(sample.pick({DataType::Float32, DataType::UInt8}),
                                             {1, sample.integer(1, 4), 2}));
    const op::Convolution convolution{
        sample.chance(0.6) ? op::Window{window.strides, window.dilations, op::Padding::Same}
                           : window};
    sample.output(sample.product(convolution, x, {3, sample.integer(1, 4), 2}));
  });
  Sample sample(1);
  sample.output(sample.product(op::Convolution{{.padding = op::Padding::Same}},
                               floats(sample, {1, 1, 2, 4}), {6, 3, 5, 4}));
  EXPECT_EQ(sample.builder.build().place()[0].inputs[1].info.shape, (Shape{6, 1, 3, 4}));
}

TEST(Windows, SpaceToBatchBecomesDilation) {
  expect_passes("Convolution Clamp", [](Sample& sample) {
    const Value block = sample.integers({2, 3});
    Value x = sample.add(op::SpaceToBatch{}, {image(sample), block, sample.pairs({2, 3, 3, 3})});
    x = sample.unary(Clamp, sample.product(op::Convolution{}, x, {4, 3, 3, 3}), -0.5, 0.5);
    return sample.add(op::BatchToSpace{}, {x, block, sample.pairs({0, 1, 0, 0})});
  });
  expect_passes("Subtract Concatenate Pad Convolution", [](Sample& sample) {
    const Value block = sample.integers({2});
    const Value pads = sample.input_of(Tensor::of<int64_t>({1, 2}, {1, 2}));
    Value x = sample.add(op::SpaceToBatch{}, {floats(sample, {2, 9, 3}), block, pads});
    x = sample.product(op::Convolution{}, x, {2, 3, 3});
    return sample.add(op::BatchToSpace{},
                      {x, block, sample.pairs({sample.integer(0, 3), sample.integer(0, 3)})});
  });
  expect_passes("Convolution", [](Sample& sample) {
    const Value block = sample.integers({4});
    Value x =
        sample.add(op::SpaceToBatch{}, {floats(sample, {1, 10, 3}), block, sample.pairs({8, 2})});
    x = sample.product(op::Convolution{}, sample.reshape(x, {4, 1, 5, 3}), {2, 1, 3, 3});
    return sample.add(op::BatchToSpace{},
                      {sample.reshape(x, {4, 3, 2}), block, sample.pairs({0, 2})});
  });
}

}  // namespace
}  // namespace dunnock::testing
