#include "backends/cpu/kernels/byte_tables.hpp"

#include "backends/cpu/kernels/stored_lanes.hpp"
#include "ops/quantized_reduction.hpp"

DUNNOCK_BEGIN_KERNELS

// A way to look up has `arrange`, and `find`, which looks indices of at most `last` up in a few
// tables that follow one another.

/// The instructions that every processor of the target has.
struct Shuffling {
  /// Empirical on AVX2. NEON's widest look-up takes several cycles, and a softmax needs sixteen.
  static constexpr int64_t kLongRow = kX86Vectors && kLanes >= 8 ? 1536 / kLanes : INT64_MAX;

  // x86 shuffles sixteen entries at a time, and gives zero for an index whose top bit is set. So
  // looking up index, index - 16, index - 32... in the rows of one half of the table hits every row
  // up to the right one, and none after it. Each row is kept XORed with the one before, so that the
  // XOR of those hits is the entry.
  static HWY_INLINE void arrange(uint8_t* table, int last) {
    if constexpr (kX86Vectors) {
      const hn::FixedTag<uint8_t, 16> row;
      DUNNOCK_AS_WRITTEN
      for (int first = last / 16 * 16; first > 0; first -= 16) {
        if (first == 128) continue;
        hn::StoreU(hn::LoadU(row, table + first) ^ hn::LoadU(row, table + first - 16), row,
                   table + first);
      }
    }
  }

  template <int Count>
  static HWY_INLINE void find(const uint8_t* tables, [[maybe_unused]] int last, Bytes indices,
                              Bytes (&found)[Count]) {
#if HWY_ARCH_ARM_A64
    for_each_of<Count>([&](int which) DUNNOCK_INLINE {
      const uint8_t* table = tables + 256 * which;
      found[which] = Bytes(vqtbl4q_u8(vld1q_u8_x4(table), indices.raw));
      DUNNOCK_UNROLL
      for (int first = 64; first < 256; first += 64) {
        const Bytes within = indices - hn::Set(kByteLanes, first);
        found[which] = Bytes(vqtbx4q_u8(found[which].raw, vld1q_u8_x4(table + first), within.raw));
      }
    });
#else
    Bytes within = indices & hn::Set(kByteLanes, 127);
    Bytes high[Count];
    for_each_of<Count>([&](int which)
                           DUNNOCK_INLINE { found[which] = high[which] = hn::Zero(kByteLanes); });
    const auto meet = [&](Bytes(&sums)[Count], int first) DUNNOCK_INLINE {
      for_each_of<Count>([&](int which) DUNNOCK_INLINE {
        const Bytes row = hn::LoadDup128(kByteLanes, tables + 256 * which + first);
        sums[which] = sums[which] ^ hn::TableLookupBytesOr0(row, within);
      });
    };
    int first = 0;
    for (; first + 128 <= last; first += 16, within = within - hn::Set(kByteLanes, 16)) {
      meet(found, first);
      meet(high, first + 128);
    }
    DUNNOCK_AS_WRITTEN
    for (; first <= HWY_MIN(last, 127); first += 16, within = within - hn::Set(kByteLanes, 16)) {
      meet(found, first);
    }
    const auto is_high = hn::TestBit(indices, hn::Set(kByteLanes, 128));
    for_each_of<Count>([&](int which) DUNNOCK_INLINE {
      found[which] = hn::IfThenElse(is_high, high[which], found[which]);
    });
#endif
  }
};

#if HWY_TARGET == HWY_AVX3
/// VBMI's permutation of 128 bytes. It is assembly, as this target is compiled without that.
struct Permuting {
  static constexpr int64_t kLongRow = 32;  // An estimate.

  static HWY_INLINE void arrange(uint8_t* /*table*/, int /*last*/) {}

  template <int Count>
  static HWY_INLINE void find(const uint8_t* tables, int last, Bytes indices,
                              Bytes (&found)[Count]) {
    const auto in_half = [&](const uint8_t* half) DUNNOCK_INLINE {
      Bytes entries = indices;
      asm("vpermi2b %2, %1, %0"
          : "+v"(entries.raw)
          : "v"(hn::LoadU(kByteLanes, half).raw), "v"(hn::LoadU(kByteLanes, half + 64).raw));
      return entries;
    };
    for_each_of<Count>([&](int which)
                           DUNNOCK_INLINE { found[which] = in_half(tables + 256 * which); });
    if (last < 128) return;
    const hn::Mask512<uint8_t> is_high{_mm512_movepi8_mask(indices.raw)};
    for_each_of<Count>([&](int which) DUNNOCK_INLINE {
      found[which] = hn::IfThenElse(is_high, in_half(tables + 256 * which + 128), found[which]);
    });
  }
};
#else
using Permuting = Shuffling;
#endif

template <typename Way>
void arrange_table(uint8_t* table, int last) {
  Way::arrange(table, last);
}

