#pragma once

// How the kernels for quantised tensors load, round and store.

#include "backends/cpu/kernels/lanes.hpp"
#include "backends/cpu/kernels/quantized.hpp"

/// The intrinsic of this name for the target's vectors.
#if HWY_TARGET == HWY_AVX3
#define DUNNOCK_X86(name) _mm512_##name
#elif HWY_TARGET == HWY_AVX2
#define DUNNOCK_X86(name) _mm256_##name
#elif HWY_TARGET == HWY_SSE4
#define DUNNOCK_X86(name) _mm_##name
#endif

DUNNOCK_BEGIN_KERNELS

constexpr hn::ScalableTag<uint8_t> kByteLanes;
constexpr hn::ScalableTag<int16_t> kShortLanes;
using Bytes = hn::Vec<hn::ScalableTag<uint8_t>>;
using Shorts = hn::Vec<hn::ScalableTag<int16_t>>;
/// The bytes in a vector.
constexpr int64_t kByteCount = 4 * kLanes;

HWY_INLINE Ints splat_int(int32_t value) { return hn::Set(kInts, value); }
HWY_INLINE Floats to_floats(Ints values) { return hn::ConvertTo(kFloats, values); }

/// Ties to even, for any value but NaN. Past 2^22 in size, it keeps only that it is that large.
HWY_INLINE Ints round(Floats x) {
#if defined(DUNNOCK_X86)
  // Overflow gives the lowest integer, which is right on one side.
  return Ints{DUNNOCK_X86(cvtps_epi32)(hn::Min(x, splat(0x1p22F)).raw)};
#elif HWY_TARGET == HWY_EMU128
  const Floats bias = splat(kRoundingBias);
  return hn::BitCast(kInts, clamp(x, -0x1p22F, 0x1p22F) + bias) - hn::BitCast(kInts, bias);
#else
  return hn::NearestInt(x);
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
#endif

struct StoredRange {
  int32_t low;
  int32_t high;
};

HWY_INLINE StoredRange range(DataType type) {
  if (type == DataType::Int16) return {-32768, 32767};
  return type == DataType::Int8 ? StoredRange{-128, 127} : StoredRange{0, 255};
}

/// x86 packs within each 16 bytes, which leaves the words of four vectors interleaved.
HWY_INLINE Bytes in_packed_order(Bytes packed) {
#if HWY_TARGET == HWY_AVX3
  return Bytes{_mm512_permutexvar_epi32(
      _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15), packed.raw)};
#elif HWY_TARGET == HWY_AVX2
  return Bytes{_mm256_permutevar8x32_epi32(packed.raw, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))};
#else
  return packed;
#endif
}

/// Stores clamp(rounded(index, access) + zero point) for each vector of a span.
template <typename Function>
HWY_INLINE void emit(Stored output, void* to, int64_t count, const Function& rounded) {
  auto* bytes = static_cast<uint8_t*>(to);
  const StoredRange limits = range(output.type);
  const bool wide = output.type == DataType::Int16;
  int64_t done = 0;
#if defined(DUNNOCK_X86)
  // Three saturating packs clamp and narrow four vectors, where Highway would take sixteen steps.
  const Shorts offset = hn::Set(kShortLanes, output.zero_point - limits.low);
  const Bytes sign = hn::Set(kByteLanes, limits.low);
  for (; !wide && done + kByteCount <= count; done += kByteCount) {
    const auto pair = [&](int64_t index) DUNNOCK_INLINE {
      return hn::SaturatedAdd(
          Shorts{DUNNOCK_X86(packs_epi32)(rounded(index, WholeVector{}).raw,
                                          rounded(index + kLanes, WholeVector{}).raw)},
          offset);
    };
    const Bytes packed{DUNNOCK_X86(packus_epi16)(pair(done).raw, pair(done + 2 * kLanes).raw)};
    hn::StoreU(in_packed_order(packed ^ sign), kByteLanes, bytes + done);
  }
#elif HWY_ARCH_ARM_A64
  const int16x8_t offset = vdupq_n_s16(output.zero_point - limits.low);
  const uint8x16_t sign = vdupq_n_u8(limits.low);
  for (const int64_t last = wide ? -1 : count - kByteCount; done <= last; done += kByteCount) {
    const auto pair = [&](Ints first, Ints second) DUNNOCK_INLINE {
      return vqaddq_s16(vqmovn_high_s32(vqmovn_s32(first.raw), second.raw), offset);
    };
    const int16x8_t low =
        pair(rounded(done, QuarterOfBytes<0>{}), rounded(done + kLanes, QuarterOfBytes<1>{}));
    const int16x8_t high = pair(rounded(done + 2 * kLanes, QuarterOfBytes<2>{}),
                                rounded(done + 3 * kLanes, QuarterOfBytes<3>{}));
    const uint8x16_t packed = vqmovun_high_s16(vqmovun_s16(low), high);
    vst1q_u8(bytes + done, veorq_u8(packed, sign));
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
