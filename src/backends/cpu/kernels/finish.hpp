#pragma once

// The epilogue that all the product kernels share: from a tile of sums to Results.

#include "backends/cpu/kernels/lanes.hpp"
#include "backends/cpu/kernels/results.hpp"

DUNNOCK_BEGIN_KERNELS

/// With either, a NaN stays a NaN.
HWY_INLINE Floats raise_lanes(Floats value, Floats low) {
#if HWY_ARCH_ARM_A64
  return Floats(vmaxq_f32(value.raw, low.raw));
#else
  return at_least(value, low);
#endif
}

HWY_INLINE Floats lower_lanes(Floats value, Floats high) {
#if HWY_ARCH_ARM_A64
  return Floats(vminq_f32(value.raw, high.raw));
#else
  return at_most(value, high);
#endif
}

HWY_INLINE Floats clamp_lanes(Floats value, Floats low, Floats high) {
  return lower_lanes(raise_lanes(value, low), high);
}

/// Rounds values of under 2^22 to even, and adds `offset`.
HWY_INLINE Ints round_lanes(Floats value, int32_t offset) {
  constexpr int32_t kMagicBits = 0x4B400000;
  return hn::Add(hn::BitCast(kInts, hn::Add(value, splat(kRoundingBias))),
                 hn::Set(kInts, offset - kMagicBits));
}

/// Stores a whole vector, or if `Partial` its first `count` lanes.
template <bool Partial, typename Tag>
HWY_INLINE void store_lanes(hn::Vec<Tag> vector, Tag tag, void* to, int64_t index, int64_t count) {
  auto* first = static_cast<hn::TFromD<Tag>*>(to) + index;
  if constexpr (Partial) {
    store_first(vector, tag, first, count);
  } else {
    hn::StoreU(vector, tag, first);
  }
}

/// Stores lanes that are within the range of int16.
template <bool Partial>
HWY_INLINE void store_shorts(Ints lanes, void* to, int64_t index, int64_t count) {
  constexpr hn::Rebind<int16_t, IntTag> kShorts;
  store_lanes<Partial>(hn::DemoteTo(kShorts, lanes), kShorts, to, index, count);
}

/// Stores the low byte of each lane.
template <bool Partial>
HWY_INLINE void store_bytes(Ints lanes, void* to, int64_t index, int64_t count) {
  constexpr hn::Rebind<uint8_t, IntTag> kBytes;
  const auto words = hn::BitCast(hn::RebindToUnsigned<IntTag>(), lanes);
  store_lanes<Partial>(hn::TruncateTo(kBytes, words), kBytes, to, index, count);
}

HWY_INLINE Floats as_floats(Floats sum) { return sum; }
HWY_INLINE Floats as_floats(Ints sum) { return hn::ConvertTo(kFloats, sum); }

/// Compares bits, which leaves the vector pipes free.
HWY_INLINE bool differs(const float& bound, float other) {
  uint32_t bits = 0;
  __builtin_memcpy(&bits, &bound, sizeof bits);
  asm("" : "+r"(bits));
  return bits != __builtin_bit_cast(uint32_t, other);
}

/// Calls step(sum, index, r, v) for each of a tile's sums, whose first is at `index`.
template <int Rows, int Vectors, typename Sum, typename Step>
HWY_INLINE void for_each_sum(Sum (&sums)[Rows][Vectors], int64_t index, int64_t stride,
                             const Step& step) {
  DUNNOCK_UNROLL
  for (int r = 0; r < Rows; ++r, index += stride) {
    asm("" : "+r"(index));  // Or the compiler multiplies for each row.
    DUNNOCK_UNROLL
    for (int v = 0; v < Vectors; ++v) step(sums[r][v], index + v * kLanes, r, v);
  }
}

