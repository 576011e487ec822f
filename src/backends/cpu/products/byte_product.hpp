#pragma once

// A product of two quantised 8-bit matrices that both come with the run, so that the right is
// packed then too. It takes the processor's dot product of bytes if it has one.

#include "backends/cpu/copier.hpp"
#include "backends/cpu/kernels/byte_rows.hpp"
#include "backends/cpu/products/layer.hpp"
#include "backends/cpu/products/panels.hpp"

namespace dunnock::cpu {

class ByteProduct {
 public:
  ByteProduct(const TensorInfo& left, const TensorInfo& right, const TensorInfo& result,
              int64_t depth, int64_t columns, Isa isa);

  [[nodiscard]] const PanelLayout& layout() const { return layout_; }
  /// For a Finisher. They go on to the end of the last panel, and copies of this share them.
  [[nodiscard]] const Columns& columns() const { return *columns_; }

  /// Takes the scratch memory for so many rows and columns at a time.
  void reserve(ScratchLayout& scratch, int64_t rows, int64_t columns);

  /// Packs `count` columns of the right, from the start of a panel. One of its strides must be 1.
  void pack(const std::byte* right, MatrixStrides strides, int64_t first, int64_t count,
            std::byte* scratch) const;
  /// Multiplies rows that are `stride` apart by `count` of the columns that were packed last. With
  /// `has_room`, the rows are aligned, and may be read up to the stride.
  void multiply(const std::byte* left, int64_t stride, bool has_room, int64_t rows, int64_t count,
                const Results& results, std::byte* scratch) const;

 private:
  void pack_columns(const std::byte* from, int64_t stride, int64_t count, std::byte* staged,
                    std::byte* panel) const;
  void pack_rows(const std::byte* from, int64_t stride, int64_t count, std::byte* staged,
                 std::byte* panel) const;
  void write_bias(int64_t count, std::byte* scratch) const;

  TensorInfo right_;
  Stored left_;
  int64_t depth_;
  PanelLayout layout_;
  ActivationEncoding left_encoding_;
  ByteConverter convert_left_;
  ByteConverter convert_right_;
  const CopyKernels* copies_;
  const ByteRowKernels* sums_;
  std::shared_ptr<Columns> columns_ = std::make_shared<Columns>();
  // Offsets into the scratch memory.
  int64_t panels_ = 0;
  int64_t pairs_fit_ = 0;
  int64_t bias_ = 0;
  int64_t staged_ = 0;
  int64_t row_terms_ = 0;
};

}  // namespace dunnock::cpu
