#pragma once

// Rounds four vectors of floats to one of bytes. The instructions that narrow two vectors at once
// also saturate, which spares a bound, and all that follows them works on half as many vectors.
// Highway 1.0.3 has no such step to bytes, so these are intrinsics.

#include "backends/cpu/kernels/lanes.hpp"

DUNNOCK_BEGIN_KERNELS

using ShortsTag = hn::Repartition<int16_t, IntTag>;
using BytesTag = hn::Repartition<uint8_t, IntTag>;

/// Ties go to even. A value below the range of int32 gives the lowest.
HWY_INLINE Ints nearest(Floats x) {
#if HWY_TARGET == HWY_AVX3
  return Ints{_mm512_cvtps_epi32(x.raw)};
#elif HWY_TARGET == HWY_AVX2
  return Ints{_mm256_cvtps_epi32(x.raw)};
#elif HWY_TARGET == HWY_SSE4
  return Ints{_mm_cvtps_epi32(x.raw)};
#else
  return hn::NearestInt(x);
#endif
}

/// Each 16 bytes of the result have those of `first` and then those of `second`, narrowed.
HWY_INLINE hn::Vec<ShortsTag> narrow_pair(Ints first, Ints second) {
#if HWY_TARGET == HWY_AVX3
  return {_mm512_packs_epi32(first.raw, second.raw)};
#elif HWY_TARGET == HWY_AVX2
  return {_mm256_packs_epi32(first.raw, second.raw)};
#elif HWY_TARGET == HWY_SSE4
  return {_mm_packs_epi32(first.raw, second.raw)};
#else
  constexpr hn::Half<ShortsTag> kHalf;
  return hn::Combine(ShortsTag(), hn::DemoteTo(kHalf, second), hn::DemoteTo(kHalf, first));
#endif
}

HWY_INLINE hn::Vec<BytesTag> narrow_pair(hn::Vec<ShortsTag> first, hn::Vec<ShortsTag> second) {
#if HWY_TARGET == HWY_AVX3
  return {_mm512_packus_epi16(first.raw, second.raw)};
#elif HWY_TARGET == HWY_AVX2
  return {_mm256_packus_epi16(first.raw, second.raw)};
#elif HWY_TARGET == HWY_SSE4
  return {_mm_packus_epi16(first.raw, second.raw)};
#else
  constexpr hn::Half<BytesTag> kHalf;
  return hn::Combine(BytesTag(), hn::DemoteTo(kHalf, second), hn::DemoteTo(kHalf, first));
#endif
}

/// Gives round(clamp(x, low, high)) + zero_point, for whole bounds, as bytes that may be signed.
class ByteNarrower {
 public:
  HWY_INLINE ByteNarrower(float low, float high, int32_t zero_point)
      : high_(splat(high)),
        span_(hn::Set(BytesTag(), static_cast<uint8_t>(high - low))),
        low_(hn::Set(ShortsTag(), static_cast<int16_t>(low))),
        offset_(hn::Set(BytesTag(), static_cast<uint8_t>(zero_point + static_cast<int32_t>(low)))) {
  }

  /// x(i) gives each of the four vectors.
  template <typename Vectors>
  HWY_INLINE hn::Vec<BytesTag> operator()(const Vectors& x) const {
    // NEON's rounding saturates, so there the upper bound can wait for the bytes.
    const auto rounded = [&](int index) DUNNOCK_INLINE {
      return nearest(kIsNeon ? x(index) : hn::Min(x(index), high_));
    };
    const auto pair = [&](int first) DUNNOCK_INLINE {
      return hn::SaturatedSub(narrow_pair(rounded(first), rounded(first + 1)), low_);
    };
    const hn::Vec<BytesTag> above_low = narrow_pair(pair(0), pair(2));
    const hn::Vec<BytesTag> mixed =
        hn::Add(kIsNeon ? hn::Min(above_low, span_) : above_low, offset_);
    if constexpr (kLanes == 4) return mixed;
    HWY_ALIGN static constexpr int32_t kSources[2][16] = {
        {0, 4, 1, 5, 2, 6, 3, 7}, {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15}};
    const auto order = hn::SetTableIndices(kInts, kSources[kLanes / 16]);
    return hn::BitCast(BytesTag(), hn::TableLookupLanes(hn::BitCast(kInts, mixed), order));
  }

 private:
  Floats high_;
  hn::Vec<BytesTag> span_;
  hn::Vec<ShortsTag> low_;
  hn::Vec<BytesTag> offset_;
};

DUNNOCK_END_KERNELS
