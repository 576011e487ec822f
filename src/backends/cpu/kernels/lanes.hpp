#pragma once

// Steps on whole vectors that several families of kernels share.

#include "backends/cpu/kernels/simd.hpp"

/// Marks a lambda, which GCC may otherwise call.
#define DUNNOCK_INLINE __attribute__((always_inline))

/// Keeps the next loop as it is written. Its trips are few, or each is work enough, so the
/// compiler's own vectors and unrolling would only add code.
#if defined(__clang__)
#define DUNNOCK_AS_WRITTEN \
  _Pragma("clang loop vectorize(disable) interleave(disable) unroll(disable)")
#else
#define DUNNOCK_AS_WRITTEN _Pragma("GCC unroll 1")
#endif

DUNNOCK_BEGIN_KERNELS

constexpr bool kX86Vectors =
    HWY_TARGET == HWY_SSE4 || HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3;
constexpr bool kIsNeon = HWY_ARCH_ARM_A64;
constexpr float kInfinity = __builtin_inff();
constexpr float kLogOfTwo = 0.693147182F;
/// The same in two parts, the first so short that its product with an exponent is exact.
constexpr float kLogOfTwoHigh = 0x1.62e4p-1F;
constexpr float kLogOfTwoLow = 1.42860677e-6F;

/// Adding this to a float below 2^22 rounds it, ties to even, into the low bits of the sum.
constexpr float kRoundingBias = 0x1.8p23F;

HWY_INLINE Floats splat(float value) { return hn::Set(kFloats, value); }

/// These two keep a NaN in `x`. Highway's Max and Min do so only on x86.
HWY_INLINE Floats at_least(Floats x, Floats low) {
  return kX86Vectors ? hn::Max(low, x) : hn::IfThenElse(x < low, low, x);
}
HWY_INLINE Floats at_most(Floats x, Floats high) {
  return kX86Vectors ? hn::Min(high, x) : hn::IfThenElse(x > high, high, x);
}
HWY_INLINE Floats clamp(Floats x, float low, float high) {
  return at_most(at_least(x, splat(low)), splat(high));
}

/// For any lanes. A NaN in either operand gives NaN.
template <bool Largest, typename Vector>
HWY_INLINE Vector extreme(Vector left, Vector right) {
#if HWY_ARCH_ARM_A64
  if constexpr (hwy::IsSame<Vector, Floats>()) {
    return Floats(Largest ? vmaxq_f32(left.raw, right.raw) : vminq_f32(left.raw, right.raw));
  }
#endif
  const Vector result = Largest ? hn::Max(left, right) : hn::Min(left, right);
  if constexpr (hwy::IsFloat<hn::TFromV<Vector>>()) {
    const auto unordered = hn::Or(hn::IsNaN(left), hn::IsNaN(right));
    return hn::Or(result, hn::VecFromMask(hn::DFromV<Vector>(), unordered));
  } else {
    return result;
  }
}

/// The coefficients go from the highest power down.
template <typename... Coefficients>
HWY_INLINE Floats polynomial(Floats x, float highest, Coefficients... coefficients) {
  Floats sum = splat(highest);
  ((sum = hn::MulAdd(sum, x, splat(coefficients))), ...);
  return sum;
}

/// exp(x) = power * (1 + rest * slope), where `power` is a power of two and |rest| <= ln(2) / 2.
struct Exponential {
  Floats power;
  Floats rest;
  Floats slope;

  // GCC gives an implicit constructor none of the target's features.
  HWY_INLINE Exponential() : power(splat(0)), rest(power), slope(power) {}

  [[nodiscard]] HWY_INLINE Floats fraction() const { return hn::MulAdd(rest, slope, splat(1)); }
  [[nodiscard]] HWY_INLINE Floats value() const { return power * fraction(); }
  [[nodiscard]] HWY_INLINE Floats minus_one() const {
    return hn::MulAdd(power, rest * slope, power - splat(1));
  }
};

/// At these two arguments, `power` is zero and infinity.
constexpr float kExpLowest = -88.0F;
constexpr float kExpHighest = 88.7F;

