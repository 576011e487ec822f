#pragma once

// Float kernels that work along rows: softmax, normalisation, and linear interpolation.

#include "core/arithmetic.hpp"
#include "dunnock/operators.hpp"

namespace dunnock::cpu {

struct RowKernels {
  /// Of each of `rows` contiguous rows.
  void (*softmax_rows)(const op::Softmax& op, const float* from, float* to, int64_t rows,
                       int64_t length);
  /// Of each of `columns` adjacent columns, whose elements are `stride` apart. `to` may be `from`.
  void (*softmax_columns)(const op::Softmax& op, const float* from, float* to, int64_t columns,
                          int64_t length, int64_t stride);
  /// `scale` and `bias` are a row each, or null.
  void (*normalize)(const op::LayerNormalization& op, const float* from, const float* scale,
                    const float* bias, float* to, int64_t rows, int64_t length);
  /// Writes a row of each column's mean, and then a row of the sums of squares about those.
  void (*column_moments)(const float* from, int64_t rows, int64_t columns, float* moments);
  /// (x - offset) * factor. `terms` is a row of offsets, and then a row of factors.
  void (*standardize)(const float* from, int64_t rows, int64_t columns, const float* terms,
                      float* to);
  /// Pixel p is the sum over two taps t of weights[2p + t] times source pixel indices[2p + t].
  void (*interpolate)(const float* from, const int64_t* indices, const float* weights, float* to,
                      int64_t pixels, int64_t channels);
  /// The weighted sum of two rows.
  void (*blend)(const float* const* rows, const float* weights, float* to, int64_t count);
};

}  // namespace dunnock::cpu
