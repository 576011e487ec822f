#pragma once

// Byte products on AMX. Its eight tiles each have 16 rows of up to 64 bytes: four hold a block of
// 32 x 32 sums, two the left and two the right. The panels of `vpdpbusd` are already in the order
// of its right tiles, so one packing serves both, and a product that is too thin for AMX is left to
// that instruction.

#include "backends/cpu/kernels/dot/integer_math.hpp"

namespace dunnock::cpu {
namespace {
struct AmxByteMath;
}
}  // namespace dunnock::cpu

#if defined(__AVX512VNNI__)
DUNNOCK_BEGIN_KERNELS

namespace amx {

constexpr int64_t kSide = 16;

/// While it lives, this thread's tiles take `words` words of depth at a time.
class Configuration {
 public:
  HWY_INLINE explicit Configuration(int64_t words) {
    struct alignas(64) {
      uint8_t palette[16];
      uint16_t bytes[16];
      uint8_t rows[16];
    } tiles{{1}, {}, {}};
    for (int tile = 0; tile < 8; ++tile) {
      tiles.bytes[tile] = tile == 4 || tile == 5 ? 4 * words : 4 * kSide;
      tiles.rows[tile] = tile >= 6 ? words : kSide;
    }
    asm volatile("ldtilecfg %0" : : "m"(tiles));
  }
  Configuration(const Configuration&) = delete;
  Configuration& operator=(const Configuration&) = delete;
  /// Tiles that are in use cost 8 KiB at each switch of threads, and keep a core from deep sleep.
  HWY_INLINE ~Configuration() { asm volatile("tilerelease"); }
};

/// The left passes through the first-level cache, and the right should stay there.
template <int Tile>
HWY_INLINE void load(const std::byte* from, int64_t stride) {
  if constexpr (Tile < 6) {
    asm volatile("tileloaddt1 (%0,%1,1), %%tmm%c2"
                 :
                 : "r"(from), "r"(stride), "i"(Tile)
                 : "memory");
  } else {
    asm volatile("tileloadd (%0,%1,1), %%tmm%c2" : : "r"(from), "r"(stride), "i"(Tile) : "memory");
  }
}

template <int Tile>
HWY_INLINE void store(void* to, int64_t stride) {
  asm volatile("tilestored %%tmm%c2, (%0,%1,1)" : : "r"(to), "r"(stride), "i"(Tile) : "memory");
}

template <int Row, int Column>
HWY_INLINE void add_products() {
  asm volatile("tdpbusd %%tmm%c2, %%tmm%c1, %%tmm%c0"
               :
               : "i"(2 * Row + Column), "i"(4 + Row), "i"(6 + Column));
}

/// The most words, up to a tile's, that go exactly into a strip, so that nothing past it is read.
HWY_INLINE int64_t words_in_step(int64_t words) {
  int64_t step = kSide;
  while (words % step != 0) --step;
  return step;
}

/// Up to 32 of the left's rows. A tile's rows are evenly spaced, so where an image's row ends, some
/// are of pixels between the real ones, and are dropped.
struct RowBlock {
  int64_t first = 0;
  int64_t count = 0;
  int tiles = 0;
  const std::byte* starts[2] = {};
  /// Which of the tiles' rows each one is.
  uint8_t places[2 * kSide] = {};
};

HWY_INLINE RowBlock rows_from(const Product& product, int64_t first, int64_t stride) {
  const int64_t last_start = offset_of(product, product.rows - 1) - (kSide - 1) * stride;
  RowBlock block{first};
  for (int64_t row = first; block.tiles < 2 && row < product.rows; ++block.tiles) {
    // The last tile starts early, so as not to pass the last row.
    int64_t start = offset_of(product, row);
    if (start > last_start) start -= (start - last_start + stride - 1) / stride * stride;
    block.starts[block.tiles] = product.left + start;
    for (int64_t place = 0; place < kSide && row < product.rows; ++place) {
      if (offset_of(product, row) != start + place * stride) continue;
      block.places[block.count++] = block.tiles * kSide + place;
      ++row;
    }
  }
  return block;
}

struct SumBlock {
  alignas(64) int32_t sums[2 * kSide][2 * kSide];
};

template <int Rows, int Vectors>
HWY_INLINE void finish_rows(const Product& product, const SumBlock& block, const RowBlock& rows,
                            int64_t first, int64_t column) {
  using Tile = RegisterTile<VnniByteMath, Rows, Vectors, 1>;
  Ints sums[Rows][Vectors];
  DUNNOCK_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    const Ints start = bias_at(product.results, column + v * kSide);
    DUNNOCK_UNROLL
    for (int r = 0; r < Rows; ++r) {
      sums[r][v] = start + hn::Load(kInts, &block.sums[rows.places[first + r]][v * kSide]);
    }
  }
  Tile::finish(sums, product, rows.first + first, column);
}

template <int Vectors>
HWY_NOINLINE void finish_block(const Product& product, const SumBlock& block, const RowBlock& rows,
                               int64_t column) {
  constexpr int kRows = 8;
  if (rows.count >= kRows) {
    return cover<kRows>(rows.count, [&](int64_t first) DUNNOCK_INLINE {
      finish_rows<kRows, Vectors>(product, block, rows, first, column);
    });
  }
  DUNNOCK_AS_WRITTEN
  for (int64_t row = 0; row < rows.count; ++row) {
    finish_rows<1, Vectors>(product, block, rows, row, column);
  }
}

