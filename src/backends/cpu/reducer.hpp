#pragma once

#include "backends/cpu/families.hpp"
#include "backends/cpu/kernels/reduction.hpp"

namespace dunnock::cpu {

/// The arithmetic of a pool or a reduction. Inputs are reduced to partial results, which may be
/// reduced again, and are then finished into outputs.
class Reducer {
 public:
  /// No result combines, or is divided by, more than `most` inputs.
  Reducer(const Job& job, op::ReduceKind kind, int64_t most,
          op::Rounding rounding = op::Rounding::TiesToEven);

  [[nodiscard]] ReductionFunction function(bool reads_input) const {
    return reads_input ? first_ : later_;
  }
  [[nodiscard]] int64_t source_size(bool reads_input) const {
    return static_cast<int64_t>(size_of(reads_input ? input_.type : partial_));
  }
  [[nodiscard]] int64_t partial_size() const { return source_size(false); }
  [[nodiscard]] int64_t output_size() const { return element_size(output_); }
  /// Otherwise partial results are outputs as they are.
  [[nodiscard]] bool needs_finish() const { return needs_finish_; }

  /// Each partial result is of `summed` inputs, and may be overwritten. A mean has the `divisor`,
  /// with real zeros for the rest.
  void finish(void* partials, void* to, int64_t count, int64_t summed, int64_t divisor) const;

 private:
  void finish_wide(int64_t* sums, void* to, int64_t count, int64_t summed, int64_t divisor) const;
  [[nodiscard]] float scale(int64_t divisor) const;

  op::ReduceKind kind_;
  bool ties_away_;
  bool needs_finish_;
  TensorInfo input_;
  TensorInfo output_;
  DataType partial_;
  ops::Encoding from_;
  ops::Encoding to_;
  const ReductionKernels* reductions_;
  const QuantizedKernels* quantized_;
  ReductionFunction first_;
  ReductionFunction later_;
};

/// Reduces the axes of `shape`, a view of the job's input, whose bits are set in `axes`.
Kernel reduction_kernel(const Job& job, std::string_view name, op::ReduceKind kind,
                        const Shape& shape, uint32_t axes, op::Rounding rounding);

}  // namespace dunnock::cpu
