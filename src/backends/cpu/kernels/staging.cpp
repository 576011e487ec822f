#include "backends/cpu/kernels/staging.hpp"

#include "backends/cpu/kernels/finish.hpp"

DUNNOCK_BEGIN_KERNELS

/// Converts whole vectors of `tag`, the last of which may overlap, or hands shorter runs to
/// narrower vectors.
template <typename T, size_t Lanes>
HWY_INLINE void convert_with(const ByteRows rows) {
  constexpr int64_t kCount = Lanes;
  if (rows.count < kCount) {
    if constexpr (Lanes > 8) return convert_with<T, Lanes / 2>(rows);
    for (int64_t row = 0; row < rows.rows; ++row) {
      T* to = static_cast<T*>(rows.to) + row * rows.to_stride;
      const uint8_t* from = rows.from + row * rows.from_stride;
      DUNNOCK_AS_WRITTEN
      for (int64_t i = 0; i < rows.count; ++i) {
        to[i] = static_cast<T>((from[i] ^ rows.flip) + rows.offset);
      }
    }
    return;
  }
  const hn::FixedTag<T, Lanes> tag;
  const hn::Rebind<uint8_t, decltype(tag)> bytes;
  const auto flip = hn::Set(bytes, rows.flip);
  const auto offset = hn::Set(tag, static_cast<T>(rows.offset));
  const auto convert_one = [&](const uint8_t* from, T* to) DUNNOCK_INLINE {
    const auto flipped = hn::Xor(hn::LoadU(bytes, from), flip);
    if constexpr (sizeof(T) == 1) {
      hn::StoreU(hn::Add(flipped, offset), tag, to);
    } else if constexpr (sizeof(T) == 2) {
      hn::StoreU(hn::Add(hn::PromoteTo(tag, flipped), offset), tag, to);
    } else {
      const auto words = hn::PromoteTo(hn::RebindToSigned<decltype(tag)>(), flipped);
      hn::StoreU(hn::Add(hn::ConvertTo(tag, words), offset), tag, to);
    }
  };
  for (int64_t row = 0; row < rows.rows; ++row) {
    T* to = static_cast<T*>(rows.to) + row * rows.to_stride;
    const uint8_t* from = rows.from + row * rows.from_stride;
    const int64_t last = rows.count - kCount;
    for (int64_t i = 0; i < last; i += kCount) convert_one(from + i, to + i);
    convert_one(from + last, to + last);
  }
}

/// For rows of at least a vector of bytes. NEON widens in steps, which four vectors of floats
/// share.
[[maybe_unused]] HWY_INLINE void convert_in_steps(const ByteRows rows) {
  const auto flip = hn::Set(kByteLanes, rows.flip);
  const auto offset = hn::Set(kShortLanes, static_cast<int16_t>(rows.offset));
  for (int64_t row = 0; row < rows.rows; ++row) {
    float* to = static_cast<float*>(rows.to) + row * rows.to_stride;
    const uint8_t* from = rows.from + row * rows.from_stride;
    cover<4 * kLanes>(rows.count, [&](int64_t index) DUNNOCK_INLINE {
      const auto bytes = hn::Xor(hn::LoadU(kByteLanes, from + index), flip);
      for_each_of<4>([&](int i) DUNNOCK_INLINE {
        const auto shorts = hn::Add(hn::PromoteTo(kShortLanes, piece_of<2>(bytes, i / 2)), offset);
        hn::StoreU(as_floats(hn::PromoteTo(kInts, piece_of<2>(shorts, i % 2))), kFloats,
                   to + index + i * kLanes);
      });
    });
  }
}

template <typename T>
void convert(const ByteRows& given) {
  ByteRows rows = given;
  if (rows.from_stride == rows.count && rows.to_stride == rows.count) {
    rows.count *= rows.rows;
    rows.rows = 1;
  }
  if constexpr (kIsNeon && sizeof(T) == 4) {
    if (rows.count >= 4 * kLanes) return convert_in_steps(rows);
  }
  convert_with<T, 4 * kLanes / sizeof(T)>(rows);
}

