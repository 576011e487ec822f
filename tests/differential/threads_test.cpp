// Work that is large enough to be shared among many threads, in each of the ways that it is cut.

#include "differential/choices.hpp"

namespace dunnock::testing {
namespace {

using enum DataType;

Value input_of_any_type(Sample& sample, const Shape& shape) {
  return sample.input(sample.info(sample.pick({Float32, Float32, Int8, UInt8}), shape));
}

Value large_image(Sample& sample, int64_t channels) {
  return input_of_any_type(
      sample, {sample.pick({1, 1, 2}), sample.integer(48, 70), sample.integer(48, 56), channels});
}

TEST(ManyThreads, ConvolutionByRows) {
  compare_threads(3, [](Sample& sample) {
    const Value x = large_image(sample, sample.integer(12, 15));
    const Value y = add_convolution(sample, x, sample.integer(24, 40), 3, sample.pick({1, 2}));
    sample.output(add_activation(sample, y));
  });
}

TEST(ManyThreads, FullyConnectedByColumns) {
  compare_threads(3, [](Sample& sample) {
    const int64_t depth = sample.integer(150, 200);
    const Value x = input_of_any_type(sample, {sample.integer(20, 30), depth});
    sample.output(sample.product(op::FullyConnected{}, x, {sample.integer(1030, 1100), depth}));
  });
}

TEST(ManyThreads, DynamicQuantization) {
  compare_threads(3, [](Sample& sample) {
    using enum op::DynamicQuantization;
    const int64_t depth = sample.integer(250, 300);
    const Value x = sample.floats({sample.integer(600, 700), depth});
    const op::FullyConnected op{sample.pick({RowSymmetric, RowAsymmetric, TensorAsymmetric})};
    sample.output(sample.product(op, x, {sample.integer(17, 32), depth}));
  });
}

TEST(ManyThreads, Winograd) {
  compare_threads(4, [](Sample& sample) {
    // Few tiles and large weights are shared out by columns.
    const bool is_small = sample.chance(0.5);
    const Value x = is_small ? input_of_any_type(sample, {1, 9, 10, 32}) : large_image(sample, 16);
    sample.output(add_convolution(sample, x, is_small ? 520 : sample.integer(32, 40), 3));
  });
}

TEST(ManyThreads, InvertedResidual) {
  compare_threads(4, [](Sample& sample) {
    // A small image is shared out by channels.
    const bool is_small = sample.chance(0.5);
    const int64_t wide = is_small ? sample.integer(500, 600) : sample.integer(40, 60);
    const Value x = is_small ? input_of_any_type(sample, {1, 14, 14, 24}) : large_image(sample, 8);
    Value y = add_activation(sample, add_convolution(sample, x, wide, 1));
    y = add_convolution(sample, y, wide, sample.pick({3, 5}), sample.pick({1, 2}), wide);
    sample.output(add_convolution(sample, y, 24, 1));
  });
}

TEST(ManyThreads, ChainOverOneLongAxis) {
  compare_threads(4, [](Sample& sample) {
    const LongAxis axis(sample);
    const Value y = axis.convolution(axis.input(sample.integer(4000, 5000), 8), 40, 1);
    sample.output(axis.convolution(axis.convolution(y, 40, sample.pick({3, 9}), 40), 16, 1));
  });
}

TEST(ManyThreads, PoolOverOneLongAxis) {
  compare_threads(4, [](Sample& sample) {
    const LongAxis axis(sample);
    sample.output(axis.pool(axis.input(sample.integer(3000, 3500), 60), 9));
  });
}

TEST(ManyThreads, TransposedConvolution) {
  compare_threads(3, [](Sample& sample) {
    const op::TransposedConvolution op{.window = {.strides = {2, 2}}};
    const int64_t size = sample.integer(2, 3);
    sample.output(sample.product(op, large_image(sample, 12), {12, size, size, 12}));
  });
}

TEST(ManyThreads, MatMul) {
  compare_threads(3, [](Sample& sample) {
    const int64_t stack = sample.pick({1, 3});
    const int64_t rows = sample.pick({50, 500});
    const Value left = sample.floats({stack, rows, 90});
    const Value right = sample.floats({stack, 90, 550 - rows});
    sample.output(sample.add(op::MatMul{}, {left, right}));
  });
}

TEST(ManyThreads, OtherOperators) {
  compare_threads(3, [](Sample& sample) {
    const Value x = large_image(sample, sample.integer(60, 70));
    const op::Pool pool{.kind = sample.up_to(op::PoolKind::Average), .size = {3, 3}};
    const op::Reduce mean{op::ReduceKind::Mean};
    sample.output(sample.add(pool, {x}, sample.result_like(x)));
    sample.output(sample.add(mean, {x, sample.integers({sample.integer(1, 3)})}));
    sample.output(
        sample.add(op::Binary{op::BinaryKind::Multiply}, {x, x}, sample.result_like(x, 4)));
    sample.output(sample.add(op::Softmax{}, {x}, sample.result_like(x, 1)));
    sample.output(sample.transpose(x, {0, 3, 1, 2}));
  });
}

}  // namespace
}  // namespace dunnock::testing
