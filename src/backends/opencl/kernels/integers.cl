// Operators on integers that aren't quantised, one at a time, as in ops/integers.cpp. T is int or
// long, and arithmetic is unsigned so that it wraps.

#define UNSIGNED(T, x) ((u##T)(x))
#define BITS(T) (8 * sizeof(T))
#define SAFE_DIVISOR(y) ((y) == 0 || (y) == -1 ? 1 : (y))
#define ROUNDS_UP(T, x, y) (WHOLE_Remainder(T, x, y) != 0 && ((x) < 0) != ((y) < 0))

#define WHOLE_Add(T, x, y) (T)(UNSIGNED(T, x) + UNSIGNED(T, y))
#define WHOLE_Subtract(T, x, y) (T)(UNSIGNED(T, x) - UNSIGNED(T, y))
#define WHOLE_Multiply(T, x, y) (T)(UNSIGNED(T, x) * UNSIGNED(T, y))
#define WHOLE_Divide(T, x, y) \
  ((y) == 0 || (y) == -1 ? WHOLE_Multiply(T, x, y) : (x) / SAFE_DIVISOR(y))
#define WHOLE_Remainder(T, x, y) ((x) % SAFE_DIVISOR(y))
#define WHOLE_FloorDivide(T, x, y) (WHOLE_Divide(T, x, y) - ROUNDS_UP(T, x, y))
#define WHOLE_FloorModulo(T, x, y) (WHOLE_Remainder(T, x, y) + (ROUNDS_UP(T, x, y) ? (y) : 0))
#define WHOLE_Minimum(T, x, y) min(x, y)
#define WHOLE_Maximum(T, x, y) max(x, y)
#define WHOLE_SquaredDifference(T, x, y) WHOLE_Square(T, WHOLE_Subtract(T, x, y))
#define WHOLE_Prelu(T, x, y) ((x) < 0 ? WHOLE_Multiply(T, x, y) : (x))
#define WHOLE_And(T, x, y) ((x) & (y))
#define WHOLE_Or(T, x, y) ((x) | (y))
#define WHOLE_Xor(T, x, y) ((x) ^ (y))
#define WHOLE_ShiftLeft(T, x, y) (UNSIGNED(T, y) < BITS(T) ? (T)(UNSIGNED(T, x) << (y)) : 0)
#define WHOLE_ShiftRight(T, x, y) ((x) >> (UNSIGNED(T, y) < BITS(T) ? (y) : BITS(T) - 1))

#define WHOLE_Negate(T, x) WHOLE_Subtract(T, 0, x)
#define WHOLE_Abs(T, x) (T) abs(x)
#define WHOLE_Sign(T, x) (T)(((x) > 0) - ((x) < 0))
#define WHOLE_Square(T, x) WHOLE_Multiply(T, x, x)
#define WHOLE_Not(T, x) (~(x))
#define WHOLE_Floor(T, x) (x)
#define WHOLE_Ceil(T, x) (x)
#define WHOLE_Round(T, x) (x)
