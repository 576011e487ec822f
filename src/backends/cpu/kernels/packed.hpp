#pragma once

// Products with weights that stay narrow. They lie in panels of 16 columns, a to p, in one order
// for every instruction set. Digits are depths, and each [ ] is a line of 64 bytes:
//
//   a panel of codes    | block 0 | block 1 | ...
//   a block             | 16 scales | 16 zero points, if they vary | line | line | ...
//   a line of 4 bits    [a0+a4 a1+a5 a2+a6 a3+a7  b0+b4 ... p3+p7]     low half + high half
//   a line of 8 bits    [a0 a1 a2 a3  b0 ... p3]
//   a panel of floats   a0 b0 ... p0  a1 b1 ... p1  ...
//
// The rows of the left are staged as signed bytes, with a scale for each *span* of 32 depths.

#include "backends/cpu/kernels/results.hpp"

namespace dunnock::cpu {

inline constexpr int64_t kPackedColumns = 16;
inline constexpr int64_t kLineBytes = 64;
inline constexpr int64_t kSpanDepth = 32;

enum class FloatFormat : uint8_t { Absent, BFloat16, Float16, Float32 };

/// The bytes of one number for each of a panel's columns.
__attribute__((always_inline)) constexpr int64_t row_bytes(FloatFormat format) {
  return format == FloatFormat::Absent ? 0
                                       : kPackedColumns << (format == FloatFormat::Float32 ? 2 : 1);
}

struct PackedPanels {
  const std::byte* data = nullptr;
  int64_t panel_bytes = 0;
  int64_t depth = 0;
  /// 4 or 8, or else 0 if the weights are floats.
  int bits = 0;
  /// Of the scales, or of weights that are floats.
  FloatFormat format = FloatFormat::Float32;
  FloatFormat zero_format = FloatFormat::Absent;
  /// Every zero point, if they have no format.
  float zero = 0;
  int64_t block_depth = 0;
  int64_t block_bytes = 0;
};

/// Rows of the left as bytes. For each span in turn, a tile has its rows' codes and then, for each
/// row, the span's scale and -8 times its sum.
struct StagedRows {
  static constexpr int64_t kSpanBytes = kSpanDepth + 2 * sizeof(float);
  /// So many pieces hold a number to within 2^-24 of the largest in its span.
  static constexpr int64_t kExactPieces = 3;

  std::byte* data = nullptr;
  int64_t spans = 0;
  int64_t tile_rows = 0;
  /// Each of the left's rows becomes so many, of which each holds what the earlier ones lost.
  int64_t pieces = 1;
  /// Whether they are for `multiply_many`.
  bool is_tiled = false;
};

/// Some rows of the left, by `columns` columns from the first of `right`.
struct PackedProduct {
  PackedPanels right{};
  int64_t rows = 0;
  int64_t columns = 0;
  Results results{};
};

/// The most rows that the kernels for a few take.
inline constexpr int64_t kMostFewRows = 3;

/// What `multiply_many` unpacks at a time: a little over half of a 32 KiB first-level cache,
/// through which the left also passes.
inline constexpr int64_t kUnpackedBytes = 20 << 10;

struct PackedKernels {
  /// Its files are in dot/, so the targets that are only for matrices have it too.
  static constexpr bool kHasDotProducts = true;

  /// Of `multiply_many`. The rows are even, and the columns are whole panels.
  int64_t tile_rows;
  int64_t tile_columns;
  /// Roughly, its multiply-adds in a cycle.
  int64_t rate;

  /// Quantises one row of the left as ops/packed.hpp says.
  void (*stage)(const float* from, int64_t depth, const StagedRows& to, int64_t row);
  /// For a few rows, which take as long as the weights take to read. Each row's pieces are a tile.
  void (*multiply_few)(const StagedRows& left, const PackedProduct& product);
  /// The staged rows are made up to an even number. It needs kUnpackedBytes of aligned scratch, and
  /// then a float for each of the tile's columns in each row of its whole tiles.
  void (*multiply_many)(const StagedRows& left, const PackedProduct& product, std::byte* scratch);
};

struct WideningKernels {
  /// For a few dense rows, and weights that are floats.
  void (*multiply_few)(const float* left, const PackedProduct& product);
  /// Writes `panels` panels of any kind as those of a float32 MatrixKernel, `width` columns wide.
  void (*widen)(const PackedPanels& from, int64_t panels, float* to, int64_t width);
};

}  // namespace dunnock::cpu
