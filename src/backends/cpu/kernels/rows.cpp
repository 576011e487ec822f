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

/// What one pass over a row leaves for the next.
struct RowState {
  Floats offset;
  Floats factor;
};

/// Calls passes(pass) for a few rows at a time, where pass(step) calls step(from, to, state) for
/// each of them. So the long wait for one row's maximum or sum is spent on its neighbours.
template <typename Passes>
HWY_INLINE void in_passes(const float* from, float* to, int64_t rows, int64_t length,
                          const Passes& passes) {
  constexpr int64_t kTogether = 4;  // Empirical.
  for (int64_t first = 0; first < rows; first += kTogether) {
    const int64_t end = HWY_MIN(first + kTogether, rows);
    RowState states[kTogether] = {};
    passes([&](const auto& step) DUNNOCK_INLINE {
      DUNNOCK_AS_WRITTEN
      for (int64_t row = first; row < end; ++row) {
        step(from + row * length, to + row * length, states[row - first]);
      }
    });
  }
}

/// A softmax's exponent is |beta| * (x' - the largest x'), where x' is x with beta's sign. A plain
/// softmax has a beta of 1 and no logarithm.
template <bool Plain>
struct SoftmaxSteps {
  Floats sign;
  Floats size;
  bool logarithm;

  HWY_INLINE explicit SoftmaxSteps(const op::Softmax& op)
      : sign(splat(op.beta) & hn::SignBit(kFloats)),
        size(hn::Abs(splat(op.beta))),
        logarithm(!Plain && op.logarithm) {}

  template <typename Access>
  HWY_INLINE Floats read(Access access, const float* from) const {
    return Plain ? access.load(kFloats, from) : access.load(kFloats, from) ^ sign;
  }
  /// Gives the power, and stores what `finish` needs.
  template <typename Access>
  HWY_INLINE Floats raise(Access access, const float* from, Floats largest, float* to) const {
    const Floats difference = read(access, from) - largest;
    const Floats exponent = Plain ? difference : difference * size;
    const Floats power = exp_of_negative(exponent);
    access.store(logarithm ? exponent : power, kFloats, to);
    return power;
  }
  [[nodiscard]] HWY_INLINE Floats normalizer(Floats sum) const {
    return logarithm ? log(sum) : splat(1) / sum;
  }
  template <typename Access>
  HWY_INLINE void finish(Access access, Floats normalizer, float* to) const {
    const Floats stored = access.load(kFloats, to);
    access.store(logarithm ? stored - normalizer : stored * normalizer, kFloats, to);
  }
};

template <bool Plain>
void softmax_of_rows(const op::Softmax& op, const float* from, float* to, int64_t rows,
                     int64_t length) {
  const SoftmaxSteps<Plain> steps(op);
  in_passes(from, to, rows, length, [&](const auto& pass) DUNNOCK_INLINE {
    pass([&](const float* x, float*, RowState& row) DUNNOCK_INLINE {
      const auto read = [&](int64_t index, auto access)
                            DUNNOCK_INLINE { return steps.read(access, x + index); };
      const auto larger = [](Floats a, Floats b) DUNNOCK_INLINE { return hn::Max(a, b); };
      row.offset = hn::MaxOfLanes(kFloats, accumulate(length, -kInfinity, read, larger));
    });
    pass([&](const float* x, float* y, RowState& row) DUNNOCK_INLINE {
      const Floats largest = row.offset;
      row.factor = steps.normalizer(sum_of(length, [&](int64_t index, auto access) DUNNOCK_INLINE {
        return steps.raise(access, x + index, largest, y + index);
      }));
    });
    pass([&](const float*, float* y, RowState row) DUNNOCK_INLINE {
      for_vectors(length, [&](int64_t index, auto access)
                              DUNNOCK_INLINE { steps.finish(access, row.factor, y + index); });
    });
  });
}

template <bool Plain>
void softmax_of_columns(const op::Softmax& op, const float* from, float* to, int64_t columns,
                        int64_t length, int64_t stride) {
  const SoftmaxSteps<Plain> steps(op);
  for_vectors(columns, [&](int64_t column, auto access) DUNNOCK_INLINE {
    const auto pass = [&](const auto& step) DUNNOCK_INLINE {
      DUNNOCK_AS_WRITTEN
      for (int64_t row = 0; row < length; ++row) step(row * stride + column);
    };
    Floats largest = splat(-kInfinity);
    pass([&](int64_t at)
             DUNNOCK_INLINE { largest = hn::Max(largest, steps.read(access, from + at)); });
    Floats sum = splat(0);
    pass([&](int64_t at)
             DUNNOCK_INLINE { sum = sum + steps.raise(access, from + at, largest, to + at); });
    const Floats normalizer = steps.normalizer(sum);
    pass([&](int64_t at) DUNNOCK_INLINE { steps.finish(access, normalizer, to + at); });
  });
}

