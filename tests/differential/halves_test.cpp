// Networks whose inner tensors fp16 makes float16, where the processor has arithmetic for those.

#include <bit>
#include <cmath>

#include "backends/cpu/half_tensors.hpp"
#include "core/elements.hpp"
#include "differential/choices.hpp"

namespace dunnock::testing {
namespace {

using enum DataType;

class Halves : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!cpu::has_half_tensors(cpu::default_isa())) GTEST_SKIP();
  }
};

Options half_options() { return {.backends = {"cpu"}, .threads = 1, .fp16 = true}; }

/// The operators that the passes leave, each with the bits in an element of its result.
std::string operators_with_bits(Sample& sample) {
  std::string all;
  for (const NodeInfo& node : sample.builder.build().place(half_options())) {
    all += node.op + std::to_string(8 * size_of(node.outputs[0].info.type)) + " ";
  }
  return all;
}

/// Puts what `add` makes between two layers, and expects no conversion but before and after those.
void add_sandwich(Sample& sample, Shape shape, const std::function<Value(Value)>& add) {
  sample.fp16 = sample.optimize = true;
  sample.tolerance = 1.5e-2;
  const int64_t channels = std::exchange(shape[3], sample.integer(1, 12));
  const Value x = add(add_convolution(sample, sample.floats(shape), channels, sample.pick({1, 3})));
  const Shape last{sample.integer(1, 30), sample.shape_of(x)[-1]};
  sample.output(sample.product(op::FullyConnected{}, x, last));
  const std::string found = operators_with_bits(sample);
  EXPECT_TRUE(found.starts_with("Cast16") && found.rfind("Cast16") == 0 &&
              found.find("32") == found.size() - 3)
      << found;
}

Value add_followers(Sample& sample, Value x, Value before) {
  if (sample.shape_of(x) == sample.shape_of(before) && sample.chance(0.7)) {
    x = sample.binary(sample.pick({op::BinaryKind::Add, op::BinaryKind::Multiply}), x, before);
  }
  return sample.chance(0.6) ? add_activation(sample, x) : x;
}

TEST_F(Halves, DenseLayers) {
  compare_backends(40, [](Sample& sample) {
    const int64_t groups = sample.pick({1, 1, 1, 2, 3});
    const int64_t depth = sample.chance(0.3) ? sample.integer(129, 300) : sample.integer(2, 40);
    const int64_t size = depth > 40 ? sample.pick({1, 1, 2}) : sample.pick({1, 1, 2, 3, 5});
    const int64_t outputs = depth <= 40 && sample.chance(0.5) ? depth : sample.integer(1, 50);
    Shape shape{sample.integer(1, 2), sample.integer(1, 5), sample.integer(1, 5), groups * depth};
    const op::Window window = window_for(sample, {size, size}, shape);
    add_sandwich(sample, shape, [&](Value x) {
      const op::Convolution op{window, groups};
      return add_followers(sample, sample.product(op, x, {groups * outputs, size, size, depth}), x);
    });
  });
}

TEST_F(Halves, DepthwiseLayers) {
  compare_backends(40, [](Sample& sample) {
    const int64_t channels = sample.integer(8, 36);
    const int64_t height = sample.pick({1, 2, 3, 3, 3, 5, 7});
    const int64_t width = sample.chance(0.8) ? height : sample.integer(1, 9);
    Shape shape{sample.integer(1, 2), sample.integer(1, 6), sample.integer(1, 20), channels};
    const op::Window window = window_for(sample, {height, width}, shape);
    add_sandwich(sample, shape, [&](Value x) {
      const op::Convolution op{window, channels};
      return add_followers(sample, sample.product(op, x, {channels, height, width, 1}), x);
    });
  });
}

