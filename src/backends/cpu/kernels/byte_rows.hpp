#pragma once

// Kernels that sum rows of bytes.

#include "backends/cpu/kernels/quantized.hpp"
#include "ops/quantized_reduction.hpp"

namespace dunnock::cpu {

struct ByteRowKernels {
  /// Of `rows` contiguous rows. `scale` and `bias` are a row each.
  void (*normalize)(const ops::ByteNormalization& rule, Stored input, const uint8_t* from,
                    const float* scale, const float* bias, Stored output, uint8_t* to,
                    int64_t rows);
  /// Each row's sum of x - zero point, which wraps.
  void (*sum)(Stored input, const uint8_t* from, int64_t stride, int64_t rows, int64_t length,
              int32_t* to);
};

}  // namespace dunnock::cpu
