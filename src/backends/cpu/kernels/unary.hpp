#pragma once

#include "core/arithmetic.hpp"
#include "dunnock/operators.hpp"

namespace dunnock::cpu {

/// In each, the output may be exactly the input.
struct UnaryKernels {
  /// Any kind but Not.
  void (*floats)(const op::Unary& op, const float* from, float* to, int64_t count);
  /// to[i] = table[from[i]], for a table that `arrange_table` has been through.
  void (*look_up)(const uint8_t* table, const uint8_t* from, uint8_t* to, int64_t count);
  /// Puts 256 entries into the form that `look_up` wants, in place.
  void (*arrange_table)(uint8_t* table);
};

}  // namespace dunnock::cpu
