#include "backends/cpu/kernels/finish.hpp"
#include "backends/frame_kernels.hpp"

DUNNOCK_BEGIN_KERNELS

using dunnock::FrameKernels;

template <int Vectors>
HWY_INLINE void blend_vectors(const uint8_t* from, int64_t stride, const float* weights,
                              int64_t taps, float* to) {
  constexpr hn::Rebind<uint8_t, IntTag> kBytes;
  Floats sums[Vectors];
  DUNNOCK_UNROLL
  for (int v = 0; v < Vectors; ++v) sums[v] = hn::Zero(kFloats);
  DUNNOCK_AS_WRITTEN
  for (int64_t tap = 0; tap < taps; ++tap) {
    const Floats weight = splat(weights[tap]);
    DUNNOCK_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const auto bytes = hn::LoadU(kBytes, from + tap * stride + v * kLanes);
      sums[v] += as_floats(hn::PromoteTo(kInts, bytes)) * weight;
    }
  }
  DUNNOCK_UNROLL
  for (int v = 0; v < Vectors; ++v) hn::StoreU(sums[v], kFloats, to + v * kLanes);
}

void blend_rows(const uint8_t* from, int64_t stride, const float* weights, int64_t taps,
                int64_t count, float* to) {
  // Two pipes with a latency of 4 cycles need 8 sums, which is half of 16 registers.
  constexpr int kVectors = 8;
  if (count >= kVectors * kLanes) {
    return cover<kVectors * kLanes>(count, [&](int64_t index) DUNNOCK_INLINE {
      blend_vectors<kVectors>(from + index, stride, weights, taps, to + index);
    });
  }
  DUNNOCK_AS_WRITTEN
  for (int64_t index = 0; index < count; ++index) {
    float sum = 0;
    DUNNOCK_AS_WRITTEN
    for (int64_t tap = 0; tap < taps; ++tap) {
      sum += static_cast<float>(from[tap * stride + index]) * weights[tap];
    }
    to[index] = sum;
  }
}

/// A vector holds one pixel's channels, so four results are made at once and then transposed.
void blend_columns(const ColumnBlend& given) {
  const ColumnBlend blend = given;
  constexpr hn::FixedTag<float, 4> kPixel;
  for (int64_t index = 0; index < blend.count; index += 4) {
    hn::Vec<decltype(kPixel)> sums[4];
    const float* from[4];
    DUNNOCK_UNROLL
    for (int p = 0; p < 4; ++p) {
      sums[p] = hn::Zero(kPixel);
      from[p] = blend.from + blend.firsts[index + p] * blend.step;
    }
    const float* weights = blend.weights + index * blend.taps;
    DUNNOCK_AS_WRITTEN
    for (int64_t tap = 0; tap < blend.taps; ++tap) {
      DUNNOCK_UNROLL
      for (int p = 0; p < 4; ++p) {
        sums[p] += hn::LoadU(kPixel, from[p] + tap * blend.step) *
                   hn::Set(kPixel, weights[p * blend.taps + tap]);
      }
    }
    const auto even = hn::InterleaveLower(kPixel, sums[0], sums[2]);
    const auto odd = hn::InterleaveLower(kPixel, sums[1], sums[3]);
    float* to = blend.to + index;
    hn::StoreU(hn::InterleaveLower(kPixel, even, odd), kPixel, to);
    if (blend.planes < 2) continue;
    hn::StoreU(hn::InterleaveUpper(kPixel, even, odd), kPixel, to + blend.count);
    if (blend.planes < 3) continue;
    hn::StoreU(hn::InterleaveLower(kPixel, hn::InterleaveUpper(kPixel, sums[0], sums[2]),
                                   hn::InterleaveUpper(kPixel, sums[1], sums[3])),
               kPixel, to + 2 * blend.count);
  }
}

void mix_levels(const float* planes, int64_t count, const float* mix, uint8_t* to) {
  const Floats factors[3] = {splat(mix[0]), splat(mix[1]), splat(mix[2])};
  const Floats offset = splat(mix[3]);
  for (int64_t index = 0; index < count; index += kLanes) {
    Floats level = offset;
    DUNNOCK_UNROLL
    for (int plane = 0; plane < 3; ++plane) {
      level += hn::LoadU(kFloats, planes + plane * count + index) * factors[plane];
    }
    store_bytes<false>(round_lanes(clamp_lanes(level, splat(0), splat(255)), 0), to, index, kLanes);
  }
}

constexpr FrameKernels kFrame{blend_rows, blend_columns, mix_levels};

DUNNOCK_END_KERNELS

DUNNOCK_KERNELS(FrameKernels, kFrame)
