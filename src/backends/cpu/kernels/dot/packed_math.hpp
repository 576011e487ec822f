#pragma once

// How each target sums a span: 32 signed bytes of the left, by unsigned codes, in 8 steps of four
// depths. A `SpanMath` has:
//   word_at<Step>            what a step needs of a row's bytes
//   Partial, add<Step>       the sums so far, which step 0 starts
//   total                    those sums, as 32-bit integers
//   kTakesBytes              whether a code may have 8 bits. Otherwise each half meets the left
//   kByteOffset              what is taken from such a code to make it signed
//   kRows, kVectors          the tile for many rows, which has rows x vectors partial sums
//   kRate                    roughly, that tile's multiply-adds in a cycle for each lane

#include "backends/cpu/kernels/matrix_tiles.hpp"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

DUNNOCK_BEGIN_KERNELS

struct BroadcastWords {
  using Partial = Ints;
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
  /// Of 32 registers, 4 x 4 hold sums, 4 codes, and 4 the words of four steps.
  static constexpr int kRows = 4;
  static constexpr int kVectors = 4;
  static constexpr int kRate = 5;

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
  static constexpr bool kTakesBytes = false;
  /// Of 32 registers, 2 x 4 x 2 hold sums.
  static constexpr int kRows = 2;
  static constexpr int kVectors = 4;
  static constexpr int kRate = 2;

  template <int Step>
  static HWY_INLINE void add(Partial& sums, Ints word, Ints codes) {
    const int8x16_t left = vreinterpretq_s8_s32(word.raw);
    const int8x16_t right = vreinterpretq_s8_s32(codes.raw);
    if constexpr (Step == 0) {
      sums = {{vmull_s8(vget_low_s8(left), vget_low_s8(right)), vmull_high_s8(left, right)}};
    } else {
      sums = {{vmlal_s8(sums.val[0], vget_low_s8(left), vget_low_s8(right)),
               vmlal_high_s8(sums.val[1], left, right)}};
    }
  }

  static HWY_INLINE Ints total(Partial sums) {
    return Ints(vpaddlq_s16(vpaddq_s16(sums.val[0], sums.val[1])));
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

/// The codes of one span, for a tile's columns.
using SpanCodes = Ints[kSpanSteps][SpanMath::kVectors];

#if defined(__ARM_FEATURE_MATMUL_INT8)
/// smmla multiplies two rows of eight bytes by two columns of eight, so a tile's rows are staged in
/// pairs, and its codes are unpacked in pairs of columns.
constexpr bool kPairsRows = true;

HWY_INLINE void arrange_codes(SpanCodes& codes, int vector) {
  DUNNOCK_UNROLL
  for (int step = 0; step < kSpanSteps; step += 2) {
    const int32x4_t first = codes[step][vector].raw;
    const int32x4_t second = codes[step + 1][vector].raw;
    codes[step][vector] = Ints(vzip1q_s32(first, second));
    codes[step + 1][vector] = Ints(vzip2q_s32(first, second));
  }
}

template <int Rows>
HWY_INLINE void sum_span(Ints (&sums)[Rows][SpanMath::kVectors], const std::byte* left,
                         const SpanCodes& codes) {
  DUNNOCK_UNROLL
  for (int v = 0; v < SpanMath::kVectors; ++v) {
    DUNNOCK_UNROLL
    for (int r = 0; r < Rows; r += 2) {
      int32x4_t blocks[2] = {};
      DUNNOCK_UNROLL
      for (int step = 0; step < kSpanSteps; ++step) {
        const Ints pair = load_words(left + r * 32 + step / 2 * 16);
        blocks[step % 2] = vmmlaq_s32(blocks[step % 2], vreinterpretq_s8_s32(pair.raw),
                                      vreinterpretq_s8_s32(codes[step][v].raw));
      }
      const int64x2_t low = vreinterpretq_s64_s32(blocks[0]);
      const int64x2_t high = vreinterpretq_s64_s32(blocks[1]);
      sums[r][v] = Ints(vreinterpretq_s32_s64(vzip1q_s64(low, high)));
      sums[r + 1][v] = Ints(vreinterpretq_s32_s64(vzip2q_s64(low, high)));
    }
  }
}

#else
constexpr bool kPairsRows = false;

HWY_INLINE void arrange_codes(SpanCodes& /*codes*/, int /*vector*/) {}

template <int Rows>
HWY_INLINE void sum_span(SpanMath::Partial (&sums)[Rows][SpanMath::kVectors], const std::byte* left,
                         const SpanCodes& codes) {
  sum_steps(sums, left, [&](int step, int v) DUNNOCK_INLINE { return codes[step][v]; });
}
#endif

DUNNOCK_END_KERNELS