Value add_half_operator(Sample& sample, Value x) {
  using enum op::BinaryKind;
  const Shape shape = sample.shape_of(x);
  const auto twin = [&] { return add_convolution(sample, x, shape[3], 1); };
  switch (sample.hides_shapes ? sample.pick({1, 3, 5, 6, 7}) : sample.integer(0, 8)) {
    case 0: {
      const auto kind = sample.pick({Add, Subtract, Multiply, Minimum, Maximum, Prelu});
      const Value other =
          sample.chance(0.5) ? twin() : sample.constant({Float32, stretchable(sample, shape)});
      return sample.binary(kind, x, other);
    }
    case 1: {
      const int64_t size = sample.integer(2, 5);
      const int64_t stride = sample.integer(1, 2);
      const op::Window window{.strides = {stride, stride}, .padding = op::Padding::Same};
      return sample.add(op::Pool{sample.up_to(op::PoolKind::Average), {size, size}, window}, {x});
    }
    case 2: {
      const auto kind = sample.pick({op::ReduceKind::Mean, op::ReduceKind::Max});
      const auto axes = sample.pick({std::vector<int64_t>{1, 2}, {3}, {1}, {0, 2}});
      return sample.add(op::Reduce{kind, sample.chance(0.5)}, {x, sample.integers(axes)});
    }
    case 3: {
      Value gate = sample.add(op::Reduce{op::ReduceKind::Mean, true}, {x, sample.integers({1, 2})});
      gate = add_convolution(sample, add_convolution(sample, gate, 4, 1), shape[3], 1);
      return sample.binary(Multiply, x, sample.unary(op::UnaryKind::Sigmoid, gate));
    }
    case 4: return sample.add(op::Concatenate{static_cast<int>(sample.integer(1, 3))}, {x, twin()});
    case 5: {
      const op::Resize resize{{1, 2},
                              sample.pick({op::Interpolation::Nearest, op::Interpolation::Linear})};
      return sample.add(resize, {x, sample.integers({sample.integer(1, 9), sample.integer(1, 9)})});
    }
    case 6:
      return sample.add(op::Pad{},
                        {x, sample.pairs({0, 0, 1, 0, 0, 2, 0, 3}), sample.scalar(0.3F)});
    case 7:
      return sample.product(op::TransposedConvolution{{.strides = {2, 2}}}, x,
                            {sample.integer(1, 9), 2, 2, shape[3]});
    default: return sample.transpose(x, {0, 3, 1, 2});
  }
}

TEST_F(Halves, OperatorsBetweenLayers) {
  compare_backends(70, [](Sample& sample) {
    sample.hides_shapes = sample.chance(0.15);
    const Shape shape{sample.integer(1, 2), sample.integer(2, 7), sample.integer(2, 7),
                      sample.integer(2, 26)};
    add_sandwich(sample, shape, [&](Value x) { return add_half_operator(sample, x); });
  });
}

TEST_F(Halves, BlocksOnSeveralThreads) {
  compare_threads(2, [](Sample& sample) {
    add_sandwich(sample, {1, sample.integer(20, 30), sample.integer(30, 40), 12}, [&](Value x) {
      Value y = add_activation(sample, add_convolution(sample, x, 52, 1));
      y = add_convolution(sample, add_convolution(sample, y, 52, 3, 1, 52), 12, 1);
      return sample.binary(op::BinaryKind::Add, y, x);
    });
  });
}

TEST_F(Halves, RegionsEndAtWhatHasNoHalfForm) {
  compare_backends(25, [](Sample& sample) {
    sample.fp16 = sample.optimize = true;
    sample.tolerance = 3e-2;
    Value x = sample.floats({1, sample.integer(2, 6), sample.integer(2, 6), 3});
    for (int step = 0; step < 3; ++step) {
      x = add_convolution(sample, x, 8, 1);
      if (sample.chance(0.5)) x = add_convolution(sample, x, 8 * sample.integer(1, 2), 3, 1, 8);
      if (sample.chance(0.3)) sample.output(x);
      if (sample.chance(0.3)) x = sample.add(op::Softmax{}, {x});
      if (sample.chance(0.3))
        x = sample.binary(op::BinaryKind::Add, x, sample.floats(sample.shape_of(x)));
      if (sample.chance(0.3)) x = add_activation(sample, x);
    }
    sample.output(x);
  });
}

TEST_F(Halves, ActivationsAreCloseOverTheWholeRange) {
  using enum op::UnaryKind;
  // Every exponent, with both signs, infinities and NaNs.
  const Tensor input(Float16, {(1 << 16) / 16 - 3});
  auto* bits = reinterpret_cast<uint16_t*>(input.mutable_bytes().data());
  for (int i = 0; i < input.shape()[0]; ++i) bits[i] = static_cast<uint16_t>(16 * i + i % 4);
  Options options = half_options();
  options.optimize = false;
  for (const auto kind : {Clamp, LeakyRelu, Sigmoid, Silu, HardSigmoid, HardSwish, Tanh, Elu}) {
    Builder builder;
    const Value x = builder.input("x", {Float16, input.shape()});
    builder.output("y", builder.add(op::Unary{kind, 0.2F, 0.5F}, {x}));
    const Network network = builder.build();
    const std::vector<double> found = read_reals(run(network, {input}, options)[0]);
    const std::vector<double> wanted = read_reals(run(network, {input}, {.backends = {"ref"}})[0]);
    for (size_t i = 0; i < found.size(); ++i) {
      if (found[i] == wanted[i] || (std::isnan(found[i]) && std::isnan(wanted[i]))) continue;
      ASSERT_NEAR(found[i], wanted[i], 2e-3 * std::abs(wanted[i]) + 5e-4)
          << static_cast<int>(kind) << " " << i;
    }
  }
}

