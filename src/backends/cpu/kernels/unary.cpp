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

/// numerator * sigmoid(x)
HWY_INLINE Floats times_sigmoid(Floats numerator, Floats x) {
  const Exponential parts = exponential<0, true>(clamp(x, -kExpHighest, -kExpLowest));
  return numerator / hn::MulAdd(parts.power, parts.fraction(), splat(1));
}

HWY_INLINE Floats erf(Floats x) {
  const Floats size = at_most(hn::Abs(x), splat(4.5F));
  // A minimax fit of log(erfc(size)) / size, which gives erf within 1e-7 of its own size.
  const Floats slope =
      polynomial(size, -2.7723814e-05F, 0.000292449506F, -0.00102478584F, -0.000481067566F,
                 0.0194849628F, -0.102858153F, -0.636612327F, -1.12837927F);
  return hn::CopySign(exponential(size * slope).minus_one(), x);
}

/// max(x, 0) - |x| * the normal distribution's tail past |x|, in which nothing cancels.
HWY_INLINE Floats gelu(Floats x) {
  const Floats size = at_most(hn::Abs(x), splat(12.5F));
  // A minimax fit of log(2 * tail) / size, which gives GELU within 1.3e-7.
  const Floats slope = polynomial(size, 1.84201711e-05F, -0.000492843056F, 0.00546595297F,
                                  -0.0368097547F, -0.31815581F, -0.797900908F);
  const Exponential tail = exponential<-1>(size * slope);
  return hn::NegMulAdd(size * tail.power, tail.fraction(), at_least(x, splat(0)));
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
  if constexpr (Kind == Erf) return erf(x);
  if constexpr (Kind == Tanh) return tanh(x);
  if constexpr (Kind == Clamp) return at_most(at_least(x, alpha), beta);
  if constexpr (Kind == LeakyRelu) return hn::IfThenElse(x < zero, alpha * x, x);
  if constexpr (Kind == Elu) {
    return hn::IfThenElse(x < zero, alpha * exponential(clamp(x, kExpLowest, 0)).minus_one(), x);
  }
  if constexpr (Kind == Sigmoid) return times_sigmoid(one, x);
  if constexpr (Kind == HardSigmoid) return clamp(hn::MulAdd(alpha, x, beta), 0, 1);
  if constexpr (Kind == HardSwish) {
    return x * clamp(hn::MulAdd(x, splat(1.0F / 6), splat(0.5F)), 0, 1);
  }
  if constexpr (Kind == Silu) return times_sigmoid(x, x);
  if constexpr (Kind == Gelu) return gelu(x);
  if constexpr (Kind == GeluTanh) {
    // (1 + tanh(u)) / 2 is sigmoid(2 * u).
    constexpr float kScale = 1.59576912F;
    return times_sigmoid(x, x * polynomial(x * x, 0.044715F * kScale, kScale));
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

void floats(const op::Unary& op, const float* from, float* to, int64_t count) {
  // The trigonometric kinds are rare, and need the C library's care with large arguments.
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
    case Erf: return map<Erf>(op, from, to, count);
    case Tanh: return map<Tanh>(op, from, to, count);
    case Clamp: return map<Clamp>(op, from, to, count);
    case LeakyRelu: return map<LeakyRelu>(op, from, to, count);
    case Elu: return map<Elu>(op, from, to, count);
    case Sigmoid: return map<Sigmoid>(op, from, to, count);
    case HardSigmoid: return map<HardSigmoid>(op, from, to, count);
    case HardSwish: return map<HardSwish>(op, from, to, count);
    case Silu: return map<Silu>(op, from, to, count);
    case Gelu: return map<Gelu>(op, from, to, count);
    case GeluTanh: return map<GeluTanh>(op, from, to, count);
    case Softplus: return map<Softplus>(op, from, to, count);
    case Sin: return call(::sinf);
    case Cos: return call(::cosf);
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

using ByteTag = hn::ScalableTag<uint8_t>;
using Bytes = hn::Vec<ByteTag>;
constexpr ByteTag kBytes;

// x86 shuffles sixteen entries at a time, and gives zero for an index whose top bit is set. So
// looking up index, index - 16, index - 32... in the rows of one half of the table hits every row
// up to the right one, and none after it. Each row is kept XORed with the one before, so that the
// XOR of those hits is the entry.
void arrange_table(uint8_t* table) {
  if constexpr (kX86Vectors) {
    for (int index = 255; index >= 0; --index) {
      if (index % 128 >= 16) table[index] ^= table[index - 16];
    }
  }
}

[[maybe_unused]] HWY_INLINE Bytes look_up_vector(const uint8_t* table, Bytes indices) {
#if HWY_ARCH_ARM_A64
  uint8x16_t found = vqtbl4q_u8(vld1q_u8_x4(table), indices.raw);
  DUNNOCK_UNROLL
  for (int first = 64; first < 256; first += 64) {
    const Bytes within = indices - hn::Set(kBytes, first);
    found = vqtbx4q_u8(found, vld1q_u8_x4(table + first), within.raw);
  }
  return Bytes(found);
#else
  Bytes within = indices & hn::Set(kBytes, 127);
  Bytes low = hn::Zero(kBytes);
  Bytes high = low;
  DUNNOCK_UNROLL
  for (int first = 0; first < 128; first += 16) {
    low = low ^ hn::TableLookupBytesOr0(hn::LoadDup128(kBytes, table + first), within);
    high = high ^ hn::TableLookupBytesOr0(hn::LoadDup128(kBytes, table + 128 + first), within);
    within = within - hn::Set(kBytes, 16);
  }
  return hn::IfThenElse(hn::TestBit(indices, hn::Set(kBytes, 128)), high, low);
#endif
}

void look_up(const uint8_t* HWY_RESTRICT table, const uint8_t* from, uint8_t* to, int64_t count) {
  if constexpr (HWY_TARGET == HWY_EMU128) {
    for (int64_t index = 0; index < count; ++index) to[index] = table[from[index]];
  } else {
    for_vectors<kLanes * 4>(count, [&](int64_t index, auto access) DUNNOCK_INLINE {
      access.store(look_up_vector(table, access.load(kBytes, from + index)), kBytes, to + index);
    });
  }
}

void ramp(ByteRamp ramp, const uint8_t* from, uint8_t* to, int64_t count) {
  for_vectors<kLanes * 4>(count, [&](int64_t index, auto access) DUNNOCK_INLINE {
    const Bytes x = access.load(kBytes, from + index) ^ hn::Set(kBytes, ramp.flip);
    const Bytes clamped = hn::Clamp(x, hn::Set(kBytes, ramp.low), hn::Set(kBytes, ramp.high));
    access.store(clamped + hn::Set(kBytes, ramp.offset), kBytes, to + index);
  });
}

constexpr UnaryKernels kUnary{floats, look_up, arrange_table, ramp};

DUNNOCK_END_KERNELS

DUNNOCK_KERNELS(UnaryKernels, kUnary)
