#pragma once

// F(4,3) mixes the pixels of a tile, and leaves each output with rounding errors from them all.
// This judges from their energies, or sums of squares, whether that matters.

#include "backends/cpu/kernels/lanes.hpp"
#include "backends/cpu/kernels/winograd.hpp"

DUNNOCK_BEGIN_KERNELS

using QuadTag = hn::FixedTag<float, 4>;
using Quad = hn::Vec<QuadTag>;
constexpr QuadTag kQuad;

template <int Count>
HWY_INLINE void add_squares(const Floats (&values)[Count], Floats& sum) {
  Floats squares = values[0] * values[0];
  DUNNOCK_UNROLL
  for (int i = 1; i < Count; ++i) squares = hn::MulAdd(values[i], values[i], squares);
  sum = sum + squares;
  // Or the compiler puts this off, and spills the values.
#if HWY_ARCH_ARM_A64
  asm volatile("" : "+w"(sum.raw));
#elif HWY_TARGET != HWY_EMU128
  asm volatile("" : "+v"(sum.raw));
#endif
}

template <typename Tag>
HWY_INLINE Quad sum_of_quads(Tag, hn::Vec<Tag> vector) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    return vector;
  } else {
    constexpr hn::Half<Tag> kHalf;
    return sum_of_quads(kHalf, hn::LowerHalf(kHalf, vector) + hn::UpperHalf(kHalf, vector));
  }
}

/// The sum of each vector's lanes.
HWY_INLINE Quad sums_of(const Floats (&vectors)[4]) {
  constexpr hn::Repartition<uint64_t, FloatTag> kPairs;
  const auto pairs = [&](Floats a, Floats b) DUNNOCK_INLINE {
    return hn::BitCast(kPairs,
                       hn::InterleaveLower(kFloats, a, b) + hn::InterleaveUpper(kFloats, a, b));
  };
  const auto first = pairs(vectors[0], vectors[1]);
  const auto second = pairs(vectors[2], vectors[3]);
  return sum_of_quads(kFloats,
                      hn::BitCast(kFloats, hn::InterleaveLower(kPairs, first, second)) +
                          hn::BitCast(kFloats, hn::InterleaveUpper(kPairs, first, second)));
}

/// Leaves each pixel's energy spread over the lanes of its sum.
template <int Count>
HWY_INLINE void measure(const void* const* pixels, int64_t channels, Floats (&sums)[Count]) {
  DUNNOCK_UNROLL
  for (int i = 0; i < Count; ++i) sums[i] = splat(0);
  cover<kLanes>(channels, [&](int64_t channel) DUNNOCK_INLINE {
    DUNNOCK_UNROLL
    for (int i = 0; i < Count; ++i) {
      const Floats x = hn::LoadU(kFloats, static_cast<const float*>(pixels[i]) + channel);
      sums[i] = hn::MulAdd(x, x, sums[i]);
    }
  });
}

HWY_INLINE uint32_t bits_of(hn::Mask<QuadTag> mask) {
  uint8_t bytes[8] = {};
  hn::StoreMaskBits(kQuad, mask, bytes);
  return bytes[0];
}

/// For a tile of F(4,3) whose windows should each have the `least` energy, or none.
[[maybe_unused]] HWY_NOINLINE uint32_t judge_windows(const WinogradInput& tile, Quad least) {
  Quad thirds[6];  // Of the windows of a row of outputs.
  DUNNOCK_UNROLL
  for (int y = 0; y < 6; ++y) {
    Floats row[6];
    measure(tile.pixels + 6 * y, tile.channels, row);
    const Floats left = row[1] + row[2];
    const Floats right = row[3] + row[4];
    thirds[y] = sums_of({row[0] + left, left + row[3], row[2] + right, right + row[5]});
  }
  uint32_t blanks = 0;
  uint32_t faint = 0;
  DUNNOCK_UNROLL
  for (int y = 0; y < 4; ++y) {
    const Quad windows = thirds[y] + thirds[y + 1] + thirds[y + 2];
    blanks |= bits_of(windows == hn::Zero(kQuad)) << 4 * y;
    faint |= bits_of(windows < least) << 4 * y;
  }
  const uint32_t inside = ((1U << tile.columns) - 1) * 0x1111 & ((1U << 4 * tile.rows) - 1);
  return (faint & ~blanks & inside) != 0 ? kDirectTile : blanks & inside;
}

/// As WinogradKernel::transform_input, where `squares` are the whole tile's.
template <int Size>
HWY_INLINE uint32_t judge(const WinogradInput& tile, Floats squares) {
  // An output of F(2,3) is made of its own window alone, but would have NaN for an infinity.
  if constexpr (Size == 2)
    return hn::AllTrue(kFloats, squares < splat(kInfinity)) ? 0 : kDirectTile;
  const Quad energy = hn::SumOfLanes(kQuad, sum_of_quads(kFloats, squares));
  if (!(hn::GetLane(energy) < kInfinity)) return kDirectTile;
  const Quad least = energy * hn::Set(kQuad, 1 / kMostEnergyRatio);

  // Every window has one of four pixels, which mostly settle it. At an edge, these avoid the
  // padding.
  const int64_t top = tile.rows == 1 ? 1 : 2;
  const int64_t left = tile.columns == 1 ? 1 : 2;
  const int64_t down = tile.rows == 4 ? 6 : 0;
  const int64_t across = tile.columns == 4 ? 1 : 0;
  const void* const* first = tile.pixels + top * 6 + left;
  const void* const middle[4] = {first[0], first[across], first[down], first[down + across]};
  Floats sums[4];
  measure(middle, tile.channels, sums);
  if (hn::AllTrue(kQuad, least <= sums_of(sums))) return 0;
  return hn::GetLane(energy) < kLeastEnergy ? kDirectTile : judge_windows(tile, least);
}

DUNNOCK_END_KERNELS