/// Calls step(index) for each of a few, with no loop.
template <int Count, typename Function>
HWY_INLINE void for_each_of(const Function& step) {
  DUNNOCK_UNROLL
  for (int index = 0; index < Count; ++index) step(index);
}

/// Keeps the steps of several vectors in the order that they are written in. A compiler would
/// finish one vector before it starts the next, to save registers.
template <int Count>
HWY_INLINE Floats in_turn(Floats x) {
#if HWY_ARCH_X86 && HWY_TARGET != HWY_EMU128
  if constexpr (Count > 1) asm volatile("" : "+v"(x.raw));
#endif
  return x;
}

/// For x between those, or NaN. The result is scaled by 2 ^ Shift, which moves that range too.
/// `Negated` gives exp(-x) at no extra cost. Each step waits for the last, and a core looks too
/// little ahead to fill those waits from a loop's later trips. So several vectors go in step.
template <int Shift = 0, bool Negated = false, int Count>
HWY_INLINE void exponentials(const Floats (&x)[Count], Exponential (&to)[Count]) {
  // With the exponent's own bias added too, the low bits need only be shifted into place.
  const Floats bias = splat(kRoundingBias + 127 + Shift);
  Floats biased[Count];
  for_each_of<Count>([&](int i) DUNNOCK_INLINE {
    biased[i] = in_turn<Count>(hn::MulAdd(x[i], splat(Negated ? -1.44269504F : 1.44269504F), bias));
  });
  for_each_of<Count>([&](int i) DUNNOCK_INLINE {
    const Floats whole = biased[i] - bias;
    if constexpr (HWY_NATIVE_FMA) {
      to[i].rest = Negated ? hn::NegMulSub(whole, splat(kLogOfTwo), x[i])
                           : hn::NegMulAdd(whole, splat(kLogOfTwo), x[i]);
    } else {
      to[i].rest = (Negated ? hn::Neg(x[i]) : x[i]) - whole * splat(kLogOfTwoHigh) -
                   whole * splat(kLogOfTwoLow);
    }
    to[i].rest = in_turn<Count>(to[i].rest);
    to[i].power = hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(kInts, biased[i])));
  });
  // A minimax fit of (exp(rest) - 1) / rest, within 4.5e-7.
  constexpr float kSlope[] = {0.00837269053F, 0.0418753438F, 0.166664809F, 0.499993771F, 1.0F};
  for_each_of<5>([&](int term) DUNNOCK_INLINE {
    for_each_of<Count>([&](int i) DUNNOCK_INLINE {
      const Floats next = splat(kSlope[term]);
      to[i].slope = term == 0 ? next : in_turn<Count>(hn::MulAdd(to[i].slope, to[i].rest, next));
    });
  });
}

template <int Shift = 0, bool Negated = false>
HWY_INLINE Exponential exponential(Floats x) {
  const Floats one[1] = {x};
  Exponential parts[1];
  exponentials<Shift, Negated>(one, parts);
  return parts[0];
}

/// For x up to 0, or NaN.
HWY_INLINE Floats exp_of_negative(Floats x) {
  return exponential(at_least(x, splat(kExpLowest))).value();
}

HWY_INLINE Floats tanh(Floats x) {
  const Floats size = at_most(hn::Abs(x), splat(10));
  const Floats grown = exponential(size + size).minus_one();
  return hn::CopySign(grown / (grown + splat(2)), x);
}

/// log(1 + x) for x from -0.3 to 1, by the series of 2 * atanh(x / (x + 2)).
HWY_INLINE Floats log_one_plus(Floats x) {
  const Floats ratio = x / (x + splat(2));
  return ratio * polynomial(ratio * ratio, 2.0F / 13, 2.0F / 11, 2.0F / 9, 2.0F / 7, 2.0F / 5,
                            2.0F / 3, 2.0F);
}

