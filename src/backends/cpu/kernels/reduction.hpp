#pragma once

// Pools and reductions are made of one step: combining equally spaced runs of elements.

#include "core/arithmetic.hpp"
#include "dunnock/operators.hpp"

namespace dunnock::cpu {

/// to[group * width + i] combines from[group * group_stride + tap * tap_stride + i] over the taps,
/// of which there may be none. The order of a float sum depends only on `taps`, unless the taps
/// are the contiguous elements of a row.
struct StridedReduction {
  int64_t groups = 1;
  int64_t group_stride = 0;
  int64_t taps = 1;
  int64_t tap_stride = 0;
  int64_t width = 1;
};

using ReductionFunction = void (*)(const StridedReduction& work, const void* from, void* to);

struct ReductionKernels {
  /// A Mean is only summed. `to` is `from`, or for a sum of integers, int32 or int64. Integers
  /// wrap.
  ReductionFunction (*choose)(op::ReduceKind kind, DataType from, DataType to);
  /// to = from / divisor, where `to` may be `from`.
  void (*divide)(const float* from, float divisor, float* to, int64_t count);
  /// sums = ops::divide_ties_away(sums + offset, divisor), where all are under 2^30.
  void (*divide_ties_away)(int32_t* sums, int32_t offset, int32_t divisor, int64_t count);
};

}  // namespace dunnock::cpu
