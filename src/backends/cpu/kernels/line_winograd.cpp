#include "backends/cpu/kernels/line_winograd.hpp"

#include "backends/cpu/kernels/finish.hpp"
#include "backends/cpu/kernels/winograd_energy.hpp"

DUNNOCK_BEGIN_KERNELS
namespace line_winograd {

template <int Points>
struct Matrices {
  float input[Points][Points] = {};
  float output[kLineOutputs][Points] = {};
};

/// Toom and Cook's. A point's row of the input transform has the coefficients of the polynomial
/// whose roots are the other finite points, and its column of the output's has its powers.
template <int Points>
consteval Matrices<Points> matrices() {
  Matrices<Points> made;
  for (int point = 0; point < Points; ++point) {
    float* row = made.input[point];
    row[0] = 1;
    for (int other = 0; other + 1 < Points; ++other) {
      for (int i = Points - 1; other != point && i >= 0; --i) {
        row[i] = (i > 0 ? row[i - 1] : 0) - static_cast<float>(kLinePoints[other]) * row[i];
      }
    }
    float power = 1;
    for (int output = 0; point + 1 < Points && output < kLineOutputs; ++output) {
      made.output[output][point] = power;
      power *= static_cast<float>(kLinePoints[point]);
    }
  }
  made.output[kLineOutputs - 1][Points - 1] = 1;
  return made;
}

/// The factors are constants, so their zeros and ones cost nothing.
template <int Points>
HWY_INLINE Floats combined(const float (&factors)[Points], const Floats (&values)[Points]) {
  Floats sum = splat(0);
  bool is_first = true;
  for_each_of<Points>([&](int step) DUNNOCK_INLINE {
    const int i = Points - 1 - step;
    if (factors[i] == 0) return;
    sum = is_first ? values[i] * splat(factors[i]) : hn::MulAdd(values[i], splat(factors[i]), sum);
    is_first = false;
  });
  return sum;
}

/// Calls function(tile, its first pixel).
template <typename Function>
HWY_INLINE void for_each_tile(const LineTiles& tiles, const Function& function) {
  DUNNOCK_AS_WRITTEN
  for (int64_t tile = 0, pixel = 0, phase = 0; tile < tiles.tiles; ++tile, ++pixel) {
    function(tile, pixel);
    if (++phase < tiles.dilation) continue;
    phase = 0;
    pixel += (kLineOutputs - 1) * tiles.dilation;
  }
}

template <int Points>
void transform_input(const LineTiles& given, const float* input, const float* zeros) {
  static constexpr Matrices<Points> kMatrices = matrices<Points>();
  const LineTiles tiles = given;
  for_each_tile(tiles, [&](int64_t tile, int64_t start) DUNNOCK_INLINE {
    const float* pixels[Points];
    for_each_of<Points>([&](int i) DUNNOCK_INLINE {
      const int64_t pixel = start + i * tiles.dilation;
      const bool exists = pixel >= tiles.first && pixel < tiles.end;
      pixels[i] = exists ? input + (pixel - tiles.first) * tiles.channels : zeros;
    });
    cover<kLanes>(tiles.channels, [&](int64_t channel) DUNNOCK_INLINE {
      Floats values[Points];
      for_each_of<Points>(
          [&](int i) DUNNOCK_INLINE { values[i] = hn::LoadU(kFloats, pixels[i] + channel); });
      float* to = tiles.points + tile * tiles.stride + channel;
      for_each_of<Points>([&](int point) DUNNOCK_INLINE {
        hn::StoreU(combined(kMatrices.input[point], values), kFloats,
                   to + point * tiles.point_stride);
      });
    });
  });
}

template <int Points>
void transform_output(const LineTiles& given, const Results& whole) {
  static constexpr Matrices<Points> kMatrices = matrices<Points>();
  const LineTiles tiles = given;
  for_each_tile(tiles, [&](int64_t tile, int64_t start) DUNNOCK_INLINE {
    if (start >= tiles.end) return;
    Results results = whole;
    results.data = static_cast<float*>(whole.data) + start * whole.stride;
    if (whole.residual != nullptr) results.residual += start * whole.stride;
    results.stride *= tiles.dilation;
    const bool is_full = start + (kLineOutputs - 1) * tiles.dilation < tiles.end;
    DUNNOCK_AS_WRITTEN
    for (int64_t channel = 0; channel < tiles.channels; channel += kLanes) {
      Floats values[Points];
      const float* from = tiles.points + tile * tiles.stride + channel;
      for_each_of<Points>([&](int point) DUNNOCK_INLINE {
        values[point] = hn::LoadU(kFloats, from + point * tiles.point_stride);
      });
      const Floats bias = hn::LoadU(kFloats, static_cast<const float*>(results.bias) + channel);
      Floats sums[kLineOutputs][1];
      for_each_of<kLineOutputs>(
          [&](int i) DUNNOCK_INLINE { sums[i][0] = combined(kMatrices.output[i], values) + bias; });
      if (is_full && channel + kLanes <= tiles.channels) {
        finish_as<Finish::Real, false>(sums, results, 0, channel, kLanes);
        continue;
      }
      const Floats spilled[] = {sums[0][0], sums[1][0], sums[2][0], sums[3][0]};
      const Results copy = results;  // Or the other path couldn't keep them in registers.
      finish_edge<false>(spilled, 1,
                         is_full ? kLineOutputs : (tiles.end - start - 1) / tiles.dilation + 1,
                         HWY_MIN(tiles.channels - channel, kLanes), copy, 0, channel);
    }
  });
}

void measure_pixels(const float* input, int64_t pixels, int64_t channels, float* energies) {
  for (int64_t pixel = 0; pixel < pixels; pixel += 4) {
    const void* four[4];
    for_each_of<4>(
        [&](int i) DUNNOCK_INLINE { four[i] = input + HWY_MIN(pixel + i, pixels - 1) * channels; });
    Floats sums[4];
    measure(four, channels, sums);
    hn::StoreU(sums_of(sums), kQuad, energies + pixel);
  }
}

template <int Points>
constexpr LineWinogradKernel kForm{transform_input<Points>, transform_output<Points>};
constexpr LineWinogradKernels kKernels{{kForm<6>, kForm<7>, kForm<8>}, measure_pixels};

}  // namespace line_winograd
DUNNOCK_END_KERNELS

DUNNOCK_KERNELS(LineWinogradKernels, line_winograd::kKernels)
