#pragma once

// How the kernels for quantised tensors load, round and store.

#include "backends/cpu/kernels/narrowing.hpp"
#include "backends/cpu/kernels/quantized.hpp"

DUNNOCK_BEGIN_KERNELS

/// The bytes in a vector.
constexpr int64_t kByteCount = 4 * kLanes;

HWY_INLINE Ints splat_int(int32_t value) { return hn::Set(kInts, value); }
HWY_INLINE Floats to_floats(Ints values) { return hn::ConvertTo(kFloats, values); }

/// Ties to even, for any value but NaN. Past 2^22 in size, it keeps only that it is that large.
HWY_INLINE Ints round(Floats x) {
#if HWY_TARGET == HWY_EMU128
  const Floats bias = splat(kRoundingBias);
  return hn::BitCast(kInts, clamp(x, -0x1p22F, 0x1p22F) + bias) - hn::BitCast(kInts, bias);
#else
  // x86's overflow gives the lowest integer, which is right on one side.
  return nearest(kIsNeon ? x : hn::Min(x, splat(0x1p22F)));
#endif
}

HWY_INLINE Ints round(Floats x, op::Rounding rounding) {
  if (rounding == op::Rounding::TiesToEven) return round(x);
#if HWY_ARCH_ARM_A64
  return Ints(vcvtaq_s32_f32(x.raw));
#else
  // With a whole half, the sum would round the float just under a half up to one.
  return round(hn::Trunc(x + hn::CopySign(splat(0x1.fffffep-2F), x)));
#endif
}

template <typename T, typename Access>
HWY_INLINE Ints load_ints(Access access, const T* from) {
  if constexpr (sizeof(T) == 4) {
    return access.load(kInts, from);
  } else {
    return hn::PromoteTo(kInts, access.load(hn::Rebind<T, IntTag>(), from));
  }
}

/// Elements less a zero point, which is within their range.
template <typename T, typename Access>
HWY_INLINE Ints load_differences(Access access, const T* from, int32_t zero_point) {
  return load_ints(access, from) - splat_int(zero_point);
}

#if HWY_ARCH_ARM_A64
/// One of four vectors in a row. NEON widens in steps, so the four share one load of bytes, and
/// each pair the first step.
template <int Which>
struct QuarterOfBytes : WholeVector {};

template <typename T, int Which>
requires(sizeof(T) == 1) HWY_INLINE Ints
    load_differences(QuarterOfBytes<Which> /*access*/, const T* from, int32_t zero_point) {
  int16x8_t half;
  if constexpr (hwy::IsSigned<T>()) {
    const int8x16_t all = vld1q_s8(from - Which * kLanes);
    const int8x16_t zero = vdupq_n_s8(zero_point);
    half = Which < 2 ? vsubl_s8(vget_low_s8(all), vget_low_s8(zero)) : vsubl_high_s8(all, zero);
  } else {
    const uint8x16_t all = vld1q_u8(from - Which * kLanes);
    const uint8x16_t zero = vdupq_n_u8(zero_point);
    half = vreinterpretq_s16_u16(Which < 2 ? vsubl_u8(vget_low_u8(all), vget_low_u8(zero))
                                           : vsubl_high_u8(all, zero));
  }
  return Ints(Which % 2 == 0 ? vmovl_s16(vget_low_s16(half)) : vmovl_high_s16(half));
}

template <typename T, int Which>
requires(sizeof(T) == 1) HWY_INLINE Ints load_ints(QuarterOfBytes<Which> access, const T* from) {
  return load_differences(access, from, 0);
}
#else
template <int Which>
using QuarterOfBytes = WholeVector;
#endif

struct StoredRange {
  int32_t low;
  int32_t high;
};

HWY_INLINE StoredRange range(DataType type) {
  if (type == DataType::Int16) return {-32768, 32767};
  return type == DataType::Int8 ? StoredRange{-128, 127} : StoredRange{0, 255};
}

/// Stores clamp(rounded(index, access) + zero point) for each vector of a span.
template <typename Function>
HWY_INLINE void emit(Stored output, void* to, int64_t count, const Function& rounded) {
  auto* bytes = static_cast<uint8_t*>(to);
  const StoredRange limits = range(output.type);
  const bool wide = output.type == DataType::Int16;
  int64_t done = 0;
#if HWY_TARGET != HWY_EMU128
  // Three saturating steps clamp and narrow four vectors, where Highway would take sixteen.
  const Shorts offset = hn::Set(kShortLanes, output.zero_point - limits.low);
  const Bytes sign = hn::Set(kByteLanes, limits.low);
  for (const int64_t last = wide ? -1 : count - kByteCount; done <= last; done += kByteCount) {
    const auto pair = [&](Ints first, Ints second) DUNNOCK_INLINE {
      return hn::SaturatedAdd(narrow_pair(first, second), offset);
    };
    const Shorts low =
        pair(rounded(done, QuarterOfBytes<0>{}), rounded(done + kLanes, QuarterOfBytes<1>{}));
    const Shorts high = pair(rounded(done + 2 * kLanes, QuarterOfBytes<2>{}),
                             rounded(done + 3 * kLanes, QuarterOfBytes<3>{}));
    hn::StoreU(in_order(narrow_pair(low, high) ^ sign), kByteLanes, bytes + done);
  }
#endif
  const Ints zero_point = splat_int(output.zero_point);
  const Ints low = splat_int(limits.low) - zero_point;
  const Ints high = splat_int(limits.high) - zero_point;
  for_vectors(count - done, [&](int64_t offset, auto access) DUNNOCK_INLINE {
    const int64_t index = done + offset;
    const auto stored = hn::BitCast(hn::RebindToUnsigned<IntTag>(),
                                    hn::Clamp(rounded(index, access), low, high) + zero_point);
    if (wide) {
      const hn::Rebind<uint16_t, IntTag> tag;
      access.store(hn::TruncateTo(tag, stored), tag, static_cast<uint16_t*>(to) + index);
    } else {
      const hn::Rebind<uint8_t, IntTag> tag;
      access.store(hn::TruncateTo(tag, stored), tag, bytes + index);
    }
  });
}

DUNNOCK_END_KERNELS
