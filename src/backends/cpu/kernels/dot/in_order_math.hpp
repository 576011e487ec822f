#pragma once

// The tallest tiles again, scheduled for the in-order Cortex-A53 and A55. Those load 64 bits a
// cycle, and a whole vector's load holds up the multiplies for two. So each vector comes in halves,
// a word before it is needed: `ldr d` loads the low half, `ldr x` the high, and `ins` joins them.
//
//   A55   | multiply, ldr x | multiply, ldr d | multiply, ins |           each | | is a cycle
//   A53   | ldr d, ins | multiply, ldr x | multiply | multiply |
//
// The A55 issues any of the three beside a multiply. The A53 does so only for `ldr x`, and can't
// load a vector four cycles after a multiply, so there it is always four cycles after a gap.
//
// The panels and the order of the sums are those of the plain kernels, and so are the results.

#include <utility>

#include "backends/cpu/kernels/dot/float_math.hpp"
#include "backends/cpu/kernels/dot/integer_math.hpp"

#if HWY_ARCH_ARM_A64
DUNNOCK_BEGIN_KERNELS

/// Four words of a tile, as assembly that keeps its order. A vector of the left has two words of
/// one row and then two of the next, so that there is room for two sets of them.
template <typename Plain, Feature Core, int Rows, int Vectors>
struct InOrderTrip {
  static constexpr int kPairs = Rows / 2;
  static constexpr int kMultiplies = Rows * Vectors;
  static constexpr int64_t kRightStep = Vectors * kVectorBytes;

  typename Plain::Sum (&sums)[Rows][Vectors];
  const std::byte* const (&left)[Rows];
  /// Of this trip's third word and its first, and of the first word of the next trip.
  int64_t left_offsets[2] = {};
  const std::byte* rights[2] = {};

  int32x4_t words[2][kPairs] = {};
  int32x4_t vectors[2][Vectors] = {};
  uint64_t highs[2] = {};

  /// Each word loads the right's next vectors, and then half of the left's next.
  static constexpr int loads_of(int word) { return Vectors + (kPairs + 1 - word % 2) / 2; }
  static constexpr int pair_of(int word, int load) {
    return load - Vectors + word % 2 * (loads_of(0) - Vectors);
  }

  template <int Word, int Load>
  HWY_INLINE int32x4_t& loaded() {
    if constexpr (Load < Vectors) {
      return vectors[(Word + 1) % 2][Load];
    } else {
      return words[(Word / 2 + 1) % 2][pair_of(Word, Load)];
    }
  }

  template <int Word, int Load, bool High>
  HWY_INLINE void load_half() {
    const std::byte* base = rights[Word / 3];
    int64_t offset = (Word + 1) % 4 * kRightStep + Load * kVectorBytes + (High ? 8 : 0);
    if constexpr (Load >= Vectors) {
      base = left[2 * pair_of(Word, Load) + (High ? 1 : 0)];
      offset = left_offsets[Word / 2];
    }
    if constexpr (High) {
      asm volatile("ldr %0, [%1, %2]" : "=r"(highs[Load % 2]) : "r"(base), "ri"(offset));
    } else {
      asm volatile("ldr %d0, [%1, %2]" : "=w"(loaded<Word, Load>()) : "r"(base), "ri"(offset));
    }
  }

  template <int Word, int Load>
  HWY_INLINE void join() {
    asm volatile("ins %0.d[1], %1" : "+w"(loaded<Word, Load>()) : "r"(highs[Load % 2]));
  }