bool is_plain(const op::Softmax& op) { return op.beta == 1 && !op.logarithm; }

void softmax_rows(const op::Softmax& op, const float* from, float* to, int64_t rows,
                  int64_t length) {
  (is_plain(op) ? softmax_of_rows<true> : softmax_of_rows<false>)(op, from, to, rows, length);
}

void softmax_columns(const op::Softmax& op, const float* from, float* to, int64_t columns,
                     int64_t length, int64_t stride) {
  (is_plain(op) ? softmax_of_columns<true> : softmax_of_columns<false>)(op, from, to, columns,
                                                                        length, stride);
}

void normalize(const op::LayerNormalization& op, const float* from, const float* scale,
               const float* bias, float* to, int64_t rows, int64_t length) {
  const Floats count = splat(static_cast<float>(length));
  in_passes(from, to, rows, length, [&](const auto& pass) DUNNOCK_INLINE {
    pass([&](const float* x, float*, RowState& row) DUNNOCK_INLINE {
      const auto read = [&](int64_t index, auto access)
                            DUNNOCK_INLINE { return access.load(kFloats, x + index); };
      row.offset = op.subtract_mean ? sum_of(length, read) / count : splat(0);
    });
    pass([&](const float* x, float*, RowState& row) DUNNOCK_INLINE {
      const Floats squares = sum_of(length, [&](int64_t index, auto access) DUNNOCK_INLINE {
        const Floats deviation = access.load(kFloats, x + index) - row.offset;
        return deviation * deviation;
      });
      row.factor = splat(1) / hn::Sqrt(squares / count + splat(op.epsilon));
    });
    pass([&](const float* x, float* y, RowState row) DUNNOCK_INLINE {
      for_vectors(length, [&](int64_t index, auto access) DUNNOCK_INLINE {
        Floats result = (access.load(kFloats, x + index) - row.offset) * row.factor;
        if (scale != nullptr) result = result * access.load(kFloats, scale + index);
        if (bias != nullptr) result = result + access.load(kFloats, bias + index);
        access.store(result, kFloats, y + index);
      });
    });
  });
}

void column_moments(const float* from, int64_t rows, int64_t columns, float* moments) {
  // A sum is loaded and stored once for so many rows, which are read in order.
  constexpr int64_t kTogether = 8;
  const auto sum_into = [&](float* sums, const auto& term) DUNNOCK_INLINE {
    __builtin_memset(sums, 0, columns * sizeof(float));
    for (int64_t first = 0; first < rows; first += kTogether) {
      const float* end = from + HWY_MIN(first + kTogether, rows) * columns;
      for_vectors(columns, [&](int64_t column, auto access) DUNNOCK_INLINE {
        const Floats mean = access.load(kFloats, moments + column);
        Floats sum = splat(0);
        DUNNOCK_AS_WRITTEN
        for (const float* row = from + first * columns; row != end; row += columns) {
          sum = sum + term(access.load(kFloats, row + column), mean);
        }
        access.store(access.load(kFloats, sums + column) + sum, kFloats, sums + column);
      });
    }
  };
  sum_into(moments, [](Floats x, Floats) DUNNOCK_INLINE { return x; });
  DUNNOCK_AS_WRITTEN
  for (int64_t column = 0; column < columns; ++column) moments[column] /= static_cast<float>(rows);
  sum_into(moments + columns,
           [](Floats x, Floats mean) DUNNOCK_INLINE { return (x - mean) * (x - mean); });
}

void standardize(const float* from, int64_t rows, int64_t columns, const float* terms, float* to) {
  for (int64_t row = 0; row < rows; ++row, from += columns, to += columns) {
    for_vectors(columns, [&](int64_t column, auto access) DUNNOCK_INLINE {
      const Floats deviation =
          access.load(kFloats, from + column) - access.load(kFloats, terms + column);
      access.store(deviation * access.load(kFloats, terms + columns + column), kFloats,
                   to + column);
    });
  }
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

constexpr RowKernels kRows{softmax_rows, softmax_columns, normalize, column_moments,
                           standardize,  interpolate,     blend};

DUNNOCK_END_KERNELS

DUNNOCK_KERNELS(RowKernels, kRows)
