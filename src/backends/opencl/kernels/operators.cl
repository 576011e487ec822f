// Elementwise operators, on WIDTH values. Arguments may be evaluated more than once.

// Keeps NaN, and gives `high` if the bounds cross.
#define AT_LEAST(x, low) ((x) < (low) ? (FLOATS)(low) : (x))
#define BOUNDED(x, low, high) (AT_LEAST(x, low) > (high) ? (FLOATS)(high) : AT_LEAST(x, low))
#define SIGMOID(x) (1.0f / (1.0f + exp(-(x))))

// A device may make 41 / 41 a little under 1, which a Floor or a Cast would then make 0. One
// correction makes a whole quotient exact, and likewise a whole root.
#define CORRECTED(type)                                                  \
  INLINE type root_##type(type x) {                                      \
    const type root = sqrt(x);                                           \
    const type excess = fma(root, root, -x) / (root + root);             \
    return fabs(excess) < root ? root - excess : root;                   \
  }                                                                      \
  INLINE type divide_##type(type x, type y) {                            \
    const type quotient = x / y;                                         \
    const type excess = fma(quotient, y, -x) / y;                        \
    return fabs(excess) < fabs(quotient) ? quotient - excess : quotient; \
  }
CORRECTED(float)
CORRECTED(float4)

// The tail of the normal distribution is t * exp(p(t) - z * z) / 2, where t = 1 / (1 + z / 2) and p
// is a Chebyshev fit, to a relative 1.2e-7. A driver's erfc is several times as long.
#define GELU(type)                                                                          \
  INLINE type gelu_##type(type x) {                                                         \
    const type z = fabs(x) * 0.70710678f;                                                   \
    const type t = 1.0f / mad(z, (type)(0.5f), (type)(1.0f));                               \
    type p = mad(t, (type)(0.17087277f), (type)(-0.82215223f));                             \
    p = mad(mad(mad(p, t, (type)(1.48851587f)), t, (type)(-1.13520398f)), t, (type)(0.27886807f)); \
    p = mad(mad(mad(p, t, (type)(-0.18628806f)), t, (type)(0.09678418f)), t, (type)(0.37409196f)); \
    p = mad(mad(p, t, (type)(1.00002368f)), t, (type)(-1.26551223f));                       \
    const type tail = 0.5f * t * exp2(mad(-z, z, p) * M_LOG2E_F);                           \
    return x * (x < 0.0f ? tail : 1.0f - tail);                                             \
  }
GELU(float)
GELU(float4)

INLINE float as_half_holds(float x) {
  ushort bits;
  vstore_half(x, 0, (half*)&bits);
  return vload_half(0, (const half*)&bits);
}

