#pragma once

// Packs the right operand of a product into the panels that a matrix kernel reads.
//
// A panel is a tile's width of columns, at every depth, in the order that the tile loads them. Here
// a vector has 4 lanes, a panel has 2 vectors, the columns are a to h, and digits are depths:
//
//   all the weights   | panel 0 (a to h)              | panel 1 | ...   the last is padded with 0
//   a panel           | strip 0               | strip 1 | ...           each is padded to a step
//   a strip           | step 0 | step 1 | ... |
//
// The kernel's Interleaving, {group, step}, gives the order within a step. Each [ ] is a vector:
//
//   {1, 1} float32    [a0 b0 c0 d0] [e0 f0 g0 h0]
//   {1, 1} float16    [a0 b0 c0 d0 e0 f0 g0 h0], with strips padded to a word
//   {2, 2} 16 bits    [a0 a1 b0 b1 c0 c1 d0 d1] [e0 e1 f0 f1 g0 g1 h0 h1]
//   {1, 2} for smlal  [a0 b0 c0 d0 a1 b1 c1 d1] [e0 f0 g0 h0 e1 f1 g1 h1]
//   {4, 4} bytes      [a0-3 b0-3 c0-3 d0-3] [e0-3 f0-3 g0-3 h0-3]
//   {8, 8} for smmla  [a0-7 b0-7] [c0-7 d0-7] [e0-7 f0-7] [g0-7 h0-7]

#include <span>

#include "backends/cpu/kernels/matrix.hpp"
#include "dunnock/tensor.hpp"

namespace dunnock::cpu {

/// A matrix of float32, float16, int8, uint8 or int16, with strides in elements.
struct RightMatrix {
  const void* data = nullptr;
  DataType type = DataType::Float32;
  int64_t column_stride = 0;
  int64_t depth_stride = 1;
  /// Taken from each integer as it is packed: none, one for all, or one for each column.
  std::span<const int32_t> offsets{};
};

struct PanelLayout {
  PanelLayout() = default;
  /// For a depth of `strips` runs of `length` elements. It chooses the panels' width.
  PanelLayout(const MatrixKernel& kernel, int64_t columns, int64_t strips, int64_t length);

  [[nodiscard]] int64_t panel_columns() const { return int64_t{vectors} * kernel->lanes; }
  [[nodiscard]] int64_t panels() const { return divide_up(columns, panel_columns()); }
  [[nodiscard]] int64_t panel_bytes() const { return 4 * strips * words * panel_columns(); }
  [[nodiscard]] int64_t bytes() const { return checked_multiply(panels(), panel_bytes()); }
  [[nodiscard]] int64_t tile_rows() const { return kernel->rows[vectors]; }
  /// Whether a kernel reads a little past each strip of the left.
  [[nodiscard]] bool is_padded() const { return length % kernel->interleaving.step != 0; }
  /// A rough cost of one row of the left.
  [[nodiscard]] double cycles_per_row() const;

  /// Writes one panel at `to`. It allocates nothing.
  void pack(const RightMatrix& matrix, int64_t panel, std::byte* to) const;

  /// Whether the kernel pairs words, and may in these panels, which are `bytes` long: no weight of
  /// -128 has another a word after it, so any two such products add up to less than 2^15. For a
  /// kernel that adds pairs too, the four weights must keep to the bound that it has for two.
  [[nodiscard]] bool pairs_fit(const std::byte* packed, int64_t bytes) const;

  /// One element of a matrix that has been packed as float32.
  [[nodiscard]] float float_at(const std::byte* packed, int64_t depth, int64_t column) const {
    const int64_t width = panel_columns();
    return reinterpret_cast<const float*>(
        packed + column / width * panel_bytes())[depth * width + column % width];
  }

  /// A product of one strip with `count` columns from `first`, which starts a panel. It is left
  /// to the caller to add the rows and the results.
  [[nodiscard]] Product product(const std::byte* packed, int64_t first, int64_t count) const;

  const MatrixKernel* kernel = nullptr;
  int vectors = 1;
  int64_t columns = 0;
  int64_t strips = 0;
  int64_t length = 0;
  int64_t words = 0;
};

}  // namespace dunnock::cpu
