// Plain operators that share a job with products, whole and in bands.

#include "differential/choices.hpp"

namespace dunnock::testing {
namespace {

using enum DataType;

/// Makes images by way of the operators that can be stages.
class Feeder {
 public:
  Feeder(Sample& sample, DataType type) : sample_(sample), like_(sample.info(type, {})) {}

  /// A tensor of this shape, from up to `depth` operators in a row.
  Value make(const Shape& shape, int depth) {
    if (depth == 0) return sample_.input({like_.type, shape, like_.quantization});
    const auto before = [&](const Shape& other) { return make(other, depth - 1); };
    const auto with_channels = [&](int64_t channels) {
      return Shape{shape[0], shape[1], shape[2], channels};
    };
    const int64_t part = shape[3] / 3;
    switch (sample_.integer(part > 0 ? 0 : 2, 8)) {
      case 0:
        return sample_.add(op::Concatenate{3},
                           {before(with_channels(part)), before(with_channels(shape[3] - part))});
      case 1:
        return sample_.add(op::Pad{}, {before(with_channels(shape[3] - part)),
                                       sample_.pairs({0, 0, 0, 0, 0, 0, 0, part})});
      case 2:
        return sample_.add(op::Slice{}, {before(with_channels(shape[3] + 5)), sample_.integers({2}),
                                         sample_.integers({2 + shape[3]}), sample_.integers({3})});
      case 3:
        return sample_.transpose(make({shape[0], shape[3], shape[1], shape[2]}, 0), {0, 2, 3, 1});
      case 4: {
        const op::Resize resize{
            {1, 2}, sample_.pick({op::Interpolation::Nearest, op::Interpolation::Linear})};
        const Value small = before({shape[0], shape[1] / 2 + 1, shape[2] / 2 + 1, shape[3]});
        return sample_.add(resize, {small, sample_.integers({shape[1], shape[2]})});
      }
      case 5: {
        const int64_t stride = sample_.integer(1, 2);
        const op::Pool pool{sample_.up_to(op::PoolKind::Average),
                            {3, 3},
                            {.strides = {stride, stride}, .padding = op::Padding::Same}};
        return sample_.add(
            pool, {before({shape[0], stride * shape[1], stride * shape[2], shape[3]})}, like_);
      }
      case 6:
        if (like_.type == Float32)
          return sample_.add(op::LayerNormalization{-1, 0.1F}, {before(shape)});
        [[fallthrough]];
      default: {
        const Shape other =
            sample_.pick({shape, Shape{shape[0], 1, 1, shape[3]}, stretchable(sample_, shape)});
        const auto kind = sample_.pick({op::BinaryKind::Add, op::BinaryKind::Multiply});
        return sample_.add(op::Binary{kind},
                           {before(shape), other == shape ? before(other) : make(other, 0)}, like_);
      }
    }
  }

