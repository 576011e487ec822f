#pragma once

// Rounds four vectors of floats to one of bytes. The instructions that narrow two vectors at once
// also saturate, which spares a bound, and all that follows them works on half as many vectors.
// Highway 1.0.3 has no such step to bytes, so these are intrinsics.

#include "backends/cpu/kernels/lanes.hpp"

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

/// Ties go to even. A value below the range of int32 gives the lowest.
HWY_INLINE Ints nearest(Floats x) {
#if defined(DUNNOCK_X86)
  return Ints{DUNNOCK_X86(cvtps_epi32)(x.raw)};
#else
  return hn::NearestInt(x);
#endif
}

/// Each 16 bytes of the result have those of `first` and then those of `second`, narrowed.
HWY_INLINE Shorts narrow_pair(Ints first, Ints second) {
#if defined(DUNNOCK_X86)
  return {DUNNOCK_X86(packs_epi32)(first.raw, second.raw)};
#else
  constexpr hn::Half<hn::DFromV<Shorts>> kHalf;
  return hn::Combine(kShortLanes, hn::DemoteTo(kHalf, second), hn::DemoteTo(kHalf, first));
#endif
}

HWY_INLINE Bytes narrow_pair(Shorts first, Shorts second) {
#if defined(DUNNOCK_X86)
  return {DUNNOCK_X86(packus_epi16)(first.raw, second.raw)};
#else
  constexpr hn::Half<hn::DFromV<Bytes>> kHalf;
  return hn::Combine(kByteLanes, hn::DemoteTo(kHalf, second), hn::DemoteTo(kHalf, first));
#endif
}

/// Narrowing within each 16 bytes leaves the words of four vectors interleaved. This undoes that.
HWY_INLINE Bytes in_order(Bytes narrowed) {
  if constexpr (kLanes == 4) return narrowed;
  HWY_ALIGN static constexpr int32_t kSources[2][16] = {
      {0, 4, 1, 5, 2, 6, 3, 7}, {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15}};
  const auto order = hn::SetTableIndices(kInts, kSources[kLanes / 16]);
  return hn::BitCast(kByteLanes, hn::TableLookupLanes(hn::BitCast(kInts, narrowed), order));
}

/// Gives round(clamp(x, low, high)) + zero_point, for whole bounds, as bytes that may be signed.
class ByteNarrower {
 public:
  HWY_INLINE ByteNarrower(float low, float high, int32_t zero_point)
      : high_(splat(high)),
        span_(hn::Set(kByteLanes, static_cast<uint8_t>(high - low))),
        low_(hn::Set(kShortLanes, static_cast<int16_t>(low))),
        offset_(hn::Set(kByteLanes, static_cast<uint8_t>(zero_point + static_cast<int32_t>(low)))) {
  }

  /// x(i) gives each of the four vectors.
  template <typename Vectors>
  HWY_INLINE Bytes operator()(const Vectors& x) const {
    // NEON's rounding saturates, so there the upper bound can wait for the bytes.
    const auto rounded = [&](int index) DUNNOCK_INLINE {
      return nearest(kIsNeon ? x(index) : hn::Min(x(index), high_));
    };
    const auto pair = [&](int first) DUNNOCK_INLINE {
      return hn::SaturatedSub(narrow_pair(rounded(first), rounded(first + 1)), low_);
    };
    const Bytes above_low = narrow_pair(pair(0), pair(2));
    return in_order(hn::Add(kIsNeon ? hn::Min(above_low, span_) : above_low, offset_));
  }

 private:
  Floats high_;
  Bytes span_;
  Shorts low_;
  Bytes offset_;
};

DUNNOCK_END_KERNELS
