#include "backends/cpu/kernels/unary.hpp"

#include <cmath>

#include "backends/cpu/kernels/lanes.hpp"

DUNNOCK_BEGIN_KERNELS

HWY_INLINE Floats exp(Floats x) {
  // The largest results have a power of 2 ^ 128, so the power is halved and the fraction doubled.
  const Exponential half = exponential<-1>(clamp(x, -87.5F, 89.5F));
  const Floats fraction = half.fraction();
  return half.power * (fraction + fraction);
}

// The functions that take an array work on its vectors in step, and in place. Each is one long
// chain of steps that wait for each other, as in `exponentials`.

/// x = x * polynomial(x), whose coefficients go from the highest power down.
template <int Count, typename... Coefficients>
HWY_INLINE void times_polynomial(Floats (&x)[Count], float highest, Coefficients... coefficients) {
  Floats sums[Count];
  for_each_of<Count>([&](int i) DUNNOCK_INLINE { sums[i] = splat(highest); });
  const auto add = [&](float coefficient) DUNNOCK_INLINE {
    for_each_of<Count>([&](int i) DUNNOCK_INLINE {
      sums[i] = in_turn<Count>(hn::MulAdd(sums[i], x[i], splat(coefficient)));
    });
  };
  (add(coefficients), ...);
  for_each_of<Count>([&](int i) DUNNOCK_INLINE { x[i] = x[i] * sums[i]; });
}

/// x = (x or 1) * sigmoid(x, or a function of it)
template <op::UnaryKind Kind, int Count>
HWY_INLINE void times_sigmoid(Floats (&x)[Count]) {
  Floats arguments[Count];
  for_each_of<Count>([&](int i) DUNNOCK_INLINE {
    // (1 + tanh(u)) / 2 is sigmoid(2 * u).
    constexpr float kScale = 1.59576912F;
    const Floats argument = Kind == op::UnaryKind::GeluTanh
                                ? x[i] * polynomial(x[i] * x[i], 0.044715F * kScale, kScale)
                                : x[i];
    arguments[i] = clamp(argument, -kExpHighest, -kExpLowest);
  });
  Exponential parts[Count];
  exponentials<0, true>(arguments, parts);
  for_each_of<Count>([&](int i) DUNNOCK_INLINE {
    x[i] = (Kind == op::UnaryKind::Sigmoid ? splat(1) : x[i]) /
           hn::MulAdd(parts[i].power, parts[i].fraction(), splat(1));
  });
}

template <int Count>
HWY_INLINE void erf(Floats (&x)[Count]) {
  Floats arguments[Count];
  for_each_of<Count>([&](int i)
                         DUNNOCK_INLINE { arguments[i] = at_most(hn::Abs(x[i]), splat(4.5F)); });
  // A minimax fit of log(erfc(size)), which gives erf within 1e-7 of its own size.
  times_polynomial(arguments, -2.7723814e-05F, 0.000292449506F, -0.00102478584F, -0.000481067566F,
                   0.0194849628F, -0.102858153F, -0.636612327F, -1.12837927F);
  Exponential parts[Count];
  exponentials(arguments, parts);
  for_each_of<Count>([&](int i)
                         DUNNOCK_INLINE { x[i] = hn::CopySign(parts[i].minus_one(), x[i]); });
}

/// max(x, 0) - |x| * the normal distribution's tail past |x|, in which nothing cancels.
template <int Count>
HWY_INLINE void gelu(Floats (&x)[Count]) {
  Floats sizes[Count];
  Floats arguments[Count];
  for_each_of<Count>([&](int i) DUNNOCK_INLINE {
    arguments[i] = sizes[i] = at_most(hn::Abs(x[i]), splat(12.5F));
  });
  // A minimax fit of log(2 * tail), which gives GELU within 1.3e-7.
  times_polynomial(arguments, 1.84201711e-05F, -0.000492843056F, 0.00546595297F, -0.0368097547F,
                   -0.31815581F, -0.797900908F);
  Exponential tails[Count];
  exponentials<-1>(arguments, tails);
  for_each_of<Count>([&](int i) DUNNOCK_INLINE {
    x[i] = hn::NegMulAdd(sizes[i] * tails[i].power, tails[i].fraction(), at_least(x[i], splat(0)));
  });
}

