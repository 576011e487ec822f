#pragma once

#include <optional>
#include <vector>

#include "backends/cpu/isa.hpp"
#include "backends/cpu/kernels/copy.hpp"
#include "ops/rearrangement.hpp"

namespace dunnock::cpu {

/// A strided copy, with its loops ordered and its kernel chosen.
class Copier {
 public:
  /// The axes go from the target's outermost in, and none is empty.
  Copier(const std::vector<ops::CopyAxis>& axes, int64_t element_size, Isa isa);

  /// Does one of `parts` equal shares, which lie in the target's order where the shape allows.
  void run(const std::byte* from, std::byte* to, int64_t part = 0, int64_t parts = 1) const;

  /// The loop that shares divide, unless they can't.
  [[nodiscard]] std::optional<CopyLoop> divided() const;
  /// Does just some turns of that loop.
  void run_turns(const std::byte* from, std::byte* to, int64_t first, int64_t count) const {
    run_range(from, to, first, count, false);
  }

  [[nodiscard]] int64_t bytes() const { return bytes_; }
  /// A rough cost of the whole copy.
  [[nodiscard]] double cycles() const;

 private:
  static constexpr size_t kBlockLoops = 3;

  void run_range(const std::byte* from, std::byte* to, int64_t first, int64_t count,
                 bool by_bytes) const;

  /// Those before the last three go around the kernel.
  std::vector<CopyLoop> loops_;
  int64_t unit_;
  int64_t bytes_;
  /// The loop that shares divide.
  size_t divided_ = 0;
  CopyFunction function_;
};

/// The elements from one row of a matrix to the next, and from one column to the next.
struct MatrixStrides {
  int64_t row = 0;
  int64_t column = 0;

  [[nodiscard]] MatrixStrides turned() const { return {column, row}; }
};

/// Copies a matrix whose elements have `size` bytes, with no Copier to make first.
void copy_matrix(const CopyKernels& copies, const std::byte* from, MatrixStrides source,
                 std::byte* to, MatrixStrides target, int64_t rows, int64_t columns, int64_t size);

}  // namespace dunnock::cpu