#define REAL_Abs(x, a, b) fabs(x)
#define REAL_Negate(x, a, b) (-x)
#define REAL_Sign(x, a, b) (isnan(x) ? x : sign(x))
#define REAL_Floor(x, a, b) floor(x)
#define REAL_Ceil(x, a, b) ceil(x)
#define REAL_Round(x, a, b) rint(x)
#define REAL_Square(x, a, b) (x * x)
#define REAL_Sqrt(x, a, b) JOIN(root_, FLOATS)(x)
#define REAL_Rsqrt(x, a, b) rsqrt(x)
#define REAL_Reciprocal(x, a, b) REAL_Divide((FLOATS)(1.0f), x)
#define REAL_Exp(x, a, b) exp(x)
#define REAL_Log(x, a, b) log(x)
#define REAL_Erf(x, a, b) erf(x)
#define REAL_Sin(x, a, b) sin(x)
#define REAL_Cos(x, a, b) cos(x)
#define REAL_Tan(x, a, b) tan(x)
#define REAL_Asin(x, a, b) asin(x)
#define REAL_Acos(x, a, b) acos(x)
#define REAL_Atan(x, a, b) atan(x)
#define REAL_Sinh(x, a, b) sinh(x)
#define REAL_Cosh(x, a, b) cosh(x)
#define REAL_Tanh(x, a, b) tanh(x)
#define REAL_Asinh(x, a, b) asinh(x)
#define REAL_Acosh(x, a, b) acosh(x)
#define REAL_Atanh(x, a, b) atanh(x)
#define REAL_Clamp(x, a, b) BOUNDED(x, a, b)
#define REAL_LeakyRelu(x, a, b) (x < 0.0f ? a * x : x)
#define REAL_Elu(x, a, b) (x < 0.0f ? a * expm1(x) : x)
#define REAL_Sigmoid(x, a, b) SIGMOID(x)
#define REAL_HardSigmoid(x, a, b) BOUNDED(a* x + b, 0.0f, 1.0f)
#define REAL_HardSwish(x, a, b) (x * (BOUNDED(x + 3.0f, 0.0f, 6.0f) * (1.0f / 6.0f)))
#define REAL_Silu(x, a, b) (x * SIGMOID(x))
#define REAL_Gelu(x, a, b) JOIN(gelu_, FLOATS)(x)
#define REAL_GeluTanh(x, a, b) (x * SIGMOID(1.59576912f * (x + 0.044715f * x * x * x)))
#define REAL_Softplus(x, a, b) (fmax(x, 0.0f) + log1p(exp(-fabs(x))))

#define REAL_Add(x, y) ((x) + (y))
#define REAL_Subtract(x, y) (x - y)
#define REAL_Multiply(x, y) ((x) * (y))
#define REAL_Divide(x, y) JOIN(divide_, FLOATS)(x, y)
#define REAL_FloorModulo(x, y) \
  (fmod(x, y) != 0.0f && (fmod(x, y) < 0.0f) != (y < 0.0f) ? fmod(x, y) + y : copysign(fmod(x, y), y))
#define REAL_Remainder(x, y) fmod(x, y)
#define REAL_Power(x, y) pow(x, y)
#define REAL_Minimum(x, y) (isnan(y) || (y) < (x) ? (y) : (x))
#define REAL_Maximum(x, y) (isnan(y) || (y) > (x) ? (y) : (x))
#define REAL_SquaredDifference(x, y) ((x - y) * (x - y))
#define REAL_Prelu(x, y) (x < 0.0f ? x * y : x)
#define REAL_Atan2(x, y) atan2(x, y)

// The integer rules of docs/numbers.md. An encoding is three arguments: zero point, low and high.

#define SETTLE(whole, zero, low, high) \
  TO_INTS(clamp((whole) + (float)(zero), (float)(low), (float)(high)))
#define REQUANTIZE(sum, scale, zero, low, high) \
  SETTLE(rint(TO_FLOATS(sum) * (scale)), zero, low, high)
// Oclgrind misreads scalar bounds for a vector.
#define CLAMP_INTS(x, low, high) clamp(x, (INTS)(low), (INTS)(high))
#define SHIFT_TO_EVEN(sum, shift) \
  (((sum) + ((1 << (shift - 1)) - 1) + ((sum) >> shift & 1)) >> shift)
#define DIVIDE_TIES_AWAY(sum, count) \
  (((sum) < 0 ? (sum) - (count) / 2 : (sum) + (count) / 2) / (count))

// x / scale, correctly rounded, which a device's division needn't be. With a correctly rounded
// reciprocal, one correction makes the quotient faithful, and a second makes it exact (Markstein).
// Larger quotients saturate anyway. NaN gives 0.
#define CORRECT(q, x, scale, inverse) fma(fma(-(q), (FLOATS)(scale), x), (FLOATS)(inverse), q)
#define QUOTIENT(x, scale, inverse)                                          \
  (fabs(x * inverse) < 0x1p20f                                               \
       ? CORRECT(CORRECT(x * inverse, x, scale, inverse), x, scale, inverse) \
       : (isnan(x) ? (FLOATS)(0.0f) : x * inverse))
