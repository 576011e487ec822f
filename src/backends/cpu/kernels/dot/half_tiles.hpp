#pragma once

// Arm's matrix product in half precision, which is twice as fast as single from the Cortex-A55 on.
// A vector has 8 columns at one depth, and meets one lane of a row's vector, so that the pipes do
// nothing but multiply. Runs of products are summed in halves, and the runs' sums in floats, so
// that a long sum neither overflows nor stalls.

#include "backends/cpu/kernels/dot/half_lanes.hpp"
#include "backends/cpu/kernels/matrix_tiles.hpp"

namespace dunnock::cpu {
namespace {
struct FmlaHalfMath;
}  // namespace
}  // namespace dunnock::cpu
#if defined(__ARM_FEATURE_FP16_VECTOR_ARITHMETIC)
DUNNOCK_BEGIN_KERNELS

template <int Lane>
HWY_INLINE Halves multiply_add_lane(Halves sum, Halves weights, Halves values) {
#if defined(__clang__)
  return vfmaq_laneq_f16(sum, weights, values, Lane);
#else
  // GCC 12 makes two instructions of that, and would load so far ahead that the sums spill.
  asm volatile("fmla %0.8h, %1.8h, %2.h[%3]"
               : "+w"(sum)
               : "w"(weights), "x"(values), "i"(Lane)
               : "memory");
  return sum;
#endif
}

/// As finish_edge, for Finish::Half.
[[maybe_unused]] HWY_NOINLINE void finish_half_edge(const Halves* sums, int64_t vectors,
                                                    int64_t rows, int64_t columns,
                                                    const Results& given, int64_t row,
                                                    int64_t column) {
  const Results results = given;
  for (int64_t done = 0; done < columns; done += kHalvesInVector, ++sums) {
    DUNNOCK_AS_WRITTEN
    for (int64_t r = 0; r < rows; ++r) {
      Halves one[1][1] = {{sums[r * vectors]}};
      if (done + kHalvesInVector <= columns) {
        finish_halves(one, results, row + r, column + done);
      } else {
        finish_halves(one, results, row + r, column + done, PartVector{columns - done});
      }
    }
  }
}

/// Finishes rows of float sums that are in memory. A whole tile of them wouldn't fit in registers.
template <int Vectors>
HWY_NOINLINE void finish_float_rows(const Floats (*sums)[Vectors], int64_t rows, int64_t columns,
                                    const Results& given, int64_t row, int64_t column) {
  if (columns < Vectors * kLanes) {
    return finish_edge<false>(sums[0], Vectors, rows, columns, given, row, column);
  }
  const Results results = given;
  DUNNOCK_AS_WRITTEN
  for (int64_t r = 0; r < rows; ++r) {
    Floats one[1][Vectors];
    for_each_of<Vectors>([&](int v) DUNNOCK_INLINE { one[0][v] = sums[r][v]; });
    finish_tile<false>(one, results, row + r, column);
  }
}

/// Its `Vectors` are of halves.
template <typename Math, int Rows, int Vectors, int Panels>
struct HalfTile {
  static constexpr int kWidth = Vectors * Panels;
  static constexpr int64_t kRightStep = Vectors * kVectorBytes;
  /// Float results may be far larger than a half, so their runs are short.
  static constexpr int64_t kRunForFloats = 32;
  using Runs = Halves[Rows][kWidth];
  using Sums = Floats[Rows][2 * kWidth];
  using Left = const std::byte* [Rows];

  template <typename Step>
  static HWY_INLINE void for_each_run(const Step& step) {
    for_each_of<Rows * kWidth>([&](int i) DUNNOCK_INLINE { step(i / kWidth, i % kWidth); });
  }

  /// Adds the products of the rows' lanes from `Lane` up to `End`.
  template <int Lane, int End>
  static HWY_INLINE void add_lanes(Runs& runs, const Halves (&values)[Rows], const std::byte* right,
                                   int64_t panel_bytes) {
    Ints vectors[kWidth];
    load_right<Vectors, Panels>(vectors, right + Lane * kRightStep, panel_bytes);
    DUNNOCK_UNROLL
    for (int v = 0; v < kWidth; ++v) {
      const Halves weights = vreinterpretq_f16_s32(vectors[v].raw);
      DUNNOCK_UNROLL
      for (int r = 0; r < Rows; ++r) {
        runs[r][v] = multiply_add_lane<Lane>(runs[r][v], weights, values[r]);
      }
    }
    if constexpr (Lane + 1 < End) add_lanes<Lane + 1, End>(runs, values, right, panel_bytes);
  }

