#pragma once

#include "core/arithmetic.hpp"
#include "dunnock/operators.hpp"

namespace dunnock::cpu {

/// clamp(byte ^ flip, low, high) + offset, in unsigned bytes that wrap.
struct ByteRamp {
  uint8_t flip = 0;
  uint8_t low = 0;
  uint8_t high = 255;
  uint8_t offset = 0;
};

/// In each, the output may be exactly the input.
struct UnaryKernels {
  /// Any kind but Not.
  void (*floats)(const op::Unary& op, const float* from, float* to, int64_t count);
  /// to[i] = table[from[i]], for a table that `arrange_table` has been through.
  void (*look_up)(const uint8_t* table, const uint8_t* from, uint8_t* to, int64_t count);
  /// Puts 256 entries into the form that `look_up` wants, in place.
  void (*arrange_table)(uint8_t* table);
  void (*ramp)(ByteRamp ramp, const uint8_t* from, uint8_t* to, int64_t count);
};

}  // namespace dunnock::cpu
