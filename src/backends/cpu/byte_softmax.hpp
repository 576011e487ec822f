#pragma once

#include "backends/cpu/isa.hpp"
#include "backends/cpu/kernels/byte_tables.hpp"

namespace dunnock::cpu {

/// The quickest that `isa` has.
const LookUpKernels& look_up_kernels(Isa isa);

/// A softmax from 8 bits to 8 bits, of rows that have room after them.
class ByteSoftmax {
 public:
  ByteSoftmax(const op::Softmax& op, const TensorInfo& input, const TensorInfo& output,
              int64_t length, Isa isa);

  /// What the distance between rows must be a multiple of.
  [[nodiscard]] int64_t unit() const { return is_long_ ? kLongSoftmaxUnit : kShortSoftmaxUnit; }
  [[nodiscard]] int64_t scratch_bytes(int64_t stride) const;
  /// A rough cost.
  [[nodiscard]] double cycles_per_row() const { return 40 + static_cast<double>(tables_.length); }

  /// `to` may be `from`.
  void run(const std::byte* from, std::byte* to, int64_t rows, int64_t stride,
           std::byte* scratch) const;

 private:
  SoftmaxTables tables_;
  const ByteTableKernels* kernels_;
  const LookUpKernels* look_ups_;
  bool is_long_;
};

}  // namespace dunnock::cpu
