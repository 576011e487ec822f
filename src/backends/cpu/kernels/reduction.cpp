#include "backends/cpu/kernels/reduction.hpp"

#include "backends/cpu/kernels/reduction_loops.hpp"

DUNNOCK_BEGIN_KERNELS

using op::ReduceKind;

template <ReduceKind Kind, typename T>
constexpr T identity() {
  if constexpr (Kind == ReduceKind::Sum || Kind == ReduceKind::Product) {
    return Kind == ReduceKind::Product ? 1 : 0;
  } else if constexpr (hwy::IsFloat<T>()) {
    return Kind == ReduceKind::Max ? -kInfinity : kInfinity;
  } else {
    return Kind == ReduceKind::Max ? hwy::LimitsMin<T>() : hwy::LimitsMax<T>();
  }
}

/// A reduction's arithmetic on one element at a time.
template <ReduceKind Kind, typename From, typename To>
struct ScalarLanes {
  static constexpr int64_t kCount = 1;

  static HWY_INLINE To start() { return identity<Kind, To>(); }
  static HWY_INLINE To load(const From* from) { return *from; }
  static HWY_INLINE void store(To value, To* to) { *to = value; }
  static HWY_INLINE To combine(To left, To right) {
    using Wrapping = std::conditional_t<hwy::IsFloat<To>(), To, uint64_t>;
    if constexpr (Kind == ReduceKind::Sum) return static_cast<To>(Wrapping(left) + Wrapping(right));
    if constexpr (Kind == ReduceKind::Product) {
      return static_cast<To>(Wrapping(left) * Wrapping(right));
    }
    const To result = (Kind == ReduceKind::Max ? left < right : right < left) ? right : left;
    return __builtin_isnan(static_cast<float>(right)) ? right : result;
  }
};

/// The same on vectors of up to `Bytes`.
template <ReduceKind Kind, typename From, typename To, size_t Bytes>
struct VectorLanes {
  using Tag = hn::CappedTag<To, Bytes / sizeof(To)>;
  using Vector = hn::Vec<Tag>;
  static constexpr int64_t kCount = hn::MaxLanes(Tag());

  static HWY_INLINE Vector start() { return hn::Set(Tag(), identity<Kind, To>()); }
  static HWY_INLINE Vector load(const From* from) {
    if constexpr (sizeof(From) == sizeof(To)) {
      return hn::LoadU(Tag(), from);
    } else {
      return hn::PromoteTo(Tag(), hn::LoadU(hn::Rebind<From, Tag>(), from));
    }
  }
  static HWY_INLINE void store(Vector vector, To* to) { hn::StoreU(vector, Tag(), to); }
  static HWY_INLINE Vector combine(Vector left, Vector right) {
    if constexpr (Kind == ReduceKind::Sum) {
      return left + right;
    } else if constexpr (Kind == ReduceKind::Product) {
      return left * right;
    } else {
      return extreme<Kind == ReduceKind::Max>(left, right);
    }
  }
};

template <typename Lanes, ReduceKind Kind, typename From, typename To>
HWY_INLINE void reduce_rows(StridedReduction work, const From* from, To* to) {
  using Scalar = ScalarLanes<Kind, From, To>;
  const int64_t vectors = work.taps / Lanes::kCount;
  const int64_t whole = vectors * Lanes::kCount;
  DUNNOCK_AS_WRITTEN
  for (int64_t group = 0; group < work.groups; ++group) {
    const From* row = from + group * work.group_stride;
    To lanes[Lanes::kCount];
    Lanes::store(reduce_taps<Lanes>(row, vectors, Lanes::kCount), lanes);
    to[group] = Scalar::combine(reduce_taps<ScalarLanes<Kind, To, To>>(lanes, Lanes::kCount, 1),
                                reduce_taps<Scalar>(row + whole, work.taps - whole, 1));
  }
}

template <ReduceKind Kind, typename From, typename To>
void reduce(const StridedReduction& work, const void* from, void* to) {
  const auto* source = static_cast<const From*>(from);
  auto* target = static_cast<To*>(to);
  using Scalar = ScalarLanes<Kind, From, To>;
  if constexpr (sizeof(To) < 8) {
    using Wide = VectorLanes<Kind, From, To, kLanes * 4>;
    using Narrow = VectorLanes<Kind, From, To, 16>;
    if (work.width >= Wide::kCount) return reduce_wide_columns<Wide>(work, source, target);
    if (work.width >= Narrow::kCount) {
      return reduce_columns<Narrow>(work, work.taps, source, target);
    }
    if (work.width == 1 && work.tap_stride == 1 && work.taps >= 2 * Wide::kCount) {
      return reduce_rows<Wide, Kind>(work, source, target);
    }
  }
  reduce_columns<Scalar>(work, work.taps, source, target);
}

template <typename T>
ReductionFunction choose_reduction_for(ReduceKind kind, DataType to) {
  if (kind == ReduceKind::Max) return reduce<ReduceKind::Max, T, T>;
  if (kind == ReduceKind::Min) return reduce<ReduceKind::Min, T, T>;
  if constexpr (sizeof(T) >= 4) {
    if (kind == ReduceKind::Product) return reduce<ReduceKind::Product, T, T>;
  }
  if constexpr (hwy::IsFloat<T>() || sizeof(T) == 8) {
    return reduce<ReduceKind::Sum, T, T>;
  } else {
    if (to == DataType::Int32) return reduce<ReduceKind::Sum, T, int32_t>;
    return reduce<ReduceKind::Sum, T, int64_t>;
  }
}

ReductionFunction choose_reduction(ReduceKind kind, DataType from, DataType to) {
  switch (from) {
    case DataType::Float32: return choose_reduction_for<float>(kind, to);
    case DataType::Int8: return choose_reduction_for<int8_t>(kind, to);
    case DataType::Int16: return choose_reduction_for<int16_t>(kind, to);
    case DataType::Int32: return choose_reduction_for<int32_t>(kind, to);
    case DataType::Int64: return choose_reduction_for<int64_t>(kind, to);
    default: return choose_reduction_for<uint8_t>(kind, to);
  }
}

void divide(const float* from, float divisor, float* to, int64_t count) {
  for_vectors(count, [&](int64_t index, auto access) DUNNOCK_INLINE {
    access.store(access.load(kFloats, from + index) / splat(divisor), kFloats, to + index);
  });
}

void divide_ties_away(int32_t* sums, int32_t offset, int32_t divisor, int64_t count) {
  // A double's quotient truncates as the integers' would, and has a vector form.
  const int32_t half = divisor / 2;
  for (int64_t index = 0; index < count; ++index) {
    const int32_t sum = sums[index] + offset;
    sums[index] = static_cast<int32_t>((sum < 0 ? sum - half : sum + half) / double(divisor));
  }
}

constexpr ReductionKernels kReduction{choose_reduction, divide, divide_ties_away};

DUNNOCK_END_KERNELS

DUNNOCK_KERNELS(ReductionKernels, kReduction)