template <typename Way>
void look_up(const uint8_t* HWY_RESTRICT table, const uint8_t* from, uint8_t* to, int64_t count) {
  if constexpr (HWY_TARGET == HWY_EMU128) {
    for (int64_t index = 0; index < count; ++index) to[index] = table[from[index]];
  } else {
    for_vectors<kByteCount>(count, [&](int64_t index, auto access) DUNNOCK_INLINE {
      Bytes found[1];
      Way::find(table, 255, access.load(kByteLanes, from + index), found);
      access.store(found[0], kByteLanes, to + index);
    });
  }
}

void ramp(ByteRamp ramp, const uint8_t* from, uint8_t* to, int64_t count) {
  for_vectors<kByteCount>(count, [&](int64_t index, auto access) DUNNOCK_INLINE {
    const Bytes x = access.load(kByteLanes, from + index) ^ hn::Set(kByteLanes, ramp.flip);
    const Bytes clamped =
        hn::Clamp(x, hn::Set(kByteLanes, ramp.low), hn::Set(kByteLanes, ramp.high));
    access.store(clamped + hn::Set(kByteLanes, ramp.offset), kByteLanes, to + index);
  });
}

template <typename Tag>
HWY_INLINE uint8_t largest_byte(Tag /*tag*/, hn::Vec<Tag> bytes) {
  if constexpr (hn::MaxLanes(Tag()) > 16) {
    const hn::Half<Tag> half;
    return largest_byte(half, hn::Max(hn::LowerHalf(half, bytes), hn::UpperHalf(half, bytes)));
  } else {
#if HWY_ARCH_ARM_A64
    return vmaxvq_u8(bytes.raw);
#elif defined(DUNNOCK_X86)
    const __m128i inverted = hn::Not(bytes).raw;
    return ~_mm_cvtsi128_si32(
        _mm_minpos_epu16(_mm_min_epu8(inverted, _mm_srli_epi16(inverted, 8))));
#else
    uint8_t largest = 0;
    for (const uint8_t lane : bytes.raw) largest = HWY_MAX(largest, lane);
    return largest;
#endif
  }
}

/// A row's result is a function of each byte's distance from the largest. So the powers are only
/// summed, a byte of them at a time, and the results come from a table that is made for the row.
/// Each pass goes over a few rows, so that the wait for one's maximum or sum is spent on the
/// others.
template <typename Way>
void softmax_by_planes(const SoftmaxTables& tables, const uint8_t* from, uint8_t* to, int64_t rows,
                       int64_t stride) {
  constexpr int64_t kTogether = 8;
  const hn::ScalableTag<uint64_t> longs;
  const Bytes flip = hn::Set(kByteLanes, tables.flip);
  const int64_t last = (tables.length - 1) / kByteCount * kByteCount;
  const auto in_row = hn::FirstN(kByteLanes, tables.length - last);
  const int64_t spare = last + kByteCount - tables.length;
  uint8_t largest[kTogether];
  uint8_t furthest[kTogether];
  int64_t sums[kTogether];
  float scales[kTogether];
  HWY_ALIGN uint8_t results[kTogether][256] = {};
  for (; rows > 0; rows -= kTogether, from += kTogether * stride, to += kTogether * stride) {
    const auto pass = [&](const auto& step) DUNNOCK_INLINE {
      DUNNOCK_AS_WRITTEN
      for (int64_t row = 0; row < HWY_MIN(rows, kTogether); ++row) {
        step(row, from + row * stride, to + row * stride);
      }
    };
    pass([&](int64_t row, const uint8_t* x, uint8_t*) DUNNOCK_INLINE {
      const Bytes tail = hn::LoadU(kByteLanes, x + last) ^ flip;
      Bytes high = hn::IfThenElseZero(in_row, tail);
      Bytes low = hn::IfThenElse(in_row, tail, hn::Set(kByteLanes, 255));
      DUNNOCK_AS_WRITTEN
      for (int64_t index = 0; index < last; index += kByteCount) {
        const Bytes bytes = hn::LoadU(kByteLanes, x + index) ^ flip;
        high = hn::Max(high, bytes);
        low = hn::Min(low, bytes);
      }
      largest[row] = largest_byte(kByteLanes, high);
      const int range = largest[row] + largest_byte(kByteLanes, hn::Not(low)) - 255;
      furthest[row] = HWY_MIN(range, tables.reach);
    });
    pass([&](int64_t row, const uint8_t* x, uint8_t* distances) DUNNOCK_INLINE {
      const Bytes high = hn::Set(kByteLanes, largest[row]);
      const int reach = furthest[row];
      auto sum = hn::Zero(longs);
      DUNNOCK_AS_WRITTEN
      for (int64_t index = 0; index <= last; index += kByteCount) {
        Bytes distance =
            hn::Min(high - (hn::LoadU(kByteLanes, x + index) ^ flip), hn::Set(kByteLanes, reach));
        if (index == last) distance = hn::IfThenElseZero(in_row, distance);
        hn::StoreU(distance, kByteLanes, distances + index);
        Bytes planes[3];
        Way::find(tables.planes[0], reach, distance, planes);
        sum = sum + hn::SumsOf8(planes[0]) + hn::ShiftLeft<8>(hn::SumsOf8(planes[1])) +
              hn::ShiftLeft<16>(hn::SumsOf8(planes[2]));
      }
      const auto total = static_cast<int64_t>(hn::GetLane(hn::SumOfLanes(longs, sum)));
      sums[row] = total - spare * tables.powers[0];
    });
    ops::softmax_scales(sums, HWY_MIN(rows, kTogether), tables.encoding, scales);
    pass([&](int64_t row, const uint8_t*, uint8_t*) DUNNOCK_INLINE {
      const Floats scale = splat(scales[row]);
      emit(tables.output, results[row], (furthest[row] / kByteCount + 1) * kByteCount,
           [&](int64_t index, auto access) DUNNOCK_INLINE {
             return round(to_floats(access.load(kInts, tables.powers + index)) * scale);
           });
      Way::arrange(results[row], furthest[row]);
    });
    pass([&](int64_t row, const uint8_t*, uint8_t* y) DUNNOCK_INLINE {
      const int reach = furthest[row];
      DUNNOCK_AS_WRITTEN
      for (int64_t index = 0; index <= last; index += kByteCount) {
        Bytes found[1];
        Way::find(results[row], reach, hn::LoadU(kByteLanes, y + index), found);
        hn::StoreU(found[0], kByteLanes, y + index);
      }
    });
  }
}

