#pragma once

// How each target sums a span: 32 signed bytes of the left, by unsigned codes, in 8 steps of four
// depths. A `SpanMath` has:
//   word_at<Step>            what a step needs of a row's bytes
//   Partial, add<Step>       the sums so far, which step 0 starts
//   BytePartial              the same for codes of 8 bits
//   total                    those sums, as 32-bit integers
//   kTakesBytes              whether a code may have 8 bits. Otherwise each half meets the left
//   kByteOffset              what is taken from such a code to make it signed
//   kRows, kVectors          the tile for many rows, which has rows x vectors partial sums
//   kRate                    roughly, that tile's multiply-adds in a cycle for each lane

#include "backends/cpu/kernels/dot/smull_math.hpp"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

DUNNOCK_BEGIN_KERNELS

struct BroadcastWords {
  using Partial = Ints;
  using BytePartial = Ints;
  static constexpr int kByteOffset = 0;

  template <int Step>
  static HWY_INLINE Ints word_at(const std::byte* bytes) {
    return broadcast_word(bytes + 4 * Step);
  }
  static HWY_INLINE Ints total(Ints sums) { return sums; }
};

#if defined(__AVX512VNNI__) || defined(__AVXVNNI__)
struct SpanMath : BroadcastWords {
  static constexpr bool kTakesBytes = true;
  static constexpr int kRows = kLanes == 16 ? 8 : 6;
  static constexpr int kVectors = 2;
  static constexpr int kRate = 6;

