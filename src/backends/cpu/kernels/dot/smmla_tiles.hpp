#pragma once

// Byte products with i8mm. smmla multiplies two rows of eight bytes by two columns of eight, so a
// vector of the right holds two columns, and the sums are kept as 2 x 2 blocks until the end.
//
// Joining two rows in a register takes an smmla's place in the pipes, which is one in seven. So
// where the rows meet several panels, they are staged in pairs first.

#include "backends/cpu/kernels/dot/integer_math.hpp"

namespace dunnock::cpu {
namespace {
struct SmmlaMath;
}
}  // namespace dunnock::cpu

#if defined(__ARM_FEATURE_MATMUL_INT8)
DUNNOCK_BEGIN_KERNELS

namespace smmla {

/// The bytes of a row that one instruction takes.
constexpr int64_t kStep = 8;

/// A tile's sums. An odd last row is paired with itself.
template <int Rows, int Vectors, int Panels = 1>
struct Blocks {
  static constexpr int kPairs = (Rows + 1) / 2;
  static constexpr int kWidth = Vectors * Panels;
  static constexpr int64_t kRightStep = 2 * Vectors * kVectorBytes;

  int32x4_t blocks[kPairs][2 * kWidth];

  /// Every row starts from the same sums.
  HWY_INLINE explicit Blocks(const Ints (&first)[kWidth]) {
    for_each_of<kPairs * kWidth>([&](int i) DUNNOCK_INLINE {
      const int64x2_t sums = vreinterpretq_s64_s32(first[i % kWidth].raw);
      blocks[i / kWidth][i % kWidth * 2] = vreinterpretq_s32_s64(vzip1q_s64(sums, sums));
      blocks[i / kWidth][i % kWidth * 2 + 1] = vreinterpretq_s32_s64(vzip2q_s64(sums, sums));
    });
  }

  /// Adds one step, for which pair_at(p) gives each pair of rows.
  template <typename Pairs>
  HWY_INLINE void add(const Pairs& pair_at, const std::byte* right, int64_t panel_bytes) {
    int8x16_t pairs[kPairs];
    for_each_of<kPairs>([&](int p) DUNNOCK_INLINE { pairs[p] = pair_at(p); });
    Ints columns[2 * kWidth];
    load_right<2 * Vectors, Panels>(columns, right, panel_bytes);
    for_each_of<2 * kWidth * kPairs>([&](int i) DUNNOCK_INLINE {
      // In assembly, or GCC starts the next step's loads too early, and the tile spills.
      asm volatile("smmla %0.4s, %1.16b, %2.16b"
                   : "+w"(blocks[i % kPairs][i / kPairs])
                   : "w"(pairs[i % kPairs]), "w"(columns[i / kPairs].raw));
    });
  }

  HWY_INLINE void to_rows(Ints (&sums)[Rows][kWidth]) const {
    for_each_of<Rows * kWidth>([&](int i) DUNNOCK_INLINE {
      const int r = i / kWidth;
      const int64x2_t low = vreinterpretq_s64_s32(blocks[r / 2][i % kWidth * 2]);
      const int64x2_t high = vreinterpretq_s64_s32(blocks[r / 2][i % kWidth * 2 + 1]);
      sums[r][i % kWidth] =
          Ints(vreinterpretq_s32_s64(r % 2 == 0 ? vzip1q_s64(low, high) : vzip2q_s64(low, high)));
    });
  }
};

HWY_INLINE const int8_t* as_bytes(const std::byte* from) {
  return reinterpret_cast<const int8_t*>(from);
}

/// Reads the rows where they are.
struct InPlaceMath : IntegerMath {
  static constexpr bool kHasZeroPoints = true;
  static constexpr bool kOwnLoop = true;

