#include "backends/cpu/kernels/half_tensors.hpp"

// The targets that include `neondot` use its table.
#if defined(__ARM_FEATURE_FP16_VECTOR_ARITHMETIC) && !defined(__ARM_FEATURE_MATMUL_INT8)
#include "backends/cpu/kernels/depthwise_tiles.hpp"
#include "backends/cpu/kernels/dot/half_lanes.hpp"
#include "backends/cpu/kernels/reduction_loops.hpp"

DUNNOCK_BEGIN_KERNELS

struct HalfDepthwiseMath {
  using Element = uint16_t;
  using Vector = Halves;
  static constexpr int64_t kCount = kHalvesInVector;

  static HWY_INLINE const uint16_t* bias(const Results& results) { return results.half_bias; }
  template <typename Access = WholeVector>
  static HWY_INLINE Halves load(const uint16_t* from, Access access = {}) {
    return read_halves(from, access);
  }
  static HWY_INLINE Halves multiply_add(Halves value, Halves weight, Halves sum) {
    return vfmaq_f16(sum, value, weight);
  }
  static HWY_INLINE void skip(Results& results, int64_t elements) {
    results.data = static_cast<uint16_t*>(results.data) + elements;
    if (results.half_residual != nullptr) results.half_residual += elements;
  }

  template <bool Partial, int Pixels>
  static HWY_INLINE void finish(Halves (&sums)[Pixels][1], const int32_t* /*large_bias*/,
                                const Results& results, int64_t pixel, int64_t channel,
                                int64_t count) {
    if constexpr (Partial) {
      finish_halves(sums, results, pixel, channel, PartVector{count});
    } else {
      finish_halves(sums, results, pixel, channel);
    }
  }
};

/// Stores result(index, access) for each vector of a span.
template <typename Function>
HWY_INLINE void emit_halves(uint16_t* to, int64_t count, const Function& result) {
  // Most functions are so short that the loop's own steps would tell.
  constexpr int kAtOnce = 4;
  int64_t done = 0;
  for (; done + kAtOnce * kHalvesInVector <= count; done += kAtOnce * kHalvesInVector) {
    Halves results[kAtOnce];
    for_each_of<kAtOnce>([&](int i) DUNNOCK_INLINE {
      results[i] = result(done + i * kHalvesInVector, WholeVector{});
    });
    for_each_of<kAtOnce>(
        [&](int i) DUNNOCK_INLINE { write_halves(results[i], to + done + i * kHalvesInVector); });
  }
  for_vectors<kHalvesInVector>(count - done, [&](int64_t index, auto access) DUNNOCK_INLINE {
    write_halves(result(done + index, access), to + done + index, access);
  });
}

HWY_INLINE Halves clamp_halves(Halves x, Halves low, Halves high) {
  return vminq_f16(vmaxq_f16(x, low), high);
}

HWY_INLINE Halves scale_negatives(Halves x, Halves scale) {
  return vbslq_f16(vcltzq_f16(x), vmulq_f16(x, scale), x);
}

/// 1 + exp(-x), by the method of `exponentials`. At the two bounds, the power is infinity and zero.
HWY_INLINE Halves sigmoid_divisor(Halves x) {
  const Halves one = splat_half(1);
  const Halves bias = splat_half(0x1.8p10F + 15);
  const Halves argument = clamp_halves(vnegq_f16(x), splat_half(-10.4F), splat_half(11.1F));
  const Halves biased = vfmaq_f16(bias, argument, splat_half(1 / kLogOfTwo));
  const Halves rest = vfmsq_f16(argument, vsubq_f16(biased, bias), splat_half(kLogOfTwo));
  const Halves power = vreinterpretq_f16_u16(vshlq_n_u16(vreinterpretq_u16_f16(biased), 10));
  // A fit of (exp(rest) - 1) / rest, which gives exp(rest) within 2e-4.
  const Halves slope =
      vfmaq_f16(one, rest, vfmaq_f16(splat_half(0.504F), rest, splat_half(0.1677F)));
  return vfmaq_f16(one, power, vfmaq_f16(one, rest, slope));
}

