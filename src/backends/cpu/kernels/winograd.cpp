// The transforms are those of Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks",
// for the points 0, 1, -1, (2, -2) and infinity.

#include "backends/cpu/kernels/winograd.hpp"

#include "backends/cpu/kernels/finish.hpp"
#include "backends/cpu/kernels/winograd_energy.hpp"

DUNNOCK_BEGIN_KERNELS

HWY_INLINE Floats scaled_add(float scale, Floats value, Floats addend) {
  return hn::MulAdd(hn::Set(kFloats, scale), value, addend);
}

template <typename V>
HWY_INLINE void spread(const V (&in)[4], V (&out)[4]) {
  out[0] = hn::Sub(in[0], in[2]);
  out[1] = hn::Add(in[1], in[2]);
  out[2] = hn::Sub(in[2], in[1]);
  out[3] = hn::Sub(in[1], in[3]);
}

HWY_INLINE void spread(const Floats (&in)[6], Floats (&out)[6]) {
  const Floats even_near = scaled_add(-4, in[2], in[4]);
  const Floats odd_near = scaled_add(-4, in[1], in[3]);
  const Floats even_far = hn::Sub(in[4], in[2]);
  const Floats odd_far = hn::Sub(in[3], in[1]);
  out[0] = scaled_add(4, hn::Sub(in[0], in[2]), even_far);
  out[1] = hn::Add(even_near, odd_near);
  out[2] = hn::Sub(even_near, odd_near);
  out[3] = scaled_add(2, odd_far, even_far);
  out[4] = scaled_add(-2, odd_far, even_far);
  out[5] = scaled_add(-4, odd_far, hn::Sub(in[5], in[3]));
}

template <typename V>
HWY_INLINE void collect(const V (&in)[4], V (&out)[2]) {
  out[0] = hn::Add(hn::Add(in[0], in[1]), in[2]);
  out[1] = hn::Sub(hn::Sub(in[1], in[2]), in[3]);
}

HWY_INLINE void collect(const Floats (&in)[6], Floats (&out)[4]) {
  const Floats near_sum = hn::Add(in[1], in[2]);
  const Floats near_difference = hn::Sub(in[1], in[2]);
  const Floats far_sum = hn::Add(in[3], in[4]);
  const Floats far_difference = hn::Sub(in[3], in[4]);
  out[0] = hn::Add(hn::Add(in[0], near_sum), far_sum);
  out[1] = scaled_add(2, far_difference, near_difference);
  out[2] = scaled_add(4, far_sum, near_sum);
  out[3] = hn::Add(scaled_add(8, far_difference, near_difference), in[5]);
}

/// The transforms spill many vectors. Clang lets those straddle cache lines, unless something else
/// in the frame has to be aligned.
HWY_INLINE void align_frame() {
  alignas(64) char anchor = 0;
  asm volatile("" : : "m"(anchor));
}

/// `Tag` is of floats, or of shorts that are read from bytes.
template <int Size, typename Tag>
uint32_t transform_input(const WinogradInput& given) {
  constexpr int kSide = Size + 2;
  constexpr Tag kTag;
  constexpr int64_t kCount = hn::MaxLanes(kTag);
  using T = hn::TFromD<Tag>;
  using V = hn::Vec<Tag>;
  align_frame();
  const WinogradInput tile = given;
  const auto load = [&](int pixel, int64_t channel) DUNNOCK_INLINE {
    if constexpr (sizeof(T) == 4) {
      return hn::LoadU(kTag, static_cast<const T*>(tile.pixels[pixel]) + channel);
    } else {
      const hn::Rebind<uint8_t, Tag> bytes;
      const auto stored =
          hn::LoadU(bytes, static_cast<const uint8_t*>(tile.pixels[pixel]) + channel);
      return hn::PromoteTo(kTag, hn::Xor(stored, hn::Set(bytes, tile.flip)));
    }
  };
  Floats squares = splat(0);
  for (int64_t next = 0; next < tile.channels; next += kCount) {
    const int64_t channel = HWY_MIN(next, tile.channels - kCount);
    V half[kSide][kSide];  // Transformed along the rows.
    DUNNOCK_UNROLL
    for (int y = 0; y < kSide; ++y) {
      V row[kSide];
      DUNNOCK_UNROLL
      for (int x = 0; x < kSide; ++x) row[x] = load(y * kSide + x, channel);
      if constexpr (sizeof(T) == 4) add_squares(row, squares);
      spread(row, half[y]);
    }
    DUNNOCK_UNROLL
    for (int x = 0; x < kSide; ++x) {
      V column[kSide];
      V points[kSide];
      DUNNOCK_UNROLL
      for (int y = 0; y < kSide; ++y) column[y] = half[y][x];
      spread(column, points);
      // An offset to every pixel cancels in all the points but this one, which sums four pixels.
      if (sizeof(T) == 2 && x == 1) {
        points[1] = hn::Add(points[1], hn::Set(kTag, static_cast<T>(4 * tile.offset)));
      }
      T* to = static_cast<T*>(tile.points) + x * tile.point_stride + channel;
      DUNNOCK_UNROLL
      for (int y = 0; y < kSide; ++y, to += kSide * tile.point_stride) {
        asm("" : "+r"(to));  // One running pointer, as 36 offsets wouldn't fit in registers.
        hn::StoreU(points[y], kTag, to);
      }
    }
  }
  return sizeof(T) == 2 ? 0 : judge<Size>(given, squares);
}

