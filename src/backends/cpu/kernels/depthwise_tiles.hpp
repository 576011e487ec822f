#pragma once

// The depthwise convolution, over an arithmetic `Math`, which has:
//   Element, Vector, kCount   how inputs and weights are held, and the lanes in a vector of them
//   load, multiply_add        with the sum last
//   bias, skip, finish        a Results' bias, the Results so many elements on, and the epilogue

#include "backends/cpu/kernels/depthwise.hpp"
#include "backends/cpu/kernels/lanes.hpp"

DUNNOCK_BEGIN_KERNELS
namespace depthwise {

template <typename Math>
using Element = typename Math::Element;
template <typename Math>
using Vector = typename Math::Vector;
template <typename Math>
using Work = DepthwiseRows<Element<Math>>;

/// Only the room in a Line. It is enough for the widest window that has register tiles, 7.
constexpr int kTallestFastWindow = 8;

/// The pixels of one output row that one sweep makes: all, or with dilation every so many, which
/// then read evenly spaced inputs as an undilated window does.
template <typename Math>
struct Line {
  /// The window's rows that lie in the image, and the first one's weights.
  const Element<Math>* rows[kTallestFastWindow];
  int64_t row_count;
  const Element<Math>* weights;
  int64_t first_column;  ///< Of the first tap, which may be in the padding.
  int64_t column_step;
  int64_t columns;  ///< Of the input.
  int64_t pixels;
  Results results;
};

template <typename Math, int Pixels>
HWY_INLINE void start_sums(Vector<Math> (&sums)[Pixels][1], const Results& results,
                           int64_t channel) {
  const Vector<Math> bias = Math::load(Math::bias(results) + channel);
  DUNNOCK_UNROLL
  for (int p = 0; p < Pixels; ++p) sums[p][0] = bias;
}

/// `Pixels` neighbouring outputs of every channel. A row's weights stay in registers, and each
/// input is loaded once for all the outputs that it reaches. At an `Edge`, bit i of `inside` says
/// whether input i is in the image.
template <typename Math, int Taps, int Stride, int Pixels, bool Edge>
HWY_INLINE void convolve_tile(const Work<Math>& work, const Line<Math>& line, int64_t pixel,
                              uint32_t inside) {
  constexpr int kInputs = (Pixels - 1) * Stride + Taps;
  const int64_t step = line.column_step * work.pixel_stride;
  const int64_t first = line.first_column * work.pixel_stride + pixel * Stride * step;
  const int64_t tap_stride = work.tap_stride;
  const int64_t last_channel = work.channels - Math::kCount;
  // An offset for each input wouldn't fit in registers. So a running pointer reaches just one
  // input on x86-64, and a few on AArch64, which has twice the registers.
  constexpr int kReach = kIsNeon ? 6 : 1;
  int64_t offsets[kReach + 1];
  for_each_of<kReach + 1>([&](int i) DUNNOCK_INLINE {
    offsets[i] = i * step * int64_t{sizeof(Element<Math>)};
    if (kIsNeon && i > 0) asm("" : "+r"(offsets[i]));
  });
  // The last vector overlaps the one before it, if it has to.
  for (int64_t next = 0; next < work.channels; next += Math::kCount) {
    const int64_t channel = HWY_MIN(next, last_channel);
    Vector<Math> sums[Pixels][1];
    start_sums<Math>(sums, line.results, channel);
    const Element<Math>* row_weights = line.weights + channel;
    int64_t start = first + channel;
    if (kIsNeon) asm("" : "+r"(start));  // Or its terms are added again for each row.
    DUNNOCK_AS_WRITTEN
    for (int64_t row = 0; row < line.row_count; ++row, row_weights += Taps * tap_stride) {
      Vector<Math> weights[Taps];
      DUNNOCK_UNROLL
      for (int t = 0; t < Taps; ++t) weights[t] = Math::load(row_weights + t * tap_stride);
      const auto* input = reinterpret_cast<const std::byte*>(line.rows[row] + start);
      DUNNOCK_UNROLL
      for (int i = 0; i < kInputs; ++i) {
        if (i % kReach == 0) {
          if (i > 0) input += offsets[kReach];
          asm("" : "+r"(input));
        }
        const bool may_be_outside = Edge && (i < Taps / 2 || i >= kInputs - Taps / 2);
        if (may_be_outside && (inside >> i & 1) == 0) continue;
        const Vector<Math> value =
            Math::load(reinterpret_cast<const Element<Math>*>(input + offsets[i % kReach]));
        DUNNOCK_UNROLL
        for (int t = 0; t < Taps; ++t) {
          const int p = (i - t) / Stride;
          if (i >= t && (i - t) % Stride == 0 && p < Pixels) {
            sums[p][0] = Math::multiply_add(value, weights[t], sums[p][0]);
          }
        }
      }
    }
    Math::template finish<false>(sums, work.large_bias, line.results, pixel, channel, Math::kCount);
  }
}

template <typename Math, int Taps, int Stride, int Pixels>
HWY_NOINLINE void sweep(const Work<Math>& work, const Line<Math>& line) {
  constexpr int kInputs = (Pixels - 1) * Stride + Taps;
  for (int64_t next = 0; next < line.pixels; next += Pixels) {
    const int64_t pixel = HWY_MIN(next, line.pixels - Pixels);
    const int64_t first = line.first_column + pixel * Stride * line.column_step;
    const int64_t last = first + (kInputs - 1) * line.column_step;
    if (first >= 0 && last < line.columns) {
      convolve_tile<Math, Taps, Stride, Pixels, false>(work, line, pixel, 0);
      continue;
    }
    uint32_t inside = 0;
    for (int i = 0; i < Taps / 2; ++i) {
      inside |= uint32_t{first + i * line.column_step >= 0} << i;
      inside |= uint32_t{last - i * line.column_step < line.columns} << (kInputs - 1 - i);
    }
    convolve_tile<Math, Taps, Stride, Pixels, true>(work, line, pixel, inside);
  }
}

/// The last tile overlaps the one before it, so the width that wastes least is taken. Eight sums
/// cover the latency of two multiply-add units; a narrower tile costs as if it had a pixel more.
/// There is no wider one, as 8 sums, 7 weights and an input fill 16 registers.
template <typename Math, int Taps, int Stride>
void convolve_line(const Work<Math>& work, const Line<Math>& line) {
  const auto cost = [&](int64_t pixels) {
    return pixels > line.pixels ? INT64_MAX : (line.pixels + pixels - 1) / pixels * (pixels + 1);
  };
  int64_t best = HWY_MIN(cost(3), cost(2));
  // Emulated vectors take four times the code, and don't stay in registers.
  if constexpr (HWY_TARGET != HWY_EMU128) {
    best = HWY_MIN(HWY_MIN(cost(8), cost(7)), HWY_MIN(cost(5), best));
    if (cost(8) == best) return sweep<Math, Taps, Stride, 8>(work, line);
    if (cost(7) == best) return sweep<Math, Taps, Stride, 7>(work, line);
    if (cost(5) == best) return sweep<Math, Taps, Stride, 5>(work, line);
  }
  if (cost(3) == best) return sweep<Math, Taps, Stride, 3>(work, line);
  sweep<Math, Taps, Stride, 2>(work, line);
}

template <typename Math>
HWY_INLINE const Element<Math>* input_row(const Work<Math>& work, int64_t y) {
  const int64_t slot = y < work.ring_rows ? y : y % work.ring_rows;
  return work.input + slot * work.width.input * work.pixel_stride;
}

/// Neighbouring outputs under any window: a row of an image, or some of a column that is laid flat.
struct Stretch {
  ops::WindowAxis height;
  ops::WindowAxis width;
  int64_t y;
  int64_t first;
  int64_t end;
  /// Input pixel x of a row is in place x % ring_pixels.
  int64_t ring_pixels;
  /// The first output's row in the results.
  int64_t first_result;
};

/// Adds a row of the window's taps to the sums of the outputs from x on.
template <typename Math, bool Partial, int Pixels>
HWY_INLINE void add_taps(Vector<Math> (&sums)[Pixels][1], const Work<Math>& work,
                         const Stretch& stretch, int64_t x, int64_t ring_start,
                         const Element<Math>* input, const Element<Math>* weights, int64_t count) {
  const ops::WindowAxis& width = stretch.width;
  const int64_t ring = stretch.ring_pixels;
  const auto load = [&](const Element<Math>* from) DUNNOCK_INLINE {
    return Partial ? Math::load(from, PartVector{count}) : Math::load(from);
  };
  const int64_t span = (Pixels - 1) * width.stride;
  int64_t first = x * width.stride - width.pad_before;
  const int64_t last = first + (width.size - 1) * width.dilation + span;
  if (first >= 0 && last < width.input && last - ring_start < ring) {
    int64_t offset = (first - ring_start) * work.pixel_stride;
    const int64_t step = Pixels > 1 ? width.stride * work.pixel_stride : 0;
    const int64_t tap_step = width.size > 1 ? width.dilation * work.pixel_stride : 0;
    DUNNOCK_AS_WRITTEN
    for (int64_t tap = width.size; tap > 0; --tap, offset += tap_step, weights += work.tap_stride) {
      const Vector<Math> weight = Math::load(weights);
      DUNNOCK_UNROLL
      for (int p = 0; p < Pixels; ++p) {
        sums[p][0] = Math::multiply_add(load(input + p * step + offset), weight, sums[p][0]);
      }
    }
    return;
  }
  DUNNOCK_AS_WRITTEN
  for (int64_t tap = 0; tap < width.size; ++tap, weights += work.tap_stride) {
    const Vector<Math> weight = Math::load(weights);
    const int64_t column = first + tap * width.dilation;
    if (column - ring_start >= ring) ring_start += ring;
    const int64_t place = column - ring_start;
    if (column >= 0 && column + span < width.input && place + span < ring) {
      DUNNOCK_UNROLL
      for (int p = 0; p < Pixels; ++p) {
        const Element<Math>* from = input + (place + p * width.stride) * work.pixel_stride;
        sums[p][0] = Math::multiply_add(load(from), weight, sums[p][0]);
      }
      continue;
    }
    DUNNOCK_UNROLL
    for (int p = 0; p < Pixels; ++p) {
      const int64_t own = column + p * width.stride;
      if (own < 0 || own >= width.input) continue;
      const int64_t unwrapped = own - ring_start;
      const int64_t wrapped = unwrapped < ring ? unwrapped : unwrapped - ring;
      sums[p][0] =
          Math::multiply_add(load(input + wrapped * work.pixel_stride), weight, sums[p][0]);
    }
  }
}

/// `Pixels` outputs from x on, of every channel. `Partial` is for fewer channels than a vector has.
template <typename Math, int Pixels, bool Partial>
HWY_NOINLINE void convolve_any(const Work<Math>& work, const Stretch& stretch, int64_t x) {
  const ops::WindowAxis& height = stretch.height;
  const ops::WindowAxis& width = stretch.width;
  const int64_t first = x * width.stride - width.pad_before;
  const int64_t ring_start = first < stretch.ring_pixels ? 0 : first - first % stretch.ring_pixels;
  for (int64_t next = 0; next < work.channels; next += Math::kCount) {
    const int64_t channel = Partial ? 0 : HWY_MIN(next, work.channels - Math::kCount);
    Vector<Math> sums[Pixels][1];
    start_sums<Math>(sums, work.results, channel);
    DUNNOCK_AS_WRITTEN
    for (int64_t row = 0; row < height.size; ++row) {
      const int64_t y = stretch.y * height.stride + row * height.dilation - height.pad_before;
      if (y < 0 || y >= height.input) continue;
      add_taps<Math, Partial>(
          sums, work, stretch, x, ring_start, input_row<Math>(work, y) + channel,
          work.weights + row * width.size * work.tap_stride + channel, work.channels);
    }
    Math::template finish<Partial>(sums, work.large_bias, work.results,
                                   stretch.first_result + x - stretch.first, channel,
                                   work.channels);
  }
}

/// Whole tiles while they fit, and then narrower ones.
template <typename Math, int Pixels, bool Partial>
HWY_INLINE void convolve_from(const Work<Math>& work, const Stretch& stretch, int64_t x) {
  for (; x + Pixels <= stretch.end; x += Pixels)
    convolve_any<Math, Pixels, Partial>(work, stretch, x);
  if constexpr (Pixels > 1) {
    // Unless one output is left, a tile that overlaps the last is quicker.
    if (stretch.end - x > 1 && x > stretch.first) {
      return convolve_any<Math, Pixels, Partial>(work, stretch, stretch.end - Pixels);
    }
    convolve_from<Math, (Pixels > 4 ? 4 : 1), Partial>(work, stretch, x);
  }
}

template <typename Math>
void convolve_stretch(const Work<Math>& work, const Stretch& stretch) {
  if (work.channels < Math::kCount)
    return convolve_from<Math, 4, true>(work, stretch, stretch.first);
  convolve_from<Math, HWY_TARGET == HWY_EMU128 ? 4 : 8, false>(work, stretch, stretch.first);
}

template <typename Math>
using LineFunction = void (*)(const Work<Math>&, const Line<Math>&);

/// Null unless there are register tiles for so many taps at a time, at this axis's stride.
template <typename Math>
LineFunction<Math> line_function(const Work<Math>& work, const ops::WindowAxis& axis,
                                 int64_t taps) {
  const bool halves = axis.stride == 2 && axis.dilation == 1;
  if (work.channels < Math::kCount || (axis.stride != 1 && !halves)) return nullptr;
  if (taps == 1) return halves ? nullptr : convolve_line<Math, 1, 1>;
  if (taps == 3) return halves ? convolve_line<Math, 3, 2> : convolve_line<Math, 3, 1>;
  if (taps == 5) return halves ? convolve_line<Math, 5, 2> : convolve_line<Math, 5, 1>;
  return taps == 7 && !halves ? convolve_line<Math, 7, 1> : nullptr;
}

/// Whether every window's centre is in the image, as the tiles at an edge need.
bool is_centred(const ops::WindowAxis& axis) {
  const int64_t reach = axis.size / 2 * axis.dilation;
  return axis.pad_before <= reach &&
         (axis.output - 1) * axis.stride - axis.pad_before + reach < axis.input;
}

/// Makes `pixels` outputs, at least two for each phase of the dilation. `line` has its rows, and
/// its first column is the first output's.
template <typename Math>
void convolve_phases(const Work<Math>& work, LineFunction<Math> function, Line<Math>& line,
                     int64_t first_result, int64_t pixels) {
  const int64_t phases = line.column_step;
  line.results = work.results;
  line.results.stride *= phases;
  for (int64_t phase = 0; phase < phases; ++phase, ++line.first_column) {
    Math::skip(line.results, (phase == 0 ? first_result : 1) * work.results.stride);
    line.pixels = (pixels - phase + phases - 1) / phases;
    function(work, line);
  }
}

template <typename Math>
void convolve_row(const Work<Math>& work, LineFunction<Math> function, int64_t y) {
  const ops::WindowAxis& height = work.height;
  const ops::WindowAxis& width = work.width;
  Line<Math> line;
  line.row_count = 0;
  line.weights = work.weights;
  for (int64_t row = 0; row < height.size; ++row) {
    const int64_t input_y = y * height.stride + row * height.dilation - height.pad_before;
    if (input_y < 0) {
      line.weights += width.size * work.tap_stride;
    } else if (input_y < height.input) {
      line.rows[line.row_count++] = input_row<Math>(work, input_y);
    }
  }
  line.first_column = -width.pad_before;
  line.column_step = width.dilation;
  line.columns = width.input;
  convolve_phases<Math>(work, function, line, (y - work.first_row) * width.output, width.output);
}

/// A long window is taken as several rows of so many taps, each starting where the last ends.
int64_t taps_at_a_time(int64_t size) {
  for (int64_t taps = 7; taps > 1; taps -= 2) {
    if (size % taps == 0 && size / taps <= kTallestFastWindow) return taps;
  }
  return size;
}

/// An image that is one pixel wide, laid flat. Register tiles take the outputs whose windows lie in
/// one lap of the ring, and in as much of the padding as they can.
template <typename Math>
void convolve_column(const Work<Math>& work) {
  const ops::WindowAxis& axis = work.height;
  const int64_t ring = work.ring_rows;
  const int64_t taps = taps_at_a_time(axis.size);
  const LineFunction<Math> function = line_function<Math>(work, axis, taps);
  const int64_t reach = (axis.size - 1) * axis.dilation;
  const int64_t overhang = taps == axis.size && is_centred(axis) ? reach : 0;
  const auto first_from = [&](int64_t top) DUNNOCK_INLINE {
    return HWY_MIN((top + axis.pad_before + axis.stride - 1) / axis.stride, work.end_row);
  };
  for (int64_t y = work.first_row, end = work.end_row; y < work.end_row; y = end) {
    if (function != nullptr) {
      const int64_t top = y * axis.stride - axis.pad_before;
      const int64_t lap = top < ring ? 0 : top - top % ring;
      const int64_t limit = lap + ring < axis.input ? lap + ring : axis.input + overhang;
      const bool fits = top >= -overhang && top + reach < limit;
      end = first_from(fits ? limit - reach : top < 0 ? 0 : lap + ring);
      if (fits && end - y >= 2 * axis.dilation) {
        Line<Math> line;
        line.row_count = axis.size / taps;
        DUNNOCK_AS_WRITTEN
        for (int64_t row = 0; row < line.row_count; ++row) {
          line.rows[row] = work.input + row * taps * axis.dilation * work.pixel_stride;
        }
        line.weights = work.weights;
        line.first_column = top - lap;
        line.column_step = axis.dilation;
        line.columns = axis.input - lap;
        convolve_phases<Math>(work, function, line, y - work.first_row, end - y);
        continue;
      }
    }
    convolve_stretch<Math>(work, {work.width, axis, 0, y, end, ring, y - work.first_row});
  }
}

template <typename Math>
void convolve(const Work<Math>& work) {
  const ops::WindowAxis& width = work.width;
  if (width.input == 1 && width.output == 1 && width.size == 1 && width.pad_before == 0) {
    return convolve_column<Math>(work);
  }
  const bool suits_tiles = work.height.size <= kTallestFastWindow &&
                           width.output >= 2 * width.dilation && is_centred(width);
  const LineFunction<Math> function =
      suits_tiles ? line_function<Math>(work, width, width.size) : nullptr;
  for (int64_t y = work.first_row; y < work.end_row; ++y) {
    if (function != nullptr) {
      convolve_row<Math>(work, function, y);
    } else {
      convolve_stretch<Math>(work, {work.height, width, y, 0, width.output, HWY_MAX(width.input, 1),
                                    (y - work.first_row) * width.output});
    }
  }
}

}  // namespace depthwise
DUNNOCK_END_KERNELS
