#pragma once

#include "backends/cpu/kernels/byte_depthwise.hpp"
#include "backends/cpu/products/layer.hpp"
#include "core/memory.hpp"

namespace dunnock::cpu {

/// A depthwise convolution's weights, with a row of channels for each tap. They are floats, halves,
/// or for the byte kernel words of four. Rows are `tap_stride` apart, which is whole cache lines:
///
///   | tap 0: c0 c1 c2 ... 0 0 | tap 1: c0 c1 c2 ... 0 0 | ... | Columns::kSlack zeros |
struct DepthwiseWeights {
  /// The members of ByteDepthwiseRows that follow from the weights.
  struct Bytes {
    uint8_t padding = 0;
    uint8_t flip = 0;
    int64_t groups = 0;
    std::vector<int32_t> starts{0};
    std::vector<ByteDepthwiseRows::Tap> taps{};
  };

  std::optional<Bytes> bytes;
  Buffer taps;
  int64_t tap_stride = 0;
  Columns columns;
  /// Empty unless some bias is too large for a float sum to stay exact.
  std::vector<int32_t> large_bias;
  /// The input channel of each output, and of Columns::kSlack more. Empty without a multiplier.
  std::vector<int32_t> sources;
  op::DynamicQuantization dynamic = op::DynamicQuantization::None;
};

using DepthwiseLayer = ProductLayer<DepthwiseWeights>;

/// Whether the depthwise kernel can take a convolution, which is otherwise dense, with groups.
bool is_depthwise(const ProductOperands& operands);

std::shared_ptr<const DepthwiseWeights> pack_depthwise(const ProductOperands& operands,
                                                       const op::Window& window, Isa isa);

}  // namespace dunnock::cpu
