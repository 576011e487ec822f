#include "backends/cpu/kernels/depthwise.hpp"

#include "backends/cpu/kernels/finish.hpp"

DUNNOCK_BEGIN_KERNELS

/// Only the room in a Line. It is enough for the widest window that has register tiles, 7.
constexpr int kTallestFastWindow = 8;

/// The pixels of one output row that one sweep makes: all, or with dilation every so many, which
/// then read evenly spaced inputs as an undilated window does.
struct Line {
  /// The window's rows that lie in the image, and the first one's weights.
  const float* rows[kTallestFastWindow];
  int64_t row_count;
  const float* weights;
  int64_t first_column;  ///< Of the first tap, which may be in the padding.
  int64_t column_step;
  int64_t pixels;
  Results results;
};

template <int Pixels>
HWY_INLINE void start_sums(Floats (&sums)[Pixels][1], const Results& results, int64_t channel) {
  const Floats bias = hn::LoadU(kFloats, static_cast<const float*>(results.bias) + channel);
  DUNNOCK_UNROLL
  for (int p = 0; p < Pixels; ++p) sums[p][0] = bias;
}

template <bool Partial, int Pixels>
HWY_INLINE void finish_sums(Floats (&sums)[Pixels][1], const int32_t* large_bias,
                            const Results& results, int64_t pixel, int64_t channel, int64_t count) {
  if (results.finish == Finish::Real) {
    return finish_as<Finish::Real, Partial>(sums, results, pixel, channel, count);
  }
  if (results.finish == Finish::Rescaled) {
    return finish_as<Finish::Rescaled, Partial>(sums, results, pixel, channel, count);
  }
  if (large_bias != nullptr) {
    const Ints bias = hn::LoadU(kInts, large_bias + channel);
    DUNNOCK_UNROLL
    for (int p = 0; p < Pixels; ++p) {
      sums[p][0] = as_floats(hn::Add(hn::ConvertTo(kInts, sums[p][0]), bias));
    }
  }
  if (results.finish == Finish::ToShort) {
    finish_as<Finish::ToShort, Partial>(sums, results, pixel, channel, count);
  } else {
    finish_as<Finish::ToByte, Partial>(sums, results, pixel, channel, count);
  }
}

/// `Pixels` neighbouring outputs of every channel. A row's weights stay in registers, and each
/// input is loaded once for all the outputs that it reaches. At an `Edge`, bit i of `inside` says
/// whether input i is in the image.
template <int Taps, int Stride, int Pixels, bool Edge>
HWY_NOINLINE void convolve_tile(const DepthwiseRows& work, const Line& line, int64_t pixel,
                                uint32_t inside) {
  constexpr int kInputs = (Pixels - 1) * Stride + Taps;
  const int64_t step = line.column_step * work.pixel_stride;
  const int64_t first = line.first_column * work.pixel_stride + pixel * Stride * step;
  const int64_t tap_stride = work.tap_stride;
  const int64_t last_channel = work.channels - kLanes;
  // The last vector overlaps the one before it, if it has to.
  for (int64_t next = 0; next < work.channels; next += kLanes) {
    const int64_t channel = HWY_MIN(next, last_channel);
    Floats sums[Pixels][1];
    start_sums(sums, line.results, channel);
    const float* row_weights = line.weights + channel;
    DUNNOCK_AS_WRITTEN
    for (int64_t row = 0; row < line.row_count; ++row, row_weights += Taps * tap_stride) {
      Floats weights[Taps];
      DUNNOCK_UNROLL
      for (int t = 0; t < Taps; ++t) weights[t] = hn::LoadU(kFloats, row_weights + t * tap_stride);
      const float* input = line.rows[row] + (first + channel);
      DUNNOCK_UNROLL
      for (int i = 0; i < kInputs; ++i, input += step) {
        // One running pointer, rather than an offset for each input, which wouldn't fit in
        // registers.
        asm("" : "+r"(input));
        const bool may_be_outside = Edge && (i < Taps / 2 || i >= kInputs - Taps / 2);
        if (may_be_outside && (inside >> i & 1) == 0) continue;
        const Floats value = hn::LoadU(kFloats, input);
        DUNNOCK_UNROLL
        for (int t = 0; t < Taps; ++t) {
          const int p = (i - t) / Stride;
          if (i >= t && (i - t) % Stride == 0 && p < Pixels) {
            sums[p][0] = hn::MulAdd(value, weights[t], sums[p][0]);
          }
        }
      }
    }
    finish_sums<false>(sums, work.large_bias, line.results, pixel, channel, kLanes);
  }
}

