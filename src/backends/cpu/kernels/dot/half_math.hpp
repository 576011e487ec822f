#pragma once

// x86's products by float16 weights. AVX-512 FP16 has arithmetic in half precision. Without it, the
// weights still take half the memory and half the traffic.

#include "backends/cpu/kernels/matrix_tiles.hpp"

namespace dunnock::cpu {
namespace {
struct HalfMath;
struct HalfWeightsMath;
}  // namespace
}  // namespace dunnock::cpu
#if defined(__F16C__)
DUNNOCK_BEGIN_KERNELS

constexpr hn::Rebind<hwy::float16_t, FloatTag> kHalfLanes;

[[maybe_unused]] void narrow_to_halves(const float* from, void* to, int64_t count) {
  constexpr hn::Rebind<uint16_t, FloatTag> kBits;
  for_vectors(count, [&](int64_t index, auto access) DUNNOCK_INLINE {
    const auto halves = hn::DemoteTo(kHalfLanes, access.load(kFloats, from + index));
    access.store(hn::BitCast(kBits, halves), kBits, static_cast<uint16_t*>(to) + index);
  });
}

HWY_INLINE Floats add_neighbours(Floats low, Floats high) {
  return hn::ConcatEven(kFloats, high, low) + hn::ConcatOdd(kFloats, high, low);
}

/// Floats times halves, which are widened as they are loaded. A vector of the right has two depths
/// for each column, so it makes two vectors of floats, and those meet two floats of the left.
struct HalfWeightsMath {
  using Sum = Floats;
  static constexpr bool kIsInteger = false;
  static constexpr bool kOwnLoop = true;

  static HWY_INLINE Floats broadcast_pair(const std::byte* from) {
    double pair = 0;
    __builtin_memcpy(&pair, from, sizeof pair);
    return hn::BitCast(kFloats, hn::Set(hn::Repartition<double, FloatTag>(), pair));
  }

  template <int Rows, int Vectors, int Panels>
  static HWY_INLINE void accumulate(Floats (&sums)[Rows][Vectors * Panels],
                                    const std::byte* const (&left)[Rows], const Product& product,
                                    const std::byte* first_panel, Lookahead ahead) {
    static_assert(Vectors == 1);
    // Each sum takes two registers, so a tile that spans several panels goes in two passes.
    constexpr int kAtOnce = (Panels + 1) / 2;
    const int64_t panel_bytes = product.strips * product.words * kVectorBytes;
    DUNNOCK_AS_WRITTEN
    for (int first = 0; first < Panels; first += kAtOnce) {
      const std::byte* right = first_panel + first * panel_bytes;
      Floats pairs[Rows][2 * kAtOnce];
      DUNNOCK_UNROLL
      for (int i = 0; i < Rows * 2 * kAtOnce; ++i) pairs[i % Rows][i / Rows] = hn::Zero(kFloats);
      uint64_t fetched = 0;
      for (int64_t strip = 0; strip < product.strips; ++strip) {
        int64_t offset = product.strip_offsets[strip];
        DUNNOCK_AS_WRITTEN
        for (const int64_t end = offset + 8 * product.words; offset < end;
             offset += 8, right += kVectorBytes, fetched += ahead.step) {
          asm("" : "+r"(offset));  // Or the compiler makes a second pointer for each row.
          if constexpr (Panels == 1) __builtin_prefetch(ahead.next + fetched / 4, 0, 2);
          Floats weights[2 * kAtOnce];
          DUNNOCK_UNROLL
          for (int v = 0; v < 2 * kAtOnce; ++v) {
            const auto* from = reinterpret_cast<const hwy::float16_t*>(right + v / 2 * panel_bytes);
            weights[v] = hn::PromoteTo(kFloats, hn::LoadU(kHalfLanes, from + v % 2 * kLanes));
          }
          DUNNOCK_UNROLL
          for (int r = 0; r < Rows; ++r) {
            const Floats pair = broadcast_pair(left[r] + offset);
            DUNNOCK_UNROLL
            for (int v = 0; v < 2 * kAtOnce; ++v) {
              pairs[r][v] = hn::MulAdd(pair, weights[v], pairs[r][v]);
            }
          }
        }
      }
      DUNNOCK_UNROLL
      for (int i = 0; i < Rows * kAtOnce; ++i) {
        const Floats* two = &pairs[i % Rows][i / Rows * 2];
        sums[i % Rows][first + i / Rows] += add_neighbours(two[0], two[1]);
      }
    }
  }

  static constexpr auto narrow = narrow_to_halves;
};

#if defined(__AVX512VNNI__)

using Halves = __m512i;

/// In assembly, so that the compiler uses AVX-512 FP16 nowhere else, and it needs no target.
HWY_INLINE Halves multiply_add_halves(Halves sum, Ints left, Ints right) {
  asm("vfmadd231ph %2, %1, %0" : "+v"(sum) : "v"(left.raw), "v"(right.raw));
  return sum;
}

/// Of each two neighbours.
HWY_INLINE Floats widened_sums(Halves halves) {
  const hn::Half<IntTag> half;
  return add_neighbours(
      hn::PromoteTo(kFloats, hn::BitCast(kHalfLanes, hn::LowerHalf(half, Ints{halves}))),
      hn::PromoteTo(kFloats, hn::BitCast(kHalfLanes, hn::UpperHalf(half, Ints{halves}))));
}

/// A vector holds two halves for each column. Short runs of products are summed in halves,
/// and those sums in floats, so that a long sum neither overflows nor stalls.
struct HalfMath {
  using Sum = Floats;
  static constexpr bool kIsInteger = false;
  static constexpr bool kOwnLoop = true;
  /// Moving a sum to floats takes some 7 operations, which is a fifth of a run of this many words.
  static constexpr int64_t kRunBytes = 4 * 32;

  template <int Rows, int Vectors, int Panels>
  static HWY_INLINE void accumulate(Floats (&sums)[Rows][Vectors * Panels],
                                    const std::byte* const (&left)[Rows], const Product& product,
                                    const std::byte* right, Lookahead /*ahead*/) {
    constexpr int kWidth = Vectors * Panels;
    const int64_t panel_bytes = product.strips * product.words * Vectors * kVectorBytes;
    for (int64_t strip = 0; strip < product.strips; ++strip) {
      int64_t offset = product.strip_offsets[strip];
      for (const int64_t end = offset + 4 * product.words; offset < end;) {
        Halves runs[Rows][kWidth] = {};
        DUNNOCK_AS_WRITTEN
        for (const int64_t stop = HWY_MIN(offset + kRunBytes, end); offset < stop;
             offset += 4, right += Vectors * kVectorBytes) {
          Ints vectors[kWidth];
          load_right<Vectors, Panels>(vectors, right, panel_bytes);
          DUNNOCK_UNROLL
          for (int r = 0; r < Rows; ++r) {
            const Ints word = broadcast_word(left[r] + offset);
            DUNNOCK_UNROLL
            for (int v = 0; v < kWidth; ++v) {
              runs[r][v] = multiply_add_halves(runs[r][v], word, vectors[v]);
            }
          }
        }
        // The float sums are kept in memory, which leaves the registers to the runs.
        asm volatile("" : "+m"(sums));
        DUNNOCK_UNROLL
        for (int i = 0; i < Rows * kWidth; ++i) {
          sums[i / kWidth][i % kWidth] += widened_sums(runs[i / kWidth][i % kWidth]);
        }
        asm volatile("" : "+m"(sums));
      }
    }
  }

  static constexpr auto narrow = narrow_to_halves;
};

#endif

DUNNOCK_END_KERNELS
#endif