  /// Left to itself, a compiler reads the word from memory again for each vector.
  template <int Step>
  static HWY_INLINE void add(Ints& sums, Ints word, Ints codes) {
    if constexpr (Step == 0) sums = hn::Zero(kInts);
#if defined(__AVX512VNNI__)
    asm volatile("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(codes.raw), "v"(word.raw));
#else
    asm volatile("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums.raw) : "x"(codes.raw), "x"(word.raw));
#endif
  }
};

#elif HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_SSE4
/// A whole span's sums fit in 16 bits, as 16 x 15 x 127 < 2^15, so they are widened only once. The
/// steps are assembly because a compiler that reorders them runs out of registers.
struct SpanMath : BroadcastWords {
  static constexpr bool kTakesBytes = false;
  /// Of 16 registers, 6 x 2 hold sums, 2 codes, 1 a word and 1 a product.
  static constexpr int kRows = HWY_TARGET == HWY_AVX3 ? 8 : kLanes == 8 ? 6 : 2;
  static constexpr int kVectors = kLanes == 4 ? 4 : 2;
  static constexpr int kRate = 5;

  template <int Step>
  static HWY_INLINE void add(Ints& sums, Ints word, Ints codes) {
    Ints product = codes;
#if HWY_TARGET == HWY_SSE4
    asm volatile("pmaddubsw %1, %0" : "+x"(product.raw) : "x"(word.raw));
    if constexpr (Step > 0) asm volatile("paddw %1, %0" : "+x"(sums.raw) : "x"(product.raw));
#else
    asm volatile("vpmaddubsw %2, %1, %0" : "=v"(product.raw) : "v"(codes.raw), "v"(word.raw));
    if constexpr (Step > 0) asm volatile("vpaddw %1, %0, %0" : "+v"(sums.raw) : "v"(product.raw));
#endif
    if constexpr (Step == 0) sums = product;
  }

  static HWY_INLINE Ints total(Ints sums) {
#if HWY_TARGET == HWY_SSE4
    return Ints{_mm_madd_epi16(sums.raw, _mm_set1_epi16(1))};
#elif HWY_TARGET == HWY_AVX2
    return Ints{_mm256_madd_epi16(sums.raw, _mm256_set1_epi16(1))};
#else
    return Ints{_mm512_madd_epi16(sums.raw, _mm512_set1_epi16(1))};
#endif
  }
};

#elif defined(__x86_64__)
/// SSE2 multiplies only shorts, so the even bytes and the odd are widened apart.
struct SpanMath : BroadcastWords {
  static constexpr bool kTakesBytes = true;
  static constexpr int kRows = 2;
  static constexpr int kVectors = 4;
  static constexpr int kRate = 2;

  template <int Step>
  static HWY_INLINE void add(Ints& sums, Ints word, Ints codes) {
    const auto left = __builtin_bit_cast(__m128i, word);
    const auto right = __builtin_bit_cast(__m128i, codes);
    const __m128i even = _mm_madd_epi16(_mm_srai_epi16(_mm_slli_epi16(left, 8), 8),
                                        _mm_and_si128(right, _mm_set1_epi16(0xFF)));
    const __m128i odd = _mm_madd_epi16(_mm_srai_epi16(left, 8), _mm_srli_epi16(right, 8));
    const Ints both = hn::Add(__builtin_bit_cast(Ints, even), __builtin_bit_cast(Ints, odd));
    sums = Step == 0 ? both : hn::Add(sums, both);
  }
};

#elif defined(__ARM_FEATURE_DOTPROD)
struct SpanMath : BroadcastWords {
  static constexpr bool kTakesBytes = true;
  static constexpr int kByteOffset = 128;
  static constexpr int kRows = 4;
  static constexpr int kVectors = 4;
#if defined(__ARM_FEATURE_MATMUL_INT8)
  static constexpr int kRate = 8;
#else
  static constexpr int kRate = 5;
#endif

  template <int Step>
  static HWY_INLINE Ints word_at(const std::byte* bytes) {
    return load_words(bytes + Step / 4 * 16);
  }

  template <int Step>
  static HWY_INLINE void add(Ints& sums, Ints words, Ints codes) {
    sums =
        Ints(vdotq_laneq_s32(Step == 0 ? vdupq_n_s32(0) : sums.raw, vreinterpretq_s8_s32(codes.raw),
                             vreinterpretq_s8_s32(words.raw), Step % 4));
  }
};

#else
/// Each of a column's four depths has a sum of 16 bits. Two of them fit too: 16 x 15 x 127 < 2^15.
struct SpanMath : BroadcastWords {
  using Partial = int16x8x2_t;
  using BytePartial = int32x4x2_t;
  static constexpr bool kTakesBytes = true;
  static constexpr int kByteOffset = 128;
  /// Of 32 registers, 2 x 4 x 2 hold sums.
  static constexpr int kRows = 2;
  static constexpr int kVectors = 4;
  static constexpr int kRate = 2;

  template <int Step>
  static HWY_INLINE void add(Partial& sums, Ints word, Ints codes) {
    for_each_of<2>([&](int half) DUNNOCK_INLINE {
      if constexpr (Step == 0) {
        sums.val[half] = SmullMath::multiply(word.raw, codes, half == 1);
      } else {
        SmullMath::multiply_add(sums.val[half], word.raw, codes, half == 1);
      }
    });
  }

  static HWY_INLINE Ints total(Partial sums) {
    return Ints(vpaddlq_s16(vpaddq_s16(sums.val[0], sums.val[1])));
  }
  static HWY_INLINE Ints total(BytePartial sums) {
    return Ints(vpaddq_s32(sums.val[0], sums.val[1]));
  }
};
#endif

constexpr int kSpanSteps = 8;

/// Sums a span. `left` has 32 bytes for each row, and codes_at(step, vector) gives the right.
template <int Step = 0, int Rows, int Vectors, typename Codes>
HWY_INLINE void sum_steps(SpanMath::Partial (&sums)[Rows][Vectors], const std::byte* left,
                          const Codes& codes_at) {
  Ints codes[Vectors];
  DUNNOCK_UNROLL
  for (int v = 0; v < Vectors; ++v) codes[v] = codes_at(Step, v);
  DUNNOCK_UNROLL
  for (int r = 0; r < Rows; ++r) {
    const Ints word = SpanMath::word_at<Step>(left + r * 32);
    DUNNOCK_UNROLL
    for (int v = 0; v < Vectors; ++v) SpanMath::add<Step>(sums[r][v], word, codes[v]);
  }
  if constexpr (Step + 1 < kSpanSteps) sum_steps<Step + 1>(sums, left, codes_at);
}

#if HWY_ARCH_ARM_A64 && !defined(__ARM_FEATURE_DOTPROD)
/// The same for codes of 8 bits, two steps at a time. The left is within 127 either way, so two
/// products fit in 16 bits.
template <int Rows, int Vectors, typename Codes>
HWY_INLINE void sum_steps(SpanMath::BytePartial (&sums)[Rows][Vectors], const std::byte* left,
                          const Codes& codes_at) {
  for_each_of<kSpanSteps / 2>([&](int pair) DUNNOCK_INLINE {
    Ints codes[2][Vectors];
    for_each_of<2 * Vectors>([&](int i) DUNNOCK_INLINE {
      codes[i / Vectors][i % Vectors] = codes_at(2 * pair + i / Vectors, i % Vectors);
    });
    for_each_of<Rows>([&](int r) DUNNOCK_INLINE {
      const std::byte* row = left + r * 32 + pair * 8;
      const int32x4x2_t words = SmullMath::take_words<2>(row);
      for_each_of<2 * Vectors>([&](int i) DUNNOCK_INLINE {
        int16x8_t products = SmullMath::multiply(words.val[0], codes[0][i / 2], i % 2 == 1);
        SmullMath::multiply_add(products, words.val[1], codes[1][i / 2], i % 2 == 1);
        int32x4_t& sum = sums[r][i / 2].val[i % 2];
        sum = pair == 0 ? vpaddlq_s16(products) : vpadalq_s16(sum, products);
        asm volatile("" : "+w"(sum));
      });
    });
  });
}
#endif

DUNNOCK_END_KERNELS
