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

struct SmmlaMath;
#if defined(__ARM_FEATURE_MATMUL_INT8)
/// smmla multiplies two rows of eight bytes by two columns of eight, so a vector of the right holds
/// two columns, and the sums are kept as 2 x 2 blocks until the end.
struct SmmlaMath : IntegerMath {
  static constexpr bool kHasZeroPoints = true;
  static constexpr bool kOwnLoop = true;

  template <int Rows, int Vectors, int Panels>
  static HWY_INLINE void accumulate(Ints (&sums)[Rows][Vectors * Panels],
                                    const std::byte* const (&left)[Rows], const Product& product,
                                    const std::byte* right, Lookahead /*ahead*/) {
    constexpr int kPairs = (Rows + 1) / 2;
    constexpr int kBlocks = 2 * Vectors * Panels;
    constexpr int64_t kStep = 2 * Vectors * kVectorBytes;
    const int64_t panel_bytes = product.strips * product.words * Vectors * kVectorBytes;
    int32x4_t blocks[kPairs][kBlocks] = {};
    for (int64_t strip = 0; strip < product.strips; ++strip) {
      int64_t offset = product.strip_offsets[strip];
      for (const int64_t end = offset + 4 * product.words; offset < end;
           offset += 8, right += kStep) {
        int8x16_t pairs[kPairs];
        DUNNOCK_UNROLL
        for (int p = 0; p < kPairs; ++p) {
          const auto* first = reinterpret_cast<const int8_t*>(left[2 * p] + offset);
          const auto* second = reinterpret_cast<const int8_t*>(left[second_row<Rows>(p)] + offset);
          pairs[p] = vcombine_s8(vld1_s8(first), vld1_s8(second));
        }
        DUNNOCK_UNROLL
        for (int b = 0; b < kBlocks; ++b) {
          const std::byte* from =
              right + b / (2 * Vectors) * panel_bytes + b % (2 * Vectors) * kVectorBytes;
          const int8x16_t columns = vld1q_s8(reinterpret_cast<const int8_t*>(from));
          DUNNOCK_UNROLL
          for (int p = 0; p < kPairs; ++p) {
            blocks[p][b] = vmmlaq_s32(blocks[p][b], pairs[p], columns);
          }
        }
      }
    }
    DUNNOCK_UNROLL
    for (int r = 0; r < Rows; ++r) {
      DUNNOCK_UNROLL
      for (int v = 0; v < Vectors * Panels; ++v) {
        const int64x2_t low = vreinterpretq_s64_s32(blocks[r / 2][2 * v]);
        const int64x2_t high = vreinterpretq_s64_s32(blocks[r / 2][2 * v + 1]);
        const int64x2_t row = r % 2 == 0 ? vzip1q_s64(low, high) : vzip2q_s64(low, high);
        sums[r][v] = hn::Add(sums[r][v], Ints(vreinterpretq_s32_s64(row)));
      }
    }
  }

  /// An odd last row is paired with itself.
  template <int Rows>
  static constexpr int second_row(int pair) {
    return 2 * pair + 1 < Rows ? 2 * pair + 1 : 2 * pair;
  }
};
#endif

DUNNOCK_END_KERNELS
