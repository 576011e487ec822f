#pragma once

// Arm's vectors of float16, and the epilogue that leaves results in them. Highway has arithmetic on
// those only in its later releases.

#include "backends/cpu/kernels/finish.hpp"

#if defined(__ARM_FEATURE_FP16_VECTOR_ARITHMETIC)
DUNNOCK_BEGIN_KERNELS

using Halves = float16x8_t;
constexpr int64_t kHalvesInVector = 2 * kLanes;
using HalfBitsTag = hn::ScalableTag<uint16_t>;

HWY_INLINE Halves splat_half(float value) { return vdupq_n_f16(static_cast<float16_t>(value)); }

template <typename Access = WholeVector>
HWY_INLINE Halves read_halves(const void* from, Access access = {}) {
  return vreinterpretq_f16_u16(access.load(HalfBitsTag(), static_cast<const uint16_t*>(from)).raw);
}

/// One half, in every lane.
HWY_INLINE Halves read_half(const void* from) {
  return vreinterpretq_f16_u16(vld1q_dup_u16(static_cast<const uint16_t*>(from)));
}

template <typename Access = WholeVector>
HWY_INLINE void write_halves(Halves halves, uint16_t* to, Access access = {}) {
  access.store(hn::Vec<HalfBitsTag>(vreinterpretq_u16_f16(halves)), HalfBitsTag(), to);
}

HWY_INLINE Floats lower_floats(Halves halves) { return Floats(vcvt_f32_f16(vget_low_f16(halves))); }
HWY_INLINE Floats upper_floats(Halves halves) { return Floats(vcvt_high_f32_f16(halves)); }

HWY_INLINE Halves halves_of(Floats lower, Floats upper) {
  return vcvt_high_f16_f32(vcvt_f16_f32(lower.raw), upper.raw);
}

void narrow_to_halves(const float* from, void* to, int64_t count) {
  auto* halves = static_cast<uint16_t*>(to);
  int64_t i = 0;
  for (; i + kHalvesInVector <= count; i += kHalvesInVector) {
    write_halves(halves_of(hn::LoadU(kFloats, from + i), hn::LoadU(kFloats, from + i + kLanes)),
                 halves + i);
  }
  DUNNOCK_AS_WRITTEN
  for (; i < count; ++i) halves[i] = __builtin_bit_cast(uint16_t, static_cast<float16_t>(from[i]));
}

/// Finish::Half, for a tile from this row and column on. With a PartVector, it is one vector wide.
template <int Rows, int Vectors, typename Access = WholeVector>
HWY_INLINE void finish_halves(Halves (&sums)[Rows][Vectors], const Results& results, int64_t row,
                              int64_t column, Access access = {}) {
  // Copies, since a store might otherwise be taken to change them.
  auto* const data = static_cast<uint16_t*>(results.data);
  const uint16_t* const residual = results.half_residual;
  const int64_t stride = results.stride;
  const auto each = [&](const auto& step) DUNNOCK_INLINE {
    for_each_sum<kHalvesInVector>(sums, row * stride + column, stride,
                                  [&](Halves& sum, int64_t index, int, int)
                                      DUNNOCK_INLINE { step(sum, index); });
  };
  if (residual != nullptr) {
    each([&](Halves& sum, int64_t index)
             DUNNOCK_INLINE { sum = vaddq_f16(sum, read_halves(residual + index, access)); });
  }
  if (differs(results.low, -kInfinity)) {
    const Halves low = splat_half(results.low);
    each([&](Halves& sum, int64_t) DUNNOCK_INLINE { sum = vmaxq_f16(sum, low); });
  }
  if (differs(results.high, kInfinity)) {
    const Halves high = splat_half(results.high);
    each([&](Halves& sum, int64_t) DUNNOCK_INLINE { sum = vminq_f16(sum, high); });
  }
  each([&](Halves& sum, int64_t index) DUNNOCK_INLINE { write_halves(sum, data + index, access); });
}

DUNNOCK_END_KERNELS
#endif
