#pragma once

// How a tile of many staged rows meets one span of unpacked codes. `TileTotals` takes the tile's
// float sums from memory, adds spans to them, and has them back there after `store`.

#include "backends/cpu/kernels/dot/packed_math.hpp"

DUNNOCK_BEGIN_KERNELS

/// What follows a tile's bytes, for each of its rows.
struct SpanTerms {
  float scale;
  float offset;
};

/// A span's sums, less the usual zero point, in the left's own units.
template <typename Partial>
HWY_INLINE Floats real_sum(Partial sums, const SpanTerms& terms) {
  const Floats sum = hn::ConvertTo(kFloats, SpanMath::total(sums));
  return hn::MulAdd(sum, splat(terms.scale), splat(terms.offset));
}

constexpr int kTileVectors = SpanMath::kVectors;
using RowSums = Floats[kTileVectors];

#if defined(__ARM_FEATURE_MATMUL_INT8)
/// smmla multiplies two rows of eight bytes by two columns of eight, so a tile's rows are staged in
/// pairs, and its codes are unpacked in pairs of columns.
constexpr bool kPairsRows = true;
#else
constexpr bool kPairsRows = false;
#endif

/// One plane of one span, for a tile's columns.
struct UnpackedPlane {
  Ints codes[kSpanSteps][kTileVectors];
  Floats scales[kPairsRows ? 2 : 1][kTileVectors];

  /// Writes one vector of columns, for which codes_at(step) gives the codes.
  template <typename Codes>
  HWY_INLINE void write(int vector, Floats scale, const Codes& codes_at) {
#if defined(__ARM_FEATURE_MATMUL_INT8)
    scales[0][vector] = hn::ConcatLowerLower(kFloats, scale, scale);
    scales[1][vector] = hn::ConcatUpperUpper(kFloats, scale, scale);
    for_each_of<kSpanSteps / 2>([&](int pair) DUNNOCK_INLINE {
      const Ints first = codes_at(2 * pair);
      const Ints second = codes_at(2 * pair + 1);
      codes[2 * pair][vector] = hn::InterleaveLower(kInts, first, second);
      codes[2 * pair + 1][vector] = hn::InterleaveUpper(kInts, first, second);
    });
#else
    scales[0][vector] = scale;
    for_each_of<kSpanSteps>([&](int step) DUNNOCK_INLINE { codes[step][vector] = codes_at(step); });
#endif
  }
};

#if defined(__ARM_FEATURE_DOTPROD)
/// Both operands are signed, so codes lose the usual zero point as they are unpacked, and a sum
/// needs no offset.
constexpr bool kCentresCodes = true;

/// Of 32 registers, 4 x 4 hold the floats, 4 x 2 the span's bytes, 4 one vector's integers and 2
/// the rows' scales.
/// With smmla, the two vectors for two rows are instead the 2 x 2 blocks for two pairs of columns.
template <int Rows, typename Partial>
class TileTotals {
 public:
  HWY_INLINE explicit TileTotals(RowSums* totals) : totals_(totals) { turn(totals, held_); }
  HWY_INLINE void store() { turn(held_, totals_); }

  HWY_INLINE void add(const std::byte* bytes, const SpanTerms* terms, const UnpackedPlane& plane) {
    Ints left[2 * Rows];
    for_each_of<2 * Rows>([&](int i) DUNNOCK_INLINE { left[i] = load_words(bytes + 16 * i); });
    Floats scales[Rows / 2];
    for_each_of<Rows / 2>([&](int pair) DUNNOCK_INLINE {
      const Floats two = hn::LoadU(kFloats, &terms[2 * pair].scale);
      scales[pair] = kPairsRows ? hn::DupEven(two) : two;
    });
    for_each_of<kTileVectors>([&](int v) DUNNOCK_INLINE {
      Ints sums[Rows];
      for_each_of<Rows>([&](int r) DUNNOCK_INLINE { sums[r] = hn::Zero(kInts); });
      add_steps<0>(sums, left, plane, v);
      for_each_of<Rows>([&](int r) DUNNOCK_INLINE {
        const Floats two = scales[r / 2];
        const Floats scale = kPairsRows   ? two
                             : r % 2 == 0 ? hn::Broadcast<0>(two)
                                          : hn::Broadcast<2>(two);
        held_[r][v] = hn::MulAdd(hn::ConvertTo(kFloats, sums[r]) * scale,
                                 plane.scales[kPairsRows ? r % 2 : 0][v], held_[r][v]);
        asm volatile("" : "+w"(held_[r][v].raw));
      });
    });
  }

 private:
  /// In assembly, or a compiler works on several vectors at once, and runs out of registers.
  template <int Step>
  static HWY_INLINE void add_steps(Ints (&sums)[Rows], const Ints (&left)[2 * Rows],
                                   const UnpackedPlane& plane, int vector) {
    const Ints codes = plane.codes[Step][vector];
    DUNNOCK_UNROLL
    for (int r = 0; r < Rows; r += kPairsRows ? 2 : 1) {
      if constexpr (kPairsRows) {
        asm volatile("smmla %0.4s, %1.16b, %2.16b"
                     : "+w"(sums[r + Step % 2].raw)
                     : "w"(left[2 * r + Step / 2].raw), "w"(codes.raw));
      } else {
        asm volatile("sdot %0.4s, %1.16b, %2.4b[%3]"
                     : "+w"(sums[r].raw)
                     : "w"(codes.raw), "w"(left[2 * r + Step / 4].raw), "i"(Step % 4));
      }
    }
    if constexpr (Step + 1 < kSpanSteps) add_steps<Step + 1>(sums, left, plane, vector);
  }

  /// From rows to blocks, or back.
  static HWY_INLINE void turn(const RowSums* from, RowSums* to) {
    for_each_of<Rows / 2 * kTileVectors>([&](int i) DUNNOCK_INLINE {
      const int r = i / kTileVectors * 2;
      const int v = i % kTileVectors;
      const Floats first = from[r][v];
      const Floats second = from[r + 1][v];
      to[r][v] = kPairsRows ? hn::ConcatLowerLower(kFloats, second, first) : first;
      to[r + 1][v] = kPairsRows ? hn::ConcatUpperUpper(kFloats, second, first) : second;
    });
  }

  RowSums* totals_;
  RowSums held_[Rows];
};

#else
constexpr bool kCentresCodes = false;

/// The floats stay in memory, as the integers take all the registers.
template <int Rows, typename Partial>
struct TileTotals {
  RowSums* totals;

  HWY_INLINE void store() {}

  HWY_INLINE void add(const std::byte* bytes, const SpanTerms* terms, const UnpackedPlane& plane) {
    Partial sums[Rows][kTileVectors];
    sum_steps(sums, bytes, [&](int step, int v) DUNNOCK_INLINE { return plane.codes[step][v]; });
    RowSums scales;
    DUNNOCK_UNROLL
    for (int v = 0; v < kTileVectors; ++v) scales[v] = plane.scales[0][v];
    DUNNOCK_UNROLL
    for (int r = 0; r < Rows; ++r) {
      RowSums reals;
      DUNNOCK_UNROLL
      for (int v = 0; v < kTileVectors; ++v) reals[v] = real_sum(sums[r][v], terms[r]);
      DUNNOCK_UNROLL
      for (int v = 0; v < kTileVectors; ++v) {
        totals[r][v] = hn::MulAdd(reals[v], scales[v], totals[r][v]);
      }
    }
  }
};
#endif

DUNNOCK_END_KERNELS
