#pragma once

// Products in single precision.

#include "backends/cpu/kernels/matrix_tiles.hpp"

DUNNOCK_BEGIN_KERNELS

struct FloatMath {
  using Sum = Floats;
  static constexpr bool kIsInteger = false;
  static constexpr bool kResumes = true;

  static HWY_INLINE Floats multiply_add(Floats sum, Ints word, Ints vector) {
    return hn::MulAdd(hn::BitCast(kFloats, word), hn::BitCast(kFloats, vector), sum);
  }
#if HWY_ARCH_ARM_A64
  template <int Lane>
  static HWY_INLINE Floats multiply_add(Floats sum, Ints words, Ints vector) {
    // Given the intrinsic, GCC copies each lane to a register of its own, and the tile spills.
    asm("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(sum.raw) : "w"(vector.raw), "w"(words.raw), "i"(Lane));
    return sum;
  }
#endif
};

DUNNOCK_END_KERNELS
