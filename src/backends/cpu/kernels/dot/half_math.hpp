#pragma once

// Products in half precision, which is twice as fast as single on Arm cores from the Cortex-A55 on.

#include "backends/cpu/kernels/matrix_tiles.hpp"

namespace dunnock::cpu {
namespace {
struct HalfMath;
}
}  // namespace dunnock::cpu

#if defined(__ARM_FEATURE_FP16_VECTOR_ARITHMETIC)

DUNNOCK_BEGIN_KERNELS

/// A vector holds two halves for each of four columns. Short runs of products are summed in halves,
/// and those sums in floats, so that a long sum neither overflows nor stalls.
struct HalfMath {
  using Sum = Floats;
  static constexpr bool kIsInteger = false;
  static constexpr bool kOwnLoop = true;
  /// Moving a sum to floats takes 4 operations, which is an eighth of a run of this many words.
  static constexpr int64_t kRunBytes = 4 * 32;

  template <int Rows, int Vectors, int Panels>
  static HWY_INLINE void accumulate(Floats (&sums)[Rows][Vectors * Panels],
                                    const std::byte* const (&left)[Rows], const Product& product,
                                    const std::byte* right) {
    constexpr int kWidth = Vectors * Panels;
    const int64_t panel_bytes = product.strips * product.words * Vectors * kVectorBytes;
    for (int64_t strip = 0; strip < product.strips; ++strip) {
      int64_t offset = product.strip_offsets[strip];
      for (const int64_t end = offset + 4 * product.words; offset < end;) {
        float16x8_t runs[Rows][kWidth] = {};
        DUNNOCK_AS_WRITTEN
        for (const int64_t stop = HWY_MIN(offset + kRunBytes, end); offset < stop;
             offset += 4, right += Vectors * kVectorBytes) {
          Ints vectors[kWidth];
          load_right<Vectors, Panels>(vectors, right, panel_bytes);
          DUNNOCK_UNROLL
          for (int r = 0; r < Rows; ++r) {
            const float16x8_t word = vreinterpretq_f16_s32(broadcast_word(left[r] + offset).raw);
            DUNNOCK_UNROLL
            for (int v = 0; v < kWidth; ++v) {
              runs[r][v] = vfmaq_f16(runs[r][v], word, vreinterpretq_f16_s32(vectors[v].raw));
            }
          }
        }
        // The float sums are kept in memory, which leaves the registers to the runs.
        asm volatile("" : "+m"(sums));
        DUNNOCK_UNROLL
        for (int i = 0; i < Rows * kWidth; ++i) {
          const float16x8_t run = runs[i / kWidth][i % kWidth];
          const Floats pairs(vpaddq_f32(vcvt_f32_f16(vget_low_f16(run)), vcvt_high_f32_f16(run)));
          sums[i / kWidth][i % kWidth] += pairs;
        }
        asm volatile("" : "+m"(sums));
      }
    }
  }

  static void narrow(const float* from, void* to, int64_t count) {
    auto* halves = static_cast<float16_t*>(to);
    int64_t i = 0;
    for (; i + 4 <= count; i += 4) vst1_f16(halves + i, vcvt_f16_f32(vld1q_f32(from + i)));
    for (; i < count; ++i) halves[i] = static_cast<float16_t>(from[i]);
  }
};

DUNNOCK_END_KERNELS

#endif
