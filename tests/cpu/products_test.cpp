// The extremes that random operands don't reach, for every instruction set.

#include <algorithm>
#include <cstdlib>

#include "backends/cpu/isa.hpp"
#include "backends/cpu/matrix_choice.hpp"
#include "dunnock/builder.hpp"
#include "support/tensors.hpp"

namespace dunnock::testing {
namespace {

const Quantization kUnit{{1}, {0}};

template <typename T>
Tensor filled(const Shape& shape, T value) {
  return Tensor::of(shape, std::vector<T>(shape.element_count(), value));
}

/// Expects the result on each instruction set, and gives the names of the kernels that ran.
std::string expect_everywhere(const Network& network, const Tensor& input, const Tensor& expected) {
  std::string kernels;
  for (const cpu::Isa isa : cpu::supported_isas()) {
    setenv("DUNNOCK_ISA", std::string(cpu::to_string(isa)).c_str(), 1);
    Session session = Model(network, {.backends = {"cpu"}, .threads = 1}).session();
    session.observe(
        [&](const WorkloadEvent& event) { kernels += std::string(event.kernel) + " "; });
    EXPECT_TRUE(identical(session.run({input})[0], expected)) << cpu::to_string(isa);
  }
  unsetenv("DUNNOCK_ISA");
  return kernels;
}

Network product(const Operator& op, const Tensor& input, const Tensor& weights, const Tensor& bias,
                const TensorInfo& result) {
  Builder builder;
  const Value x = builder.input("x", {input.type(), input.shape(), kUnit});
  builder.output("y", builder.add(op, {x, builder.constant(weights, kUnit), builder.constant(bias)},
                                  {.result = result}));
  return builder.build();
}

bool has_byte_products() {
  return std::ranges::count(cpu::matrix_kernels(cpu::supported_isas().back()),
                            cpu::WeightFormat::Int8, &cpu::MatrixKernel::weights) > 0;
}

TEST(Products, PairsOfByteProductsNeverSaturate) {
  constexpr std::int64_t kOutputs = 80;
  constexpr std::int64_t kDepth = 512;
  // Few enough large pairs that bytes are still chosen: at the limit, just past it, and far past
  // it.
  const std::vector<std::pair<int, int>> pairs{{127, 1},   {127, 2},     {127, 127}, {-128, 0},
                                               {-128, -1}, {-128, -128}, {127, -128}};
  const Tensor weights(DataType::Int8, {kOutputs, kDepth});
  std::vector<std::int32_t> bias(kOutputs);
  for (size_t i = 0; i < pairs.size(); ++i) {
    const size_t output = 13 * i;
    std::int8_t* pair = &weights.mutable_values<std::int8_t>()[output * kDepth + 74 * i];
    pair[0] = static_cast<std::int8_t>(pairs[i].first);
    pair[1] = static_cast<std::int8_t>(pairs[i].second);
    bias[output] = -255 * (pairs[i].first + pairs[i].second);
  }
  for (const std::int64_t rows : {1, 2, 11}) {
    const Tensor input = filled<std::uint8_t>({rows, kDepth}, 255);
    const std::string kernels =
        expect_everywhere(product(op::FullyConnected{}, input, weights,
                                  Tensor::of({kOutputs}, bias), {DataType::Int8, {}, kUnit}),
                          input, filled<std::int8_t>({rows, kOutputs}, 0));
    EXPECT_EQ(kernels.find("dense_dot") != std::string::npos, has_byte_products()) << kernels;
  }
}

TEST(Products, IntegerWinogradIsExactAtTheLargestSums) {
  constexpr std::int64_t kChannels = 896;
  const Tensor input = filled<std::uint8_t>({1, 8, 8, kChannels}, 255);
  const Tensor bias = filled<std::int32_t>({8}, 7 - 9 * kChannels * 255 * 255);
  const std::string kernels = expect_everywhere(
      product(op::Convolution{}, input, filled<std::uint8_t>({8, 3, 3, kChannels}, 255), bias,
              {DataType::UInt8, {}, kUnit}),
      input, filled<std::uint8_t>({1, 6, 6, 8}, 7));
  EXPECT_TRUE(kernels.starts_with("winograd_2x3")) << kernels;
}

TEST(Products, ADepthwiseBiasPastAFloatsIntegersIsAddedExactly) {
  // The sum is 2^24 + 2^17 + 2, just over 64.5 steps. Adding its two ones to a float would lose
  // them.
  const Tensor input = filled<std::uint8_t>({1, 1, 9, 16}, 1);
  const Tensor bias = filled<std::int32_t>({16}, (1 << 24) + (1 << 17));
  const std::string kernels = expect_everywhere(
      product(op::Convolution{.groups = 16}, input, filled<std::int8_t>({16, 1, 2, 1}, 1), bias,
              {DataType::UInt8, {}, {{1 << 18}, {0}}}),
      input, filled<std::uint8_t>({1, 1, 8, 16}, 65));
  EXPECT_TRUE(kernels.find("depthwise") != std::string::npos) << kernels;
}

Tensor ramp(const Shape& shape) {
  Tensor tensor(DataType::Float32, shape);
  int index = 0;
  for (float& value : tensor.mutable_values<float>())
    value = static_cast<float>(index++ * 31 % 97 - 45) / 97;
  return tensor;
}

TEST(Products, HalfPrecisionIsUsedOnlyWhereItIsAllowedAndAvailable) {
  const op::Window same{.padding = op::Padding::Same};
  // Each count gives another width of tile, and each size of image other heights.
  for (const std::int64_t channels : {4, 8, 12, 16, 34, 130}) {
    Builder builder;
    Value x = builder.input("x", {DataType::Float32, {1, kDynamic, kDynamic, 6}});
    x = builder.add(op::Convolution{same}, {x, builder.constant(ramp({channels, 3, 3, 6}))});
    x = builder.add(op::Convolution{same, channels},
                    {x, builder.constant(ramp({channels, 3, 3, 1}))});
    x = builder.add(op::Convolution{}, {x, builder.constant(ramp({channels, 1, 1, channels}))});
    builder.output(
        "y", builder.add(op::FullyConnected{}, {x, builder.constant(ramp({channels, channels}))}));
    const Network network = builder.build();
    Session session = Model(network, {.backends = {"cpu"}, .fp16 = true}).session();
    std::string last_kernel;
    session.observe([&](const WorkloadEvent& event) { last_kernel = event.kernel; });
    for (const std::int64_t height : {1, 2, 3, 5, 7, 23}) {
      const Tensor input = ramp({1, height, height == 23 ? 9 : 1, 6});
      const Tensor expected = run(network, {input}, {.backends = {"ref"}})[0];
      EXPECT_TRUE(close(session.run({input})[0], expected, 2e-2)) << channels << " " << height;
      EXPECT_TRUE(close(run(network, {input})[0], expected));
      EXPECT_EQ(last_kernel.starts_with("dense_half") ||
                    last_kernel.find("dense_float16") != std::string::npos,
                cpu::has_half_arithmetic(cpu::default_isa()));
    }
  }
}

TEST(Products, FewPixelsTakeHalfWeightsWhereThoseAreAllowed) {
  const op::Window same{.padding = op::Padding::Same};
  for (const auto& [side, outputs] : {std::pair{1, 70}, {2, 5}, {3, 24}, {4, 33}}) {
    Builder builder;
    const Tensor input = ramp({1, side, side, 256});
    Value x = builder.input("x", {DataType::Float32, input.shape()});
    x = builder.add(op::Convolution{same}, {x, builder.constant(ramp({outputs, 2, 2, 256})),
                                            builder.constant(ramp({outputs}))});
    builder.output("y", x);
    const Network network = builder.build();
    Session session = Model(network, {.backends = {"cpu"}, .fp16 = true}).session();
    std::string kernel;
    session.observe([&](const WorkloadEvent& event) { kernel = event.kernel; });
    const Tensor expected = run(network, {input}, {.backends = {"ref"}})[0];
    EXPECT_TRUE(close(session.run({input})[0], expected, 2e-2)) << side;
    EXPECT_EQ(kernel.starts_with("dense_half"), cpu::has_half_weights(cpu::default_isa())) << side;
  }
}

}  // namespace
}  // namespace dunnock::testing
