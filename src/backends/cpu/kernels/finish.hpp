#pragma once

// The epilogue that all the product kernels share: from a tile of sums to Results.

#include "backends/cpu/kernels/narrowing.hpp"
#include "backends/cpu/kernels/results.hpp"

DUNNOCK_BEGIN_KERNELS

/// Whether part of a vector is as quick to load and store as all of it.
constexpr bool kMasksAreFree = HWY_TARGET == HWY_AVX3;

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

/// Which of a row's lanes are real. With free masks that is a bit for each lane of a tile, and
/// otherwise the number in its one vector.
struct RealLanes {
  uint64_t which;

  HWY_INLINE explicit RealLanes(int64_t count)
      : which(!kMasksAreFree ? count
              : count >= 64  ? UINT64_MAX
                             : (uint64_t{1} << count) - 1) {}

  /// From the row's vector `v`.
  template <typename Tag>
  HWY_INLINE void store(hn::Vec<Tag> vector, Tag tag, hn::TFromD<Tag>* to, int v) const {
    if constexpr (kMasksAreFree) {
      hn::BlendedStore(vector, mask(tag, v), tag, to);
    } else {
      store_first(vector, tag, to, static_cast<int64_t>(which));
    }
  }
  template <typename Tag>
  HWY_INLINE hn::Vec<Tag> load(Tag tag, const hn::TFromD<Tag>* from, int v) const {
    if constexpr (kMasksAreFree) {
      return hn::MaskedLoad(mask(tag, v), tag, from);
    } else {
      return load_first(tag, from, static_cast<int64_t>(which));
    }
  }
  template <typename Tag>
  [[nodiscard]] HWY_INLINE hn::Mask<Tag> mask(Tag /*tag*/, int v) const {
    using Bits = decltype(hn::Mask<Tag>::raw);
    return {static_cast<Bits>(which >> (v * kLanes))};
  }
};

/// Stores a whole vector, or if `Partial` the real lanes of a row's vector `v`.
template <bool Partial, typename Tag>
HWY_INLINE void store_lanes(hn::Vec<Tag> vector, Tag tag, void* to, int64_t index, int64_t count,
                            int v = 0) {
  auto* first = static_cast<hn::TFromD<Tag>*>(to) + index;
  if constexpr (Partial) {
    RealLanes(count).store(vector, tag, first, v);
  } else {
    hn::StoreU(vector, tag, first);
  }
}

/// Stores lanes that are within the range of int16.
template <bool Partial>
HWY_INLINE void store_shorts(Ints lanes, void* to, int64_t index, int64_t count, int v = 0) {
  constexpr hn::Rebind<int16_t, IntTag> kShorts;
  store_lanes<Partial>(hn::DemoteTo(kShorts, lanes), kShorts, to, index, count, v);
}