/// Sums one block in the tiles. It fetches a share of the next columns as it goes.
template <bool Tall, bool Wide>
HWY_INLINE void sum_block(const Product& product, const RowBlock& rows, int64_t stride,
                          const std::byte* const (&columns)[2], int64_t step, Lookahead& ahead) {
  const int64_t pitch = product.vectors * kVectorBytes;
  asm volatile("tilezero %tmm0; tilezero %tmm1; tilezero %tmm2; tilezero %tmm3");
  int64_t right = 0;
  for (int64_t strip = 0; strip < product.strips; ++strip) {
    int64_t left = product.strip_offsets[strip];
    for (const int64_t end = left + 4 * product.words; left < end;
         left += 4 * step, right += step * pitch) {
      load<4>(rows.starts[0] + left, stride);
      load<6>(columns[0] + right, pitch);
      add_products<0, 0>();
      if constexpr (Wide) {
        load<7>(columns[1] + right, pitch);
        add_products<0, 1>();
      }
      if constexpr (Tall) {
        load<5>(rows.starts[1] + left, stride);
        add_products<1, 0>();
        if constexpr (Wide) add_products<1, 1>();
      }
      DUNNOCK_AS_WRITTEN
      for (int64_t line = 0; line < ahead.step; ++line, ahead.next += kVectorBytes) {
        __builtin_prefetch(ahead.next, 0, 2);
      }
    }
  }
}

HWY_NOINLINE void multiply(const Product& product, int64_t step) {
  // The blocks of rows that are found at a time, and then meet every column.
  constexpr int kBlocks = 8;
  constexpr int64_t kSumStride = 2 * kVectorBytes;
  const int64_t stride = offset_of(product, 1) - offset_of(product, 0);
  const int64_t panel_bytes = product.strips * product.words * product.vectors * kVectorBytes;
  const Configuration configuration(step);
  SumBlock sums;
  for (int64_t first_row = 0; first_row < product.rows;) {
    RowBlock blocks[kBlocks];
    int count = 0;
    for (; count < kBlocks && first_row < product.rows; first_row += blocks[count++].count) {
      blocks[count] = rows_from(product, first_row, stride);
    }
    // A block is finished once the next has been started, so the two kinds of unit work at once.
    const RowBlock* pending = nullptr;
    int64_t pending_column = 0;
    const auto finish_pending = [&]() DUNNOCK_INLINE {
      if (pending == nullptr) return;
      (product.columns - pending_column > kSide
           ? finish_block<2>
           : finish_block<1>)(product, sums, *pending, pending_column);
    };
    // All the steps of one panel together fetch the next, a few lines each.
    Lookahead ahead{product.right + panel_bytes, (2 * step + count - 1) / count};
    for (int64_t column = 0; column < product.columns; column += 2 * kSide) {
      const auto vector_at = [&](int64_t index) DUNNOCK_INLINE {
        return product.right + index / product.vectors * panel_bytes +
               index % product.vectors * kVectorBytes;
      };
      const bool is_wide = product.columns - column > kSide;
      const std::byte* const columns[2] = {vector_at(column / kSide),
                                           vector_at(column / kSide + 1)};
      ahead.next = product.right + panel_bytes + column / kSide * (panel_bytes / product.vectors);
      for (const RowBlock* rows = blocks; rows != blocks + count; ++rows) {
        if (rows->tiles == 2) {
          is_wide ? sum_block<true, true>(product, *rows, stride, columns, step, ahead)
                  : sum_block<true, false>(product, *rows, stride, columns, step, ahead);
        } else {
          is_wide ? sum_block<false, true>(product, *rows, stride, columns, step, ahead)
                  : sum_block<false, false>(product, *rows, stride, columns, step, ahead);
        }
        finish_pending();
        store<0>(&sums.sums[0][0], kSumStride);
        if (is_wide) store<1>(&sums.sums[0][kSide], kSumStride);
        if (rows->tiles == 2) store<2>(&sums.sums[kSide][0], kSumStride);
        if (rows->tiles == 2 && is_wide) store<3>(&sums.sums[kSide][kSide], kSumStride);
        pending = rows;
        pending_column = column;
      }
    }
    finish_pending();
  }
}

}  // namespace amx

struct AmxByteMath {
  template <const TileRows& Rows>
  static void multiply_whole(const Product& product) {
    if (product.rows >= amx::kSide) {
      // In cycles for 16 x 16 sums: vpdpbusd takes 8 a word. AMX takes some 48 a step, with its
      // loads, 40 to store them, and 300 for the whole product to set up. Those are empirical.
      const int64_t step = amx::words_in_step(product.words);
      const int64_t words = product.strips * product.words;
      const int64_t tiles = product.rows / amx::kSide * (product.columns / amx::kSide);
      if (tiles * (8 * words - 48 * (words / step) - 40) > 300) return amx::multiply(product, step);
    }
    multiply<VnniByteMath, Rows>(product);
  }
};

DUNNOCK_END_KERNELS
#endif