/// Within 2 units in the last place. It needs fused multiply-adds.
template <bool Cosine>
HWY_INLINE Floats sine(Floats x) {
  const Floats size = hn::Abs(x);
  const Floats biased = hn::MulAdd(size, splat(0.636619747F), splat(kRoundingBias));
  const Floats quarters = biased - splat(kRoundingBias);
  // These three floats add up to pi / 2, within 2^-76.
  Floats rest = hn::NegMulAdd(quarters, splat(0x1.921fb6p0F), size);
  rest = hn::NegMulAdd(quarters, splat(-0x1.777a5cp-25F), rest);
  rest = hn::NegMulAdd(quarters, splat(-0x1.ee59dap-50F), rest);
  const Floats square = rest * rest;
  // Minimax fits, up to pi / 4.
  const Floats odd = hn::MulAdd(
      rest * square, polynomial(square, -1.9515296e-4F, 8.3321609e-3F, -0.16666655F), rest);
  const Floats even = polynomial(square, 2.4433157e-5F, -1.3887316e-3F, 4.1666646e-2F, -0.5F, 1.0F);
  const Ints quadrant = hn::BitCast(kInts, biased) + hn::Set(kInts, Cosine);
  const Floats sign = hn::BitCast(kFloats, hn::ShiftLeft<30>(quadrant)) ^ (Cosine ? splat(0) : x);
  const auto is_even = hn::RebindMask(kFloats, hn::TestBit(quadrant, hn::Set(kInts, 1)));
  const Floats result = hn::IfThenElse(is_even, even, odd) ^ (sign & hn::SignBit(kFloats));
  // Past this, the rest needs more digits of pi.
  constexpr float kLargest = 0x1p17F;
  if (HWY_LIKELY(hn::AllFalse(kFloats, size > splat(kLargest)))) return result;
  HWY_ALIGN float arguments[kLanes];
  HWY_ALIGN float results[kLanes];
  hn::Store(x, kFloats, arguments);
  hn::Store(result, kFloats, results);
  DUNNOCK_AS_WRITTEN
  for (int64_t lane = 0; lane < kLanes; ++lane) {
    if (__builtin_fabsf(arguments[lane]) > kLargest) {
      results[lane] = (Cosine ? ::cosf : ::sinf)(arguments[lane]);
    }
  }
  return hn::Load(kFloats, results);
}

template <op::UnaryKind Kind>
HWY_INLINE Floats evaluate(Floats x, Floats alpha, Floats beta) {
  using enum op::UnaryKind;
  const Floats zero = splat(0);
  const Floats one = splat(1);
  if constexpr (Kind == Abs) return hn::Abs(x);
  if constexpr (Kind == Negate) return hn::Neg(x);
  if constexpr (Kind == Sign) return hn::IfThenElse(hn::Abs(x) > zero, hn::CopySign(one, x), x);
  if constexpr (Kind == Floor) return hn::Floor(x);
  if constexpr (Kind == Ceil) return hn::Ceil(x);
  if constexpr (Kind == Round) {
    // Highway's portable Round goes wrong just under a half.
    const Floats whole = splat(0x1p23F);
    const Floats size = hn::Abs(x);
    return hn::IfThenElse(size < whole, hn::CopySign(size + whole - whole, x), x);
  }
  if constexpr (Kind == Square) return x * x;
  if constexpr (Kind == Sqrt) return hn::Sqrt(x);
  if constexpr (Kind == Rsqrt) return one / hn::Sqrt(x);
  if constexpr (Kind == Reciprocal) return one / x;
  if constexpr (Kind == Exp) return exp(x);
  if constexpr (Kind == Log) return log(x);
  if constexpr (Kind == Sin || Kind == Cos) return sine<Kind == Cos>(x);
  if constexpr (Kind == Tanh) return tanh(x);
  if constexpr (Kind == Clamp) return at_most(at_least(x, alpha), beta);
  if constexpr (Kind == LeakyRelu) return hn::IfThenElse(x < zero, alpha * x, x);
  if constexpr (Kind == Elu) {
    return hn::IfThenElse(x < zero, alpha * exponential(clamp(x, kExpLowest, 0)).minus_one(), x);
  }
  if constexpr (Kind == HardSigmoid) return clamp(hn::MulAdd(alpha, x, beta), 0, 1);
  if constexpr (Kind == HardSwish) {
    return x * clamp(hn::MulAdd(x, splat(1.0F / 6), splat(0.5F)), 0, 1);
  }
  if constexpr (Kind == Softplus) {
    return at_least(x, zero) + log_one_plus(exp_of_negative(hn::Neg(hn::Abs(x))));
  }
}