template <op::UnaryKind Kind>
void map_halves(const op::Unary& op, const uint16_t* from, uint16_t* to, int64_t count) {
  using enum op::UnaryKind;
  const Halves alpha = splat_half(Kind == HardSwish ? 1.0F / 6 : op.alpha);
  const Halves beta = splat_half(Kind == HardSwish ? 0.5F : op.beta);
  emit_halves(to, count, [&](int64_t index, auto access) DUNNOCK_INLINE {
    const Halves x = read_halves(from + index, access);
    if constexpr (Kind == Clamp) return clamp_halves(x, alpha, beta);
    if constexpr (Kind == LeakyRelu) return scale_negatives(x, alpha);
    if constexpr (Kind == Sigmoid) return vdivq_f16(splat_half(1), sigmoid_divisor(x));
    if constexpr (Kind == Silu) return vdivq_f16(x, sigmoid_divisor(x));
    const Halves ramp = clamp_halves(vfmaq_f16(beta, alpha, x), splat_half(0), splat_half(1));
    return Kind == HardSwish ? vmulq_f16(x, ramp) : ramp;
  });
}

HalfUnaryFunction choose_half_unary(op::UnaryKind kind) {
  using enum op::UnaryKind;
  switch (kind) {
    case Clamp: return map_halves<Clamp>;
    case LeakyRelu: return map_halves<LeakyRelu>;
    case Sigmoid: return map_halves<Sigmoid>;
    case Silu: return map_halves<Silu>;
    case HardSigmoid: return map_halves<HardSigmoid>;
    case HardSwish: return map_halves<HardSwish>;
    default: return nullptr;
  }
}

template <op::BinaryKind Kind>
void combine_halves(const uint16_t* lefts, const uint16_t* rights, uint16_t* to, int64_t count) {
  using enum op::BinaryKind;
  emit_halves(to, count, [&](int64_t index, auto access) DUNNOCK_INLINE {
    const Halves left = read_halves(lefts + index, access);
    const Halves right = read_halves(rights + index, access);
    if constexpr (Kind == Add) return vaddq_f16(left, right);
    if constexpr (Kind == Subtract) return vsubq_f16(left, right);
    if constexpr (Kind == Multiply) return vmulq_f16(left, right);
    if constexpr (Kind == Minimum) return vminq_f16(left, right);
    if constexpr (Kind == Maximum) return vmaxq_f16(left, right);
    if constexpr (Kind == Prelu) return scale_negatives(left, right);
  });
}

HalfBinaryFunction choose_half_binary(op::BinaryKind kind) {
  using enum op::BinaryKind;
  switch (kind) {
    case Add: return combine_halves<Add>;
    case Subtract: return combine_halves<Subtract>;
    case Multiply: return combine_halves<Multiply>;
    case Minimum: return combine_halves<Minimum>;
    case Maximum: return combine_halves<Maximum>;
    case Prelu: return combine_halves<Prelu>;
    default: return nullptr;
  }
}

/// Access to a whole vector, or with a `Count` of 1 to its first lane.
template <int Count>
struct HalfLanes {
  static constexpr int64_t kCount = Count;

  static HWY_INLINE Halves load(const uint16_t* from) {
    return Count == 1 ? read_half(from) : read_halves(from);
  }
  static HWY_INLINE void store(Halves vector, uint16_t* to) {
    if constexpr (Count == 1) return write_halves(vector, to, PartVector{1});
    write_halves(vector, to);
  }
};

/// Calls step(index, lanes) to cover a span, with the wider HalfLanes that it fills.
template <typename Function>
HWY_INLINE void cover_halves(int64_t count, const Function& step) {
  if (count < kHalvesInVector) {
    return cover<1>(count, [&](int64_t index) DUNNOCK_INLINE { step(index, HalfLanes<1>()); });
  }
  cover<kHalvesInVector>(
      count, [&](int64_t index) DUNNOCK_INLINE { step(index, HalfLanes<kHalvesInVector>()); });
}

