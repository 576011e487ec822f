#pragma once

// The matrix product that dense convolutions, fully connected layers and MatMul all come down to.

#include "backends/cpu/kernels/results.hpp"

namespace dunnock::cpu {

/// results = left x right. A row of the left is read in place, in segments: one for each run of a
/// convolution's taps that is contiguous in memory. Offsets and strides are in bytes.
struct Product {
  const std::byte* left = nullptr;
  int64_t rows = 0;
  /// Where each row starts. If null, they are `row_stride` apart.
  const int64_t* row_offsets = nullptr;
  int64_t row_stride = 0;
  const int64_t* segment_offsets = nullptr;
  int64_t segments = 0;
  /// The 32-bit words in a segment: each is one float, two shorts or four bytes.
  int64_t words = 0;

  /// Panels of `vectors` vectors of columns, each with a vector for every word of a row.
  const std::byte* right = nullptr;
  int vectors = 0;
  int64_t columns = 0;
  /// The panels that the next product will read, if they aren't those after these.
  const std::byte* next = nullptr;

  Results results{};
};

inline constexpr int kMostVectors = 4;

struct MatrixKernel {
  void (*multiply)(const Product& product) = nullptr;
  /// Of both operands. The right's shorts and bytes are signed, as are the left's shorts.
  Form form = Form::Float;
  bool unsigned_left = false;
  /// In a panel, this many of a column's elements lie together.
  int group = 1;
  /// A segment's elements are padded to a multiple of this, with zeros on the right.
  int step = 1;
  /// The columns in a vector.
  int lanes = 1;
  /// The rows in a tile, by the vectors in a panel, or 0 if there is no such tile.
  int rows[kMostVectors + 1] = {};
  /// Roughly, the multiply-adds in a cycle.
  int rate = 1;
};

struct FloatMatrixKernels {
  MatrixKernel floats;
};

struct IntegerMatrixKernels {
  /// Exact products of operands that have been widened, and have lost their zero points.
  MatrixKernel shorts;
  /// Byte dot products. `multiply` is null if the instruction set has none that are exact.
  MatrixKernel bytes;
};

}  // namespace dunnock::cpu