template <int Taps, int Stride, int Pixels>
HWY_INLINE void sweep(const DepthwiseRows& work, const Line& line) {
  constexpr int kInputs = (Pixels - 1) * Stride + Taps;
  for (int64_t next = 0; next < line.pixels; next += Pixels) {
    const int64_t pixel = HWY_MIN(next, line.pixels - Pixels);
    const int64_t first = line.first_column + pixel * Stride * line.column_step;
    const int64_t last = first + (kInputs - 1) * line.column_step;
    if (first >= 0 && last < work.width.input) {
      convolve_tile<Taps, Stride, Pixels, false>(work, line, pixel, 0);
      continue;
    }
    uint32_t inside = 0;
    for (int i = 0; i < Taps / 2; ++i) {
      inside |= uint32_t{first + i * line.column_step >= 0} << i;
      inside |= uint32_t{last - i * line.column_step < work.width.input} << (kInputs - 1 - i);
    }
    convolve_tile<Taps, Stride, Pixels, true>(work, line, pixel, inside);
  }
}

/// The last tile overlaps the one before it, so the width that wastes least is taken. Eight sums
/// cover the latency of two multiply-add units; a narrower tile costs as if it had a pixel more.
/// There is no wider one, as 8 sums, 7 weights and an input fill 16 registers.
template <int Taps, int Stride>
void convolve_line(const DepthwiseRows& work, const Line& line) {
  const auto cost = [&](int64_t pixels) {
    return pixels > line.pixels ? INT64_MAX : (line.pixels + pixels - 1) / pixels * (pixels + 1);
  };
  int64_t best = HWY_MIN(cost(3), cost(2));
  // Emulated vectors take four times the code, and don't stay in registers.
  if constexpr (HWY_TARGET != HWY_EMU128) {
    best = HWY_MIN(HWY_MIN(cost(8), cost(7)), HWY_MIN(cost(5), best));
    if (cost(8) == best) return sweep<Taps, Stride, 8>(work, line);
    if (cost(7) == best) return sweep<Taps, Stride, 7>(work, line);
    if (cost(5) == best) return sweep<Taps, Stride, 5>(work, line);
  }
  if (cost(3) == best) return sweep<Taps, Stride, 3>(work, line);
  sweep<Taps, Stride, 2>(work, line);
}

HWY_INLINE const float* input_row(const DepthwiseRows& work, int64_t y) {
  const int64_t slot = y < work.ring_rows ? y : y % work.ring_rows;
  return work.input + slot * work.width.input * work.pixel_stride;
}

/// Any window, and any number of channels.
template <int Pixels, bool Partial>
HWY_NOINLINE void convolve_any(const DepthwiseRows& work, int64_t y, int64_t x, int64_t channel) {
  const ops::WindowAxis& height = work.height;
  const ops::WindowAxis& width = work.width;
  const int64_t count = work.channels - channel;
  Floats sums[Pixels][1];
  start_sums(sums, work.results, channel);
  for (int64_t row = 0; row < height.size; ++row) {
    const int64_t input_y = y * height.stride + row * height.dilation - height.pad_before;
    if (input_y < 0 || input_y >= height.input) continue;
    const float* input = input_row(work, input_y) + channel;
    for (int64_t tap = 0; tap < width.size; ++tap) {
      const Floats weight =
          hn::LoadU(kFloats, work.weights + (row * width.size + tap) * work.tap_stride + channel);
      DUNNOCK_UNROLL
      for (int p = 0; p < Pixels; ++p) {
        const int64_t column = (x + p) * width.stride + tap * width.dilation - width.pad_before;
        if (column < 0 || column >= width.input) continue;
        const float* from = input + column * work.pixel_stride;
        const Floats value = Partial ? load_first(kFloats, from, count) : hn::LoadU(kFloats, from);
        sums[p][0] = hn::MulAdd(value, weight, sums[p][0]);
      }
    }
  }
  const int64_t pixel = (y - work.first_row) * width.output + x;
  finish_sums<Partial>(sums, work.large_bias, work.results, pixel, channel, count);
}