  template <int Word, int Index>
  HWY_INLINE void multiply() {
    constexpr int kRow = Index / Vectors;
    constexpr int kLane = kRow % 2 * 2 + Word % 2;
    auto& sum = sums[kRow][Index % Vectors].raw;
    const int32x4_t vector = vectors[Word % 2][Index % Vectors];
    const int32x4_t pair = words[Word / 2][kRow / 2];
    if constexpr (Plain::kIsInteger) {
      asm volatile("sdot %0.4s, %1.16b, %2.4b[%3]"
                   : "+w"(sum)
                   : "w"(vector), "w"(pair), "i"(kLane));
    } else {
      asm volatile("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(sum) : "w"(vector), "w"(pair), "i"(kLane));
    }
  }

  /// One multiply, and what goes beside it.
  template <int Word, int Index>
  HWY_INLINE void issue() {
    constexpr int kLoads = loads_of(Word);
    static_assert(3 * (kLoads + 1) <= kMultiplies);
    constexpr int kLoad = Index / 3;
    constexpr bool kStarts = Index % 3 == 0 && kLoad < kLoads;
    if constexpr (Core == Feature::CortexA53) {
      if constexpr (kStarts) load_half<Word, kLoad, false>();
      if constexpr (kStarts && kLoad > 0) join<Word, kLoad - 1>();
      if constexpr (Index == kMultiplies - 3) join<Word, kLoads - 1>();
      multiply<Word, Index>();
      if constexpr (kStarts) load_half<Word, kLoad, true>();
    } else {
      multiply<Word, Index>();
      if constexpr (kStarts) load_half<Word, kLoad, true>();
      if constexpr (Index % 3 == 1 && kLoad < kLoads) load_half<Word, kLoad, false>();
      if constexpr (Index % 3 == 2 && kLoad > 0 && kLoad <= kLoads) join<Word, kLoad - 1>();
    }
  }

  template <int... Index>
  HWY_INLINE void run(std::integer_sequence<int, Index...> /*multiplies*/) {
    (issue<Index / kMultiplies, Index % kMultiplies>(), ...);
  }

  /// Adds the words of one strip while there are four, and moves `offset` and `right` past them.
  HWY_INLINE void add(int64_t& offset, int64_t end, const std::byte*& right, Lookahead& ahead) {
    if (offset + 16 > end) return;
    for_each_of<kPairs>([&](int p) DUNNOCK_INLINE {
      const auto half = [&](int r) DUNNOCK_INLINE {
        return vld1_s8(reinterpret_cast<const int8_t*>(left[r] + offset));
      };
      words[0][p] = vreinterpretq_s32_s8(vcombine_s8(half(2 * p), half(2 * p + 1)));
    });
    for_each_of<Vectors>(
        [&](int v) DUNNOCK_INLINE { vectors[0][v] = load_words(right + v * kVectorBytes).raw; });
    DUNNOCK_AS_WRITTEN
    for (const int64_t last = end - 16; offset <= last; offset += 16, right += 4 * kRightStep) {
      __builtin_prefetch(ahead.next, 0, 2);
      ahead.next += ahead.step;
      // The strip's last words have none after them, and load their own again.
      const int64_t onward = offset + 16 <= last ? 16 : 0;
      left_offsets[0] = offset + 8;
      left_offsets[1] = offset + onward;
      rights[0] = right;
      rights[1] = right + onward * (kRightStep / 4);
      run(std::make_integer_sequence<int, 4 * kMultiplies>());
    }
  }
};

template <typename Plain, Feature Core>
struct InOrderMath : Plain {
  static constexpr bool kOwnLoop = true;

  template <int Rows, int Vectors, int Panels>
  static HWY_INLINE void accumulate(typename Plain::Sum (&sums)[Rows][Vectors],
                                    const std::byte* const (&left)[Rows], const Product& product,
                                    const std::byte* right, Lookahead ahead) {
    for (int64_t strip = 0; strip < product.strips; ++strip) {
      int64_t offset = product.strip_offsets[strip];
      const int64_t end = offset + 4 * product.words;
      InOrderTrip<Plain, Core, Rows, Vectors>{sums, left}.add(offset, end, right, ahead);
      DUNNOCK_AS_WRITTEN
      for (; offset < end; offset += 4, right += Vectors * kVectorBytes) {
        RegisterTile<Plain, Rows, Vectors, 1>::add_word(sums, left, offset, right, 0);
      }
    }
  }
};

/// Such a tile has too few multiplies to hide its loads behind, and is the plain kernel's.
template <int Sums>
concept IsSmallTile = Sums < 16;

template <typename Plain, Feature Core, int Rows, int Vectors, int Panels>
requires IsSmallTile<Rows * Vectors>
struct RegisterTile<InOrderMath<Plain, Core>, Rows, Vectors, Panels>
    : RegisterTile<Plain, Rows, Vectors, Panels> {
};

using FloatA53Math = InOrderMath<FloatMath, Feature::CortexA53>;
using FloatA55Math = InOrderMath<FloatMath, Feature::CortexA55>;
using SdotA55Math = InOrderMath<SdotMath, Feature::CortexA55>;

DUNNOCK_END_KERNELS
#endif
