#include "backends/cpu/products/depthwise_weights.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "core/types.hpp"

namespace dunnock::cpu {
namespace {

// A float holds every integer up to this.
constexpr int64_t kExactSum = int64_t{1} << 24;
constexpr int64_t kLargestProduct = 255 * 255;
// With more outputs to a group, the dense kernel fills enough lanes to keep up. This is empirical.
constexpr int64_t kLargestMultiplier = 4;

}  // namespace

bool is_depthwise(const ProductOperands& operands) {
  const Shape& shape = operands.weights.shape();
  const bool exact = (operands.is_dynamic() ||
                      (is_8_bit(operands.input.type) && is_8_bit(operands.output.type))) &&
                     operands.depth() <= kExactSum / kLargestProduct;
  return (shape.rank() == 3 || shape.rank() == 4) && shape[-1] == 1 && operands.groups > 1 &&
         operands.outputs() <= kLargestMultiplier * operands.groups &&
         (operands.is_float() || exact);
}

std::shared_ptr<const DepthwiseWeights> pack_depthwise(const ProductOperands& operands) {
  const int64_t channels = operands.outputs();
  const int64_t taps = operands.depth();
  auto weights = std::make_shared<DepthwiseWeights>();
  weights->tap_stride = round_up(channels, kAlignment / 4);
  const int64_t count = taps * weights->tap_stride + Columns::kSlack;
  weights->taps = Buffer(4 * count);
  weights->columns = columns_of(operands);
  if (const int64_t multiplier = channels / operands.groups; multiplier > 1) {
    for (int64_t channel = 0; channel < channels + Columns::kSlack; ++channel) {
      weights->sources.push_back(static_cast<int32_t>(channel / multiplier));
    }
  }
  auto* to = weights->taps.as<float>();
  std::fill_n(to, count, 0.0F);

  const auto scatter = [&](int64_t channel, const auto* from) {
    for (int64_t tap = 0; tap < taps; ++tap) to[tap * weights->tap_stride + channel] = from[tap];
  };
  if (operands.is_float()) {
    const float* from = operands.weights.values<float>().data();
    for (int64_t channel = 0; channel < channels; ++channel)
      scatter(channel, from + channel * taps);
    return weights;
  }
  if (operands.is_dynamic()) weights->dynamic = operands.dynamic;
  std::vector<int16_t> centred(taps);
  for (int64_t channel = 0; channel < channels; ++channel) {
    operands.centred_weights(channel, centred);
    scatter(channel, centred.data());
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
