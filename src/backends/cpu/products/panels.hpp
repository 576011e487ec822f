#pragma once

// Packs the right operand of a product into the panels that a matrix kernel reads.

#include <span>

#include "backends/cpu/kernels/matrix.hpp"
#include "dunnock/tensor.hpp"

namespace dunnock::cpu {

/// A matrix of float32, int8, uint8 or int16, with strides in elements.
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
  /// For a depth of `segments` runs of `length` elements. It chooses the panels' width.
  PanelLayout(const MatrixKernel& kernel, int64_t columns, int64_t segments, int64_t length);

  [[nodiscard]] int64_t panel_columns() const { return int64_t{vectors} * kernel->lanes; }
  [[nodiscard]] int64_t panels() const { return divide_up(columns, panel_columns()); }
  [[nodiscard]] int64_t panel_bytes() const { return 4 * segments * words * panel_columns(); }
  [[nodiscard]] int64_t bytes() const { return checked_multiply(panels(), panel_bytes()); }
  [[nodiscard]] int64_t tile_rows() const { return kernel->rows[vectors]; }
  /// Whether a kernel reads a little past each segment of the left.
  [[nodiscard]] bool is_padded() const { return length % kernel->step != 0; }
  /// A rough cost of one row of the left.
  [[nodiscard]] double cycles_per_row() const;

  /// Writes one panel at `to`. It allocates nothing.
  void pack(const RightMatrix& matrix, int64_t panel, std::byte* to) const;

  /// One element of a matrix that has been packed as float32.
  [[nodiscard]] float float_at(const std::byte* packed, int64_t depth, int64_t column) const {
    const int64_t width = panel_columns();
    return reinterpret_cast<const float*>(
        packed + column / width * panel_bytes())[depth * width + column % width];
  }

  /// A product of one segment with `count` columns from `first`, which starts a panel. It is left
  /// to the caller to add the rows and the results.
  [[nodiscard]] Product product(const std::byte* packed, int64_t first, int64_t count) const;

  const MatrixKernel* kernel = nullptr;
  int vectors = 1;
  int64_t columns = 0;
  int64_t segments = 0;
  int64_t length = 0;
  int64_t words = 0;
};

}  // namespace dunnock::cpu
