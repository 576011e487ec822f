#include "backends/cpu/products/depthwise_weights.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <numeric>

#include "core/types.hpp"

namespace dunnock::cpu {
namespace {

// A float holds every integer up to this.
constexpr int64_t kExactSum = int64_t{1} << 24;
constexpr int64_t kLargestProduct = 255 * 255;
// With more outputs to a group, the dense kernel fills enough lanes to keep up. This is empirical.
constexpr int64_t kLargestMultiplier = 4;

/// A window that is a line gains little from dot products, and may be a long column's.
bool suits_byte_kernel(const ProductOperands& operands, Isa isa) {
  const Shape& shape = operands.weights.shape();
  return kernels<ByteDepthwiseKernels>(isa).convolve != nullptr && is_8_bit(operands.input.type) &&
         operands.outputs() == operands.groups && shape.rank() == 4 && shape[1] > 1 && shape[2] > 1;
}

/// Adds the taps of one group of rows, in which byte i meets the window's row i + `first_row`. What
/// doesn't fit in a signed byte, once it has lost its zero point, goes to a further tap.
void add_byte_taps(std::span<const int16_t> centred, const Shape& shape, int64_t first_row,
                   ByteDepthwiseRows::Tap tap, DepthwiseWeights& weights,
                   std::vector<int8_t>& rows) {
  std::vector<int> rest(4 * weights.tap_stride);
  for (int64_t y = std::max<int64_t>(first_row, 0); y < std::min(first_row + 4, shape[1]); ++y) {
    for (int64_t channel = 0; channel < shape[0]; ++channel) {
      rest[4 * channel + y - first_row] = centred[(channel * shape[1] + y) * shape[2] + tap.column];
    }
  }
  while (std::ranges::any_of(rest, [](int weight) { return weight != 0; })) {
    weights.bytes->taps.push_back(tap);
    rows.resize(rows.size() + rest.size());
    int8_t* row = &rows[rows.size() - rest.size()];
    for (size_t i = 0; i < rest.size(); ++i) {
      rest[i] -= row[i] = static_cast<int8_t>(std::clamp(rest[i], -128, 127));
    }
  }
}

void pack_bytes(const ProductOperands& operands, const op::Window& window, Isa isa,
                DepthwiseWeights& weights) {
  const Shape& shape = operands.weights.shape();
  const bool is_unsigned = operands.input.type == DataType::UInt8;
  const bool wants_unsigned = kernels<ByteDepthwiseKernels>(isa).wants_unsigned;
  const int32_t zero_point = operands.input.quantization.zero_points[0];
  weights.bytes = {static_cast<uint8_t>(zero_point),
                   static_cast<uint8_t>(is_unsigned == wants_unsigned ? 0 : 128),
                   divide_up(shape[1], 4)};
  const uint32_t zero = zero_point + 128 * (int{wants_unsigned} - int{is_unsigned});
  std::vector<int16_t> centred(shape.element_count());
  for (int64_t channel = 0; channel < shape[0]; ++channel) {
    const auto own = std::span(centred).subspan(channel * operands.depth(), operands.depth());
    operands.centred_weights(channel, own);
    int32_t& bias = weights.columns.bias[channel];
    bias = static_cast<int32_t>(bias - zero * std::accumulate(own.begin(), own.end(), 0U));
  }

  const int64_t stride = window.strides.empty() ? 1 : window.strides[0];
  const bool is_dilated = !window.dilations.empty() && window.dilations[0] > 1;
  const int64_t spare = is_dilated ? 0 : 4 * weights.bytes->groups - shape[1];
  std::vector<int8_t> rows;
  for (int64_t phase = 0; phase <= spare / stride; ++phase) {
    for (int32_t group = 0; group < weights.bytes->groups; ++group) {
      for (int32_t column = 0; column < shape[2]; ++column) {
        add_byte_taps(centred, shape, 4 * group - phase * stride, {group, column}, weights, rows);
      }
    }
    weights.bytes->starts.push_back(static_cast<int32_t>(weights.bytes->taps.size()));
  }
  rows.resize(rows.size() + 4 * Columns::kSlack);
  weights.taps = Buffer(std::ssize(rows));
  std::ranges::copy(rows, weights.taps.as<int8_t>());
}

}  // namespace

bool is_depthwise(const ProductOperands& operands) {
  const Shape& shape = operands.weights.shape();
  const bool exact = (operands.is_dynamic() ||
                      (is_8_bit(operands.input.type) && is_8_bit(operands.output.type))) &&
                     operands.depth() <= kExactSum / kLargestProduct;
  if (operands.is_half() && (operands.outputs() > operands.groups || operands.groups < 8 ||
                             operands.depth() > kLongestHalfSum)) {
    return false;
  }
  return (shape.rank() == 3 || shape.rank() == 4) && shape[-1] == 1 && operands.groups > 1 &&
         operands.outputs() <= kLargestMultiplier * operands.groups &&
         (operands.is_float() || exact);
}

std::shared_ptr<const DepthwiseWeights> pack_depthwise(const ProductOperands& operands,
                                                       const op::Window& window, Isa isa) {
  const int64_t channels = operands.outputs();
  const int64_t taps = operands.depth();
  auto weights = std::make_shared<DepthwiseWeights>();
  weights->tap_stride = round_up(channels, kAlignment / 4);
  weights->columns = columns_of(operands);
  if (suits_byte_kernel(operands, isa)) {
    pack_bytes(operands, window, isa, *weights);
    return weights;
  }
  const int64_t count = taps * weights->tap_stride + Columns::kSlack;
  weights->taps = Buffer((operands.is_half() ? 2 : 4) * count);
  std::fill_n(weights->taps.data(), weights->taps.size(), std::byte{0});
  if (const int64_t multiplier = channels / operands.groups; multiplier > 1) {
    for (int64_t channel = 0; channel < channels + Columns::kSlack; ++channel) {
      weights->sources.push_back(static_cast<int32_t>(channel / multiplier));
    }
  }
  const auto scatter = [&](int64_t channel, const auto* from, auto* to) {
    for (int64_t tap = 0; tap < taps; ++tap) to[tap * weights->tap_stride + channel] = from[tap];
  };
  const auto scatter_all = [&]<typename T>(T* to) {
    const auto* from = reinterpret_cast<const T*>(operands.weights.bytes().data());
    for (int64_t channel = 0; channel < channels; ++channel)
      scatter(channel, from + channel * taps, to);
  };
  if (operands.is_float()) {
    operands.is_half() ? scatter_all(weights->taps.as<uint16_t>())
                       : scatter_all(weights->taps.as<float>());
    return weights;
  }
  if (operands.is_dynamic()) weights->dynamic = operands.dynamic;
  std::vector<int16_t> centred(taps);
  for (int64_t channel = 0; channel < channels; ++channel) {
    operands.centred_weights(channel, centred);
    scatter(channel, centred.data(), weights->taps.as<float>());
  }
  std::vector<int32_t>& bias = weights->columns.bias;
  const auto is_small = [&](int64_t value) {
    return std::abs(value) + taps * kLargestProduct <= kExactSum;
  };
  if (std::ranges::all_of(bias, is_small)) {
    for (int32_t& value : bias) value = std::bit_cast<int32_t>(static_cast<float>(value));
  } else {
    weights->large_bias = bias;
    std::ranges::fill(bias, 0);
  }
  return weights;
}

}  // namespace dunnock::cpu
