#pragma once

// How the product kernels finish their sums, and where they put them. The epilogue is data.

#include "core/arithmetic.hpp"

namespace dunnock::cpu {

/// How activations are held between kernels.
enum class StorageType : uint8_t {
  Float,  ///< Real values, or quantised ones less their zero point.
  Short,  ///< int16 or float16
  Byte,   ///< int8 or uint8
};

constexpr int64_t width_of(StorageType storage) { return 4 >> static_cast<int>(storage); }

enum class Finish : uint8_t {
  Raw,       ///< The 32-bit sum as it is.
  Real,      ///< A float sum: clamp(sum + residual).
  Rescaled,  ///< An integer sum: clamp(sum * (row scale * scale) + real bias + residual).
  ToFloat,   ///< An integer sum: round(clamp(sum * scale)).
  ToShort,   ///< The same plus the zero point, as 16 bits.
  ToByte,    ///< The same plus the zero point, as 8 bits.
  Half,      ///< As Real, in float16.
};

/// The most products that are summed in float16 on their way to a float16 result. Moving 8 such
/// sums to floats takes a Neoverse N1 as long as 8 more products each.
inline constexpr int64_t kLongestHalfSum = 128;

/// A matrix of results, with a row for each pixel and a column for each channel. The arrays of
/// columns can be read for a whole vector past their last.
struct Results {
  Finish finish = Finish::Raw;
  void* data = nullptr;
  int64_t stride = 0;  ///< Elements from one row to the next.

  /// What each column's sum starts from, in the sum's own type. It may be null.
  const void* bias = nullptr;
  const float* scales = nullptr;
  float low = 0;
  float high = 0;
  int32_t zero_point = 0;
  /// Laid out as `data` is. It may be null.
  const float* residual = nullptr;

  /// If not null, row_terms[row] * column_terms[column] is taken from an integer sum.
  const int32_t* row_terms = nullptr;
  const int32_t* column_terms = nullptr;
  /// For Finish::Rescaled.
  const float* row_scales = nullptr;
  const float* real_bias = nullptr;
  /// For Finish::Half, in place of `bias` and `residual`. There is always a bias.
  const uint16_t* half_bias = nullptr;
  const uint16_t* half_residual = nullptr;
};

}  // namespace dunnock::cpu