HWY_INLINE Floats log(Floats x) {
  constexpr float kSqrtHalf = 0.707106781F;
  const Ints bits = hn::BitCast(kInts, hn::Abs(x));
  const Ints exponent = hn::ShiftRight<23>(bits - hn::BitCast(kInts, splat(kSqrtHalf)));
  const Floats fraction = hn::BitCast(kFloats, bits - hn::ShiftLeft<23>(exponent));
  // With one rounding at the end, floor(log(x) / log(2)) is as it would be with the C library.
  const Floats whole = hn::ConvertTo(kFloats, exponent);
  Floats result =
      hn::MulAdd(whole, splat(kLogOfTwoHigh),
                 hn::MulAdd(whole, splat(kLogOfTwoLow), log_one_plus(fraction - splat(1))));
  result = hn::IfThenElse(x < splat(kInfinity), result, x);
  result = hn::IfThenElse(x < splat(0), hn::NaN(kFloats), result);
  return hn::IfThenElse(x == splat(0), splat(-kInfinity), result);
}

/// Access to whole vectors, and to the part of one that ends a span.
struct WholeVector {
  template <typename Tag>
  HWY_INLINE hn::Vec<Tag> load(Tag tag, const hn::TFromD<Tag>* from) const {
    return hn::LoadU(tag, from);
  }
  template <typename Tag>
  HWY_INLINE void store(hn::Vec<Tag> vector, Tag tag, hn::TFromD<Tag>* to) const {
    hn::StoreU(vector, tag, to);
  }
  /// The vector, with `other` in the lanes past the span's end.
  [[nodiscard]] HWY_INLINE Floats pad(Floats vector, float /*other*/) const { return vector; }
};

struct PartVector {
  int64_t count;

  template <typename Tag>
  HWY_INLINE hn::Vec<Tag> load(Tag tag, const hn::TFromD<Tag>* from) const {
    return load_first(tag, from, count);
  }
  template <typename Tag>
  HWY_INLINE void store(hn::Vec<Tag> vector, Tag tag, hn::TFromD<Tag>* to) const {
    store_first(vector, tag, to, count);
  }
  [[nodiscard]] HWY_INLINE Floats pad(Floats vector, float other) const {
    return hn::IfThenElse(hn::FirstN(kFloats, count), vector, splat(other));
  }
};

/// Widens float16.
template <typename Access>
HWY_INLINE Floats load_halves(Access access, const uint16_t* from) {
  const hn::Rebind<uint16_t, FloatTag> shorts;
  const auto bits = access.load(shorts, from);
  if constexpr (HWY_NATIVE_FMA) {
    return hn::PromoteTo(kFloats, hn::BitCast(hn::Rebind<hwy::float16_t, FloatTag>(), bits));
  } else {
    // Highway's emulation makes numbers of infinities and NaNs.
    const Ints wide = hn::PromoteTo(kInts, bits);
    const Ints size = wide & hn::Set(kInts, 0x7FFF);
    const Ints bias = hn::Set(kInts, (127 - 15) << 23);
    const Ints normal =
        hn::ShiftLeft<13>(size) + bias + hn::IfThenElseZero(size > hn::Set(kInts, 0x7BFF), bias);
    const Ints tiny = hn::BitCast(kInts, hn::ConvertTo(kFloats, size) * splat(0x1p-24F));
    return hn::BitCast(kFloats, hn::IfThenElse(size < hn::Set(kInts, 0x400), tiny, normal) |
                                    hn::ShiftLeft<16>(wide ^ size));
  }
}

/// Calls step(index, access) for each `Step` elements of a span. The last part goes through the
/// same arithmetic as the rest, so that no result depends on where the span starts.
template <int64_t Step = kLanes, typename Function>
HWY_INLINE void for_vectors(int64_t count, const Function& step) {
  int64_t index = 0;
  for (const int64_t last = count - Step; index <= last; index += Step) step(index, WholeVector{});
  if (index < count) step(index, PartVector{count - index});
}

/// Calls step(index) to cover `count` items, which are at least `Step`. The last step overlaps.
template <int64_t Step, typename Function>
HWY_INLINE void cover(int64_t count, const Function& step) {
  DUNNOCK_AS_WRITTEN
  for (int64_t index = 0; index < count; index += Step) step(HWY_MIN(index, count - Step));
}

DUNNOCK_END_KERNELS
