#include <algorithm>

#include "core/types.hpp"
#include "differential/choices.hpp"

namespace dunnock::testing {
namespace {

using enum DataType;

/// What a product works in. Weights are chosen to suit, and often differ in sign from the input.
enum class Numbers { Float, Int8, UInt8, Int16, Dynamic };

class Products : public ::testing::TestWithParam<Numbers> {
 protected:
  /// The forms that real models use most get the most cases.
  static void compare(int cases, const Generator& generate) {
    compare_backends(GetParam() <= Numbers::Int8 ? cases : cases / 3, generate);
  }

  static Value input(Sample& sample, const Shape& shape) {
    constexpr std::array kTypes{Float32, Int8, UInt8, Int16, Float32};
    sample.hides_shapes = sample.chance(0.1);
    // No back end need take int16 sums that may pass 32 bits, as those of over 512 terms may.
    sample.may_fall_back = GetParam() == Numbers::Int16 && shape[-1] > 512;
    return sample.input(sample.info(kTypes[static_cast<size_t>(GetParam())], shape));
  }

  static op::DynamicQuantization dynamic(Sample& sample) {
    using enum op::DynamicQuantization;
    if (GetParam() != Numbers::Dynamic) return None;
    return sample.pick({RowSymmetric, RowAsymmetric, TensorAsymmetric});
  }

  static int64_t batch(Sample& sample) {
    return sample.chance(0.03) ? 0 : sample.pick({1, 1, 1, 2, 3});
  }

  static void convolve(Sample& sample, const Shape& shape, const op::Window& window,
                       const std::vector<int64_t>& sizes, int64_t outputs, int64_t groups = 1) {
    const Value x = input(sample, shape);
    sample.output(sample.product(op::Convolution{window, groups, dynamic(sample)}, x,
                                 weights_shape(outputs, sizes, shape[-1] / groups)));
  }

  static Shape weights_shape(int64_t outputs, const std::vector<int64_t>& sizes, int64_t inputs) {
    Shape shape{outputs};
    for (const int64_t size : sizes) shape.push_back(size);
    shape.push_back(inputs);
    return shape;
  }

