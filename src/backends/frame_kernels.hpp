#pragma once

// What a back end supplies to resize a frame. No kernel fuses a multiply with an add, and each sums
// in one order, so every instruction set gives the same bits.

#include "core/arithmetic.hpp"

namespace dunnock {

/// Rows of floats and of levels are worked on in whole blocks of this many: the widest vector.
inline constexpr int64_t kFrameBlock = 16;

/// Each result is a weighted sum of `taps` pixels in a row.
struct ColumnBlend {
  /// Pixels of `step` floats, followed by 3 more floats that may be read.
  const float* from = nullptr;
  int64_t step = 0;
  int64_t taps = 0;
  /// For each result, its first pixel and its weights.
  const int32_t* firsts = nullptr;
  const float* weights = nullptr;
  int64_t count = 0;
  /// A pixel's first `planes` floats, at most 3, each go to a row of their own.
  int64_t planes = 0;
  float* to = nullptr;
};

struct FrameKernels {
  /// The weighted sum of `taps` rows of `count` bytes.
  void (*blend_rows)(const uint8_t* from, int64_t stride, const float* weights, int64_t taps,
                     int64_t count, float* to);
  void (*blend_columns)(const ColumnBlend& blend);
  /// Three rows of `count` floats, times `mix[0]` to `mix[2]`, plus `mix[3]`, as the nearest bytes.
  void (*mix_levels)(const float* planes, int64_t count, const float* mix, uint8_t* to);
};

}  // namespace dunnock