  template <int Rows, int Vectors, int Panels>
  static HWY_INLINE void accumulate(Ints (&sums)[Rows][Vectors * Panels],
                                    const std::byte* const (&left)[Rows], const Product& product,
                                    const std::byte* right, Lookahead ahead) {
    Blocks<Rows, Vectors, Panels> blocks(sums[0]);
    const int64_t panel_bytes = product.strips * product.words * Vectors * kVectorBytes;
    const int64_t ahead_step = (ahead.step + 1) / 2;
    for (int64_t strip = 0; strip < product.strips; ++strip) {
      int64_t offset = product.strip_offsets[strip];
      DUNNOCK_AS_WRITTEN
      for (const int64_t end = offset + 4 * product.words; offset < end;
           offset += kStep, right += blocks.kRightStep, ahead.next += ahead_step) {
        if constexpr (Panels == 1) __builtin_prefetch(ahead.next, 0, 2);
        const auto pair_at = [&](int p) DUNNOCK_INLINE {
          return vcombine_s8(vld1_s8(as_bytes(left[2 * p] + offset)),
                             vld1_s8(as_bytes(left[HWY_MIN(2 * p + 1, Rows - 1)] + offset)));
        };
        blocks.add(pair_at, right, panel_bytes);
      }
    }
    blocks.to_rows(sums);
  }
};

/// Writes a tile's rows a step at a time, with all their strips end to end.
template <int Rows>
HWY_INLINE void stage_tile(const Product& product, int64_t row, std::byte* to) {
  const std::byte* left[Rows];
  for_each_of<Rows>([&](int r)
                        DUNNOCK_INLINE { left[r] = product.left + offset_of(product, row + r); });
  const int64_t bytes = 4 * product.words;
  for (int64_t strip = 0; strip < product.strips; ++strip) {
    int64_t offset = product.strip_offsets[strip];
    DUNNOCK_AS_WRITTEN
    for (const int64_t end = offset + bytes; offset < end; offset += kStep, to += Rows * kStep) {
      asm("" : "+r"(offset));  // Or the compiler makes a second pointer for each row.
      uint64_t steps[Rows];
      for_each_of<Rows>(
          [&](int r) DUNNOCK_INLINE { __builtin_memcpy(&steps[r], left[r] + offset, kStep); });
      for_each_of<Rows>([&](int r)
                            DUNNOCK_INLINE { __builtin_memcpy(to + r * kStep, &steps[r], kStep); });
    }
  }
}

template <int Rows, int Vectors>
HWY_NOINLINE void run_staged(const Product& product, const std::byte* left, int64_t row,
                             int64_t column, const std::byte* right, Lookahead ahead) {
  Ints sums[Rows][Vectors];
  for_each_of<Vectors>(
      [&](int v) DUNNOCK_INLINE { sums[0][v] = bias_at(product.results, column + v * kLanes); });
  Blocks<Rows, Vectors> blocks(sums[0]);
  const auto add_step = [&]() DUNNOCK_INLINE {
    blocks.add([&](int p) DUNNOCK_INLINE { return vld1q_s8(as_bytes(left + 2 * kStep * p)); },
               right, 0);
    left += Rows * kStep;
    right += blocks.kRightStep;
  };
  const int64_t steps = product.strips * product.words / 2;
  DUNNOCK_AS_WRITTEN
  for (int64_t trips = steps / 2; trips > 0; --trips, ahead.next += ahead.step) {
    __builtin_prefetch(ahead.next, 0, 2);
    add_step();
    add_step();
  }
  if (steps % 2 == 1) add_step();
  blocks.to_rows(sums);
  RegisterTile<InPlaceMath, Rows, Vectors, 1>::finish(sums, product, row, column);
}

/// Each block of so many rows reads all the panels, which then takes 4/3 of a byte a cycle. Half as
/// many are staged where the rows are too long for that. Every tile's rows divide both.
constexpr int64_t kBlockRows = 48;

template <int Rows, int Vectors>
HWY_NOINLINE void multiply_staged(const Product& product) {
  constexpr int64_t kColumns = Vectors * kLanes;
  alignas(64) std::byte staged[kStagedBytes];
  const int64_t row_bytes = 4 * product.strips * product.words;
  const int64_t panel_bytes = row_bytes * kColumns;
  const int64_t most = kBlockRows * row_bytes <= kStagedBytes ? kBlockRows : kBlockRows / 2;
  for (int64_t first = 0; first < product.rows;) {
    const int64_t tiles = HWY_MIN(product.rows - first, most) / Rows;
    // The rows that don't fill a tile go with the last block, from where they are.
    const int64_t whole = first + tiles * Rows;
    const int64_t end = product.rows - whole < Rows ? product.rows : whole;
    for (int64_t row = first; row < whole; row += Rows) {
      stage_tile<Rows>(product, row, staged + (row - first) * row_bytes);
    }
    // The tiles share out the fetching of the next panel.
    const int64_t step = (4 * Vectors * kVectorBytes + tiles - 1) / tiles;
    const std::byte* right = product.right;
    for (int64_t column = 0; column < product.columns; column += kColumns, right += panel_bytes) {
      Lookahead ahead{right + panel_bytes, step};
      int64_t row = first;
      for (; row < whole; row += Rows, ahead.next += step * (row_bytes / 16)) {
        run_staged<Rows, Vectors>(product, staged + (row - first) * row_bytes, row, column, right,
                                  ahead);
      }
      while (row < end) {
        row += run_tallest<InPlaceMath, Vectors, Rows>(product, end - row, row, column, right,
                                                       {right});
      }
    }
    first = end;
  }
}

}  // namespace smmla

struct SmmlaMath {
  template <const TileRows& Rows>
  static void multiply_whole(const Product& product) {
    // Staging a row is estimated to cost what two panels save.
    if (product.rows >= Rows[product.vectors] && product.columns > 2 * product.vectors * kLanes &&
        smmla::kBlockRows / 2 * 4 * product.strips * product.words <= kStagedBytes) {
      if (product.vectors == 2) return smmla::multiply_staged<Rows[2], 2>(product);
      if (product.vectors == 3) return smmla::multiply_staged<Rows[3], 3>(product);
    }
    multiply<smmla::InPlaceMath, Rows>(product);
  }
};

DUNNOCK_END_KERNELS
#endif
