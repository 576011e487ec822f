#include <algorithm>
#include <array>
#include <cmath>

#include "backends/cpu/matrix_choice.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/products/winograd_layer.hpp"
#include "core/types.hpp"

namespace dunnock::cpu {
namespace {

template <typename T>
using Transform = std::span<const std::array<T, 3>>;

constexpr std::array<std::array<float, 3>, 4> kFloats2{
    {{1, 0, 0}, {0.5F, 0.5F, 0.5F}, {0.5F, -0.5F, 0.5F}, {0, 0, 1}}};
constexpr std::array<std::array<int16_t, 3>, 4> kIntegers2{
    {{2, 0, 0}, {1, 1, 1}, {1, -1, 1}, {0, 0, 2}}};
constexpr std::array<std::array<float, 3>, 6> kFloats4{{{1 / 4.0F, 0, 0},
                                                        {-1 / 6.0F, -1 / 6.0F, -1 / 6.0F},
                                                        {-1 / 6.0F, 1 / 6.0F, -1 / 6.0F},
                                                        {1 / 24.0F, 1 / 12.0F, 1 / 6.0F},
                                                        {1 / 24.0F, -1 / 12.0F, 1 / 6.0F},
                                                        {0, 0, 1}}};

/// Along one axis, a tap is factor * (one point - another), or just factor * one point.
struct Inverse {
  float factor;
  int64_t point;
  int64_t other = point;
};
constexpr std::array<Inverse, 3> kInverse2{{{1, 0}, {1, 1, 2}, {1, 3}}};
constexpr std::array<Inverse, 3> kInverse4{{{4, 0}, {3, 2, 1}, {1, 5}}};

/// to = the sum of three rows of `count`, which are `stride` apart, by their factors.
template <typename T>
void mix(const std::array<T, 3> factors, const T* __restrict from, int64_t stride, int64_t count,
         T* __restrict to) {
  for (int64_t i = 0; i < count; ++i) {
    to[i] = static_cast<T>(factors[0] * from[i] + factors[1] * from[stride + i] +
                           factors[2] * from[2 * stride + i]);
  }
}

/// Transforms the weights of one panel's outputs, and packs each point's panel.
template <typename T>
void pack_panel(const ProductOperands& operands, Transform<T> transform, int64_t panel,
                WinogradWeights& weights) {
  const PanelLayout& layout = weights.layout;
  const int64_t channels = layout.length;
  const int64_t side = std::ssize(transform);
  const int64_t first = panel * layout.panel_columns();
  PanelLayout one = layout;
  one.columns = std::min(layout.panel_columns(), layout.columns - first);

  std::vector<T> centred(9 * channels);
  std::vector<T> half(one.columns * 3 * channels);
  std::vector<T> point(one.columns * channels);
  for (int64_t y = 0; y < side; ++y) {
    for (int64_t column = 0; column < one.columns; ++column) {
      const T* window = centred.data();
      if constexpr (std::is_same_v<T, float>) {
        window = operands.weights.values<float>().data() + (first + column) * 9 * channels;
      } else {
        operands.centred_weights(first + column, centred);
      }
      mix(transform[y], window, 3 * channels, 3 * channels, &half[column * 3 * channels]);
    }
    for (int64_t x = 0; x < side; ++x) {
      for (int64_t column = 0; column < one.columns; ++column) {
        mix(transform[x], &half[column * 3 * channels], channels, channels,
            &point[column * channels]);
      }
      one.pack(
          {point.data(), data_type_of<T>(), channels}, 0,
          weights.panels.data() + (y * side + x) * layout.bytes() + panel * layout.panel_bytes());
    }
  }
}

/// Negative, so as to be no dense form.
int64_t form_of(const WinogradKernel& kernel) { return -kernel.size; }

}  // namespace

const WinogradKernel* choose_winograd(const ir::Node& node, const ProductOperands& operands,
                                      bool feeds_jump, Isa isa) {
  // Four times a sum of 8-bit products must fit in 32 bits.
  constexpr int64_t kMostIntegerChannels = INT32_MAX / (4 * 9 * 255 * 255);
  // With fewer pairs of channels, the transforms cost what the smaller tile saves. These three
  // limits are empirical.
  constexpr int64_t kLeastIntegerPairs = 16 * 32;
  constexpr int64_t kLeastOutputs = 8;
  constexpr int64_t kLeastPixels = 6 * 6;
  // The larger tile makes the weights 36 / 9 times as large, not 16 / 9. That pays while they stay
  // in cache, or while each is used by enough tiles to hide its fetch. The limits are empirical:
  // 128 x 128 pairs take 2.25 MiB at 36 floats each, and the two images have 25 and 9 tiles.
  constexpr int64_t kCachedPairs = 128 * 128;
  constexpr int64_t kManyPixels = 20 * 20;
  constexpr int64_t kFewPixels = 12 * 12;

  const op::Window& window = node.as<op::Convolution>()->window;
  const Shape& shape = operands.weights.shape();
  const auto all_ones = [](const std::vector<int64_t>& values) {
    return std::ranges::count(values, 1) == std::ssize(values);
  };
  if (shape.rank() != 4 || shape[1] != 3 || shape[2] != 3 || operands.groups != 1 ||
      !all_ones(window.strides) || !all_ones(window.dilations) || shape[3] < kWinogradChannels ||
      shape[0] < kLeastOutputs || operands.is_half()) {
    return nullptr;
  }
  const Shape& output = operands.output.shape;
  const bool known = output.has_rank() && output[1] != kDynamic && output[2] != kDynamic;
  const int64_t pixels = known ? checked_multiply(output[1], output[2]) : kFewPixels;
  if (pixels < kLeastPixels || (known && std::min(output[1], output[2]) < 2)) return nullptr;

  const WinogradKernels& forms = kernels<WinogradKernels>(isa);
  if (operands.is_float()) {
    const bool large = pixels >= (shape[0] * shape[3] <= kCachedPairs ? kFewPixels : kManyPixels);
    return large && !feeds_jump ? &forms.floats_4 : &forms.floats_2;
  }
  // The transform leaves 4 products of 9, but needs shorts. True dot products of bytes gain more.
  const int shorts_rate = fastest_matrix_kernel(isa, WeightFormat::Int16).rate;
  const bool pays = std::ranges::none_of(matrix_kernels(isa), [&](const MatrixKernel* kernel) {
    return kernel->weights == WeightFormat::Int8 && 4 * kernel->rate >= 9 * shorts_rate;
  });
  return pays && is_8_bit(operands.input.type) && shape[3] <= kMostIntegerChannels &&
                 shape[0] * shape[3] >= kLeastIntegerPairs
             ? &forms.integers_2
             : nullptr;
}

std::shared_ptr<const WinogradWeights> pack_winograd(const WinogradKernel& kernel,
                                                     const ProductOperands& operands, Isa isa,
                                                     Team& team, const PackedWeights* packed) {
  const MatrixKernel& matrix =
      fastest_matrix_kernel(isa, operands.is_float() ? WeightFormat::Float32 : WeightFormat::Int16);
  const int64_t points = (kernel.size + 2) * (kernel.size + 2);
  auto weights = std::make_shared<WinogradWeights>();
  weights->kernel = &kernel;
  weights->layout = {matrix, operands.outputs(), 1, operands.weights.shape()[3]};
  weights->columns = columns_of(operands);
  const int64_t bytes = checked_multiply(points, weights->layout.bytes());
  if (packed != nullptr) {
    packed->require_form(form_of(kernel));
    weights->panels = packed->part(0, bytes);
    return weights;
  }
  weights->panels = Buffer(bytes);
  // Transforming and packing are taken to write 4 bytes a cycle, which is an estimate.
  const Split split(weights->layout.panels(),
                    static_cast<double>(points * weights->layout.panel_bytes()) / 4,
                    team.threads());
  split.run(team, [&](int64_t first, int64_t end, int) {
    for (int64_t panel = first; panel < end; ++panel) {
      if (!operands.is_float()) {
        pack_panel<int16_t>(operands, kIntegers2, panel, *weights);
      } else {
        pack_panel(operands, kernel.size == 4 ? Transform<float>(kFloats4) : kFloats2, panel,
                   *weights);
      }
    }
  });
  return weights;
}

void recover_taps(const WinogradWeights& weights, int64_t panel, float* to) {
  // What is left of points that cancel is rounding, and the tap was zero.
  constexpr float kRounding = 0x1p-21F;
  const PanelLayout& layout = weights.layout;
  const int64_t count = layout.panel_bytes() / 4;
  const auto& inverses = weights.kernel->size == 4 ? kInverse4 : kInverse2;
  const auto point = [&](int64_t y, int64_t x) {
    return weights.panels.as<float>() +
           ((y * (weights.kernel->size + 2) + x) * layout.panels() + panel) * count;
  };
  for (const Inverse& y : inverses) {
    for (const Inverse& x : inverses) {
      const std::array points{point(y.point, x.point), point(y.point, x.other),
                              point(y.other, x.point), point(y.other, x.other)};
      const float across = x.other == x.point ? 0 : 1;
      const float down = y.other == y.point ? 0 : 1;
      const float factor = y.factor * x.factor;
      for (int64_t i = 0; i < count; ++i) {
        const float a = points[0][i];
        const float b = points[1][i] * across;
        const float c = points[2][i] * down;
        const float d = points[3][i] * across * down;
        const float tap = (a - b) - (c - d);
        const float size = std::abs(a) + std::abs(b) + std::abs(c) + std::abs(d);
        to[i] = std::abs(tap) < kRounding * size ? 0 : factor * tap;
      }
      to += count;
    }
  }
}

PackedWeights packed_form(const WinogradWeights& weights) {
  PackedWeights packed{form_of(*weights.kernel)};
  packed.parts.push_back(shared(weights.panels));
  return packed;
}

}  // namespace dunnock::cpu