/// A tile that `IsFull` has all its outputs, in whole vectors, and needs no test for an edge.
template <int Size, typename Tag, bool IsFull, bool HasBlanks>
HWY_NOINLINE void finish_outputs(const WinogradOutput& given, const Results& given_results) {
  constexpr int kSide = Size + 2;
  constexpr Tag kTag;
  using T = hn::TFromD<Tag>;
  using V = hn::Vec<Tag>;
  constexpr bool kIsInteger = !hwy::IsFloat<T>();
  align_frame();
  const WinogradOutput tile = given;
  const Results results = given_results;
  for (int64_t channel = 0; channel < tile.channels; channel += kLanes) {
    V half[kSide][Size];  // By column, transformed along it.
    DUNNOCK_UNROLL
    for (int x = 0; x < kSide; ++x) {
      V column[kSide];
      const T* from = static_cast<const T*>(tile.points) + x * tile.point_stride + channel;
      DUNNOCK_UNROLL
      for (int y = 0; y < kSide; ++y, from += kSide * tile.point_stride) {
        asm("" : "+r"(from));
        column[y] = hn::LoadU(kTag, from);
      }
      collect(column, half[x]);
    }
    const V bias = hn::LoadU(kTag, static_cast<const T*>(results.bias) + channel);
    const int64_t count = HWY_MIN(tile.channels - channel, kLanes);
    DUNNOCK_UNROLL
    for (int y = 0; y < Size; ++y) {
      if (!IsFull && y >= tile.rows) break;
      V row[kSide];
      V outputs[Size];
      DUNNOCK_UNROLL
      for (int x = 0; x < kSide; ++x) row[x] = half[x][y];
      collect(row, outputs);
      if constexpr (HasBlanks) {
        DUNNOCK_UNROLL
        for (int x = 0; x < Size; ++x) {
          const auto kept = static_cast<int32_t>(tile.blanks >> (y * Size + x) & 1) - 1;
          outputs[x] = hn::And(outputs[x], hn::BitCast(kTag, hn::Set(kInts, kept)));
        }
      }
      V sums[Size][1];
      DUNNOCK_UNROLL
      for (int x = 0; x < Size; ++x) {
        if constexpr (kIsInteger) outputs[x] = hn::ShiftRight<2>(outputs[x]);
        sums[x][0] = hn::Add(outputs[x], bias);
      }
      const int64_t pixel = tile.first_pixel + y * tile.image_width;
      if (IsFull || (tile.columns == Size && count == kLanes)) {
        if constexpr (kIsInteger) {
          finish_tile<true>(sums, results, pixel, channel);
        } else {
          finish_as<Finish::Real, false>(sums, results, pixel, channel, kLanes);
        }
      } else {
        V spilled[Size];
        DUNNOCK_UNROLL
        for (int x = 0; x < Size; ++x) spilled[x] = sums[x][0];
        finish_edge<kIsInteger>(spilled, 1, tile.columns, count, given_results, pixel, channel);
      }
    }
  }
}

template <int Size, typename Tag>
void transform_output(const WinogradOutput& tile, const Results& results) {
  if constexpr (Size == 4) {
    const bool is_full = tile.rows == Size && tile.columns == Size && tile.channels % kLanes == 0;
    if (tile.blanks != 0) {
      return is_full ? finish_outputs<Size, Tag, true, true>(tile, results)
                     : finish_outputs<Size, Tag, false, true>(tile, results);
    }
    if (is_full) return finish_outputs<Size, Tag, true, false>(tile, results);
  }
  finish_outputs<Size, Tag, false, false>(tile, results);
}

using ShortTag = hn::CappedTag<int16_t, kWinogradChannels>;

constexpr WinogradKernels kWinograd{
    {2, transform_input<2, FloatTag>, transform_output<2, FloatTag>},
    {4, transform_input<4, FloatTag>, transform_output<4, FloatTag>},
    {2, transform_input<2, ShortTag>, transform_output<2, IntTag>},
};

DUNNOCK_END_KERNELS

DUNNOCK_KERNELS(WinogradKernels, kWinograd)
