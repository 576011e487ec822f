// Runs of nodes that a back end may fuse.

#include "differential/choices.hpp"

namespace dunnock::testing {
namespace {

using enum DataType;

Value image(Sample& sample, int64_t most_side, int64_t channels) {
  sample.optimize = sample.chance(0.5);
  sample.tolerance = 2e-4;
  Shape shape{sample.pick({1, 1, 2}), sample.integer(1, most_side), sample.integer(1, most_side),
              channels};
  if (sample.chance(0.2)) shape = {kDynamic, kDynamic, kDynamic, channels};
  return sample.input(sample.info(sample.pick({Float32, Float32, Int8, Int8, UInt8}), shape));
}

/// Now and then an inner tensor is wanted too, so it can't be fused away.
Value maybe_exposed(Sample& sample, Value x) {
  if (sample.chance(0.07)) sample.output(x);
  return x;
}

Value maybe_activated(Sample& sample, Value x) {
  maybe_exposed(sample, x);
  return sample.chance(0.7) ? maybe_exposed(sample, add_activation(sample, x)) : x;
}

Value add_residual(Sample& sample, Value x, Value residual) {
  const std::vector<Value> operands =
      sample.chance(0.5) ? std::vector{x, residual} : std::vector{residual, x};
  return sample.add(op::Binary{op::BinaryKind::Add}, operands, sample.result_like(x, 4));
}

TEST(Chains, DepthwiseWithAMultiplier) {
  compare_backends(60, [](Sample& sample) {
    const int64_t channels = sample.channels(70);
    Value x = image(sample, 24, channels);
    if (sample.chance(0.3)) x = add_convolution(sample, x, channels, 1);
    x = add_convolution(sample, x, channels * sample.integer(2, 4), sample.pick({3, 5}),
                        sample.integer(1, 2), channels);
    x = maybe_activated(sample, x);
    sample.output(sample.chance(0.5) ? x : add_convolution(sample, x, sample.channels(20), 1));
  });
}

TEST(Chains, ConvolutionActivationAndResidual) {
  compare_backends(150, [](Sample& sample) {
    const int64_t channels = sample.channels(36);
    const Value x = image(sample, 14, channels);
    const int64_t groups = sample.chance(0.25) ? channels : 1;
    Value y = add_convolution(sample, x, channels, sample.pick({1, 3}), 1, groups);
    y = maybe_activated(sample, y);
    Value residual = x;
    if (sample.chance(0.2)) residual = add_convolution(sample, x, channels, 1);
    if (sample.chance(0.1)) residual = y;
    if (sample.chance(0.15)) {
      residual = sample.operand(sample.info(sample.builder.info(x).type, {channels}));
    }
    sample.output(maybe_activated(sample, add_residual(sample, y, residual)));
  });
}

TEST(Chains, ResidualThatStretchesTheProduct) {
  compare_backends(20, [](Sample& sample) {
    const int64_t channels = sample.channels(20);
    const Value x = image(sample, 6, channels);
    const Value mean =
        sample.add(op::Reduce{op::ReduceKind::Mean, true}, {x, sample.integers({1})});
    sample.output(add_residual(sample, add_convolution(sample, mean, channels, 1), x));
  });
}

void add_inverted_residual(Sample& sample, int64_t most_side, int64_t most_channels) {
  const int64_t channels = sample.channels(most_channels);
  const Value x = image(sample, most_side, channels);
  Value y = x;
  if (sample.chance(0.8)) {
    const int64_t size = sample.pick({1, 1, 1, 3});
    const int64_t expansion = size == 1 ? sample.integer(2, 6) : 2;
    y = maybe_activated(sample, add_convolution(sample, x, channels * expansion, size));
  }
  const int64_t wide = sample.shape_of(y)[-1];
  const int64_t stride = sample.pick({1, 1, 2});
  y = maybe_activated(sample,
                      add_convolution(sample, y, wide, sample.pick({3, 3, 5}), stride, wide));
  y = maybe_activated(sample, add_convolution(sample, y, channels, 1));
  sample.output(stride == 1 && sample.chance(0.7) ? add_residual(sample, y, x) : y);
}

TEST(Chains, InvertedResidual) {
  compare_backends(50, [](Sample& sample) { add_inverted_residual(sample, 16, 24); });
}

TEST(Chains, InvertedResidualOnLargeImages) {
  compare_backends(12, [](Sample& sample) { add_inverted_residual(sample, 100, 16); });
}

// The longest pass through the ring several times, and fill several of a pool's pieces.
TEST(Chains, OverOneLongAxis) {
  compare_backends(40, [](Sample& sample) {
    sample.tolerance = 2e-4;
    const LongAxis axis(sample);
    const int64_t wide = sample.integer(2, sample.pick({12, 100}));
    const bool has_head = sample.chance(0.6);
    Value y = axis.input(sample.integer(1, sample.pick({20, 1200})), has_head ? 3 : wide);
    if (has_head) y = maybe_activated(sample, axis.convolution(y, wide, sample.pick({1, 1, 3})));
    y = maybe_activated(sample, axis.convolution(y, wide, sample.pick({2, 3, 3, 5, 7, 9}), wide));
    sample.output(sample.chance(0.5) ? axis.convolution(y, 5, 1)
                                     : axis.pool(y, sample.integer(2, 5)));
  });
}

TEST(Chains, FullyConnectedActivationAndResidual) {
  compare_backends(60, [](Sample& sample) {
    const int64_t channels = sample.channels();
    const Value x = image(sample, 4, channels);
    const int64_t wide = sample.channels();
    Value y = maybe_activated(sample, sample.product(op::FullyConnected{}, x, {wide, channels}));
    y = maybe_exposed(sample, sample.product(op::FullyConnected{}, y, {channels, wide}));
    sample.output(maybe_activated(sample, add_residual(sample, y, x)));
  });
}

TEST(Chains, ConvolutionsIntoConcatenation) {
  compare_backends(40, [](Sample& sample) {
    const Value x = image(sample, 10, sample.channels(20));
    const TensorInfo info = sample.builder.info(x);
    std::vector<Value> parts;
    for (int64_t count = sample.integer(2, 3); count > 0; --count) {
      const int64_t outputs = sample.channels(20);
      Value part =
          maybe_activated(sample, add_convolution(sample, x, outputs, sample.pick({1, 3})));
      if (info.type != Float32) part = sample.add(op::Quantize{}, {part}, info);
      parts.push_back(part);
    }
    if (sample.chance(0.3)) parts.push_back(x);
    sample.output(add_convolution(sample, sample.add(op::Concatenate{-1}, parts), 9, 1));
  });
}

}  // namespace
}  // namespace dunnock::testing