FloatRange measure_range(const float* values, int64_t count) {
  // 4 lows and 4 highs keep two pipes with a latency of 4 cycles busy.
  constexpr int kChains = 4;
  Floats low[kChains];
  Floats high[kChains];
  for (int c = 0; c < kChains; ++c) low[c] = high[c] = hn::Zero(kFloats);
  // Comparing this way round passes over NaN on every instruction set.
  const auto take = [&](int chain, Floats value) DUNNOCK_INLINE {
    low[chain] = hn::Min(value, low[chain]);
    high[chain] = hn::Max(value, high[chain]);
  };
  int64_t i = 0;
  for (; i + kChains * kLanes <= count; i += kChains * kLanes) {
    DUNNOCK_UNROLL
    for (int c = 0; c < kChains; ++c) take(c, hn::LoadU(kFloats, values + i + c * kLanes));
  }
  for (; i < count; i += kLanes)
    take(0, load_first(kFloats, values + i, HWY_MIN(count - i, kLanes)));
  for (int c = 1; c < kChains; ++c) {
    take(0, low[c]);
    take(0, high[c]);
  }
  return {hn::GetLane(hn::MinOfLanes(kFloats, low[0])),
          hn::GetLane(hn::MaxOfLanes(kFloats, high[0]))};
}

template <bool Partial>
HWY_INLINE void store_as(StorageType storage, Ints lanes, void* to, int64_t index, int64_t count) {
  if (storage == StorageType::Short) return store_shorts<Partial>(lanes, to, index, count);
  if (storage == StorageType::Byte) return store_bytes<Partial>(lanes, to, index, count);
  store_lanes<Partial>(as_floats(lanes), kFloats, to, index, count);
}

void quantize_dynamic(const float* values, int64_t count, float inverse_scale, int32_t zero_point,
                      int32_t offset, StorageType storage, void* to) {
  const Floats scale = hn::Set(kFloats, inverse_scale);
  const Floats low = hn::Set(kFloats, static_cast<float>(-zero_point));
  const Floats high = hn::Set(kFloats, static_cast<float>(255 - zero_point));
  const auto rounded = [&](Floats value) DUNNOCK_INLINE {
    const Floats scaled = hn::Mul(value, scale);
    const Floats number = hn::IfThenElseZero(hn::Eq(scaled, scaled), scaled);
    return round_lanes(clamp_lanes(number, low, high), zero_point + offset);
  };
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    store_as<false>(storage, rounded(hn::LoadU(kFloats, values + i)), to, i, kLanes);
  }
  if (i < count)
    store_as<true>(storage, rounded(load_first(kFloats, values + i, count - i)), to, i, count - i);
}

void repeat_channels(const RepeatedRows& given) {
  const RepeatedRows rows = given;  // A copy, which the stores can't change.
  const int32_t first = rows.sources[0];
  // Loads and stores may spill into later runs, but not past the last.
  const int64_t readable =
      (rows.rows - 1) * rows.from_stride + rows.sources[rows.count - 1] - first + 1;
  const int64_t writable = rows.rows * rows.count;
  for (int64_t row = 0; row < rows.rows; ++row) {
    for (int64_t i = 0; i < rows.count; i += kLanes) {
      const int64_t from = row * rows.from_stride + rows.sources[i] - first;
      const int64_t to = row * rows.count + i;
      const Floats values = from + kLanes <= readable
                                ? hn::LoadU(kFloats, rows.from + from)
                                : load_first(kFloats, rows.from + from, readable - from);
      const Ints lanes = hn::LoadU(kInts, rows.sources + i) - hn::Set(kInts, rows.sources[i]);
      const Floats repeated = hn::TableLookupLanes(values, hn::IndicesFromVec(kFloats, lanes));
      if (to + kLanes <= writable) {
        hn::StoreU(repeated, kFloats, rows.to + to);
      } else {
        store_first(repeated, kFloats, rows.to + to, writable - to);
      }
    }
  }
}

constexpr StagingKernels kStaging{{convert<float>, convert<int16_t>, convert<uint8_t>},
                                  measure_range,
                                  quantize_dynamic,
                                  repeat_channels};

DUNNOCK_END_KERNELS

DUNNOCK_KERNELS(StagingKernels, kStaging)