HWY_INLINE Halves mix_halves(Halves first, Halves second, const Halves (&weights)[2]) {
  return vfmaq_f16(vmulq_f16(second, weights[1]), first, weights[0]);
}

void interpolate_halves(const uint16_t* from, const int64_t* indices, const float* weights,
                        uint16_t* to, int64_t pixels, int64_t channels) {
  for (; pixels > 0; --pixels, indices += 2, weights += 2, to += channels) {
    const Halves shares[2] = {splat_half(weights[0]), splat_half(weights[1])};
    const uint16_t* first = from + indices[0] * channels;
    const uint16_t* second = from + indices[1] * channels;
    cover_halves(channels, [&](int64_t index, auto lanes) DUNNOCK_INLINE {
      lanes.store(mix_halves(lanes.load(first + index), lanes.load(second + index), shares),
                  to + index);
    });
  }
}

void blend_halves(const uint16_t* const* rows, const float* weights, uint16_t* to, int64_t count) {
  const Halves shares[2] = {splat_half(weights[0]), splat_half(weights[1])};
  emit_halves(to, count,
              [&, first = rows[0], second = rows[1]](int64_t index, auto access) DUNNOCK_INLINE {
                return mix_halves(read_halves(first + index, access),
                                  read_halves(second + index, access), shares);
              });
}

template <int Count>
struct GreatestHalves : HalfLanes<Count> {
  using Result = uint16_t;

  static HWY_INLINE Halves start() { return splat_half(-kInfinity); }
  static HWY_INLINE Halves combine(Halves left, Halves right) { return vmaxq_f16(left, right); }
};

template <int Count>
struct SummedHalves {
  using Result = float;
  static constexpr int64_t kCount = Count;
  struct Pair {
    Floats lower;
    Floats upper;
  };

  static HWY_INLINE Pair start() { return {splat(0), splat(0)}; }
  static HWY_INLINE Pair load(const uint16_t* from) {
    const Halves halves = HalfLanes<Count>::load(from);
    return {lower_floats(halves), upper_floats(halves)};
  }
  static HWY_INLINE void store(Pair pair, float* to) {
    if constexpr (Count == 1) return store_first(pair.lower, kFloats, to, 1);
    hn::StoreU(pair.lower, kFloats, to);
    hn::StoreU(pair.upper, kFloats, to + kLanes);
  }
  static HWY_INLINE Pair combine(Pair left, Pair right) {
    return {left.lower + right.lower, left.upper + right.upper};
  }
};

template <template <int> typename Lanes>
void reduce_halves(const StridedReduction& work, const void* from, void* to) {
  const auto* source = static_cast<const uint16_t*>(from);
  auto* target = static_cast<typename Lanes<1>::Result*>(to);
  if (work.width < kHalvesInVector)
    return reduce_columns<Lanes<1>>(work, work.taps, source, target);
  reduce_wide_columns<Lanes<kHalvesInVector>>(work, source, target);
}

void widen_halves(const void* from, float* to, int64_t count) {
  const auto* halves = static_cast<const uint16_t*>(from);
  cover_halves(count, [&](int64_t index, auto lanes) DUNNOCK_INLINE {
    using Widened = SummedHalves<decltype(lanes)::kCount>;
    Widened::store(Widened::load(halves + index), to + index);
  });
}

constexpr HalfTensorKernels kHalfTensors{depthwise::convolve<HalfDepthwiseMath>,
                                         choose_half_unary,
                                         choose_half_binary,
                                         reduce_halves<GreatestHalves>,
                                         reduce_halves<SummedHalves>,
                                         interpolate_halves,
                                         blend_halves,
                                         widen_halves,
                                         narrow_to_halves};

DUNNOCK_END_KERNELS

DUNNOCK_KERNELS(HalfTensorKernels, kHalfTensors)
#endif
