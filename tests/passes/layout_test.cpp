#include "passes/pieces.hpp"

namespace dunnock::testing {
namespace {

/// A channels-first convolution, as an importer writes it.
Term convolve(const Term& x, int64_t outputs) {
  Sample& sample = x.sample;
  const Value y = sample.product(op::Convolution{{.padding = op::Padding::Same}},
                                 x.transpose({0, 2, 3, 1}), {outputs, 3, 3, sample.shape_of(x)[1]});
  return Term{sample, y}.transpose({0, 3, 1, 2});
}

Term any_image(Sample& sample) {
  return floats(sample, {maybe_dynamic(sample, 2), 3, maybe_dynamic(sample, 9), 5});
}

/// Checks that `between` runs channels-last, with only these operators.
void expect_between(const std::string& operators,
                    const std::function<Value(const Term&)>& between) {
  expect_passes("Transpose Convolution " + operators + " Convolution Transpose",
                [&](Sample& sample) {
                  return convolve({sample, between(convolve(any_image(sample), 4))}, 2);
                });
}

TEST(Layout, PassesElementwiseNodes) {
  expect_between("Prelu Add", [](const Term& x) {
    return x.with(BinaryKind::Prelu, parameter(x.sample, {4, 1, 1})) + x;
  });
  expect_between("ReduceMean Convolution Sigmoid Multiply", [](const Term& x) {
    return x * convolve(x.reduce(ReduceKind::Mean, {2, -1}), 4).apply(UnaryKind::Sigmoid);
  });
}

TEST(Layout, PassesNodesWithAxes) {
  expect_between("Split Tanh Concatenate", [](const Term& x) {
    const std::vector<Value> halves = x.sample.builder.add_all(op::Split{1, 2}, {x});
    return x.sample.add(op::Concatenate{-3},
                        {x.sample.unary(UnaryKind::Tanh, halves[1]), halves[0]});
  });
  expect_between("Slice Pad Softmax Resize", [](const Term& x) {
    Sample& sample = x.sample;
    Value y = sample.add(op::Slice{}, {x, sample.integers({0, 1}), sample.integers({9, 4})});
    y = sample.add(op::Pad{op::PadMode::Edge}, {y, sample.pairs({0, 0, 0, 1, 2, 0, 1, 1})});
    y = sample.add(op::Softmax{1}, {y});
    return sample.add(op::Resize{{2, 3}, op::Interpolation::Linear}, {y, sample.integers({4, 9})});
  });
}

TEST(Layout, ShapesAreTakenFromTheSource) {
  expect_passes("ShapeOf Gather", [](Sample& sample) {
    return sample.add(op::ShapeOf{}, {floats(sample, {kDynamic, 2, 5}).transpose({2, 0, 1})});
  });
}

TEST(Layout, BatchNormalizationAndPadFoldAcrossTransposes) {
  expect_passes("Transpose Convolution Clamp Transpose", [](Sample& sample) {
    const Value x = sample.add(
        op::Pad{}, {floats(sample, {1, 3, 5, 5}), sample.pairs({0, 0, 0, 0, 1, 1, 0, 2})});
    const Term y = convolve({sample, x}, 4) * parameter(sample, {4, 1, 1});
    return (y + parameter(sample, {1, 4, 1, 1})).apply(UnaryKind::Clamp, 0, 6);
  });
}

TEST(Layout, ATransposeStaysBeforeThePadOfAWindow) {
  const auto padded = [](Sample& sample) {
    const Term x = floats(sample, {1, 3, 5, 6}).transpose({0, 2, 3, 1});
    return sample.add(op::Pad{}, {x, sample.pairs({0, 0, 1, 1, 1, 1, 0, 0})});
  };
  expect_passes("Transpose Convolution", [&](Sample& sample) {
    return sample.product(op::Convolution{}, padded(sample), {4, 3, 3, 3});
  });
  expect_passes("Transpose AveragePool", [&](Sample& sample) {
    return sample.add(op::Pool{op::PoolKind::Average, {3, 3}}, {padded(sample)});
  });
}

TEST(Layout, AChannelShuffleMovesToTheLastAxis) {
  expect_passes("Transpose Convolution Transpose Convolution Transpose", [](Sample& sample) {
    const Term x = convolve(floats(sample, {maybe_dynamic(sample, 1), 3, 4, 5}), 6);
    return convolve(x.reshape({-1, 2, 3, 4, 5}).transpose({0, 2, 1, 3, 4}).reshape({-1, 6, 4, 5}),
                    2);
  });
}

TEST(Layout, APixelShuffleIsOneCopy) {
  expect_passes("Transpose Convolution Transpose Convolution Transpose", [](Sample& sample) {
    const Term x = convolve(floats(sample, {maybe_dynamic(sample, 1), 3, 4, 5}), 12);
    const Term blocks = x.reshape({-1, 3, 2, 2, 4, 5}).transpose({0, 1, 4, 2, 5, 3});
    return convolve(blocks.reshape({-1, 3, 8, 10}), 2);
  });
}

TEST(Layout, FlattenedHeadsNeedNoTranspose) {
  expect_passes("Transpose Convolution Convolution Concatenate", [](Sample& sample) {
    const Term x = floats(sample, {1, 3, 4, 5});
    const std::vector<Value> heads{convolve(x, 6).reshape({1, 6, 20}),
                                   convolve(x, 6).reshape({1, 6, 20})};
    return sample.transpose(sample.add(op::Concatenate{2}, heads), {0, 2, 1});
  });
}

TEST(Layout, AnInstanceNormalizationKeepsItsTransposesBesideIt) {
  expect_between("Transpose LayerNormalization Transpose Multiply Tanh", [](const Term& x) {
    const Term y{x.sample, x.sample.add(op::LayerNormalization{2}, {x})};
    return (y * parameter(x.sample, {4, 1, 1})).apply(UnaryKind::Tanh);
  });
}

TEST(Layout, TransposesMergeAcrossAView) {
  expect_passes("Transpose", [](Sample& sample) {
    const Term patches =
        floats(sample, {1, 4, 6, 5}).transpose({0, 3, 1, 2}).reshape({10, 2, 3, 2});
    return patches.transpose({0, 2, 1, 3}).reshape({1, 5, 6, 4}).transpose({0, 3, 2, 1});
  });
  compare_optimized(200, "", [](Sample& sample) {
    const auto any_shape = [&] {
      std::vector<int64_t> shape(sample.integer(1, 5), 1);
      for (const int64_t factor : {2, 2, 2, 3, 3}) {
        shape[sample.integer(0, std::ssize(shape) - 1)] *= factor;
      }
      return shape;
    };
    Term x = floats(sample, {72});
    for (int left = sample.pick({2, 3}); left > 0; --left) {
      x.value = x.reshape(any_shape());
      x.value = x.transpose(sample.permutation(sample.shape_of(x).rank()));
    }
    sample.output(x);
  });
}

Term roll(const Term& x, int axis, int64_t shift) {
  Sample& sample = x.sample;
  const auto part = [&](int64_t start, int64_t end) {
    return sample.add(op::Slice{}, {x, sample.integers({start}), sample.integers({end}),
                                    sample.integers({axis})});
  };
  return {sample, sample.add(op::Concatenate{axis}, {part(shift, 99), part(0, shift)})};
}

TEST(Layout, ShiftedWindowsAreOneGather) {
  expect_passes("Gather Softmax Gather", [](Sample& sample) {
    const int64_t shift = sample.pick({1, 2, -1});
    const Term x = roll(roll(floats(sample, {2, 4, 6, 32}), 1, shift), -2, shift);
    const Term windows = x.reshape({2, 2, 2, 3, 2, 32}).transpose({0, 1, 3, 2, 4, 5});
    const Term mixed{sample, sample.add(op::Softmax{0}, {windows.reshape({12, 4, 32})})};
    const Term y = mixed.reshape({2, 2, 3, 2, 2, 32}).transpose({0, 1, 3, 2, 4, 5});
    return roll(roll(y.reshape({2, 4, 6, 32}), 1, -shift), 2, -shift);
  });
}

TEST(Layout, MovingAxesOfSizeOneIsFree) {
  expect_passes("Tanh", [](Sample& sample) {
    const Term x = floats(sample, {maybe_dynamic(sample, 2), 1, maybe_dynamic(sample, 3), 4});
    return x.transpose({0, 2, 3, 1}).apply(UnaryKind::Tanh);
  });
}

TEST(Layout, NoTransposeIsAddedWhereNoneWouldCancel) {
  expect_passes("Transpose Add", [](Sample& sample) {
    const Term x = floats(sample, {3, 4}).transpose({1, 0});
    return x + floats(sample, {4, 3});
  });
}

}  // namespace
}  // namespace dunnock::testing