 private:
  Sample& sample_;
  TensorInfo like_;
};

/// A few layers of any kind, which mostly share a workload.
Value add_layers(Sample& sample, Value x, int64_t most_channels) {
  for (int64_t left = sample.integer(1, 3); left > 0; --left) {
    const int64_t channels = sample.shape_of(x)[3];
    const int64_t size = sample.pick({1, 1, 3, 3, 5});
    const int64_t stride = sample.pick({1, 1, 1, 2});
    x = size > 1 && sample.chance(0.6)
            ? add_convolution(sample, x, channels, size, stride, channels)
            : add_convolution(sample, x, sample.integer(2, most_channels),
                              std::min<int64_t>(size, 3), stride);
    if (sample.chance(0.5)) x = add_activation(sample, x);
  }
  return x;
}

void add_staged_network(Sample& sample, const Shape& shape, int64_t most_channels) {
  Feeder feeder(sample, sample.pick({Float32, Float32, Int8, UInt8}));
  Value y = add_layers(sample, feeder.make(shape, sample.axis(3)), most_channels);
  if (sample.chance(0.4)) {
    const Value operand = feeder.make(sample.shape_of(y), sample.axis(3));
    y = sample.add(op::Binary{op::BinaryKind::Add}, {y, operand}, sample.result_like(y, 4));
  }
  if (sample.chance(0.3)) {
    const op::Pool pool{
        op::PoolKind::Max, {3, 3}, {.strides = {2, 2}, .padding = op::Padding::Same}};
    y = sample.add(pool, {y});
  }
  sample.output(y);
}

TEST(Stages, OnSmallImages) {
  compare_backends(80, [](Sample& sample) {
    add_staged_network(
        sample,
        {sample.integer(1, 2), sample.integer(1, 12), sample.integer(2, 12), sample.integer(2, 20)},
        40);
  });
}

TEST(Stages, OnImagesOfSeveralBands) {
  compare_backends(6, [](Sample& sample) {
    add_staged_network(
        sample, {1, sample.integer(90, 130), sample.integer(100, 130), sample.integer(6, 9)}, 12);
  });
}

TEST(Stages, AreSharedOutAlike) {
  compare_threads(12, [](Sample& sample) {
    add_staged_network(sample,
                       {sample.pick({1, 1, 3}), sample.integer(64, 90), sample.integer(64, 70),
                        sample.integer(20, 30)},
                       80);
  });
}

TEST(Stages, OfATransposedConvolution) {
  compare_backends(6, [](Sample& sample) {
    const Value x = Feeder(sample, sample.pick({Float32, Int8}))
                        .make({sample.integer(1, 2), sample.integer(40, 50), 60, 4}, 1);
    const int64_t size = sample.integer(2, 4);
    const op::Window window{.strides = {sample.integer(1, 3), 2},
                            .pads_before = {sample.axis(2), 0},
                            .pads_after = {0, sample.axis(2)}};
    sample.output(sample.product(op::TransposedConvolution{window}, x, {12, size, size, 4}));
  });
}

TEST(Stages, OfAWideDepthwiseLayerOfBytes) {
  compare_backends(4, [](Sample& sample) {
    const int64_t channels = sample.integer(130, 200);
    const Value x =
        sample.input(sample.info(byte_type(sample), {1, 7, sample.integer(60, 80), channels}));
    sample.output(add_convolution(sample, x, channels, sample.pick({2, 3, 5, 7}),
                                  sample.integer(1, 2), channels));
  });
}

TEST(Stages, OfALayerWithLongSumsAndManyColumns) {
  compare_backends(4, [](Sample& sample) {
    const int64_t size = sample.pick({1, 3});
    const bool is_wide = sample.chance(0.5);
    const int64_t channels = is_wide ? 230 / size / size : sample.pick({1030, 2100}) / size;
    const Value x =
        sample.input(sample.info(sample.pick({Float32, Float32, Int8}), {1, 4, 5, channels}));
    Value y = add_convolution(sample, x, is_wide ? 3000 : sample.integer(160, 170), size);
    if (sample.chance(0.5)) {
      y = sample.add(op::Binary{op::BinaryKind::Add}, {y, sample.input(sample.builder.info(y))},
                     sample.result_like(y, 4));
    }
    sample.output(add_activation(sample, y));
  });
}

TEST(Stages, OfAPerceptronShareOneJob) {
  Sample sample(1);
  Value y = sample.add(op::LayerNormalization{}, {sample.floats({1, 100, 16})});
  y = sample.unary(op::UnaryKind::Gelu, sample.product(op::FullyConnected{}, y, {64, 16}));
  sample.output(sample.product(op::FullyConnected{}, y, {16, 64}));
  EXPECT_EQ(kernels_of(sample, "."), "normalize_dense_dense_float32 ");
}

/// A convolution along a line that is long enough for minimal filtering, and its epilogue.
Value add_line(Sample& sample, int64_t least_length, int64_t outputs) {
  const int64_t taps = sample.integer(3, 13);
  const int64_t dilation = sample.pick({1, 1, 2, 3, 5});
  const int64_t span = (taps - 1) * dilation;
  const int64_t channels = sample.integer(16, 35);
  Value x = sample.floats(
      {sample.integer(1, 2), least_length + 24 * dilation + span + sample.axis(40), channels});
  if (sample.chance(0.5)) x = sample.unary(op::UnaryKind::LeakyRelu, x, 0.1F);
  const op::Window window{.dilations = {dilation},
                          .pads_before = {sample.integer(0, span + 9)},
                          .pads_after = {sample.integer(0, span)}};
  Value y = sample.product(op::Convolution{window}, x, {outputs, taps, channels});
  if (sample.chance(0.5))
    y = sample.binary(op::BinaryKind::Add, y, sample.floats(sample.shape_of(y)));
  return sample.chance(0.5) ? add_activation(sample, y) : y;
}

TEST(LineWinograd, GivesThePlainSums) {
  compare_backends(24, [](Sample& sample) {
    sample.output(add_line(sample, sample.pick({30, 30, 500}), sample.integer(16, 50)));
    EXPECT_NE(kernels_of(sample, ".").find("_line"), std::string::npos);
  });
}

TEST(LineWinograd, IsSharedOutAlike) {
  compare_threads(8, [](Sample& sample) {
    const bool is_short = sample.chance(0.5);
    sample.output(add_line(sample, is_short ? 30 : 2500, is_short ? 600 : 40));
  });
}

}  // namespace
}  // namespace dunnock::testing
