#pragma once

// Products on SME, whose instructions add the outer product of two vectors to a square tile. Four
// tiles hold a block of sums. A panel of 16 columns is already in the order of their right, so one
// packing serves NEON too, and a product that is too small for SME is left to that. The left is
// staged with its rows side by side.
//
// Streaming mode has no NEON, and zeroes the vector registers, so each stay in it is one piece of
// assembly, which leaves its sums in memory to be finished. Nothing else here uses SVE, which
// Apple's cores have only in that mode.
//
// Either way a float sum starts from its bias and takes one fused multiply-add for each depth, in
// order. So the results don't depend on how a product is cut up, unless in a NaN's payload.

#include "backends/cpu/kernels/dot/float_math.hpp"
#include "backends/cpu/kernels/dot/integer_math.hpp"
#include "platform/streaming_mode.hpp"

#if HWY_ARCH_ARM_A64
DUNNOCK_BEGIN_KERNELS

namespace sme {

constexpr int kVectors = 4;
/// A panel's columns. A longer streaming vector uses just so many of its lanes.
constexpr int64_t kMostSide = kVectors * kLanes;
constexpr int64_t kMostRows = 2 * kMostSide;
/// The words and the columns in one stay. The left and the sums each take half of the staged bytes.
constexpr int64_t kMostWords = kStagedBytes / 2 / (4 * kMostRows);
constexpr int64_t kMostColumns = kMostWords;

/// Of a tile, on this thread.
HWY_INLINE int64_t side() {
  register int64_t bytes asm("x0");
  asm volatile(".inst 0x04bf5820" : "=r"(bytes));  // rdsvl x0, #1, which Clang 14 lacks.
  return HWY_MIN(bytes / 4, kMostSide);
}

/// A caller may leave data in the tiles, for whoever next wants them to save.
HWY_INLINE bool are_tiles_free() {
  uint64_t pending = 0;
  asm volatile("mrs %0, s3_3_c13_c0_5" : "=r"(pending));  // TPIDR2_EL0
  return pending == 0;
}

struct alignas(64) Staging {
  int32_t left[kMostWords][kMostRows];
  int32_t sums[kMostRows][kMostColumns];
  int32_t bias[kMostColumns];
  /// Where each streaming vector of the columns starts, in its panel.
  const std::byte* columns[kMostColumns / kLanes];
};

/// Stages `count` words from `first` on, which run through the strips. The last row is repeated up
/// to `rows`.
[[maybe_unused]] HWY_NOINLINE void stage_rows(const Product& product, int64_t first_row,
                                              int64_t rows, int64_t first, int64_t count,
                                              Staging& to) {
  for (int64_t done = 0, length = 0; done < count; done += length) {
    const int64_t word = (first + done) % product.words;
    const std::byte* strip =
        product.left + product.strip_offsets[(first + done) / product.words] + 4 * word;
    length = HWY_MIN(product.words - word, count - done);
    for (int64_t row = 0; row < rows; row += 4) {
      const std::byte* from[4];
      for_each_of<4>([&](int r) DUNNOCK_INLINE {
        from[r] = strip + offset_of(product, HWY_MIN(first_row + row + r, product.rows - 1));
      });
      if (length < 4) {
        DUNNOCK_AS_WRITTEN
        for (int64_t i = 0; i < 4 * length; ++i) {
          __builtin_memcpy(&to.left[done + i / 4][row + i % 4], from[i % 4] + i / 4 * 4, 4);
        }
        continue;
      }
      cover<4>(length, [&](int64_t k) DUNNOCK_INLINE {
        const auto words = [&](int r) DUNNOCK_INLINE { return load_words(from[r] + 4 * k).raw; };
        const int32x4x2_t even = vzipq_s32(words(0), words(2));
        const int32x4x2_t odd = vzipq_s32(words(1), words(3));
        for_each_of<4>([&](int i) DUNNOCK_INLINE {
          vst1q_s32(&to.left[done + k + i][row],
                    vzipq_s32(even.val[i / 2], odd.val[i / 2]).val[i % 2]);
        });
      });
    }
  }
}

/// One stay in streaming mode. It sums `words` words for 2 x `side` rows, by `pairs` pairs of
/// vectors of columns. The sums start from the bias, unless it `resumes` them.
template <bool IsInteger>
HWY_NOINLINE void sum_blocks(Staging& staging, int64_t side, int64_t words, int64_t pairs,
                             bool resumes) {
  constexpr int64_t kSumStride = sizeof staging.sums[0];
  const int32_t* starts = resumes ? staging.sums[0] : staging.bias;
  const int64_t start_stride = resumes ? kSumStride : 0;
  int32_t* sums = staging.sums[0];
  const std::byte* const* columns = staging.columns;
  asm volatile(
      R"(
      .arch_extension sve  // Or Clang 14 refuses the steps that SME shares with it.
      .arch_extension sme
      mrs x14, fpsr  // Changing the mode sets every flag.
      smstart
      whilelt p0.s, xzr, %[side]
      ptrue p1.b
    1:
      mov x12, #0
      mov x9, %[starts]
      madd x10, %[side], %[start_stride], x9
    2:
      ld1w {za0h.s[w12, 0]}, p0/z, [x9]
      ld1w {za1h.s[w12, 0]}, p0/z, [x9, %[side], lsl #2]
      ld1w {za2h.s[w12, 0]}, p0/z, [x10]
      ld1w {za3h.s[w12, 0]}, p0/z, [x10, %[side], lsl #2]
      add x9, x9, %[start_stride]
      add x10, x10, %[start_stride]
      add x12, x12, #1
      cmp x12, %[side]
      b.lo 2b

      ldp x9, x10, [%[columns]], #16
      mov x11, %[left]
      mov x12, #0
    3:
      ld1w {z0.s}, p0/z, [x11]
      ld1w {z1.s}, p0/z, [x11, %[side], lsl #2]
      ld1w {z2.s}, p0/z, [x9, x12, lsl #2]
      ld1w {z3.s}, p0/z, [x10, x12, lsl #2]
      add x11, x11, %[left_stride]
      add x12, x12, %[width]
      .if %c[is_integer]
      smopa za0.s, p1/m, p1/m, z0.b, z2.b
      smopa za1.s, p1/m, p1/m, z0.b, z3.b
      smopa za2.s, p1/m, p1/m, z1.b, z2.b
      smopa za3.s, p1/m, p1/m, z1.b, z3.b
      .else
      fmopa za0.s, p0/m, p0/m, z0.s, z2.s
      fmopa za1.s, p0/m, p0/m, z0.s, z3.s
      fmopa za2.s, p0/m, p0/m, z1.s, z2.s
      fmopa za3.s, p0/m, p0/m, z1.s, z3.s
      .endif
      cmp x12, %[end]
      b.lo 3b

      mov x12, #0
      mov x9, %[sums]
      madd x10, %[side], %[sum_stride], x9
    4:
      st1w {za0h.s[w12, 0]}, p0, [x9]
      st1w {za1h.s[w12, 0]}, p0, [x9, %[side], lsl #2]
      st1w {za2h.s[w12, 0]}, p0, [x10]
      st1w {za3h.s[w12, 0]}, p0, [x10, %[side], lsl #2]
      add x9, x9, %[sum_stride]
      add x10, x10, %[sum_stride]
      add x12, x12, #1
      cmp x12, %[side]
      b.lo 4b

      add %[starts], %[starts], %[side], lsl #3
      add %[sums], %[sums], %[side], lsl #3
      subs %[pairs], %[pairs], #1
      b.ne 1b
      smstop
      msr fpsr, x14
      )"
      : [starts] "+&r"(starts), [sums] "+&r"(sums), [columns] "+&r"(columns), [pairs] "+&r"(pairs)
      : [side] "r"(side), [start_stride] "r"(start_stride), [sum_stride] "r"(kSumStride),
        [left] "r"(staging.left), [left_stride] "i"(sizeof staging.left[0]), [width] "i"(kMostSide),
        [end] "r"(words * kMostSide), [is_integer] "i"(int{IsInteger})
      : "memory", "cc", "x9", "x10", "x11", "x12", "x14", DUNNOCK_VECTOR_REGISTERS);
}

/// Finishes `Rows` of the staged rows of sums, from `first` on.
template <typename Plain, int Rows>
HWY_NOINLINE void finish_rows(const Product& product, const Staging& staging, int64_t first,
                              int64_t row, int64_t column, int64_t columns) {
  DUNNOCK_AS_WRITTEN
  for (int64_t done = 0; done < columns; done += kMostSide) {
    typename Plain::Sum sums[Rows][kVectors];
    for_each_of<Rows * kVectors>([&](int i) DUNNOCK_INLINE {
      const int32_t* from = &staging.sums[first + i / kVectors][done + i % kVectors * kLanes];
      sums[i / kVectors][i % kVectors] =
          hn::BitCast(hn::DFromV<typename Plain::Sum>(), hn::Load(kInts, from));
    });
    RegisterTile<Plain, Rows, kVectors, 1>::finish(sums, product, row + first, column + done);
  }
}

template <typename Plain>
HWY_NOINLINE void multiply(const Product& product, int64_t side) {
  constexpr int64_t kPitch = kVectors * kVectorBytes;
  const int64_t words = product.strips * product.words;
  Staging staging;
  for (int64_t row = 0; row < product.rows; row += 2 * side) {
    for (int64_t column = 0; column < product.columns; column += kMostColumns) {
      const int64_t columns = HWY_MIN(product.columns - column, kMostColumns);
      const int64_t padded = (columns + kMostSide - 1) / kMostSide * kMostSide;
      const int64_t pairs = (padded / side + 1) / 2;
      for (int64_t i = 0; i < 2 * pairs * side; i += kLanes) {
        hn::Store(bias_at(product.results, column + HWY_MIN(i, padded - kLanes)), kInts,
                  staging.bias + i);
      }
      for (int64_t word = 0; word < words; word += kMostWords) {
        const int64_t count = HWY_MIN(words - word, kMostWords);
        if (column == 0 || count < words) stage_rows(product, row, 2 * side, word, count, staging);
        // An odd last vector is paired with itself.
        for (int64_t v = 0; v < 2 * pairs; ++v) {
          const int64_t first = column + HWY_MIN(v * side, padded - side);
          staging.columns[v] =
              product.right + (first / kMostSide * words + word) * kPitch + first % kMostSide * 4;
        }
        sum_blocks<Plain::kIsInteger>(staging, side, count, pairs, word > 0);
      }
      const int64_t rows = HWY_MIN(product.rows - row, 2 * side);
      int64_t r = 0;
      for (; r + 4 <= rows; r += 4)
        finish_rows<Plain, 4>(product, staging, r, row, column, columns);
      for (; r < rows; ++r) finish_rows<Plain, 1>(product, staging, r, row, column, columns);
    }
  }
}

/// By estimates of cycles. NEON's two pipes take a word for 8 sums in each. A block of the tiles
/// takes 4 for a word, and one for each vector of sums that it loads or stores. Staging takes one
/// for 4 words, finishing one more for 8 sums, and a stay costs 300.
HWY_INLINE bool pays(const Product& product, int64_t side) {
  const int64_t words = product.strips * product.words;
  const int64_t sums = product.rows * product.columns;
  const int64_t bands = (product.rows + 2 * side - 1) / (2 * side);
  const int64_t blocks = (product.columns + 2 * side - 1) / (2 * side);
  return bands * (blocks * (4 * words + 8 * side) + words * side / 2 + 300) + sums / 8 <
         sums * words / 8;
}

}  // namespace sme

template <typename Plain>
struct SmeMath {
  static constexpr int kUnitVectors = sme::kVectors;

  template <const TileRows& Rows>
  static void multiply_whole(const Product& product) {
    if (product.vectors == sme::kVectors && product.starts == nullptr) {
      const int64_t side = sme::side();
      if (sme::pays(product, side) && sme::are_tiles_free()) {
        return sme::multiply<Plain>(product, side);
      }
    }
    multiply<Plain, Rows>(product);
  }
};

using FmopaMath = SmeMath<FloatMath>;
using SmopaMath = SmeMath<SdotMath>;

DUNNOCK_END_KERNELS
#endif