template <int Pixels>
HWY_INLINE void convolve_any_channels(const DepthwiseRows& work, int64_t y, int64_t x) {
  int64_t channel = 0;
  for (; channel + kLanes <= work.channels; channel += kLanes) {
    convolve_any<Pixels, false>(work, y, x, channel);
  }
  if (channel < work.channels) convolve_any<Pixels, true>(work, y, x, channel);
}

using LineFunction = void (*)(const DepthwiseRows&, const Line&);

/// Null unless the window suits the register tiles.
LineFunction line_function(const DepthwiseRows& work) {
  const ops::WindowAxis& width = work.width;
  const int64_t reach = width.size / 2 * width.dilation;
  const int64_t last_centre = (width.output - 1) * width.stride - width.pad_before + reach;
  if (work.channels < kLanes || work.height.size > kTallestFastWindow ||
      width.output < 2 * width.dilation || width.pad_before > reach || last_centre >= width.input) {
    return nullptr;
  }
  const bool halves = width.stride == 2 && width.dilation == 1;
  if (width.stride != 1 && !halves) return nullptr;
  if (width.size == 1) return halves ? nullptr : convolve_line<1, 1>;
  if (width.size == 3) return halves ? convolve_line<3, 2> : convolve_line<3, 1>;
  if (width.size == 5) return halves ? convolve_line<5, 2> : convolve_line<5, 1>;
  return width.size == 7 && !halves ? convolve_line<7, 1> : nullptr;
}

void convolve_row(const DepthwiseRows& work, LineFunction function, int64_t y) {
  const ops::WindowAxis& height = work.height;
  const ops::WindowAxis& width = work.width;
  Line line;
  line.row_count = 0;
  line.weights = work.weights;
  for (int64_t row = 0; row < height.size; ++row) {
    const int64_t input_y = y * height.stride + row * height.dilation - height.pad_before;
    if (input_y < 0) {
      line.weights += width.size * work.tap_stride;
    } else if (input_y < height.input) {
      line.rows[line.row_count++] = input_row(work, input_y);
    }
  }
  const Finish finish = work.results.finish;
  const int64_t element = finish == Finish::ToByte ? 1 : finish == Finish::ToShort ? 2 : 4;
  line.column_step = width.dilation;
  line.results = work.results;
  line.results.stride *= width.dilation;
  for (int64_t phase = 0; phase < width.dilation; ++phase) {
    const int64_t index = ((y - work.first_row) * width.output + phase) * work.results.stride;
    line.results.data = static_cast<std::byte*>(work.results.data) + index * element;
    if (work.results.residual != nullptr) line.results.residual = work.results.residual + index;
    line.first_column = phase - width.pad_before;
    line.pixels = (width.output - phase + width.dilation - 1) / width.dilation;
    function(work, line);
  }
}

void convolve(const DepthwiseRows& work) {
  const LineFunction function = line_function(work);
  for (int64_t y = work.first_row; y < work.end_row; ++y) {
    if (function != nullptr) {
      convolve_row(work, function, y);
      continue;
    }
    int64_t x = 0;
    for (; x + 4 <= work.width.output; x += 4) convolve_any_channels<4>(work, y, x);
    for (; x < work.width.output; ++x) convolve_any_channels<1>(work, y, x);
  }
}

constexpr DepthwiseKernels kDepthwise{convolve};

DUNNOCK_END_KERNELS

DUNNOCK_KERNELS(DepthwiseKernels, kDepthwise)
