#include "backends/cpu/kernels/halves.hpp"

#include "backends/cpu/kernels/lanes.hpp"

DUNNOCK_BEGIN_KERNELS

constexpr hn::Rebind<uint16_t, FloatTag> kHalfBits;

/// Narrowing keeps only the sign of a NaN.
HWY_INLINE Floats with_plain_nans(Floats x) {
  const Floats plain = hn::BitCast(kFloats, hn::Set(kInts, 0x7FC00000));
  return hn::IfThenElse(x == x, x, hn::CopySignToAbs(plain, x));
}

/// The sign of `bits`, before these 15 others.
HWY_INLINE hn::Vec<decltype(kHalfBits)> signed_half(Ints bits, Ints rest) {
  return hn::DemoteTo(kHalfBits, (hn::ShiftRight<16>(bits) & hn::Set(kInts, 0x8000)) | rest);
}

/// Drops so many low bits, to the nearest and ties to even.
template <int Bits>
HWY_INLINE Ints round_off(Ints size) {
  const Ints odd = hn::ShiftRight<Bits>(size) & hn::Set(kInts, 1);
  return hn::ShiftRight<Bits>(size + hn::Set(kInts, (1 << (Bits - 1)) - 1) + odd);
}

void float16_to_floats(const uint16_t* from, float* to, int64_t count) {
  Ints largest = hn::Zero(kInts);
  for_vectors(count, [&](int64_t index, auto access) DUNNOCK_INLINE {
    const Floats x = load_halves(access, from + index);
    // Clang turns a test of `x` as floats into one of each half by itself.
    largest = hn::Max(largest, hn::BitCast(kInts, x) & hn::Set(kInts, INT32_MAX));
    access.store(x, kFloats, to + index);
  });
  if (hn::AllFalse(kInts, largest > hn::Set(kInts, 0x7F800000))) return;
  // The instruction makes a signalling NaN quiet, and `ref` doesn't.
  DUNNOCK_AS_WRITTEN
  for (int64_t index = 0; index < count; ++index) {
    if ((from[index] & 0x7FFF) <= 0x7C00) continue;
    const int32_t bits = static_cast<int16_t>(from[index]) << 13 | 0x7F800000;
    __builtin_memcpy(to + index, &bits, sizeof bits);
  }
}

void floats_to_float16(const float* from, uint16_t* to, int64_t count) {
#if HWY_ARCH_ARM_A64
  // The instruction makes a NaN quiet, so the plain one of either sign is the least that it gives.
  for (; count >= 2 * kLanes; count -= 2 * kLanes, from += 2 * kLanes, to += 2 * kLanes) {
    const float16x8_t halves =
        vcvt_high_f16_f32(vcvt_f16_f32(vld1q_f32(from)), vld1q_f32(from + kLanes));
    const int16x8_t bits = vminq_s16(vreinterpretq_s16_f16(halves), vdupq_n_s16(0x7E00));
    vst1q_u16(to, vminq_u16(vreinterpretq_u16_s16(bits), vdupq_n_u16(0xFE00)));
  }
#endif
  for_vectors(count, [&](int64_t index, auto access) DUNNOCK_INLINE {
    const Floats x = with_plain_nans(access.load(kFloats, from + index));
    if constexpr (HWY_NATIVE_FMA) {
      const auto halves = hn::DemoteTo(hn::Rebind<hwy::float16_t, FloatTag>(), x);
      access.store(hn::BitCast(kHalfBits, halves), kHalfBits, to + index);
    } else {
      // Highway's emulation truncates. The last place of 0.5 is a subnormal's step.
      const Ints size = hn::BitCast(kInts, hn::Abs(x));
      const Ints tiny = hn::BitCast(kInts, hn::Abs(x) + splat(0.5F)) & hn::Set(kInts, 0x7FF);
      const Ints normal = round_off<13>(size - hn::Set(kInts, 112 << 23));
      const Ints most = hn::IfThenElse(size > hn::Set(kInts, 0x7F800000), hn::Set(kInts, 0x7E00),
                                       hn::Set(kInts, 0x7C00));
      const Ints rest =
          hn::IfThenElse(size < hn::Set(kInts, 113 << 23), tiny, hn::Min(normal, most));
      access.store(signed_half(hn::BitCast(kInts, x), rest), kHalfBits, to + index);
    }
  });
}

void bfloat16_to_floats(const uint16_t* from, float* to, int64_t count) {
  for_vectors(count, [&](int64_t index, auto access) DUNNOCK_INLINE {
    const Ints bits = hn::PromoteTo(kInts, access.load(kHalfBits, from + index));
    access.store(hn::BitCast(kFloats, hn::ShiftLeft<16>(bits)), kFloats, to + index);
  });
}

void floats_to_bfloat16(const float* from, uint16_t* to, int64_t count) {
  for_vectors(count, [&](int64_t index, auto access) DUNNOCK_INLINE {
    const Floats x = with_plain_nans(access.load(kFloats, from + index));
    // A comparison takes denormals as zeros, where their bits wouldn't.
    const Ints size = hn::BitCast(kInts, hn::IfThenZeroElse(x == splat(0), hn::Abs(x)));
    access.store(signed_half(hn::BitCast(kInts, x), round_off<16>(size)), kHalfBits, to + index);
  });
}

constexpr HalvesKernels kHalves{{float16_to_floats, floats_to_float16},
                                {bfloat16_to_floats, floats_to_bfloat16}};

DUNNOCK_END_KERNELS

DUNNOCK_KERNELS(HalvesKernels, kHalves)
