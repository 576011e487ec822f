#pragma once

// Elementwise steps on int8, uint8 and int16, by the rules in src/ops. In each, the output may be
// exactly an operand whose elements have its size.

#include "ops/quantized_elementwise.hpp"

namespace dunnock::cpu {

/// How a kernel reads or writes stored integers, whose results it clamps to the type's range.
struct Stored {
  DataType type = DataType::Int8;
  int32_t zero_point = 0;
};

/// A Binary node whose operands have one type.
struct StoredBinary {
  Stored left{};
  Stored right{};
  Stored output{};
  ops::AddRule add{};
  float product_scale = 1;
  float left_ratio = 1;
  float right_ratio = 1;
};

inline constexpr int kLimbBits = 7;

/// An ops::AddRule for bytes that meets no tie, in 16-bit lanes. Its multipliers and its bias are
/// cut into three limbs, from the lowest up, and each limb's sum is carried into the next.
struct LimbAdd {
  /// XORed with the operands, to make them signed, and with the signed result.
  uint8_t left_flip = 0;
  uint8_t right_flip = 0;
  uint8_t output_flip = 0;
  /// The left's limb in the low byte, and the right's in the high.
  int16_t multipliers[3] = {};
  int16_t bias[3] = {};
  /// Of the highest limb's sum.
  int shift = 0;
};

using StoredBinaryFunction = void (*)(const StoredBinary& rule, const void* left, const void* right,
                                      void* to, int64_t count);

struct QuantizedKernels {
  /// ops::quantize_value
  void (*quantize)(const float* from, float scale, op::Rounding rounding, Stored output, void* to,
                   int64_t count);
  /// ops::dequantize_value
  void (*dequantize)(Stored input, const void* from, float scale, float* to, int64_t count);
  /// ops::rescale by this ratio. The input may be int32 too, if its differences fit.
  void (*rescale)(Stored input, const void* from, float ratio, op::Rounding rounding, Stored output,
                  void* to, int64_t count);
  /// ops::requantize of the weighted sum of two rows of whole numbers, which must fit in 31 bits.
  void (*blend)(const float* const* rows, const int32_t* weights, float scale, Stored output,
                void* to, int64_t count);
  /// Null for the kinds that follow the general rule.
  StoredBinaryFunction (*choose)(op::BinaryKind kind, DataType operands);
  /// Null where the processor doesn't multiply pairs of bytes.
  void (*add_by_limbs)(const LimbAdd& rule, const void* left, const void* right, void* to,
                       int64_t count);
};

}  // namespace dunnock::cpu