template <op::UnaryKind Kind>
HWY_NOINLINE void map(const op::Unary& op, const float* from, float* to, int64_t count) {
  const Floats alpha = splat(op.alpha);
  const Floats beta = splat(op.beta);
  for_vectors(count, [&](int64_t index, auto access) DUNNOCK_INLINE {
    const Floats x = access.load(kFloats, from + index);
    access.store(evaluate<Kind>(x, alpha, beta), kFloats, to + index);
  });
}

template <op::UnaryKind Kind>
HWY_NOINLINE void map_in_step(const float* from, float* to, int64_t count) {
  // The older targets aren't worth the code.
  constexpr int kCount = HWY_NATIVE_FMA ? 4 : 1;
  const auto apply = [](auto& x) DUNNOCK_INLINE {
    if constexpr (Kind == op::UnaryKind::Erf) {
      erf(x);
    } else if constexpr (Kind == op::UnaryKind::Gelu) {
      gelu(x);
    } else {
      times_sigmoid<Kind>(x);
    }
  };
  for (; kCount > 1 && count >= kCount * kLanes;
       count -= kCount * kLanes, from += kCount * kLanes, to += kCount * kLanes) {
    Floats x[kCount];
    for_each_of<kCount>([&](int i)
                            DUNNOCK_INLINE { x[i] = hn::LoadU(kFloats, from + i * kLanes); });
    apply(x);
    for_each_of<kCount>([&](int i) DUNNOCK_INLINE { hn::StoreU(x[i], kFloats, to + i * kLanes); });
  }
  for_vectors(count, [&](int64_t index, auto access) DUNNOCK_INLINE {
    Floats x[1] = {access.load(kFloats, from + index)};
    apply(x);
    access.store(x[0], kFloats, to + index);
  });
}

void floats(const op::Unary& op, const float* from, float* to, int64_t count) {
  // The other trigonometric kinds are rare, and need the C library's care with large arguments.
  const auto call = [&](float (*function)(float)) {
    for (int64_t index = 0; index < count; ++index) to[index] = function(from[index]);
  };
  using enum op::UnaryKind;
  switch (op.kind) {
    case Abs: return map<Abs>(op, from, to, count);
    case Negate: return map<Negate>(op, from, to, count);
    case Sign: return map<Sign>(op, from, to, count);
    case Floor: return map<Floor>(op, from, to, count);
    case Ceil: return map<Ceil>(op, from, to, count);
    case Round: return map<Round>(op, from, to, count);
    case Square: return map<Square>(op, from, to, count);
    case Sqrt: return map<Sqrt>(op, from, to, count);
    case Rsqrt: return map<Rsqrt>(op, from, to, count);
    case Reciprocal: return map<Reciprocal>(op, from, to, count);
    case Exp: return map<Exp>(op, from, to, count);
    case Log: return map<Log>(op, from, to, count);
    case Erf: return map_in_step<Erf>(from, to, count);
    case Tanh: return map<Tanh>(op, from, to, count);
    case Clamp: return map<Clamp>(op, from, to, count);
    case LeakyRelu: return map<LeakyRelu>(op, from, to, count);
    case Elu: return map<Elu>(op, from, to, count);
    case Sigmoid: return map_in_step<Sigmoid>(from, to, count);
    case HardSigmoid: return map<HardSigmoid>(op, from, to, count);
    case HardSwish: return map<HardSwish>(op, from, to, count);
    case Silu: return map_in_step<Silu>(from, to, count);
    case Gelu: return map_in_step<Gelu>(from, to, count);
    case GeluTanh: return map_in_step<GeluTanh>(from, to, count);
    case Softplus: return map<Softplus>(op, from, to, count);
#if HWY_NATIVE_FMA
    case Sin: return map<Sin>(op, from, to, count);
    case Cos: return map<Cos>(op, from, to, count);
#else
    case Sin: return call(::sinf);
    case Cos: return call(::cosf);
#endif
    case Tan: return call(::tanf);
    case Asin: return call(::asinf);
    case Acos: return call(::acosf);
    case Atan: return call(::atanf);
    case Sinh: return call(::sinhf);
    case Cosh: return call(::coshf);
    case Asinh: return call(::asinhf);
    case Acosh: return call(::acoshf);
    case Atanh: return call(::atanhf);
    case Not: return;
  }
}

constexpr UnaryKernels kUnary{floats};

DUNNOCK_END_KERNELS

DUNNOCK_KERNELS(UnaryKernels, kUnary)
