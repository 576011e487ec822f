#include <cmath>

#include "core/internals.hpp"
#include "passes/optimize.hpp"
#include "passes/pieces.hpp"

namespace dunnock::testing {
namespace {

using enum DataType;
using enum UnaryKind;

ir::Graph optimized(const Sample& sample, const Limits& limits = {}) {
  ir::Module module = Internals::module(sample.builder.build());
  passes::optimize(module, limits);
  return module.graph;
}

TEST(Constants, AreFoldedAndThenDropped) {
  const auto build = [](Sample& sample) {
    const Value half = sample.constant({Float16, {20, 30}});
    const Term weights = Term{sample, sample.add(op::Cast{Float32}, {half})}.transpose({1, 0});
    std::ignore = weights.apply(Exp);
    return floats(sample, {30, 20}) + weights * 2;
  };
  expect_passes("Add", build);
  Sample sample(1);
  sample.output(build(sample));
  EXPECT_EQ(optimized(sample).values.size(), 3);
}

TEST(Constants, EveryFloat16WidensExactly) {
  std::vector<uint16_t> bits(1 << 16);
  std::vector<float> expected;
  for (int i = 0; i < std::ssize(bits); ++i) {
    bits[i] = static_cast<uint16_t>(i);
    const int exponent = i >> 10 & 31;
    const auto fraction = static_cast<float>(i & 1023);
    float size =
        exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
    if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
    expected.push_back(i >> 15 == 0 ? size : -size);
  }
  Sample sample(1);
  const Value half = sample.builder.constant({Float16, {1 << 16}, std::as_bytes(std::span(bits))});
  sample.output(sample.add(op::Cast{Float32}, {half}));
  const ir::Graph graph = optimized(sample);
  EXPECT_TRUE(close(*graph.constant(graph.outputs[0]), Tensor::of({1 << 16}, expected), 0));
}

TEST(Constants, DoNotGrowWithoutBound) {
  Sample sample(1);
  sample.output(sample.add(op::Broadcast{}, {sample.scalar(1), sample.integers({1000, 1000})}));
  EXPECT_EQ(optimized(sample).nodes.size(), 1);

  Sample small(1);
  small.output(parameter(small, {100}).apply(Exp));
  EXPECT_EQ(optimized(small, {.tensor_bytes = 400}).nodes.size(), 0);
  EXPECT_EQ(optimized(small, {.tensor_bytes = 399}).nodes.size(), 1);
  EXPECT_EQ(optimized(small, {.total_bytes = 399}).nodes.size(), 1);
}

TEST(Constants, ShareTheirBytesWhenNoElementMoves) {
  Sample sample(1);
  const Term weights = parameter(sample, {30, 20, 1, 1});
  sample.output(weights.transpose({0, 2, 3, 1}));
  const ir::Graph before = Internals::module(sample.builder.build()).graph;
  const ir::Graph after = optimized(sample);
  EXPECT_EQ(after.constant(after.outputs[0])->bytes().data(),
            before.constant(weights)->bytes().data());
}

TEST(Constants, AFaultInABranchThatNeverRunsIsNoError) {
  expect_passes("If Gather", [](Sample& sample) {
    const Value table = parameter(sample, {2});
    const auto pick = [&](int64_t index) {
      return std::vector{sample.add(op::Gather{}, {table, sample.integers({index})})};
    };
    const Value never = sample.input_of(Tensor(Bool, {}));
    return sample.builder.add_if(
        never, [&] { return pick(5); }, [&] { return pick(1); })[0];
  });
}

TEST(Constants, LargeTablesAreGatheredBeforeTheyAreWidened) {
  const auto look_up = [](Sample& sample, const TensorInfo& table) {
    sample.tolerance = 0;
    const Value wide = sample.add(op::Dequantize{}, {sample.constant(table)});
    return sample.add(op::Gather{}, {wide, sample.input({Int32, {2, 3}}, 0, 299)});
  };
  expect_passes("Gather Dequantize", [&](Sample& s) {
    return look_up(s, s.quantized(UInt8, {300, 256}));
  });
  expect_passes("Gather Cast Gather Cast Gather Subtract Multiply", [&](Sample& sample) {
    TensorInfo table{Int8, {300, 256}};
    for (int row = 0; row < 300; ++row) {
      table.quantization.scales.push_back(sample.real(0.1, 1));
      table.quantization.zero_points.push_back(sample.signed_axis(9));
    }
    return look_up(sample, table);
  });
}

TEST(Dimensions, AComputedTargetBecomesConstant) {
  expect_passes("Tanh", [](Sample& sample) {
    const Term x = floats(sample, {kDynamic, maybe_dynamic(sample, 2), 6}).apply(Tanh);
    const Value shape = sample.add(op::ShapeOf{}, {x});
    const Value leading = sample.add(op::Gather{}, {shape, sample.integers({0, 1})});
    return sample.add(op::Reshape{},
                      {x, sample.add(op::Concatenate{}, {leading, sample.integers({2, 3})})});
  });
}

TEST(Identities, AreRemoved) {
  expect_passes("Tanh", [](Sample& sample) {
    Value x = (floats(sample, {2, 3}) * 1 + 0).transpose({1, 0}).transpose({1, 0});
    x = sample.add(op::Cast{Float32}, {sample.add(op::Concatenate{}, {x})});
    x = sample.add(op::Pad{}, {x, sample.pairs({0, 0, 0, 0})});
    x = sample.add(op::Slice{}, {x, sample.integers({0}), sample.integers({9})});
    return sample.unary(Tanh, sample.add(op::Tile{}, {x, sample.integers({1, 1})}));
  });
  expect_passes("Slice", [](Sample& sample) {
    return sample.add(op::Slice{}, {floats(sample, {4}), sample.integers({-1}),
                                    sample.integers({-9}), Value::None, sample.integers({-1})});
  });
}

TEST(Identities, QuantizeUndoesDequantizeOnlyWithItsOwnScale) {
  const auto round_trip = [](Sample& sample, float factor) {
    TensorInfo info = sample.quantized(sample.pick({Int8, UInt8, Int16}), {500});
    const Value real = sample.add(op::Dequantize{}, {sample.unary(Abs, sample.input(info))});
    info.quantization.scales[0] *= factor;
    return sample.add(op::Quantize{}, {real}, info);
  };
  expect_passes("Abs", [&](Sample& sample) { return round_trip(sample, 1); });
  expect_passes("Abs Dequantize Quantize", [&](Sample& sample) { return round_trip(sample, 2); });
}

TEST(Identities, AClampThatTheTypeImpliesIsRemoved) {
  const auto rectified = [](Sample& sample, float scale) {
    const Value x = sample.input({Int8, {500}, {{scale}, {-128}}});
    return sample.unary(Clamp, sample.unary(Sqrt, x), 0, 6);
  };
  expect_passes("Sqrt", [&](Sample& sample) { return rectified(sample, 6.0F / 255); });
  expect_passes("Sqrt Clamp", [&](Sample& sample) { return rectified(sample, 6.0F / 254); });
}

TEST(Chains, SlicesMerge) {
  compare_optimized(40, "Slice", [](Sample& sample) {
    Value x = floats(sample, {kDynamic, 30});
    for (int i = 0; i < 3; ++i) {
      x = sample.add(op::StridedSlice{.begin_mask = 1, .end_mask = sample.pick({1U, 3U})},
                     {x, sample.integers({5, sample.integer(1, 3)}),
                      sample.integers({0, sample.integer(0, 30)}),
                      sample.integers({1, sample.integer(1, 2)})});
    }
    sample.output(x);
  });
}

TEST(Subexpressions, AreComputedOnce) {
  expect_passes("Add LeakyRelu LeakyRelu Subtract", [](Sample& sample) {
    const Term x = floats(sample, {5});
    const auto branch = [&](float slope) {
      return sample.unary(LeakyRelu, sample.binary(BinaryKind::Add, x, sample.scalar(1)), slope);
    };
    const Term first{sample, branch(0.1F)};
    return first - branch(0.2F);
  });
}

TEST(HalfPrecision, IsWidenedOnceAndNarrowedOnce) {
  expect_passes("Cast Tanh Add Transpose Cast", [](Sample& sample) {
    sample.tolerance = 0.03;
    const Term x{sample, sample.input({sample.pick({Float16, BFloat16}), {3, 4}})};
    const Term y = x.apply(Tanh) + x;
    sample.output(x);
    return Term{sample, sample.add(op::Transpose{},
                                   {y, sample.input_of(Tensor::of<int64_t>({2}, {1, 0}))})};
  });
  expect_passes("Cast Cast", [](Sample& sample) {
    sample.tolerance = 0;
    return sample.add(op::Cast{Float32}, {sample.add(op::Cast{Float16}, {floats(sample, {9})})});
  });
}

TEST(Bodies, AConditionThatFoldsIsInlined) {
  expect_passes("Tanh", [](Sample& sample) {
    const Term x = floats(sample, {3});
    const Value holds =
        sample.add(op::Compare{op::CompareKind::Less}, {sample.scalar(1), sample.scalar(2)});
    return sample.builder.add_if(
        holds, [&] { return std::vector<Value>{x.apply(Tanh)}; },
        [&] { return std::vector<Value>{x.apply(Exp)}; })[0];
  });
}

Value running_sums(Sample& sample, int64_t steps) {
  const Term factor = parameter(sample, {3}).apply(Exp);
  const LoopInputs inputs{.carried = {floats(sample, {3})},
                          .scanned = {floats(sample, {steps, 3})}};
  return sample.builder.add_loop(inputs, [&](const Trip& trip) {
    const Term sum = factor.apply(Tanh) * trip.slices[0] + trip.carried[0];
    return TripResult{{sum}, {sum}};
  })[1];
}

TEST(Bodies, ALoopOfOneTripIsInlined) {
  expect_passes("Multiply Add", [](Sample& sample) { return running_sums(sample, 1); });
}

TEST(Bodies, ConstantsAreFoldedWithinThem) {
  expect_passes("Loop Multiply Add", [](Sample& sample) { return running_sums(sample, 4); });
}

/// A convolution whose input turns out to have the wrong rank, once a shape is folded.
Value misshapen_convolution(Sample& sample, Value x) {
  const Value shape = sample.unary(Abs, sample.integers({1, 1, 1, 1, 1, 1, 1, 2}));
  const Value length = sample.unary(Abs, sample.integers({8}));
  const Value target = sample.add(op::Slice{}, {shape, sample.integers({0}), length});
  const op::Convolution convolution{{.padding = op::Padding::Same}};
  return sample.product(convolution, sample.add(op::Reshape{}, {x, target}), {2, 3, 3, 2});
}

TEST(Faults, ThatFoldingShowsAreErrorsAtLoad) {
  Sample sample(1);
  sample.output(misshapen_convolution(sample, floats(sample, {2})));
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "must have rank 4",
                      error_of([&] { optimized(sample); }));
}

TEST(Faults, InABodyLeaveItAsItWas) {
  expect_passes("If Abs Abs Slice Convolution", [](Sample& sample) {
    const Value x = floats(sample, {2});
    return sample.builder.add_if(
        sample.input_of(Tensor(Bool, {})),
        [&] { return std::vector{misshapen_convolution(sample, x)}; },
        [&] { return std::vector{x}; })[0];
  });
}

TEST(State, ReadsAndWritesKeepTheirOrder) {
  expect_passes("ReadVariable WriteVariable ReadVariable Subtract", [](Sample& sample) {
    const int variable = sample.builder.variable("state", sample.tensor(Float32, {2}));
    const Term before{sample, sample.builder.read(variable)};
    sample.builder.write(variable, floats(sample, {2}));
    return before - sample.builder.read(variable);
  });
}

TEST(Names, AreJoinedWhenNodesMerge) {
  Sample sample(1);
  Builder& builder = sample.builder;
  Value x =
      builder.add(op::MatMul{}, {floats(sample, {2, 3}), parameter(sample, {3, 4})}, {"dense"});
  x = builder.add(op::Binary{BinaryKind::Multiply}, {x, parameter(sample, {4})}, {"norm"});
  x = builder.add(op::Binary{BinaryKind::Add}, {x, parameter(sample, {4})}, {"norm"});
  sample.output(builder.add(op::Unary{Tanh}, {x}, {"squash"}));
  const ir::Graph graph = optimized(sample);
  ASSERT_EQ(graph.nodes.size(), 2);
  EXPECT_EQ(graph.nodes[0].name, "dense + norm");
  EXPECT_EQ(graph.nodes[1].name, "squash");
}

TEST(Sweeps, TakeAVeryLongChain) {
  Sample sample(1);
  Value x = floats(sample, {2, 3});
  for (int i = 0; i < 20'000; ++i) x = sample.transpose(sample.unary(Clamp, x, 0, 1), {1, 0});
  sample.output(x);
  EXPECT_EQ(optimized(sample).nodes.size(), 1);
}

}  // namespace
}  // namespace dunnock::testing
