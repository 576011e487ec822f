// The start of every program, which holds one kernel. Before it come that kernel's definitions:
//   PARAMETERS, GROUP        its parameters and the items in a work-group
//   WIDTH                    1 or 4: the neighbouring outputs that are finished together
//   NUMBER                   float, int or long: what it computes in
//   FINISH(value, index)     applies the fused operators to WIDTH results, and stores them

#pragma OPENCL FP_CONTRACT OFF

#define JOIN_EXPANDED(a, b) a##b
#define JOIN(a, b) JOIN_EXPANDED(a, b)
#define INLINE static inline __attribute__((always_inline))
// A compiler that is told the group's size ignores a count of registers.
#ifdef HAS_REGISTER_COUNT
#define KERNEL kernel void layer(PARAMETERS)
#else
#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void layer(PARAMETERS)
#endif
#define ITEM_IN_GROUP ((int)get_local_id(0) & (GROUP - 1))
#define PRAGMA(words) _Pragma(#words)
#define UNROLLED PRAGMA(unroll)
#define UNROLLED_BY(count) PRAGMA(unroll count)
#define ROLLED UNROLLED_BY(1)
#define DIVIDE_UP(a, b) (((a) + (b) - 1) / (b))
#define LARGEST(a, b) ((a) > (b) ? (a) : (b))
#define LEAST(a, b) ((a) < (b) ? (a) : (b))
#define SYNCHRONIZE barrier(CLK_LOCAL_MEM_FENCE)

// The language reserves names such as float1.
#define SUFFIX_1
#define SUFFIX_2 2
#define SUFFIX_4 4
#define SUFFIX_8 8
#define VECTOR(type, width) JOIN(type, JOIN(SUFFIX_, width))
#define FLOATS VECTOR(float, WIDTH)
#define INTS VECTOR(int, WIDTH)
#define NUMBERS VECTOR(NUMBER, WIDTH)
#define CONVERT(type, width) JOIN(convert_, VECTOR(type, width))
#define SATURATE(type, width) JOIN(CONVERT(type, width), _sat)
#define TO_FLOATS CONVERT(float, WIDTH)
#define TO_INTS CONVERT(int, WIDTH)

// What a product's FINISH reads as `operands`. OPERANDS(index, channel) loads them.
#define Operands VECTOR(float, JOIN(TWICE_, WIDTH))
#define TWICE_1 2
#define TWICE_4 8

// A size that kernels divide by is an int2: itself, and the multiplier of Granlund and Montgomery's
// method. `x` isn't negative.
INLINE int quotient(int x, int2 size) {
  return (mul_hi((uint)x, (uint)size.y) + (uint)x) >> (32 - clz(size.x - 1));
}
INLINE int modulo(int x, int2 size) { return x - quotient(x, size) * size.x; }

// Takes one axis's position off an index.
INLINE int take_position(int* rest, int2 size) {
  const int whole = *rest;
  *rest = quotient(whole, size);
  return whole - *rest * size.x;
}

// A product's integer sum wraps, which the language promises only of unsigned ones.
#define SUMS(real, whole)                                                          \
  INLINE real add_##real(real a, real b) { return a + b; }                         \
  INLINE real multiply_add_##real(real a, real b, real c) { return mad(a, b, c); } \
  INLINE whole add_##whole(whole a, whole b) {                                     \
    return as_##whole(as_u##whole(a) + as_u##whole(b));                            \
  }                                                                                \
  INLINE whole multiply_add_##whole(whole a, whole b, whole c) {                   \
    return as_##whole(as_u##whole(a) * as_u##whole(b) + as_u##whole(c));           \
  }
SUMS(float, int)
SUMS(float4, int4)
#define ADD(type) JOIN(add_, type)
#define MULTIPLY_ADD(type) JOIN(multiply_add_, type)

// An array is bytes. Four elements at once must start at a multiple of four.
#define AT(type, width, p, i) (*(global VECTOR(type, width)*)((global type*)(p) + (i)))
#define LOAD(type, number, width, p, i) CONVERT(number, width)(AT(type, width, p, i))
#define STORE(type, width, p, i, x) (AT(type, width, p, i) = CONVERT(type, width)(x))

// Storing halves needs no extension.
INLINE float load1_half(global const uchar* p, int i) {
  return vload_half(i, (global const half*)p);
}
INLINE float4 load4_half(global const uchar* p, int i) {
  // Some compilers make four loads of vloada_half4.
  const ushort4 bits = AT(ushort, 4, p, i);
  return vload_half4(0, (const half*)&bits);
}
INLINE void store1_half(global uchar* p, int i, float x) { vstore_half(x, i, (global half*)p); }
INLINE void store4_half(global uchar* p, int i, float4 x) {
  ushort4 bits;
  vstore_half4(x, 0, (half*)&bits);
  AT(ushort, 4, p, i) = bits;
}

#define LANE_OF(x, lane) ((lane) < 2 ? ((lane) ? (x).s1 : (x).s0) : ((lane) == 2 ? (x).s2 : (x).s3))

// Loads that are `stride` apart. Those from `count` on repeat the last.
#define SPREAD(type, LOAD_ONE, first, stride, count)                                      \
  (type##4)(LOAD_ONE(first), LOAD_ONE((first) + min(1, (count) - 1) * (stride)),          \
            LOAD_ONE((first) + min(2, (count) - 1) * (stride)),                           \
            LOAD_ONE((first) + min(3, (count) - 1) * (stride)))

INLINE int look_up1(global const uchar* table, int i) { return AT(int, 1, table, i); }
INLINE int4 look_up4(global const uchar* table, int4 i) {
  return (int4)(look_up1(table, i.x), look_up1(table, i.y), look_up1(table, i.z),
                look_up1(table, i.w));
}

INLINE float sum_of_float(float x) { return x; }
INLINE float sum_of_float4(float4 x) { return (x.x + x.y) + (x.z + x.w); }
#define SUM_OF JOIN(sum_of_, FLOATS)
