#include "backends/cpu/kernels/matrix_tiles.hpp"

DUNNOCK_BEGIN_KERNELS

struct FloatMath {
  using Sum = Floats;
  static constexpr bool kWhole = false;

  static HWY_INLINE Floats multiply_add(Floats sum, Ints word, Ints vector) {
    return hn::MulAdd(hn::BitCast(kFloats, word), hn::BitCast(kFloats, vector), sum);
  }
#if HWY_TARGET == HWY_NEON
  template <int Lane>
  static HWY_INLINE Floats multiply_add(Floats sum, Ints words, Ints vector) {
    return Floats(vfmaq_laneq_f32(sum.raw, vreinterpretq_f32_s32(vector.raw),
                                  vreinterpretq_f32_s32(words.raw), Lane));
  }
#endif
};

constexpr FloatMatrixKernels kKernels{matrix_kernel<FloatMath>(Form::Float, 1, 1, 2)};

DUNNOCK_END_KERNELS

DUNNOCK_KERNELS(FloatMatrixKernels, kKernels)