/// to[i] = powers[x[i]]. Gives their sum.
template <typename T>
HWY_INLINE int64_t copy_powers(const int32_t* powers, const T* x, int64_t length, int32_t* to) {
  asm("" : "+r"(powers));  // Or the compiler adds its offset to each index.
  int64_t sum = 0;
  const auto take = [&](int64_t index) DUNNOCK_INLINE {
    sum += to[index] = powers[x[index]];
    asm("" : "+r"(sum));  // Vectors that are put together from these loads would be slower.
  };
  int64_t index = 0;
  DUNNOCK_AS_WRITTEN
  for (; index + 8 <= length; index += 8) {
    for_each_of<8>([&](int step) DUNNOCK_INLINE { take(index + step); });
  }
  DUNNOCK_AS_WRITTEN
  for (; index < length; ++index) take(index);
  return sum;
}

void softmax_by_entries(const SoftmaxTables& tables, const uint8_t* from, uint8_t* to, int64_t rows,
                        int64_t stride, int32_t* scratch) {
  constexpr int64_t kUnit = kShortSoftmaxUnit;
  const hn::FixedTag<uint8_t, kUnit> unit;
  const int64_t length = tables.length;
  const uint8_t flip = tables.flip;
  const int64_t last = (length - 1) / kUnit * kUnit;
  const auto in_row = hn::FirstN(unit, length - last);
  int64_t sums[kMostShortSoftmaxRows] = {};
  float scales[kMostShortSoftmaxRows];
  DUNNOCK_AS_WRITTEN
  for (int64_t row = 0; row < rows; ++row) {
    const uint8_t* x = from + row * stride;
    auto high = hn::IfThenElseZero(in_row, hn::LoadU(unit, x + last) ^ hn::Set(unit, flip));
    DUNNOCK_AS_WRITTEN
    for (int64_t index = 0; index < last; index += kUnit) {
      high = hn::Max(high, hn::LoadU(unit, x + index) ^ hn::Set(unit, flip));
    }
    sums[row] = largest_byte(unit, high);
  }
  DUNNOCK_AS_WRITTEN
  for (int64_t row = 0; row < rows; ++row) {
    const int32_t* powers = tables.rising + (255 + flip - sums[row]);
    const uint8_t* x = from + row * stride;
    int32_t* own = scratch + row * stride;
    sums[row] = flip == 0 ? copy_powers(powers, x, length, own)
                          : copy_powers(powers, reinterpret_cast<const int8_t*>(x), length, own);
  }
  ops::softmax_scales(sums, rows, tables.encoding, scales);
  auto* unit_scales = reinterpret_cast<float*>(scratch + rows * stride);
  DUNNOCK_AS_WRITTEN
  for (int64_t row = 0, at = 0; row < rows; ++row) {
    DUNNOCK_AS_WRITTEN
    for (int64_t index = 0; index < stride; index += kUnit) unit_scales[at++] = scales[row];
  }
  emit(tables.output, to, rows * stride, [&](int64_t index, auto access) DUNNOCK_INLINE {
    const float scale = unit_scales[static_cast<uint64_t>(index) / kUnit];
    return round(to_floats(access.load(kInts, scratch + index)) * splat(scale));
  });
}

template <typename Way>
constexpr LookUpKernels look_up_kernels() {
  LookUpKernels table{arrange_table<Way>, look_up<Way>, nullptr, Way::kLongRow};
  if constexpr (Way::kLongRow < INT64_MAX) table.softmax = softmax_by_planes<Way>;
  return table;
}

constexpr ByteTableKernels kByteTables{look_up_kernels<Shuffling>(), look_up_kernels<Permuting>(),
                                       softmax_by_entries, ramp};

DUNNOCK_END_KERNELS

DUNNOCK_KERNELS(ByteTableKernels, kByteTables)
