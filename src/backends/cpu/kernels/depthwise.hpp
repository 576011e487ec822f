#pragma once

#include "backends/cpu/kernels/results.hpp"
#include "ops/window.hpp"

namespace dunnock::cpu {

/// Some rows and channels of a depthwise convolution, and their input.
template <typename Element>
struct DepthwiseBand {
  ops::WindowAxis height{};
  ops::WindowAxis width{};
  int64_t first_row = 0;
  int64_t end_row = 0;
  int64_t channels = 0;

  /// Input row y is at input + y % ring_rows * width.input * pixel_stride.
  const Element* input = nullptr;
  int64_t ring_rows = 0;
  int64_t pixel_stride = 0;
};

/// `Element` is float, or the bits of a float16. Floats also serve 8-bit operands: less their zero
/// points, those have exact sums under 2^24.
template <typename Element>
struct DepthwiseRows : DepthwiseBand<Element> {
  /// A row of channels for each tap, which can be read for a whole vector past its last.
  const Element* weights = nullptr;
  int64_t tap_stride = 0;
  /// An integer bias that is too large to start a float sum, and is added afterwards. May be null.
  const int32_t* large_bias = nullptr;

  /// From the first pixel of `first_row`. The bias is of Elements, and any row scales are all
  /// alike.
  Results results{};
};

struct DepthwiseKernels {
  void (*convolve)(const DepthwiseRows<float>& rows);
};

}  // namespace dunnock::cpu
