#include "backends/cpu/kernels/depthwise_tiles.hpp"
#include "backends/cpu/kernels/finish.hpp"

DUNNOCK_BEGIN_KERNELS

struct FloatDepthwiseMath {
  using Element = float;
  using Vector = Floats;
  static constexpr int64_t kCount = kLanes;

  static HWY_INLINE const float* bias(const Results& results) {
    return static_cast<const float*>(results.bias);
  }
  template <typename Access = WholeVector>
  static HWY_INLINE Floats load(const float* from, Access access = {}) {
    return access.load(kFloats, from);
  }
  static HWY_INLINE Floats multiply_add(Floats value, Floats weight, Floats sum) {
    return hn::MulAdd(value, weight, sum);
  }
  static HWY_INLINE void skip(Results& results, int64_t elements) {
    const Finish kind = results.finish;
    const int64_t size = kind == Finish::ToByte ? 1 : kind == Finish::ToShort ? 2 : 4;
    results.data = static_cast<std::byte*>(results.data) + elements * size;
    if (results.residual != nullptr) results.residual += elements;
  }

  template <bool Partial, int Pixels>
  static HWY_INLINE void finish(Floats (&sums)[Pixels][1], const int32_t* large_bias,
                                const Results& results, int64_t pixel, int64_t channel,
                                int64_t count) {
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
};

constexpr DepthwiseKernels kDepthwise{depthwise::convolve<FloatDepthwiseMath>};

DUNNOCK_END_KERNELS

DUNNOCK_KERNELS(DepthwiseKernels, kDepthwise)
