#pragma once

// The matrix product that dense convolutions, fully connected layers and MatMul all come down to.

#include <span>
#include <string_view>

#include "backends/cpu/isa.hpp"
#include "backends/cpu/kernels/results.hpp"

namespace dunnock::cpu {

/// Words of the left that a panel meets a second time, with the weights that were taken out of it
/// so that no pair of products could saturate. See MatrixKernel::adds_pairs.
struct Surplus {
  struct Word {
    int32_t strip = 0;
    int32_t offset = 0;  ///< In bytes.
  };
  /// Panel p has the words from starts[p] up to starts[p + 1]. It is null if there are none at all.
  const int32_t* starts = nullptr;
  const Word* words = nullptr;
  /// A panel's width of vectors for each word.
  const std::byte* right = nullptr;
};

/// results = left x right. A row of the left is read in place, in strips: one for each run of a
/// convolution's taps that is contiguous in memory. Offsets and strides are in bytes.
struct Product {
  const std::byte* left = nullptr;
  int64_t rows = 0;
  /// Where each row starts. If null, they are `row_stride` apart.
  const int64_t* row_offsets = nullptr;
  int64_t row_stride = 0;
  const int64_t* strip_offsets = nullptr;
  int64_t strips = 0;
  /// The 32-bit words in a strip of one column: each is one float, two shorts or four bytes. A
  /// strip of the left has as many elements.
  int64_t words = 0;
  /// The elements in a strip, less its padding.
  int64_t length = 0;

  /// Panels of `vectors` vectors of columns, each with a vector for every word of a row.
  const std::byte* right = nullptr;
  int vectors = 0;
  int64_t columns = 0;
  /// The panels that the next product will read, if they aren't those after these.
  const std::byte* next = nullptr;

  Surplus surplus{};
  /// Whether PanelLayout::pairs_fit has found so of these panels.
  bool pairs_fit = false;
  /// If not null, sums of Float32 weights start from these and not from the bias, so a long sum can
  /// be made in parts. They are whole panels wide, and their rows are `start_stride` floats apart.
  const float* starts = nullptr;
  int64_t start_stride = 0;

  Results results{};
};

/// The widest tile, which is AVX-512's.
inline constexpr int kMostVectors = 4;

/// The rows in a tile, by the vectors in a panel, or 0 if there is no such tile.
using TileRows = int[kMostVectors + 1];

/// The elements of the left. Int16 has lost its zero point, and bytes keep theirs.
enum class ActivationFormat : uint8_t { Float32, Float16, Int16, Int8, UInt8 };

/// The elements of the right's panels. Int16 has lost its zero point, and Int8 keeps it.
enum class WeightFormat : uint8_t { Float32, Float16, Int16, Int8 };

constexpr StorageType storage_of(ActivationFormat format) {
  switch (format) {
    case ActivationFormat::Float32: return StorageType::Float;
    case ActivationFormat::Float16:
    case ActivationFormat::Int16: return StorageType::Short;
    case ActivationFormat::Int8:
    case ActivationFormat::UInt8: break;
  }
  return StorageType::Byte;
}

constexpr StorageType storage_of(WeightFormat format) {
  switch (format) {
    case WeightFormat::Float32: return StorageType::Float;
    case WeightFormat::Float16:
    case WeightFormat::Int16: return StorageType::Short;
    case WeightFormat::Int8: break;
  }
  return StorageType::Byte;
}

/// The order of a panel's elements, which products/panels.hpp draws.
struct Interleaving {
  /// This many of a column's elements lie together.
  int group = 1;
  /// A strip's elements are padded to a multiple of this, with zeros on the right.
  int step = 1;
};

/// A row of the list in dot/matrix_kernels.cpp.
struct MatrixKernel {
  std::string_view name{};
  Isa needs{};
  ActivationFormat activations = ActivationFormat::Float32;
  WeightFormat weights = WeightFormat::Float32;
  Interleaving interleaving{};
  /// The columns in a vector.
  int lanes = 1;
  TileRows rows = {};
  /// Roughly, the multiply-adds in a cycle. It ranks the kernels, and sizes the threads' tasks.
  int rate = 1;
  /// Whether it adds neighbouring byte products in 16 bits. That is exact only if no such pair of
  /// the right sums to more than 128 either way, as 255 * 128 < 2^15.
  bool adds_pairs = false;
  /// Whether it is faster given Product::pairs_fit. It is exact either way.
  bool pairs_words = false;
  /// If not 0, it has a matrix unit that takes only panels of so many vectors. That wants many
  /// columns in each product, as it stages the rows.
  int unit_vectors = 0;
  void (*multiply)(const Product& product) = nullptr;
  /// Makes Float16 from floats. It is null unless the weights have that format.
  void (*narrow)(const float* from, void* to, int64_t count) = nullptr;
};

/// The list as one target compiles it. The other targets' rows are empty.
using MatrixKernelList = std::span<const MatrixKernel>;

}  // namespace dunnock::cpu