/// Finishes `Rows` rows of `Vectors` vectors, from this row and column on. If `Partial`, there is
/// one vector, of which `count` lanes are stored.
template <Finish Kind, bool Partial, int Rows, int Vectors, typename Sum>
HWY_INLINE void finish_as(Sum (&sums)[Rows][Vectors], const Results& results, int64_t row,
                          int64_t column, int64_t count) {
  // Copies, since a store might otherwise be taken to change them.
  void* const data = results.data;
  const int64_t stride = results.stride;
  const int32_t zero_point = results.zero_point;
  const float* const residual = results.residual;
  const float* const row_scales = results.row_scales;
  const float* const scales = results.scales;
  const float* const real_bias = results.real_bias;
  const auto each = [&](const auto& step)
                        DUNNOCK_INLINE { for_each_sum(sums, row * stride + column, stride, step); };
  const auto plus_residual = [&](Floats value, int64_t index) DUNNOCK_INLINE {
    return hn::Add(value, Partial ? load_first(kFloats, residual + index, count)
                                  : hn::LoadU(kFloats, residual + index));
  };

  if constexpr (Kind == Finish::Real) {
    // A bound takes a multiply-add's place in the pipes, which tells in a shallow sum, and most
    // layers have one or none. So each step is tested for once, and applied to the whole tile.
    if (residual != nullptr) {
      each([&](Sum& sum, int64_t index, int, int)
               DUNNOCK_INLINE { sum = plus_residual(sum, index); });
    }
    if (differs(results.low, -kInfinity)) {
      each([&](Sum& sum, int64_t, int, int)
               DUNNOCK_INLINE { sum = raise_lanes(sum, splat(results.low)); });
    }
    if (differs(results.high, kInfinity)) {
      each([&](Sum& sum, int64_t, int, int)
               DUNNOCK_INLINE { sum = lower_lanes(sum, splat(results.high)); });
    }
  }
  if constexpr (Kind == Finish::Raw || Kind == Finish::Real) {
    each([&](Sum& sum, int64_t index, int, int) DUNNOCK_INLINE {
      store_lanes<Partial>(hn::BitCast(kFloats, sum), kFloats, data, index, count);
    });
  } else {
    const Floats low = splat(results.low);
    const Floats high = splat(results.high);
    each([&](Sum& sum, int64_t index, int r, int v) DUNNOCK_INLINE {
      const int64_t first = column + v * kLanes;
      Floats value = as_floats(sum);
      if constexpr (Kind == Finish::Rescaled) {
        const Floats scale =
            hn::Mul(splat(row_scales[row + r]), hn::LoadU(kFloats, scales + first));
        value = hn::Add(hn::Mul(value, scale), hn::LoadU(kFloats, real_bias + first));
        if (residual != nullptr) value = plus_residual(value, index);
      } else {
        value = hn::Mul(value, hn::LoadU(kFloats, scales + first));
      }
      value = clamp_lanes(value, low, high);
      if constexpr (Kind == Finish::ToShort) {
        store_shorts<Partial>(round_lanes(value, zero_point), data, index, count);
      } else if constexpr (Kind == Finish::ToByte) {
        store_bytes<Partial>(round_lanes(value, zero_point), data, index, count);
      } else {
        if constexpr (Kind == Finish::ToFloat) value = hn::Round(value);
        store_lanes<Partial>(value, kFloats, data, index, count);
      }
    });
  }
}

/// `IsInteger` says whether the sums are of integers, which they may be even in float lanes.
template <bool IsInteger, bool Partial = false, int Rows, int Vectors, typename Sum>
HWY_INLINE void finish_tile(Sum (&sums)[Rows][Vectors], const Results& results, int64_t row,
                            int64_t column, int64_t count = kLanes) {
  if (results.finish == Finish::Raw) {
    finish_as<Finish::Raw, Partial>(sums, results, row, column, count);
  } else if constexpr (!IsInteger) {
    finish_as<Finish::Real, Partial>(sums, results, row, column, count);
  } else if (results.finish == Finish::ToByte) {
    finish_as<Finish::ToByte, Partial>(sums, results, row, column, count);
  } else if (results.finish == Finish::ToFloat) {
    finish_as<Finish::ToFloat, Partial>(sums, results, row, column, count);
  } else if (results.finish == Finish::ToShort) {
    finish_as<Finish::ToShort, Partial>(sums, results, row, column, count);
  } else {
    finish_as<Finish::Rescaled, Partial>(sums, results, row, column, count);
  }
}

/// The edge of a matrix: `rows` rows of `columns` sums, which lie `vectors` vectors apart.
template <bool IsInteger, typename Sum>
HWY_NOINLINE void finish_edge(const Sum* sums, int64_t vectors, int64_t rows, int64_t columns,
                              const Results& given, int64_t row, int64_t column) {
  const Results results = given;  // No store can change a copy, so it is read just once.
  int64_t done = 0;
  for (; done + kLanes <= columns; done += kLanes, ++sums) {
    DUNNOCK_AS_WRITTEN
    for (int64_t r = 0; r < rows; ++r) {
      Sum one[1][1] = {{sums[r * vectors]}};
      finish_tile<IsInteger>(one, results, row + r, column + done);
    }
  }
  if (done == columns) return;
  DUNNOCK_AS_WRITTEN
  for (int64_t r = 0; r < rows; ++r) {
    Sum one[1][1] = {{sums[r * vectors]}};
    finish_tile<IsInteger, true>(one, results, row + r, column + done, columns - done);
  }
}

DUNNOCK_END_KERNELS
