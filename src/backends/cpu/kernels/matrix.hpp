#pragma once

// The matrix product that dense convolutions, fully connected layers and MatMul all come down to.

#include "backends/cpu/kernels/results.hpp"

namespace dunnock::cpu {

/// Words of the left that a panel meets a second time, with the weights that were taken out of it
/// so that no pair of products could saturate. See MatrixKernel::adds_pairs.
struct Surplus {
  struct Word {
    int32_t segment = 0;
    int32_t offset = 0;  ///< In bytes.
  };
  /// Panel p has the words from starts[p] up to starts[p + 1]. It is null if there are none at all.
  const int32_t* starts = nullptr;
  const Word* words = nullptr;
  /// A panel's width of vectors for each word.
  const std::byte* right = nullptr;
};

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

  Surplus surplus{};

  Results results{};
};

inline constexpr int kMostVectors = 4;

struct MatrixKernel {
  void (*multiply)(const Product& product) = nullptr;
  /// Of both operands. The right's shorts and bytes are signed, as are the left's shorts.
  Form form = Form::Float;
  bool unsigned_left = false;
  /// Whether it adds neighbouring byte products in 16 bits. That is exact only if no such pair of
  /// the right sums to more than 128 either way, as 255 * 128 < 2^15.
  bool adds_pairs = false;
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
  /// Set if the shorts are float16, which this makes from floats.
  void (*narrow)(const float* from, void* to, int64_t count) = nullptr;
};

struct FloatMatrixKernels {
  MatrixKernel floats;
};

struct HalfMatrixKernels {
  /// Float results from float16 operands. It is empty if the instruction set has no such
  /// arithmetic.
  MatrixKernel halves;
};

struct IntegerMatrixKernels {
  /// Exact products of operands that have been widened, and have lost their zero points.
  MatrixKernel shorts;
  /// Byte dot products. `multiply` is null if the instruction set has none.
  MatrixKernel bytes;
};

}  // namespace dunnock::cpu