  /// A batch of one to three spatial axes, without channels, and a window's sizes for it.
  static Shape any_space(Sample& sample, std::vector<int64_t>& sizes) {
    const int axes = sample.pick({1, 2, 2, 2, 3});
    Shape shape{batch(sample)};
    for (int axis = 0; axis < axes; ++axis) {
      shape.push_back(sample.integer(1, axes == 1 ? 40 : 18 - 4 * axes));
      sizes.push_back(sample.integer(1, 9 - 2 * axes));
    }
    return shape;
  }
};

TEST_P(Products, PointwiseConvolution) {
  compare(60, [](Sample& sample) {
    const Shape shape{batch(sample), sample.integer(1, 14), sample.integer(1, 14),
                      sample.channels()};
    const int64_t stride = sample.pick({1, 1, 1, 2});
    convolve(sample, shape, {.strides = {stride, stride}}, {1, 1}, sample.channels());
  });
}

TEST_P(Products, DeepPointwiseConvolution) {
  compare(6, [](Sample& sample) {
    const Shape shape{1, sample.integer(1, 7), 7, sample.integer(250, 1300)};
    convolve(sample, shape, {}, {1, 1}, sample.integer(20, 150));
  });
}

TEST_P(Products, StemConvolution) {
  compare(24, [](Sample& sample) {
    Shape shape{batch(sample), sample.integer(4, 30), sample.integer(4, 40),
                sample.pick({1, 3, 3, 4})};
    const std::vector<int64_t> sizes(2, sample.pick({3, 3, 5, 7}));
    const op::Window window = window_for(sample, sizes, shape);
    convolve(sample, shape, window, sizes, sample.channels(33));
  });
}

TEST_P(Products, WideThreeByThreeConvolution) {
  compare(12, [](Sample& sample) {
    const int64_t side = sample.pick({12, 20, 40});
    const int64_t most = side == 40 ? 24 : 64;
    const Shape shape{side == 12 ? sample.integer(1, 2) : 1, sample.integer(side / 2, side),
                      sample.integer(side / 2, side), sample.integer(16, most)};
    const op::Window window = sample.pick<op::Window>(
        {{}, {.padding = op::Padding::Same}, {.pads_before = {0, 2}, .pads_after = {1, 1}}});
    convolve(sample, shape, window, {3, 3}, sample.integer(16, most));
  });
}

TEST_P(Products, DepthwiseConvolution) {
  compare(120, [](Sample& sample) {
    Shape shape{batch(sample), sample.integer(1, 16), sample.integer(1, 24), sample.channels()};
    std::vector<int64_t> sizes(2, sample.pick({3, 3, 5}));
    if (sample.chance(0.3)) sizes = {sample.integer(1, 7), sample.integer(1, 7)};
    const op::Window window = window_for(sample, sizes, shape);
    const int64_t multiplier = sample.chance(0.4) ? sample.integer(2, shape[-1] < 20 ? 8 : 4) : 1;
    convolve(sample, shape, window, sizes, shape[-1] * multiplier, shape[-1]);
  });
}

TEST_P(Products, AnyConvolution) {
  compare(120, [](Sample& sample) {
    std::vector<int64_t> sizes;
    Shape shape = any_space(sample, sizes);
    const int64_t groups = sample.pick({1, 1, 1, 2, 3, 8});
    shape.push_back(groups * sample.channels(36 / groups));
    const op::Window window = window_for(sample, sizes, shape);
    convolve(sample, shape, window, sizes, groups * sample.channels(36 / groups), groups);
  });
}

TEST_P(Products, TransposedConvolution) {
  compare(75, [](Sample& sample) {
    std::vector<int64_t> sizes;
    Shape shape = any_space(sample, sizes);
    op::TransposedConvolution convolution{.groups = sample.pick({1, 1, 1, 2, 5})};
    const int64_t inputs = sample.channels(20 / convolution.groups);
    shape.push_back(convolution.groups * inputs);
    op::Window& window = convolution.window;
    window.padding = sample.up_to(op::Padding::SameLower);
    for (const int64_t size : sizes) {
      window.strides.push_back(sample.integer(1, sizes.size() == 3 ? 2 : 3));
      window.dilations.push_back(sample.pick({1, 1, 1, 2}));
      if (window.padding != op::Padding::Explicit) continue;
      window.pads_before.push_back(sample.integer(0, size / 2));
      window.pads_after.push_back(sample.integer(0, (size - 1) / 2));
      convolution.output_padding.push_back(sample.integer(0, window.strides.back() - 1));
    }
    const int64_t outputs = convolution.groups * sample.channels(20 / convolution.groups);
    const Value x = input(sample, shape);
    sample.output(sample.product(convolution, x, weights_shape(outputs, sizes, inputs)));
  });
}

TEST_P(Products, FullyConnected) {
  compare(90, [](Sample& sample) {
    Shape shape = sample.pick<Shape>({{}, {1}, {1}, {sample.channels(50)}, {batch(sample), 7}});
    shape.push_back(sample.chance(0.15) ? sample.integer(200, 1500) : sample.channels());
    const int64_t outputs = shape.element_count() < 600 && sample.chance(0.2)
                                ? sample.integer(200, 1001)
                                : sample.channels();
    const Value x = input(sample, shape);
    sample.output(sample.product(op::FullyConnected{dynamic(sample)}, x, {outputs, shape[-1]}));
  });
}

TEST_P(Products, MatMul) {
  compare(90, [](Sample& sample) {
    op::MatMul product{sample.chance(0.3), sample.chance(0.4)};
    const Shape stack = sample.pick<Shape>({{}, {}, {batch(sample)}, {2, 3}});
    const int64_t depth = sample.chance(0.02) ? 0 : sample.channels();
    const auto operand_shape = [&](bool& transposed, bool depth_is_last) {
      if (sample.chance(0.1)) {
        transposed = false;
        return Shape{depth};
      }
      Shape shape = stretchable(sample, stack);
      shape.push_back(sample.channels(50));
      shape.push_back(depth);
      if (transposed == depth_is_last) std::swap(shape[-1], shape[-2]);
      return shape;
    };
    const Value left = input(sample, operand_shape(product.transpose_left, true));
    sample.may_fall_back = GetParam() == Numbers::Int16;
    const Shape shape = operand_shape(product.transpose_right, false);
    const int columns = std::max(shape.rank() - (product.transpose_right ? 2 : 1), 0);
    TensorInfo right = sample.weights_info(left, shape, columns, depth, false);
    const bool is_constant = sample.chance(0.3);
    if (right.quantization.per_axis() && (!is_constant || shape.rank() == 1)) {
      right.quantization = {{right.quantization.scales[0]}, {0}};
    }
    const Value weights =
        is_constant ? sample.constant(right, -0.3, 0.3) : sample.input(right, -0.3, 0.3);
    sample.output(sample.add(product, {left, weights}, sample.result_like(left)));
  });
}

std::string name_of(const ::testing::TestParamInfo<Numbers>& test) {
  constexpr std::array kNames{"Float", "Int8", "UInt8", "Int16", "Dynamic"};
  return kNames[test.index];
}

INSTANTIATE_TEST_SUITE_P(, Products,
                         ::testing::Values(Numbers::Float, Numbers::Int8, Numbers::UInt8,
                                           Numbers::Int16, Numbers::Dynamic),
                         name_of);

TEST(MixedProducts, ResultOfAnotherType) {
  compare_backends(60, [](Sample& sample) {
    const int64_t channels = sample.channels(40);
    const Value x = sample.input(sample.quantized(byte_type(sample), {1, 5, 6, channels}));
    const bool is_depthwise = sample.chance(0.3);
    const Shape shape =
        is_depthwise ? Shape{channels, 3, 3, 1} : Shape{sample.channels(), channels};
    const Value weights = sample.constant(sample.weights_info(x, shape, 0, channels, false));
    const Operator op =
        is_depthwise ? Operator(op::Convolution{{}, channels}) : op::FullyConnected{};
    const DataType type = sample.pick({Int8, UInt8, Int16});
    sample.output(sample.add(op, {x, weights}, sample.quantized(type, {})));
  });
}

TEST(MixedProducts, WeightsGivenAtRunTime) {
  compare_backends(30, [](Sample& sample) {
    sample.may_fall_back = true;
    const int64_t channels = sample.channels(20);
    const int64_t outputs = sample.channels(20);
    const Value x = sample.floats({1, 6, 7, channels});
    const bool convolves = sample.chance(0.5);
    const Shape shape = convolves ? Shape{outputs, 3, 3, channels} : Shape{outputs, channels};
    const Operator op = convolves ? Operator(op::Convolution{}) : op::FullyConnected{};
    const Value weights = sample.operand({Float32, shape}, -0.2, 0.2);
    sample.output(sample.add(op, {x, weights, sample.operand({Float32, {outputs}})}));
  });
}

// Operands at the ends of their ranges overflow any partial sum that is held in 16 bits.
TEST(MixedProducts, ExtremeOperands) {
  compare_backends(40, [](Sample& sample) {
    const auto extreme = [&](const Shape& shape, bool is_input) {
      const TensorInfo info = sample.quantized(byte_type(sample), shape);
      const IntegerRange range = range_of(info.type);
      const Tensor tensor(info.type, shape);
      const auto value = static_cast<std::byte>(sample.pick({range.low, range.high}));
      std::ranges::fill(tensor.mutable_bytes(), value);
      return is_input ? sample.input_of(tensor, info.quantization)
                      : sample.builder.constant(tensor, info.quantization);
    };
    const int64_t channels = sample.integer(16, 48);
    const int64_t size = sample.pick({1, 3, 3});
    const int64_t groups = sample.chance(0.3) ? channels : 1;
    const Value x = extreme({1, 12, 12, channels}, true);
    const Value weights = extreme({channels, size, size, channels / groups}, false);
    const int64_t taps = size * size * channels / groups;
    const auto reach = static_cast<double>(16 * taps);
    sample.output(sample.add(op::Convolution{{.padding = op::Padding::Same}, groups}, {x, weights},
                             sample.quantized(sample.builder.info(x).type, {}, reach)));
  });
}

}  // namespace
}  // namespace dunnock::testing