  /// Adds the products of the left's bytes from `offset` up to `end`, and moves `right` past them.
  static HWY_INLINE void add_products(Runs& runs, const Left& left, int64_t offset, int64_t end,
                                      const std::byte*& right, int64_t panel_bytes,
                                      Lookahead& ahead) {
    Halves values[Rows];
    DUNNOCK_AS_WRITTEN
    for (; offset + kVectorBytes <= end;
         offset += kVectorBytes, right += kHalvesInVector * kRightStep) {
      __builtin_prefetch(ahead.next, 0, 2);
      ahead.next += ahead.step;
      asm("" : "+r"(offset));  // Or the compiler makes a second pointer for each row.
      for_each_of<Rows>([&](int r) DUNNOCK_INLINE { values[r] = read_halves(left[r] + offset); });
      add_lanes<0, kHalvesInVector>(runs, values, right, panel_bytes);
    }
    DUNNOCK_AS_WRITTEN
    for (; offset < end; offset += 2, right += kRightStep) {
      asm("" : "+r"(offset));
      for_each_of<Rows>([&](int r) DUNNOCK_INLINE { values[r] = read_half(left[r] + offset); });
      add_lanes<0, 1>(runs, values, right, panel_bytes);
    }
  }

  static HWY_INLINE void move_to_floats(Runs& runs, Sums& sums) {
    // The float sums are kept in memory, which leaves the registers to the runs.
    asm volatile("" : "+m"(sums));
    for_each_run([&](int r, int v) DUNNOCK_INLINE {
      sums[r][2 * v] += lower_floats(runs[r][v]);
      sums[r][2 * v + 1] += upper_floats(runs[r][v]);
      runs[r][v] = splat_half(0);
    });
    asm volatile("" : "+m"(sums));
  }

  static HWY_NOINLINE void run(const Product& product, int64_t row, int64_t column,
                               const std::byte* right, Lookahead ahead) {
    const Results& results = product.results;
    Left left;
    DUNNOCK_UNROLL
    for (int r = 0; r < Rows; ++r) {
      left[r] = product.left + offset_of(product, row + r);
      asm("" : "+r"(left[r]));
    }
    const bool to_halves = results.finish == Finish::Half;
    const int64_t length = product.length;
    const int64_t most = to_halves ? kLongestHalfSum : kRunForFloats;
    const bool needs_floats = !to_halves || product.strips * length > most;

    Runs runs;
    Sums sums;
    if (needs_floats) {
      for_each_of<2 * kWidth>([&](int v) DUNNOCK_INLINE {
        const Floats first =
            to_halves ? splat(0) : hn::BitCast(kFloats, bias_at(results, column + v * kLanes));
        for_each_of<Rows>([&](int r) DUNNOCK_INLINE { sums[r][v] = first; });
      });
      asm volatile("" : "+m"(sums));
    }
    for_each_of<kWidth>([&](int v) DUNNOCK_INLINE {
      const Halves first =
          to_halves ? read_halves(results.half_bias + column + v * kHalvesInVector) : splat_half(0);
      for_each_of<Rows>([&](int r) DUNNOCK_INLINE { runs[r][v] = first; });
    });

    // A run is a piece of a strip, or as many whole ones as fit.
    const int64_t panel_bytes = 2 * product.strips * product.words * kRightStep;
    int64_t summed = 0;
    for (int64_t strip = 0; strip < product.strips; ++strip, right += length % 2 * kRightStep) {
      int64_t offset = product.strip_offsets[strip];
      for (const int64_t end = offset + 2 * length; offset < end; offset += 2 * most) {
        add_products(runs, left, offset, HWY_MIN(offset + 2 * most, end), right, panel_bytes,
                     ahead);
        summed += length;
        if (needs_floats && (summed + length > most || strip + 1 == product.strips)) {
          move_to_floats(runs, sums);
          summed = 0;
        }
      }
    }

    const int64_t columns = product.columns - column;
    if (!to_halves) return finish_float_rows(sums, Rows, columns, results, row, column);
    if (needs_floats) {
      for_each_run([&](int r, int v) DUNNOCK_INLINE {
        runs[r][v] = halves_of(sums[r][2 * v], sums[r][2 * v + 1]);
      });
    }
    // A tile of several panels is always whole.
    if (Panels > 1 || columns >= kWidth * kHalvesInVector) {
      return finish_halves(runs, results, row, column);
    }
    Halves spilled[Rows * kWidth];
    for_each_run([&](int r, int v) DUNNOCK_INLINE { spilled[r * kWidth + v] = runs[r][v]; });
    finish_half_edge(spilled, kWidth, Rows, columns, results, row, column);
  }
};

/// The loops around a tile count its width in vectors of sums, as floats.
template <int Rows, int Vectors, int Panels>
struct RegisterTile<FmlaHalfMath, Rows, Vectors, Panels>
    : HalfTile<FmlaHalfMath, Rows, Vectors / 2, Panels> {};

struct FmlaHalfMath {
  static constexpr bool kIsInteger = false;
  static constexpr int kColumnsInVector = kHalvesInVector;

  template <const TileRows& Rows>
  static void multiply_whole(const Product& product) {
    static_assert(Rows[4] == 0);
    if (product.vectors == 1) return multiply_panels<FmlaHalfMath, 2, Rows[1]>(product);
    if (product.vectors == 2) return multiply_panels<FmlaHalfMath, 4, Rows[2]>(product);
    multiply_panels<FmlaHalfMath, 6, Rows[3]>(product);
  }

  static constexpr auto narrow = narrow_to_halves;
};

DUNNOCK_END_KERNELS
#endif
