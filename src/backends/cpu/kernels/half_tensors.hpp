#pragma once

// The kernels for float16 tensors, beside the matrix product. Only `neondot` compiles them.

#include "backends/cpu/kernels/depthwise.hpp"
#include "backends/cpu/kernels/reduction.hpp"

namespace dunnock::cpu {

/// The output may be exactly an operand.
using HalfUnaryFunction = void (*)(const op::Unary& op, const uint16_t* from, uint16_t* to,
                                   int64_t count);
using HalfBinaryFunction = void (*)(const uint16_t* left, const uint16_t* right, uint16_t* to,
                                    int64_t count);

struct HalfTensorKernels {
  void (*convolve)(const DepthwiseRows<uint16_t>& rows);
  /// These two give null for the kinds that have no form in half precision.
  HalfUnaryFunction (*choose_unary)(op::UnaryKind kind);
  HalfBinaryFunction (*choose_binary)(op::BinaryKind kind);
  /// Of halves: their greatest, and their sum as floats.
  ReductionFunction greatest;
  ReductionFunction sum;
  /// As in RowKernels.
  void (*interpolate)(const uint16_t* from, const int64_t* indices, const float* weights,
                      uint16_t* to, int64_t pixels, int64_t channels);
  void (*blend)(const uint16_t* const* rows, const float* weights, uint16_t* to, int64_t count);
  /// Quicker than HalvesKernels, as a NaN may become any other.
  void (*widen)(const void* from, float* to, int64_t count);
  void (*narrow)(const float* from, void* to, int64_t count);
};

}  // namespace dunnock::cpu
