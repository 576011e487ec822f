#pragma once

// Puts activations into the form that a product kernel reads.

#include "backends/cpu/kernels/results.hpp"

namespace dunnock::cpu {

/// `rows` runs of `count` bytes, each taken as (byte ^ flip), from 0 to 255, plus `offset`.
struct ByteRows {
  const uint8_t* from = nullptr;
  int64_t from_stride = 0;
  void* to = nullptr;
  int64_t to_stride = 0;  ///< In elements.
  int64_t rows = 0;
  int64_t count = 0;
  uint8_t flip = 0;
  int32_t offset = 0;
};

/// `rows` runs of `count` floats. Element i of each is element sources[i] - sources[0] of a run at
/// `from`. Each of `sources` is the same as the last or one more, for a whole vector past its end.
struct RepeatedRows {
  const float* from = nullptr;
  int64_t from_stride = 0;
  float* to = nullptr;
  int64_t rows = 0;
  int64_t count = 0;
  const int32_t* sources = nullptr;
};

struct FloatRange {
  float low = 0;
  float high = 0;
};

struct StagingKernels {
  /// By the StorageType that they write.
  void (*convert[3])(const ByteRows& rows);
  /// The least and the greatest of the values and 0.
  FloatRange (*range)(const float* values, int64_t count);
  /// clamp(round_to_even(value * inverse_scale) + zero_point, 0, 255) + offset, in any storage
  /// type.
  void (*quantize)(const float* values, int64_t count, float inverse_scale, int32_t zero_point,
                   int32_t offset, StorageType storage, void* to);
  void (*repeat)(const RepeatedRows& rows);
};

}  // namespace dunnock::cpu
