// An output depends on no input that its definition doesn't read, and whole results are exact.

#include <cmath>
#include <limits>

#include "support/differential.hpp"

namespace dunnock::testing {
namespace {

constexpr float kEndless = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

Tensor noise(Sample& sample, const Shape& shape, double low = -1, double high = 1) {
  return sample.tensor(DataType::Float32, shape, low, high);
}

/// Puts the value in one channel, or all, of a few pixels.
void spoil(Sample& sample, const Tensor& image, float value) {
  const std::span<float> values = image.mutable_values<float>();
  const int64_t channels = image.shape()[-1];
  for (int64_t left = sample.integer(1, 3); left > 0; --left) {
    const auto pixel =
        values.subspan(sample.integer(0, std::ssize(values) / channels - 1) * channels, channels);
    std::ranges::fill(
        sample.chance(0.3) ? pixel : pixel.subspan(sample.integer(0, channels - 1), 1), value);
  }
}

/// Of a size for either form of Winograd's algorithm.
Shape image_shape(Sample& sample) {
  return {sample.integer(1, 2), sample.integer(8, 19), sample.integer(12, 19),
          sample.pick<int64_t>({16, 19, 40})};
}

Value convolve(Sample& sample, const Tensor& image, const Tensor& weights, const Tensor& bias) {
  const op::Window window{.padding = sample.pick({op::Padding::Same, op::Padding::Explicit})};
  return sample.add(
      op::Convolution{window},
      {sample.input_of(image), sample.builder.constant(weights), sample.builder.constant(bias)});
}

Value convolve(Sample& sample, const Tensor& image, double least_weight = -0.1) {
  const auto outputs = sample.pick<int64_t>({8, 21, 70});
  const Tensor weights = noise(sample, {outputs, 3, 3, image.shape()[-1]}, least_weight, 0.1);
  return convolve(sample, image, weights, noise(sample, {outputs}));
}

TEST(Isolation, WinogradKeepsNansAndInfinitiesInTheirWindows) {
  compare_backends(12, [](Sample& sample) {
    const Tensor image = noise(sample, image_shape(sample));
    spoil(sample, image, sample.pick({kNan, kEndless, -kEndless}));
    Value y = convolve(sample, image);
    if (sample.chance(0.5))
      y = sample.binary(op::BinaryKind::Add, y, sample.floats(sample.shape_of(y)));
    if (sample.chance(0.5)) y = sample.unary(op::UnaryKind::Clamp, y, 0, kEndless);
    sample.output(sample.chance(0.5) ? sample.unary(op::UnaryKind::Tanh, y) : y);
  });
}

TEST(Isolation, WinogradKeepsFillValuesInTheirWindows) {
  compare_backends(16, [](Sample& sample) {
    const Tensor image = noise(sample, image_shape(sample));
    if (sample.chance(0.3)) std::ranges::fill(image.mutable_values<float>(), 0);
    spoil(sample, image, sample.pick({1e5F, 1e6F, -1e9F, -1e30F}));
    // With positive weights, the outputs that do read it are all clamped, and set no tolerance.
    sample.output(sample.unary(op::UnaryKind::Clamp, convolve(sample, image, 0.01), -4, 4));
  });
}

TEST(Isolation, WinogradAlongALineKeepsOutliersInTheirWindows) {
  compare_backends(24, [](Sample& sample) {
    const Tensor line = noise(sample, {2, sample.integer(90, 110), sample.pick<int64_t>({16, 19})});
    if (sample.chance(0.3)) std::ranges::fill(line.mutable_values<float>(), 0);
    spoil(sample, line, sample.pick({kNan, kEndless, 1e5F, -1e9F, -1e30F}));
    const Tensor weights = noise(sample, {21, sample.integer(3, 11), line.shape()[-1]}, 0.01, 0.1);
    const op::Window window{.dilations = {sample.integer(1, 3)}, .padding = op::Padding::Same};
    Value y = sample.add(op::Convolution{window},
                         {sample.input_of(line), sample.builder.constant(weights)});
    if (sample.chance(0.5))
      y = sample.binary(op::BinaryKind::Add, y, sample.floats(sample.shape_of(y)));
    sample.output(sample.unary(op::UnaryKind::Clamp, y, -4, 4));
  });
}

TEST(Isolation, ADirectTileKeepsWeightsOfZero) {
  compare_backends(4, [](Sample& sample) {
    const Tensor image = noise(sample, {1, 16, 16, 16});
    image.mutable_values<float>()[(5 * 16 + 5) * 16] = -1e9F;
    const Tensor weights = noise(sample, {8, 3, 3, 16}, 0.01, 0.1);
    for (int64_t output = 0; output < 8; ++output) {
      weights.mutable_values<float>()[(output * 9 + output) * 16] = 0;
    }
    const Value y = convolve(sample, image, weights, noise(sample, {8}));
    sample.output(sample.unary(op::UnaryKind::Clamp, y, -4, 4));
  });
}

TEST(Isolation, TransposedConvolutionsHaveNoTapsButTheirOwn) {
  compare_backends(40, [](Sample& sample) {
    const int64_t groups = sample.integer(1, 3);
    const int64_t inputs = sample.integer(1, 5);
    Shape image{sample.integer(1, 2)};
    Shape weights{groups * sample.pick<int64_t>({1, 3, 20})};
    op::TransposedConvolution op{.groups = groups};
    for (int64_t axes = sample.integer(1, 3); axes > 0; --axes) {
      image.push_back(sample.integer(3, 5));
      weights.push_back(sample.integer(1, 3));
      op.window.strides.push_back(sample.integer(1, 3));
      op.window.dilations.push_back(sample.integer(1, 2));
      op.window.pads_before.push_back(sample.integer(0, 1));
      op.window.pads_after.push_back(sample.integer(0, 1));
    }
    image.push_back(groups * inputs);
    weights.push_back(inputs);
    const Tensor x = noise(sample, image);
    spoil(sample, x, sample.pick({kNan, kEndless}));
    Value y = sample.product(op, sample.input_of(x), weights);
    if (sample.chance(0.5)) y = sample.unary(op::UnaryKind::Clamp, y, -0.5F, 0.5F);
    sample.output(sample.chance(0.5) ? sample.unary(op::UnaryKind::Sigmoid, y) : y);
  });
}

TEST(Isolation, DilatedGroupedAndPaddedConvolutionsHaveNoTapsButTheirOwn) {
  compare_backends(20, [](Sample& sample) {
    const auto groups = sample.pick<int64_t>({1, 2, 18});
    const Tensor x = noise(sample, {1, 9, 10, 18});
    spoil(sample, x, sample.pick({kNan, kEndless}));
    const op::Window window{{sample.integer(1, 3), sample.integer(1, 2)},
                            {sample.integer(1, 2), sample.integer(1, 3)},
                            op::Padding::Same};
    const Shape weights{18, sample.integer(1, 3), sample.integer(1, 3), 18 / groups};
    sample.output(sample.product(op::Convolution{window, groups}, sample.input_of(x), weights));
  });
}

TEST(Isolation, ALinearResizeOntoAPixelReadsNoOther) {
  compare_backends(6, [](Sample& sample) {
    const Tensor x = noise(sample, {1, 4, 5, 3});
    spoil(sample, x, sample.pick({kNan, kEndless}));
    const op::Resize op{{1, 2}, op::Interpolation::Linear, op::Coordinates::AlignCorners};
    sample.output(sample.add(op, {sample.input_of(x), sample.integers({7, 9})}));
  });
}

TEST(WholeResults, OfAConvolutionAreExactBeforeAJump) {
  compare_backends(2, [](Sample& sample) {
    const auto whole = [&](const Shape& shape) {
      return dequantize(quantize(noise(sample, shape, -4, 4), DataType::Int32));
    };
    const Tensor image = whole({1, 16, 16, 16});
    const Tensor weights = whole({8, 3, 3, 16});
    const Value y = convolve(sample, image, weights, whole({8}));
    sample.output(sample.add(op::Cast{DataType::Int32}, {y}));
  });
}

TEST(WholeResults, OfLogarithmsAreRoundedAsTheCLibraryRoundsThem) {
  compare_backends(1, [](Sample& sample) {
    std::vector<float> powers;
    for (int exponent = -100; exponent <= 100; ++exponent)
      powers.push_back(std::ldexp(1.0F, exponent));
    for (int power = 10; power <= 100'000'000; power *= 10)
      powers.push_back(static_cast<float>(power));
    sample.tolerance = 0;
    sample.output(sample.unary(op::UnaryKind::Log,
                               sample.input_of(Tensor::of({std::ssize(powers)}, powers))));
  });
}

}  // namespace
}  // namespace dunnock::testing
