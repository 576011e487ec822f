// Whole blocks of today's networks, with every kind of fusion. $DUNNOCK_OPENCL_PROFILE runs them
// under each profile, and with each of its tiles.

#include <cstdlib>

#include "opencl/networks.hpp"

namespace dunnock::testing {
namespace {

using enum DataType;
using op::BinaryKind;
using op::UnaryKind;

/// Checks the results, and gives each dispatch's kernel.
std::vector<std::string> kernels_of(Sample& sample, const Options& options = alone()) {
  keep_device_open();
  const Network network = sample.builder.build();
  Session session = Model(network, options).session();
  std::vector<std::string> kernels;
  session.observe([&](const WorkloadEvent& event) {
    if (!event.nodes.empty()) kernels.emplace_back(event.kernel);
  });
  for (size_t index = 0; index < sample.runs().size(); ++index) {
    kernels.clear();
    const Tensors found = run(session, sample.runs()[index]);
    const Tensors expected =
        run(network, sample.runs()[index], {.backends = {"ref"}, .threads = 1});
    for (size_t i = 0; i < found.size(); ++i)
      EXPECT_TRUE(close(found[i], expected[i], sample.tolerance));
  }
  return kernels;
}

bool is_for_a_large_gpu() { return backends().front().description.ends_with("profile desktop"); }

TEST(Layers, OfATransformer) {
  Sample sample(1);
  const auto dense = [&](Value x, int64_t outputs) {
    return sample.product(op::FullyConnected{}, x, {outputs, sample.shape_of(x)[-1]});
  };
  const auto normalized = [&](Value x, bool subtract_mean) {
    return sample.add(op::LayerNormalization{.subtract_mean = subtract_mean},
                      {x, sample.constant({Float32, {72}}), sample.constant({Float32, {72}})});
  };
  // So large a mean would cancel a variance that came of one pass.
  Value x = sample.input({Float32, {2, 150, 72}}, 98, 102);
  const Value normal = normalized(x, true);
  std::vector<Value> inputs(3);
  for (Value& heads : inputs) heads = sample.reshape(dense(normal, 72), {2, 150, 3, 24});
  inputs.push_back(sample.input({Bool, {150, 150}}));
  x = sample.reshape(sample.add(op::Attention{}, inputs), {2, 150, 72});
  const Value wide = sample.unary(UnaryKind::Gelu, dense(normalized(x, false), 100));
  sample.output(sample.binary(BinaryKind::Add, dense(wide, 72), x));
  EXPECT_EQ(kernels_of(sample).size(), is_for_a_large_gpu() ? 4 : 6);
}

TEST(Layers, SiblingsMayLeaveTheDevice) {
  for (const bool fp16 : {false, true}) {
    Sample sample(1);
    const Value x = sample.floats({kDynamic, 8});
    const Value kept = sample.product(op::FullyConnected{}, x, {6, 8});
    sample.output(sample.product(op::FullyConnected{}, x, {6, 8}));
    sample.output(sample.add(op::Softmax{}, {kept}));
    Options options = alone();
    options.fp16 = fp16;
    sample.tolerance = fp16 ? 1e-2 : 1e-4;
    EXPECT_EQ(kernels_of(sample, options).size(), 2);
  }
}

TEST(Layers, ThatAreAlikeKeepWhatIsTheirOwn) {
  Sample sample(1);
  const auto dense = [&](Value x, bool has_bias) {
    std::vector<Value> inputs{x, sample.constant({Float32, {8, 8}}, -0.5, 0.5)};
    if (has_bias) inputs.push_back(sample.constant({Float32, {8}}));
    return sample.add(op::FullyConnected{}, inputs);
  };
  // Each follows one from which it differs in its weights alone, or in one thing more.
  Value x = sample.floats({1, kDynamic, 8});
  for (const bool has_bias : {false, false, true, true}) x = dense(x, has_bias);
  for (const float most : {1.0F, 1.0F, 2.0F}) {
    x = sample.unary(UnaryKind::Clamp, dense(x, true), -1, most);
  }
  for (int turn = 0; turn < 2; ++turn) {
    const Value other = sample.add(op::Softmax{}, {x});
    x = sample.binary(BinaryKind::Subtract, dense(x, true), x);
    x = sample.binary(BinaryKind::Subtract, dense(x, true), other);
    x = sample.binary(BinaryKind::Subtract, other, dense(x, true));
  }
  sample.output(x);
  for (const float beta : {1.0F, 3.0F}) sample.output(sample.add(op::Softmax{.beta = beta}, {x}));
  for (const int64_t axis : {1, 2}) {
    sample.output(sample.add(op::CumulativeSum{}, {x, sample.integers({axis})}));
  }
  Options options = alone();
  options.optimize = false;
  EXPECT_EQ(kernels_of(sample, options).size(), 19);
}

TEST(Layers, OfAMobileNetwork) {
  Sample sample(1);
  const auto depthwise = [&](Value x, int64_t side) {
    const op::Convolution op{{.padding = op::Padding::Same}, 24};
    return sample.unary(UnaryKind::Clamp, sample.product(op, x, {24, side, side, 1}), 0, 6);
  };
  const auto pointwise = [&](Value x) {
    return sample.product(op::Convolution{}, x, {24, 1, 1, 24});
  };
  Value x = convolve(sample, sample.transpose(sample.floats({2, 3, 6, 7}), {0, 2, 3, 1}), 24);
  x = depthwise(sample.binary(BinaryKind::Add, pointwise(depthwise(x, 3)), x), 7);
  const Value mean =
      sample.add(op::Reduce{op::ReduceKind::Mean, true}, {x, sample.integers({1, 2})});
  const Value gate = sample.unary(UnaryKind::Sigmoid, pointwise(mean));
  sample.output(pointwise(sample.binary(BinaryKind::Multiply, x, gate)));
  EXPECT_EQ(kernels_of(sample).size(), is_for_a_large_gpu() ? 6 : 8);
}

TEST(Layers, OfBytes) {
  Sample sample(1);
  Value x = sample.input(sample.info(UInt8, {1, 9, 11, 6}));
  x = sample.product(op::Convolution{{.padding = op::Padding::Same}}, x, {48, 3, 3, 6});
  sample.output(sample.product(op::Convolution{}, x, {22, 1, 1, 48}));
  const std::string kernel = kernels_of(sample).back();
  EXPECT_TRUE(std::getenv("DUNNOCK_TEST_DOT") == nullptr || kernel.ends_with("_dot")) << kernel;
}

TEST(Layers, OfBytesThatBeginAndEndInShorts) {
  Sample sample(1);
  const auto convolved = [&](Value x, const Shape& shape, DataType type, float scale) {
    const Value weights = sample.builder.constant(sample.tensor(Int8, shape), {{0x1p-9F}, {0}});
    return sample.add(op::Convolution{{.padding = op::Padding::Same}}, {x, weights},
                      TensorInfo{type, {}, {{scale}, {3}}});
  };
  Value x = sample.add(op::Quantize{}, {sample.floats({1, 9, 11, 3})},
                       TensorInfo{Int16, {}, {{3e-5F}, {0}}});
  x = convolved(convolved(x, {20, 3, 3, 3}, Int8, 1e-2F), {6, 1, 1, 20}, Int16, 1e-4F);
  sample.output(sample.add(op::Dequantize{}, {x}));
  sample.tolerance = 0;
  EXPECT_EQ(kernels_of(sample).size(), 3);
}

TEST(Layers, OfShortsAreLeftIfTheirSumsMayOverflow) {
  const auto backend_for = [](int64_t depth) {
    Builder builder;
    const TensorInfo shorts{Int16, {1, depth}, {{1}, {0}}};
    const Value weights =
        builder.constant(Tensor::of({1, depth}, std::vector<int8_t>(depth, -128)), {{1}, {0}});
    builder.output("y", builder.add(op::FullyConnected{}, {builder.input("x", shorts), weights},
                                    {.result = TensorInfo{Int16, {}, {{1}, {0}}}}));
    return builder.build().place(mixed())[0].backend;
  };
  EXPECT_EQ(backend_for(511), "opencl");
  EXPECT_NE(backend_for(512), "opencl");
}

TEST(Layers, OfFourBits) {
  Sample sample(1);
  const Value codes = sample.builder.constant(sample.tensor(UInt8, {40, 5, 16}));
  sample.output(
      sample.add(op::PackedFullyConnected{.quantize_input = true},
                 {sample.floats({kDynamic, 160}), codes, sample.constant({Float32, {40, 5}})}));
  EXPECT_EQ(kernels_of(sample).size(), 1);
}

void expect_halves(Sample& sample, double tolerance) {
  Options options = alone();
  options.fp16 = true;
  sample.tolerance = tolerance;
  const std::string kernel = kernels_of(sample, options).back();
  EXPECT_TRUE(std::getenv("DUNNOCK_TEST_HALVES") == nullptr || kernel.ends_with("_halves"))
      << kernel;
}

TEST(Layers, OfHalves) {
  Sample sample(1);
  sample.output(convolve(sample, convolve(sample, sample.floats({1, 5, 7, 4}), 80), 12));
  // Where the terms cancel, rounding in sums of 32 halves reaches about half of this.
  expect_halves(sample, 2e-2);
}

// A sum of so many like terms would stop growing if it were kept in a half.
TEST(Layers, OfHalvesSumInFloats) {
  Sample sample(1);
  Value x = sample.input({Float32, {9, 4}}, 0.5, 1);
  for (const int64_t outputs : {16384, 12}) {
    const Value weights = sample.constant({Float32, {outputs, sample.shape_of(x)[-1]}}, 0.1, 0.2);
    x = sample.add(op::FullyConnected{}, {x, weights});
  }
  sample.output(x);
  expect_halves(sample, 1e-3);
}

}  // namespace
}  // namespace dunnock::testing
