#include "backends/cpu/kernels/byte_depthwise.hpp"

#include "backends/cpu/kernels/dot/integer_math.hpp"

#if defined(__AVX512VNNI__) || defined(__AVXVNNI__) || defined(__ARM_FEATURE_DOTPROD)
DUNNOCK_BEGIN_KERNELS
namespace byte_depthwise {

/// Each lane gains the dot product of its own four bytes of either.
HWY_INLINE Ints add_dots(Ints sum, Ints inputs, Ints weights) {
#if HWY_ARCH_ARM_A64
  return Ints(
      vdotq_s32(sum.raw, vreinterpretq_s8_s32(inputs.raw), vreinterpretq_s8_s32(weights.raw)));
#else
  return VnniByteMath::multiply_add(sum, inputs, weights);
#endif
}

/// Four of the input's rows. One that is null is padding.
using FourRows = const uint8_t* [4];

/// Makes `count` words from the bytes at `offset` in each row. It writes whole vectors.
HWY_INLINE void interleave(const ByteDepthwiseRows& work, const FourRows& rows, int64_t offset,
                           int64_t count, int32_t* to) {
  const auto flip = hn::Set(kByteLanes, work.flip);
  const auto padding = hn::Set(kByteLanes, work.padding);
  for_vectors<4 * kLanes>(count, [&](int64_t index, auto access) DUNNOCK_INLINE {
    const auto row = [&](int i) DUNNOCK_INLINE {
      return hn::Xor(
          rows[i] == nullptr ? padding : access.load(kByteLanes, rows[i] + offset + index), flip);
    };
    hn::StoreInterleaved4(row(0), row(1), row(2), row(3), kByteLanes,
                          reinterpret_cast<uint8_t*>(to + index));
  });
}

/// The words of the columns from `first` up to `end`, which may be in the padding.
HWY_NOINLINE void fill_words(const ByteDepthwiseRows& given, const FourRows& given_rows,
                             int64_t first, int64_t end, int32_t* to) {
  // Copies, which the stores can't change.
  const ByteDepthwiseRows work = given;
  const FourRows rows = {given_rows[0], given_rows[1], given_rows[2], given_rows[3]};
  const int64_t channels = work.channels;
  const Ints padding = hn::BitCast(kInts, hn::Set(kByteLanes, work.padding ^ work.flip));
  const auto pad = [&](int64_t from, int64_t limit) DUNNOCK_INLINE {
    DUNNOCK_AS_WRITTEN
    for (int64_t i = (from - first) * channels; i < (limit - first) * channels; i += kLanes) {
      hn::StoreU(padding, kInts, to + i);
    }
  };
  const int64_t inside = HWY_MIN(HWY_MAX(first, 0), end);
  const int64_t outside = HWY_MAX(HWY_MIN(end, work.width.input), inside);
  pad(first, inside);
  const int64_t run = work.pixel_stride == channels ? outside - inside : 1;
  DUNNOCK_AS_WRITTEN
  for (int64_t x = inside; x < outside; x += run) {
    interleave(work, rows, x * work.pixel_stride, run * channels, to + (x - first) * channels);
  }
  pad(outside, end);
}

/// Neighbouring outputs of one row.
struct Sweep {
  int64_t phase;
  /// The words from one group to the next.
  int64_t group_stride;
  int64_t first_result;
  int64_t pixels;
};

/// `Partial` is for fewer channels than a vector has, unless masks are free.
template <int Pixels, bool Partial, int Vectors = 1>
HWY_NOINLINE void convolve_sweep(const ByteDepthwiseRows& given, const Sweep& sweep) {
  const ByteDepthwiseRows work = given;
  const int64_t channels = work.channels;
  const int64_t step = work.width.stride * channels;
  const int64_t tap_step = work.width.dilation * channels;
  const int64_t first_tap = work.starts[sweep.phase];
  const int64_t end_tap = work.starts[sweep.phase + 1];
  cover<Pixels>(sweep.pixels, [&](int64_t pixel) DUNNOCK_INLINE {
    DUNNOCK_AS_WRITTEN
    for (int64_t next = 0; next < channels; next += Vectors * kLanes) {
      const int64_t channel = Partial ? next : HWY_MIN(next, channels - Vectors * kLanes);
      Ints sums[Pixels][Vectors];
      for_each_of<Vectors>([&](int v) DUNNOCK_INLINE {
        const Ints bias =
            hn::LoadU(kInts, static_cast<const int32_t*>(work.results.bias) + channel + v * kLanes);
        for_each_of<Pixels>([&](int p) DUNNOCK_INLINE { sums[p][v] = bias; });
      });
      const int32_t* words = work.words + pixel * step + channel;
      DUNNOCK_AS_WRITTEN
      for (int64_t tap = first_tap; tap < end_tap; ++tap) {
        Ints weights[Vectors];
        for_each_of<Vectors>([&](int v) DUNNOCK_INLINE {
          weights[v] =
              hn::LoadU(kInts, work.weights + tap * work.tap_stride + channel + v * kLanes);
        });
        const int32_t* from =
            words + work.taps[tap].group * sweep.group_stride + work.taps[tap].column * tap_step;
        for_each_of<Pixels>([&](int p) DUNNOCK_INLINE {
          for_each_of<Vectors>([&](int v) DUNNOCK_INLINE {
            sums[p][v] = add_dots(sums[p][v], hn::LoadU(kInts, from + v * kLanes), weights[v]);
          });
          from += step;
          asm("" : "+r"(from));
        });
      }
      finish_tile<true, Partial>(sums, work.results, sweep.first_result + pixel, channel,
                                 channels - channel);
    }
  });
}

/// The last tile overlaps the one before it, so the width that wastes least is taken.
void convolve_sweep(const ByteDepthwiseRows& work, const Sweep& sweep) {
  if (sweep.pixels < 4 || (!kMasksAreFree && work.channels < kLanes)) {
    return convolve_sweep<1, true>(work, sweep);
  }
  if constexpr (kIsNeon) {
    // NEON loads two neighbouring vectors at once, and stores four as one of bytes.
    if (work.channels >= 4 * kLanes) return convolve_sweep<4, false, 4>(work, sweep);
  }
  const int64_t rest = sweep.pixels % 8;
  if (sweep.pixels < 8 || (sweep.pixels < 16 && rest > 0 && rest <= 4)) {
    return convolve_sweep<4, kMasksAreFree>(work, sweep);
  }
  convolve_sweep<8, kMasksAreFree>(work, sweep);
}

void convolve(const ByteDepthwiseRows& work) {
  const ops::WindowAxis& height = work.height;
  const ops::WindowAxis& width = work.width;
  for (int64_t y = work.first_row; y < work.end_row; y += work.phases) {
    const int64_t phases = HWY_MIN(work.phases, work.end_row - y);
    const int64_t needed = (phases - 1) * height.stride + height.size;
    const auto row_at = [&](int64_t slot) DUNNOCK_INLINE -> const uint8_t* {
      const int64_t row = y * height.stride + slot * height.dilation - height.pad_before;
      if (slot >= needed || row < 0 || row >= height.input) return nullptr;
      return work.input +
             (row < work.ring_rows ? row : row % work.ring_rows) * width.input * work.pixel_stride;
    };
    for (int64_t x = 0; x < width.output; x += work.chunk) {
      const int64_t pixels = HWY_MIN(work.chunk, width.output - x);
      const int64_t first = x * width.stride - width.pad_before;
      const int64_t span = (pixels - 1) * width.stride + (width.size - 1) * width.dilation + 1;
      for (int64_t group = 0; group < work.groups; ++group) {
        const FourRows rows = {row_at(4 * group), row_at(4 * group + 1), row_at(4 * group + 2),
                               row_at(4 * group + 3)};
        fill_words(work, rows, first, first + span, work.words + group * span * work.channels);
      }
      for (int64_t phase = 0; phase < phases; ++phase) {
        convolve_sweep(work, {phase, span * work.channels,
                              (y + phase - work.first_row) * width.output + x, pixels});
      }
    }
  }
}

}  // namespace byte_depthwise

constexpr ByteDepthwiseKernels kByteDepthwise{byte_depthwise::convolve, !HWY_ARCH_ARM_A64};

DUNNOCK_END_KERNELS
#else
namespace dunnock::cpu {
constexpr ByteDepthwiseKernels kByteDepthwise;
}
#endif

DUNNOCK_KERNELS(ByteDepthwiseKernels, kByteDepthwise)
