#include "backends/cpu/kernels/rows.hpp"

#include "backends/cpu/kernels/lanes.hpp"

DUNNOCK_BEGIN_KERNELS

/// Combines term(index, access) over a row's vectors, in four chains so that none is waited for.
template <typename Term, typename Combine>
HWY_INLINE Floats accumulate(int64_t length, float start, const Term& term,
                             const Combine& combine) {
  Floats chains[4] = {splat(start), splat(start), splat(start), splat(start)};
  int64_t done = 0;
  for (; done + 4 * kLanes <= length; done += 4 * kLanes) {
    DUNNOCK_UNROLL
    for (int chain = 0; chain < 4; ++chain) {
      chains[chain] = combine(chains[chain], term(done + chain * kLanes, WholeVector{}));
    }
  }
  for_vectors(length - done, [&](int64_t index, auto access) DUNNOCK_INLINE {
    chains[0] = combine(chains[0], access.pad(term(done + index, access), start));
  });
  return combine(combine(chains[0], chains[1]), combine(chains[2], chains[3]));
}

/// The sum, in every lane.
template <typename Term>
HWY_INLINE Floats sum_of(int64_t length, const Term& term) {
  const auto add = [](Floats left, Floats right) DUNNOCK_INLINE { return left + right; };
  return hn::SumOfLanes(kFloats, accumulate(length, 0, term, add));
}

/// A softmax's exponent is |beta| * (x' - the largest x'), where x' is x with beta's sign.
struct Exponents {
  Floats sign;
  Floats size;

  HWY_INLINE explicit Exponents(float beta)
      : sign(splat(beta) & hn::SignBit(kFloats)), size(hn::Abs(splat(beta))) {}
  [[nodiscard]] HWY_INLINE Floats of(Floats x, Floats largest) const {
    return ((x ^ sign) - largest) * size;
  }
};

void softmax_rows(const op::Softmax& op, const float* from, float* to, int64_t rows,
                  int64_t length) {
  const Exponents exponents(op.beta);
  const bool logarithm = op.logarithm;
  for (int64_t row = 0; row < rows; ++row, from += length, to += length) {
    const auto signed_x = [&](int64_t index, auto access) DUNNOCK_INLINE {
      return access.load(kFloats, from + index) ^ exponents.sign;
    };
    const auto larger = [](Floats left, Floats right)
                            DUNNOCK_INLINE { return hn::Max(left, right); };
    const Floats largest =
        hn::MaxOfLanes(kFloats, accumulate(length, -kInfinity, signed_x, larger));
    const Floats sum = sum_of(length, [&](int64_t index, auto access) DUNNOCK_INLINE {
      const Floats exponent = exponents.of(access.load(kFloats, from + index), largest);
      const Floats power = exp_of_negative(exponent);
      access.store(logarithm ? exponent : power, kFloats, to + index);
      return power;
    });
    const Floats factor = logarithm ? splat(1) : splat(1) / sum;
    const Floats offset = logarithm ? hn::Neg(log(sum)) : splat(0);
    for_vectors(length, [&](int64_t index, auto access) DUNNOCK_INLINE {
      access.store(hn::MulAdd(access.load(kFloats, to + index), factor, offset), kFloats,
                   to + index);
    });
  }
}

void softmax_columns(const op::Softmax& op, const float* from, float* to, int64_t columns,
                     int64_t length, int64_t stride) {
  const Exponents exponents(op.beta);
  const bool logarithm = op.logarithm;
  for_vectors(columns, [&](int64_t column, auto access) DUNNOCK_INLINE {
    const int64_t end = column + length * stride;
    Floats largest = splat(-kInfinity);
    for (int64_t index = column; index < end; index += stride) {
      largest = hn::Max(largest, access.load(kFloats, from + index) ^ exponents.sign);
    }
    Floats sum = splat(0);
    for (int64_t index = column; index < end; index += stride) {
      const Floats exponent = exponents.of(access.load(kFloats, from + index), largest);
      const Floats power = exp_of_negative(exponent);
      access.store(logarithm ? exponent : power, kFloats, to + index);
      sum = sum + power;
    }
    const Floats factor = logarithm ? splat(1) : splat(1) / sum;
    const Floats offset = logarithm ? hn::Neg(log(sum)) : splat(0);
    for (int64_t index = column; index < end; index += stride) {
      access.store(hn::MulAdd(access.load(kFloats, to + index), factor, offset), kFloats,
                   to + index);
    }
  });
}

void normalize(const op::LayerNormalization& op, const float* from, const float* scale,
               const float* bias, float* to, int64_t length) {
  const Floats count = splat(static_cast<float>(length));
  const auto x = [&](int64_t index, auto access)
                     DUNNOCK_INLINE { return access.load(kFloats, from + index); };
  const Floats mean = op.subtract_mean ? sum_of(length, x) / count : splat(0);
  const Floats squares = sum_of(length, [&](int64_t index, auto access) DUNNOCK_INLINE {
    const Floats deviation = x(index, access) - mean;
    return deviation * deviation;
  });
  const Floats factor = splat(1) / hn::Sqrt(squares / count + splat(op.epsilon));
  for_vectors(length, [&](int64_t index, auto access) DUNNOCK_INLINE {
    Floats result = (x(index, access) - mean) * factor;
    if (scale != nullptr) result = result * access.load(kFloats, scale + index);
    if (bias != nullptr) result = result + access.load(kFloats, bias + index);
    access.store(result, kFloats, to + index);
  });
}

/// For at least a vector of elements.
template <typename Tag>
HWY_INLINE void mix(Tag tag, const float* first, const float* second, const float* weights,
                    float* to, int64_t count) {
  const auto first_weight = hn::Set(tag, weights[0]);
  const auto second_weight = hn::Set(tag, weights[1]);
  cover<hn::MaxLanes(Tag())>(count, [&](int64_t index) DUNNOCK_INLINE {
    const auto sum = hn::MulAdd(hn::LoadU(tag, first + index), first_weight,
                                hn::LoadU(tag, second + index) * second_weight);
    hn::StoreU(sum, tag, to + index);
  });
}

/// Calls function(tag) with the widest of three vectors that `count` elements fill.
template <typename Function>
HWY_INLINE void with_tag_for(int64_t count, const Function& function) {
  if (count >= kLanes) return function(kFloats);
  if (count >= 4) return function(hn::CappedTag<float, 4>());
  function(hn::CappedTag<float, 1>());
}

void interpolate(const float* from, const int64_t* indices, const float* weights, float* to,
                 int64_t pixels, int64_t channels) {
  with_tag_for(channels, [&](auto tag) DUNNOCK_INLINE {
    for (int64_t pixel = 0; pixel < pixels; ++pixel) {
      mix(tag, from + indices[2 * pixel] * channels, from + indices[2 * pixel + 1] * channels,
          weights + 2 * pixel, to + pixel * channels, channels);
    }
  });
}

void blend(const float* const* rows, const float* weights, float* to, int64_t count) {
  with_tag_for(count,
               [&](auto tag) DUNNOCK_INLINE { mix(tag, rows[0], rows[1], weights, to, count); });
}

constexpr RowKernels kRows{softmax_rows, softmax_columns, normalize, interpolate, blend};

DUNNOCK_END_KERNELS

DUNNOCK_KERNELS(RowKernels, kRows)
