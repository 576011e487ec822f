#pragma once

// A depthwise convolution of bytes, for processors with a dot product. Four of the input's rows are
// interleaved, so that a 32-bit word holds a column of one channel, and one dot product takes four
// of the window's rows. A window of three has a byte to spare, so the next row of outputs reads the
// same words, with its weights moved along. Each such row is a phase:
//
//   input rows   y    y+1  y+2  y+3
//   phase 0      w0   w1   w2   0
//   phase 1      0    w0   w1   w2

#include "backends/cpu/kernels/depthwise.hpp"

namespace dunnock::cpu {

struct ByteDepthwiseRows : DepthwiseBand<uint8_t> {
  /// The input's zero point, and what an exclusive or needs to give it the kernel's signedness.
  uint8_t padding = 0;
  uint8_t flip = 0;

  /// One dot product: a group of four rows, and a column of the window.
  struct Tap {
    int32_t group = 0;
    int32_t column = 0;
  };
  int64_t groups = 0;
  int64_t phases = 0;
  /// Phase p has the taps from starts[p] up to starts[p + 1].
  const int32_t* starts = nullptr;
  const Tap* taps = nullptr;
  /// A row of words for each tap, which can be read for a whole vector past its last.
  const int32_t* weights = nullptr;
  int64_t tap_stride = 0;

  /// The outputs of a row that are made at a time.
  int64_t chunk = 0;
  /// Room for each group's words for those, with kSpareWords after the last.
  int32_t* words = nullptr;

  /// From the first pixel of `first_row`.
  Results results{};

  static constexpr int64_t kSpareWords = 64;
};

struct ByteDepthwiseKernels {
  static constexpr bool kHasDotProducts = true;
  /// Null where there is no dot product.
  void (*convolve)(const ByteDepthwiseRows& rows) = nullptr;
  bool wants_unsigned = false;
};

}  // namespace dunnock::cpu
