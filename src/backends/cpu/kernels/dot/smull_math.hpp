#pragma once

// Byte products on NEON without a dot product, from the same panels as sdot's. smull makes eight
// products of 16 bits, smlal adds the next word's to them, and sadalp adds neighbours to 32 bits.
// That is 16 products for each two cycles of the multiplier, and the additions take the other pipe.
//
// Only -128 x -128 twice over overflows 16 bits. Unless Product::pairs_fit rules that out, the
// words go one at a time, which takes twice the additions.

#include "backends/cpu/kernels/dot/integer_math.hpp"

#if HWY_ARCH_ARM_A64
DUNNOCK_BEGIN_KERNELS

/// Each half of the right's vector has two columns, and a vector of sums with two lanes for each.
/// The steps are assembly to keep their order: a compiler that changes it runs out of registers,
/// and the Cortex-A53 needs four cycles from each to the next.
struct SmullMath : IntegerMath {
  static constexpr bool kHasZeroPoints = true;
  static constexpr bool kOwnLoop = true;
  static constexpr bool kPairsWords = true;

  static HWY_INLINE int16x8_t multiply(int32x4_t word, Ints vector, bool high) {
    int16x8_t products;
    if (high) {
      asm volatile("smull2 %0.8h, %1.16b, %2.16b" : "=w"(products) : "w"(word), "w"(vector.raw));
    } else {
      asm volatile("smull %0.8h, %1.8b, %2.8b" : "=w"(products) : "w"(word), "w"(vector.raw));
    }
    return products;
  }

  static HWY_INLINE void multiply_add(int16x8_t& products, int32x4_t word, Ints vector, bool high) {
    if (high) {
      asm volatile("smlal2 %0.8h, %1.16b, %2.16b" : "+w"(products) : "w"(word), "w"(vector.raw));
    } else {
      asm volatile("smlal %0.8h, %1.8b, %2.8b" : "+w"(products) : "w"(word), "w"(vector.raw));
    }
  }

  /// Each of a row's next `Words` words, in every lane.
  template <int Words>
  static HWY_INLINE int32x4x2_t take_words(const std::byte*& row) {
    asm volatile("" : "+r"(row));
    const int32x4x2_t words = Words == 2 ? vld2q_dup_s32(reinterpret_cast<const int32_t*>(row))
                                         : int32x4x2_t{{broadcast_word(row).raw}};
    row += 4 * Words;
    return words;
  }

  template <int Words, int Vectors, int Panels, int Rows, int Halves>
  static HWY_INLINE void add_words(int32x4_t (&halves)[Rows][Halves],
                                   const std::byte* (&left)[Rows], const std::byte* right,
                                   int64_t panel_bytes) {
    constexpr int kAtOnce = Halves % 3 == 0 ? 3 : HWY_MIN(Halves, 4);
    int32x4x2_t words = take_words<Words>(left[0]);
    Ints vectors[Words][Halves / 2];
    for_each_of<Words>([&](int word) DUNNOCK_INLINE {
      load_right<Vectors, Panels>(vectors[word], right + word * Vectors * kVectorBytes,
                                  panel_bytes);
    });
    for_each_of<Rows * Halves / kAtOnce>([&](int group) DUNNOCK_INLINE {
      const int r = group * kAtOnce / Halves;
      const int first = group * kAtOnce % Halves;
      int16x8_t products[kAtOnce];
      for_each_of<kAtOnce>([&](int i) DUNNOCK_INLINE {
        products[i] = multiply(words.val[0], vectors[0][(first + i) / 2], (first + i) % 2 == 1);
      });
      if constexpr (Words == 2) {
        for_each_of<kAtOnce>([&](int i) DUNNOCK_INLINE {
          multiply_add(products[i], words.val[1], vectors[1][(first + i) / 2],
                       (first + i) % 2 == 1);
        });
      }
      // The next row's words arrive during these additions.
      if (first + kAtOnce == Halves && r + 1 < Rows) words = take_words<Words>(left[r + 1]);
      for_each_of<kAtOnce>([&](int i) DUNNOCK_INLINE {
        asm volatile("sadalp %0.4s, %1.8h" : "+w"(halves[r][first + i]) : "w"(products[i]));
      });
    });
  }

  template <int Rows, int Vectors, int Panels>
  static HWY_INLINE void accumulate(Ints (&sums)[Rows][Vectors * Panels],
                                    const std::byte* const (&left)[Rows], const Product& product,
                                    const std::byte* right, Lookahead ahead) {
    constexpr int kWidth = Vectors * Panels;
    constexpr int64_t kStep = Vectors * kVectorBytes;
    const int64_t panel_bytes = product.strips * product.words * kStep;
    const int64_t paired_bytes = product.pairs_fit ? product.words / 2 * 2 * kStep : 0;
    const int64_t ahead_step = (ahead.step + 1) / 2;
    int32x4_t halves[Rows][2 * kWidth];
    for_each_of<Rows * kWidth>([&](int i) DUNNOCK_INLINE {
      const int32x4_t sum = sums[i / kWidth][i % kWidth].raw;
      halves[i / kWidth][i % kWidth * 2] = vzip1q_s32(sum, vdupq_n_s32(0));
      halves[i / kWidth][i % kWidth * 2 + 1] = vzip2q_s32(sum, vdupq_n_s32(0));
    });
    for (int64_t strip = 0; strip < product.strips; ++strip) {
      const std::byte* rows[Rows];
      for_each_of<Rows>([&](int r)
                            DUNNOCK_INLINE { rows[r] = left[r] + product.strip_offsets[strip]; });
      const std::byte* const end = right + product.words * kStep;
      DUNNOCK_AS_WRITTEN
      for (const std::byte* const stop = right + paired_bytes; right != stop; right += 2 * kStep) {
        __builtin_prefetch(ahead.next, 0, 2);
        ahead.next += ahead_step;
        add_words<2, Vectors, Panels>(halves, rows, right, panel_bytes);
      }
      DUNNOCK_AS_WRITTEN
      for (; right != end; right += kStep) {
        add_words<1, Vectors, Panels>(halves, rows, right, panel_bytes);
      }
    }
    for_each_of<Rows * kWidth>([&](int i) DUNNOCK_INLINE {
      const int32x4_t* two = &halves[i / kWidth][i % kWidth * 2];
      sums[i / kWidth][i % kWidth] = Ints(vpaddq_s32(two[0], two[1]));
    });
  }
};

DUNNOCK_END_KERNELS
#endif
