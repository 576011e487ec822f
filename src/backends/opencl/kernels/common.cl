// The start of every program. Each kernel follows its own definitions, among them:
//   NAME, PARAMETERS, GROUP  its name, its parameters and the items in a work-group
//   WIDTH                    1 or 4: the neighbouring outputs that are finished together
//   NUMBER                   float or int: what it computes in
//   FINISH(value, index)     applies the fused operators to WIDTH results, and stores them

#pragma OPENCL FP_CONTRACT OFF

#define JOIN_EXPANDED(a, b) a##b
#define JOIN(a, b) JOIN_EXPANDED(a, b)
#define INLINE static inline __attribute__((always_inline))
#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void NAME(PARAMETERS)

// The language reserves names such as float1.
#define float_by_1 float
#define float_by_4 float4
#define int_by_1 int
#define int_by_4 int4
#define VECTOR(type, width) JOIN(JOIN(type, _by_), width)
#define FLOATS VECTOR(float, WIDTH)
#define INTS VECTOR(int, WIDTH)
#define NUMBERS VECTOR(NUMBER, WIDTH)
#define to_float1 convert_float
#define to_float4 convert_float4
#define to_int1 convert_int
#define to_int4 convert_int4
#define TO_FLOATS JOIN(to_float, WIDTH)
#define TO_INTS JOIN(to_int, WIDTH)

// A product's integer sum wraps, which the language promises only of unsigned ones.
#define SUMS(real, whole)                                                          \
  INLINE real add_##real(real a, real b) { return a + b; }                         \
  INLINE real multiply_add_##real(real a, real b, real c) { return mad(a, b, c); } \
  INLINE whole add_##whole(whole a, whole b) {                                     \
    return as_##whole(as_u##whole(a) + as_u##whole(b));                            \
  }                                                                                \
  INLINE whole multiply_add_##whole(whole a, whole b, whole c) { return add_##whole(a * b, c); }
SUMS(float, int)
SUMS(float4, int4)
#define ADD(type) JOIN(add_, type)
#define MULTIPLY_ADD(type) JOIN(multiply_add_, type)

// An array is bytes. Four elements at once must start at a multiple of four.
#define ACCESSORS(type, number)                                                                   \
  INLINE number load1_##type(global const uchar* p, int i) { return ((global const type*)p)[i]; } \
  INLINE number##4 load4_##type(global const uchar* p, int i) {                                   \
    return convert_##number##4(*(global const type##4 *)((global const type*)p + i));             \
  }                                                                                               \
  INLINE void store1_##type(global uchar* p, int i, number x) { ((global type*)p)[i] = x; }       \
  INLINE void store4_##type(global uchar* p, int i, number##4 x) {                                \
    *(global type##4 *)((global type*)p + i) = convert_##type##4(x);                              \
  }
ACCESSORS(float, float)
ACCESSORS(char, int)
ACCESSORS(uchar, int)
ACCESSORS(short, int)
ACCESSORS(int, int)

INLINE int load1_long(global const uchar* p, int i) { return ((global const long*)p)[i]; }

// Halves are only stored, which needs no extension.
INLINE float load1_half(global const uchar* p, int i) {
  return vload_half(i, (global const half*)p);
}
INLINE float4 load4_half(global const uchar* p, int i) {
  // Some compilers make four loads of vloada_half4.
  const uint2 bits = *(global const uint2*)((global const ushort*)p + i);
  return vload_half4(0, (const half*)&bits);
}
INLINE void store1_half(global uchar* p, int i, float x) { vstore_half(x, i, (global half*)p); }
INLINE void store4_half(global uchar* p, int i, float4 x) {
  uint2 bits;
  vstore_half4(x, 0, (half*)&bits);
  *(global uint2*)((global ushort*)p + i) = bits;
}

INLINE int look_up1(global const uchar* table, int i) { return load1_int(table, i); }
INLINE int4 look_up4(global const uchar* table, int4 i) {
  return (int4)(load1_int(table, i.x), load1_int(table, i.y), load1_int(table, i.z),
                load1_int(table, i.w));
}

// The host has checked the index; the clamp is for the made-up inputs of tuning.
INLINE int wrap_index(int index, int size) {
  return clamp(index < 0 ? index + size : index, 0, size - 1);
}

// A window's axis is (input, output, size, stride, dilation, pad before, pad after, transposed).

// Where a tap reads along an axis, which may be outside the input.
INLINE int tap_position(int output, int tap, int8 axis) {
  if (!axis.s7) return output * axis.s3 + tap * axis.s4 - axis.s5;
  const int strided = output + axis.s5 - tap * axis.s4;
  return strided % axis.s3 == 0 ? strided / axis.s3 : -1;
}

// Its position along the depth, height and width, and then the image.
INLINE int4 tap_place(int pixel, int tap, int8 depth, int8 height, int8 width) {
  const int plane = pixel / (width.s1 * height.s1);
  return (int4)(tap_position(plane % depth.s1, tap / (width.s2 * height.s2), depth),
                tap_position(pixel / width.s1 % height.s1, tap / width.s2 % height.s2, height),
                tap_position(pixel % width.s1, tap % width.s2, width), plane / depth.s1);
}

// The pixel that a tap reads, or -1 if it is padding.
INLINE int tap_pixel(int pixel, int tap, int8 depth, int8 height, int8 width) {
  const int4 p = tap_place(pixel, tap, depth, height, width);
  const bool inside = (uint)p.x < depth.s0 && (uint)p.y < height.s0 && (uint)p.z < width.s0;
  return inside ? ((p.w * depth.s0 + p.x) * height.s0 + p.y) * width.s0 + p.z : -1;
}

// Whether a tap is in the input or its padding, rather than overhanging.
INLINE bool tap_is_padded(int pixel, int tap, int8 depth, int8 height, int8 width) {
  const int4 p = tap_place(pixel, tap, depth, height, width);
  return p.x < depth.s0 + depth.s6 && p.y < height.s0 + height.s6 && p.z < width.s0 + width.s6;
}

// LANES items share a line of elements, and neighbouring items read neighbouring memory.
#define LINES_IN_GROUP (GROUP / LANES)
#define LANE ((int)(CONTIGUOUS ? get_local_id(0) % LANES : get_local_id(0) / LINES_IN_GROUP))
#define LINE_IN_GROUP \
  ((int)(CONTIGUOUS ? get_local_id(0) / LANES : get_local_id(0) % LINES_IN_GROUP))
#define LINE ((int)get_group_id(0) * LINES_IN_GROUP + LINE_IN_GROUP)
#define FOR_EACH_OF_LANE(i) for (int i = LANE; i < LENGTH; i += LANES)

// Gives all of a line's lanes the combination of their values. `shared` is used once.
#define COMBINE_LANES(value, shared, OPERATOR)                                 \
  if (LANES > 1) {                                                             \
    shared[LANE * LINES_IN_GROUP + LINE_IN_GROUP] = value;                     \
    barrier(CLK_LOCAL_MEM_FENCE);                                              \
    value = shared[LINE_IN_GROUP];                                             \
    for (int other = 1; other < LANES; ++other) {                              \
      value = OPERATOR(value, shared[other * LINES_IN_GROUP + LINE_IN_GROUP]); \
    }                                                                          \
  }