/// Stores the low byte of each lane.
template <bool Partial>
HWY_INLINE void store_bytes(Ints lanes, void* to, int64_t index, int64_t count, int v = 0) {
  constexpr hn::Rebind<uint8_t, IntTag> kBytes;
  const auto words = hn::BitCast(hn::RebindToUnsigned<IntTag>(), lanes);
  store_lanes<Partial>(hn::TruncateTo(kBytes, words), kBytes, to, index, count, v);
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
template <int64_t Lanes = kLanes, int Rows, int Vectors, typename Sum, typename Step>
HWY_INLINE void for_each_sum(Sum (&sums)[Rows][Vectors], int64_t index, int64_t stride,
                             const Step& step) {
  DUNNOCK_UNROLL
  for (int r = 0; r < Rows; ++r, index += stride) {
    asm("" : "+r"(index));  // Or the compiler multiplies for each row.
    DUNNOCK_UNROLL
    for (int v = 0; v < Vectors; ++v) step(sums[r][v], index + v * Lanes, r, v);
  }
}

/// Piece `index` of a vector that is cut into so many.
template <int Pieces, typename Vector>
HWY_INLINE auto piece_of(Vector whole, int index) {
  if constexpr (Pieces == 1) {
    return whole;
  } else {
    constexpr hn::Half<hn::DFromV<Vector>> kHalf;
    return piece_of<Pieces / 2>(
        index < Pieces / 2 ? hn::LowerHalf(kHalf, whole) : hn::UpperHalf(kHalf, whole),
        index % (Pieces / 2));
  }
}

#if HWY_ARCH_ARM_A64
/// Finish::ToByte for the vectors of each row from `First` on. NEON stores any lane, so it narrows
/// the widest run of a row's neighbours along with the same run of the next rows.
template <int First, int Rows, int Vectors, typename Sum>
HWY_INLINE void finish_runs(Sum (&sums)[Rows][Vectors], const ByteNarrower& narrow,
                            const float* scales, uint8_t* first_row, int64_t stride) {
  constexpr int kRun = Vectors - First >= 4 ? 4 : Vectors - First >= 2 ? 2 : 1;
  constexpr int kTogether = 4 / kRun;
  Floats own[kRun];
  for_each_of<kRun>(
      [&](int v) DUNNOCK_INLINE { own[v] = hn::LoadU(kFloats, scales + (First + v) * kLanes); });
  uint8_t* to = first_row + First * kLanes;
  for_each_of<(Rows + kTogether - 1) / kTogether>([&](int quad) DUNNOCK_INLINE {
    const auto bytes = narrow([&](int index) DUNNOCK_INLINE {
      const int r = HWY_MIN(quad * kTogether + index / kRun, Rows - 1);
      return hn::Mul(as_floats(sums[r][First + index % kRun]), own[index % kRun]);
    });
    for_each_of<kTogether>([&](int piece) DUNNOCK_INLINE {
      if (quad * kTogether + piece >= Rows) return;
      const auto store = [&](auto run) DUNNOCK_INLINE { __builtin_memcpy(to, &run, sizeof run); };
      if constexpr (kRun == 4) store(bytes.raw);
      if constexpr (kRun == 2) store(vreinterpretq_u64_u8(bytes.raw)[piece]);
      if constexpr (kRun == 1) store(vreinterpretq_u32_u8(bytes.raw)[piece]);
      to += stride;
      asm("" : "+r"(to));
    });
  });
  if constexpr (First + kRun < Vectors)
    finish_runs<First + kRun>(sums, narrow, scales, first_row, stride);
}
#endif

/// Finish::ToByte, four vectors at a time. Those that are neighbours in a row are stored together.
template <bool Partial, int Rows, int Vectors, typename Sum>
HWY_INLINE void finish_bytes(Sum (&sums)[Rows][Vectors], const Results& results, int64_t row,
                             int64_t column, int64_t count) {
  constexpr int kSums = Rows * Vectors;
  constexpr int kRun = Vectors % 4 == 0 ? 4 : Vectors % 2 == 0 ? 2 : 1;
  const ByteNarrower narrow(results.low, results.high, results.zero_point);
  const float* const scales = results.scales + column;
  const int64_t stride = results.stride;
  auto* to = static_cast<uint8_t*>(results.data) + row * stride + column;
#if HWY_ARCH_ARM_A64
  if constexpr (!Partial) return finish_runs<0>(sums, narrow, scales, to, stride);
#endif
  for_each_of<(kSums + 3) / 4>([&](int quad) DUNNOCK_INLINE {
    const auto bytes = narrow([&](int index) DUNNOCK_INLINE {
      const int i = HWY_MIN(4 * quad + index, kSums - 1);
      return hn::Mul(as_floats(sums[i / Vectors][i % Vectors]),
                     hn::LoadU(kFloats, scales + i % Vectors * kLanes));
    });
    for_each_of<4 / kRun>([&](int piece) DUNNOCK_INLINE {
      const int i = 4 * quad + piece * kRun;
      if (i >= kSums) return;
      const auto run = piece_of<4 / kRun>(bytes, piece);
      store_lanes<Partial>(run, hn::DFromV<decltype(run)>(), to, i % Vectors * kLanes, count,
                           i % Vectors);
      if ((i + kRun) % Vectors != 0) return;
      to += stride;
      asm("" : "+r"(to));
    });
  });
}

/// Finishes `Rows` rows of `Vectors` vectors, from this row and column on. If `Partial`, just
/// `count` columns are stored, and there is one vector unless masks are free.
template <Finish Kind, bool Partial, int Rows, int Vectors, typename Sum>
HWY_INLINE void finish_as(Sum (&sums)[Rows][Vectors], const Results& results, int64_t row,
                          int64_t column, int64_t count) {
  if constexpr (Kind == Finish::ToByte && Rows * Vectors > 2 && HWY_TARGET != HWY_EMU128) {
    return finish_bytes<Partial>(sums, results, row, column, count);
  }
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
  const auto plus_residual = [&](Floats value, int64_t index, int v) DUNNOCK_INLINE {
    return hn::Add(value, Partial ? RealLanes(count).load(kFloats, residual + index, v)
                                  : hn::LoadU(kFloats, residual + index));
  };

  if constexpr (Kind == Finish::Real) {
    // A bound takes a multiply-add's place in the pipes, which tells in a shallow sum, and most
    // layers have one or none. So each step is tested for once, and applied to the whole tile.
    if (residual != nullptr) {
      each([&](Sum& sum, int64_t index, int, int v)
               DUNNOCK_INLINE { sum = plus_residual(sum, index, v); });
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
    float* to = static_cast<float*>(data) + (row * stride + column);
    for_each_of<Rows>([&](int r) DUNNOCK_INLINE {
      asm("" : "+r"(to));
      for_each_of<Vectors>([&](int v) DUNNOCK_INLINE {
        store_lanes<Partial>(hn::BitCast(kFloats, sums[r][v]), kFloats, to, v * kLanes, count, v);
      });
      if (r + 1 < Rows) to += stride;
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
        if (residual != nullptr) value = plus_residual(value, index, v);
      } else {
        value = hn::Mul(value, hn::LoadU(kFloats, scales + first));
      }
      value = clamp_lanes(value, low, high);
      if constexpr (Kind == Finish::ToShort) {
        store_shorts<Partial>(round_lanes(value, zero_point), data, index, count, v);
      } else if constexpr (Kind == Finish::ToByte) {
        store_bytes<Partial>(round_lanes(value, zero_point), data, index, count, v);
      } else {
        if constexpr (Kind == Finish::ToFloat) value = hn::Round(value);
        store_lanes<Partial>(value, kFloats, data, index, count, v);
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
