#pragma once

// Exact integer products. Highway 1.0.3 has no dot products, so these few steps are intrinsics.
// Each arithmetic is declared for every target, and defined where its instructions exist.

#include "backends/cpu/kernels/matrix_tiles.hpp"

#if defined(__x86_64__)
#include <emmintrin.h>
#endif

DUNNOCK_BEGIN_KERNELS

struct IntegerMath {
  using Sum = Ints;
  static constexpr bool kIsInteger = true;
};

struct Sse2ShortMath;
#if HWY_TARGET == HWY_EMU128 || HWY_TARGET == HWY_SSE4
struct Sse2ShortMath : IntegerMath {
  static HWY_INLINE Ints multiply_add(Ints sum, Ints word, Ints vector) {
    const __m128i pairs =
        _mm_madd_epi16(__builtin_bit_cast(__m128i, word), __builtin_bit_cast(__m128i, vector));
    sum = hn::Add(sum, __builtin_bit_cast(Ints, pairs));
#if HWY_TARGET == HWY_SSE4
    asm volatile("" : "+x"(sum.raw));  // Keeps the order of the sums, as below.
#endif
    return sum;
  }
};
#endif

struct AvxShortMath;
struct AvxByteMath;
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
/// AVX2, and AVX-512 without VNNI. The steps are assembly because integer sums may be reordered,
/// and a compiler that does so runs out of registers.
template <bool Bytes>
struct PairMath : IntegerMath {
  static constexpr bool kHasTwo = true;

  static HWY_INLINE Ints multiply(Ints word, Ints vector) {
    Ints product;
    if constexpr (Bytes) {
      asm volatile("vpmaddubsw %2, %1, %0" : "=v"(product.raw) : "v"(word.raw), "v"(vector.raw));
    } else {
      asm volatile("vpmaddwd %2, %1, %0" : "=v"(product.raw) : "v"(word.raw), "v"(vector.raw));
    }
    return product;
  }

  static HWY_INLINE Ints add(Ints sum, Ints product) {
    if constexpr (Bytes) {
      // There is no register left for these ones.
      struct alignas(kVectorBytes) Ones {
        int64_t quads[8];
      };
      constexpr int64_t kQuad = 0x0001'0001'0001'0001;
      static constexpr Ones kOnes{{kQuad, kQuad, kQuad, kQuad, kQuad, kQuad, kQuad, kQuad}};
      asm volatile("vpmaddwd %1, %0, %0" : "+v"(product.raw) : "m"(kOnes));
    }
    asm volatile("vpaddd %1, %0, %0" : "+v"(sum.raw) : "v"(product.raw));
    return sum;
  }

  static HWY_INLINE Ints multiply_add(Ints sum, Ints word, Ints vector) {
    return add(sum, multiply(word, vector));
  }

  /// Zen's schedulers keep the multipliers busier when the multiplies come two at a time.
  static HWY_INLINE void multiply_add_two(Ints* sums, Ints word, const Ints* vectors) {
    const Ints first = multiply(word, vectors[0]);
    const Ints second = multiply(word, vectors[1]);
    sums[0] = add(sums[0], first);
    sums[1] = add(sums[1], second);
  }
};

struct AvxShortMath : PairMath<false> {};

struct AvxByteMath : PairMath<true> {
  static constexpr bool kHasZeroPoints = true;
  static constexpr bool kAddsPairs = true;
#if HWY_TARGET == HWY_AVX2
  static constexpr bool kPairsWords = true;
  /// The sums, the right's vectors for 2 words, those words and 2 products fill the 16 registers:
  ///   4 x 2 + 4 + 4, and 2 x 3 + 6 + 4.
  static constexpr TileRows kPairedRows{0, 0, 4, 2, 0};

  /// Two words' products are added in 16 bits, and so take three multiplies and not four.
  static HWY_INLINE Ints multiply_add_paired(Ints sum, const Ints (&words)[2], Ints first,
                                             Ints second) {
    Ints product = multiply(words[0], first);
    const Ints other = multiply(words[1], second);
    asm volatile("vpaddw %1, %0, %0" : "+v"(product.raw) : "v"(other.raw));
    return add(sum, product);
  }
#endif
};
#endif

struct VnniShortMath;
struct VnniByteMath;
#if defined(__AVX512VNNI__) || defined(__AVXVNNI__)
struct VnniShortMath : IntegerMath {
  static HWY_INLINE Ints multiply_add(Ints sum, Ints word, Ints vector) {
#if defined(__AVX512VNNI__)
    return Ints{_mm512_dpwssd_epi32(sum.raw, word.raw, vector.raw)};
#else
    return Ints{_mm256_dpwssd_avx_epi32(sum.raw, word.raw, vector.raw)};
#endif
  }
};

struct VnniByteMath : IntegerMath {
  static constexpr bool kHasZeroPoints = true;

  static HWY_INLINE Ints multiply_add(Ints sum, Ints word, Ints vector) {
#if defined(__AVX512VNNI__)
    return Ints{_mm512_dpbusd_epi32(sum.raw, word.raw, vector.raw)};
#else
    return Ints{_mm256_dpbusd_avx_epi32(sum.raw, word.raw, vector.raw)};
#endif
  }
};
#endif

struct SmlalMath;
#if HWY_ARCH_ARM_A64
/// A vector holds four columns' first shorts, and then their second.
struct SmlalMath : IntegerMath {
  template <int Lane = 0>
  static HWY_INLINE Ints multiply_add(Ints sum, Ints words, Ints vector) {
    const int16x8_t left = vreinterpretq_s16_s32(words.raw);
    const int16x8_t right = vreinterpretq_s16_s32(vector.raw);
    const int32x4_t first = vmlal_laneq_s16(sum.raw, vget_low_s16(right), left, 2 * Lane);
    return Ints(vmlal_high_laneq_s16(first, right, left, 2 * Lane + 1));
  }
};
#endif

struct SdotMath;
#if defined(__ARM_FEATURE_DOTPROD)
struct SdotMath : IntegerMath {
  static constexpr bool kHasZeroPoints = true;

  template <int Lane = 0>
  static HWY_INLINE Ints multiply_add(Ints sum, Ints words, Ints vector) {
    return Ints(vdotq_laneq_s32(sum.raw, vreinterpretq_s8_s32(vector.raw),
                                vreinterpretq_s8_s32(words.raw), Lane));
  }
};
#endif

DUNNOCK_END_KERNELS
