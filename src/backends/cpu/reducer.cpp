#include "backends/cpu/reducer.hpp"

#include <algorithm>

#include "backends/cpu/half_tensors.hpp"
#include "backends/cpu/integers.hpp"
#include "ops/quantized_reduction.hpp"
#include "ops/requantize.hpp"

namespace dunnock::cpu {
namespace {

bool is_sum(op::ReduceKind kind) {
  return kind == op::ReduceKind::Sum || kind == op::ReduceKind::Mean;
}

DataType partial_type(op::ReduceKind kind, const TensorInfo& input, int64_t most) {
  if (!is_sum(kind) || input.type == DataType::Float32) return input.type;
  if (is_half_tensor(input)) return DataType::Float32;
  if (!is_quantized(input)) return kind == op::ReduceKind::Mean ? DataType::Int64 : input.type;
  const int bits = is_8_bit(input.type) ? 8 : 16;
  return most < int64_t{1} << (30 - bits) ? DataType::Int32 : DataType::Int64;
}

}  // namespace

Reducer::Reducer(const Job& job, op::ReduceKind kind, int64_t most, op::Rounding rounding)
    : kind_(kind),
      ties_away_(kind == op::ReduceKind::Mean && rounding == op::Rounding::TiesAway),
      input_(job.input()),
      output_(job.output()),
      partial_(partial_type(kind, input_, most)),
      reductions_(&kernels<ReductionKernels>(job.isa)),
      quantized_(&kernels<QuantizedKernels>(job.isa)),
      first_(reductions_->choose(kind, input_.type, partial_)),
      later_(reductions_->choose(kind, partial_, partial_)) {
  if (is_half_tensor(input_)) {
    first_ = is_sum(kind) ? half_tensor_kernels().sum : half_tensor_kernels().greatest;
    if (!is_sum(kind)) later_ = first_;
  }
  needs_finish_ =
      kind == op::ReduceKind::Mean || partial_ != output_.type || !same_encoding(input_, output_);
  if (input_.type == DataType::Bool) needs_finish_ = kind == op::ReduceKind::Min && most == 0;
  if (is_quantized(input_)) {
    from_ = ops::encoding_of(input_);
    to_ = ops::encoding_of(output_);
  }
}

float Reducer::scale(int64_t divisor) const {
  return kind_ == op::ReduceKind::Mean ? ops::mean_scale(from_, to_, divisor)
                                       : ops::scale_ratio(from_, to_);
}

void Reducer::finish(void* partials, void* to, int64_t count, int64_t summed,
                     int64_t divisor) const {
  constexpr op::Rounding kEven = op::Rounding::TiesToEven;
  if (is_half_tensor(output_)) {
    auto* sums = static_cast<float*>(partials);
    reductions_->divide(sums, static_cast<float>(divisor), sums, count);
    half_tensor_kernels().narrow(sums, to, count);
  } else if (partial_ == DataType::Float32) {
    reductions_->divide(static_cast<float*>(partials), static_cast<float>(divisor),
                        static_cast<float*>(to), count);
  } else if (partial_ == DataType::Bool) {
    // Only "all" of nothing comes here, whose partial results are the largest byte.
    std::fill_n(static_cast<uint8_t*>(to), count, 1);
  } else if (partial_ == DataType::Int64) {
    finish_wide(static_cast<int64_t*>(partials), to, count, summed, std::max<int64_t>(divisor, 1));
  } else if (ties_away_) {
    divisor = std::max<int64_t>(divisor, 1);
    reductions_->divide_ties_away(static_cast<int32_t*>(partials),
                                  static_cast<int32_t>((divisor - summed) * from_.zero_point),
                                  static_cast<int32_t>(divisor), count);
    quantized_->rescale({partial_, 0}, partials, 1, kEven, {output_.type, 0}, to, count);
  } else {
    const auto zero = static_cast<int32_t>(from_.zero_point * (is_sum(kind_) ? summed : 1));
    quantized_->rescale({partial_, zero}, partials, scale(divisor), kEven, stored_of(output_), to,
                        count);
  }
}

void Reducer::finish_wide(int64_t* sums, void* to, int64_t count, int64_t summed,
                          int64_t divisor) const {
  const auto result = [&](int64_t sum) -> int64_t {
    if (!is_quantized(input_)) return sum / divisor;
    sum -= summed * from_.zero_point;
    return ties_away_ ? ops::divide_ties_away(sum + divisor * from_.zero_point, divisor)
                      : ops::requantize(sum, scale(divisor), to_.zero_point, to_.range);
  };
  std::transform(sums, sums + count, sums, result);
  store_integers(sums, count, output_.type, to, 0);
}

}  // namespace dunnock::cpu
