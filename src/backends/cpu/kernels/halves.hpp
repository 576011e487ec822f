#pragma once

#include "core/arithmetic.hpp"

namespace dunnock::cpu {

/// Between float32 and a 16-bit float, with the bits that `ref` gives, NaN's included.
struct HalfConversions {
  void (*widen)(const uint16_t* from, float* to, int64_t count);
  void (*narrow)(const float* from, uint16_t* to, int64_t count);
};

struct HalvesKernels {
  HalfConversions float16;
  HalfConversions bfloat16;
};

}  // namespace dunnock::cpu