TEST(HalfCasts, GiveTheBitsOfRefForNansAndInfinities) {
  compare_backends(1, [](Sample& sample) {
    const Tensor input(Float32, {27});
    uint32_t index = 0;
    for (float& value : input.mutable_values<float>()) {
      const uint32_t size = sample.pick({0x7F800000U, 0x7F800001U, 0x7FC12345U, 0x477FF000U});
      value = std::bit_cast<float>(size | index++ << 31);
    }
    sample.tolerance = 0;
    sample.output(sample.add(op::Cast{Float16}, {sample.input_of(input)}));
  });
}

/// A convolution that scales every channel.
Value add_scaling(Sample& sample, Value x, float scale) {
  const int64_t channels = sample.shape_of(x)[3];
  const Tensor weights(Float32, {channels, 1, 1, channels});
  for (int64_t i = 0; i < channels; ++i) weights.mutable_values<float>()[i * channels + i] = scale;
  return sample.add(op::Convolution{}, {x, sample.builder.constant(weights)});
}

void expect_half_results(Sample& sample, const std::string& operators) {
  EXPECT_EQ(operators_with_bits(sample), operators);
  const Network network = sample.builder.build();
  const std::vector<Tensor> inputs = sample.runs()[0];
  EXPECT_TRUE(close(run(network, inputs, half_options())[0],
                    run(network, inputs, {.backends = {"ref"}})[0], 5e-3));
}

TEST_F(Halves, TheSumsOfMeansMayPassTheLargestHalf) {
  Sample sample(1);
  Value x = add_scaling(sample, sample.input({Float32, {1, 30, 30, 9}}, 200, 300), 200);
  x = sample.add(op::Pool{op::PoolKind::Average, {3, 3}, {}}, {x});
  x = sample.add(op::Reduce{op::ReduceKind::Mean, true}, {x, sample.integers({1, 2})});
  sample.output(add_scaling(sample, x, 1));
  expect_half_results(sample,
                      "Cast16 Convolution16 AveragePool16 ReduceMean16 Convolution16 Cast32 ");
}

TEST_F(Halves, LongSumsMayPassTheLargestHalf) {
  for (const bool is_last : {false, true}) {
    Sample sample(1);
    // The first 512 products add up to 131,072, and the rest take some of that back.
    const Tensor weights(Float32, {8, 1, 1, 1024});
    int64_t index = 0;
    for (float& weight : weights.mutable_values<float>()) {
      weight = index++ % 1024 < 512 ? 1 : is_last ? -0.25F : -0.875F;
    }
    Value x = sample.input({Float32, {1, 1, 2, 1}}, 256, 256);
    x = sample.add(op::Convolution{}, {x, sample.constant({Float32, {1024, 1, 1, 1}}, 1, 1)});
    x = sample.add(op::Convolution{}, {x, sample.builder.constant(weights)});
    sample.output(is_last ? x : add_scaling(sample, x, 1));
    expect_half_results(sample, std::string("Cast16 Convolution16 Convolution16 ") +
                                    (is_last ? "" : "Convolution16 ") + "Cast32 ");
  }
}

TEST_F(Halves, WhatFollowsTheLastLayerStaysFloat32) {
  Sample sample(1);
  Value x = add_scaling(sample, add_scaling(sample, sample.floats({1, 2, 2, 8}), 2), 3);
  x = sample.unary(op::UnaryKind::Sigmoid, x);
  sample.output(sample.binary(op::BinaryKind::Multiply, x, sample.scalar(1000)));
  expect_half_results(sample, "Cast16 Convolution16 Convolution16 Cast32 Sigmoid32 Multiply32 ");
}

TEST_F(Halves, ConstantsOutsideTheRangeStayFloat32) {
  for (const float bound : {1e-7F, 1e6F}) {
    Sample sample(1);
    const Value x = add_scaling(sample, sample.floats({1, 2, 2, 8}), 2);
    const Value y = sample.binary(op::BinaryKind::Minimum, x,
                                  sample.constant({Float32, {8}}, bound, 2 * bound));
    sample.output(add_scaling(sample, y, 3));
    expect_half_results(sample, "Convolution32 Minimum32 Convolution32 ");
  }
}

TEST_F(Halves, AreNotUsedUnlessAllowed) {
  Builder builder;
  const Value x = builder.input("x", {Float16, {4}});
  builder.output("y", builder.add(op::Unary{op::UnaryKind::Sigmoid}, {x}));
  EXPECT_EQ(Model(builder.build(), {.optimize = false}).nodes()[0].backend, "ref");
}

}  // namespace
}  // namespace dunnock::testing
