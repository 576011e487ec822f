// Where a window reads. It has AXES spatial axes, the innermost first, and is TRANSPOSED or not.
// AXIS_n is an int16, whose parts are these. Those of two numbers are sizes to divide by.
#define INPUT_OF(axis) (axis).s0
#define OUTPUT_OF(axis) (axis).s12
#define SIZE_OF(axis) (axis).s34
#define STRIDE_OF(axis) (axis).s56
#define DILATION_OF(axis) (axis).s7
#define PAD_BEFORE(axis) (axis).s8
#define PAD_AFTER(axis) (axis).s9
#define GEOMETRY AXIS_0, AXIS_1, AXIS_2

INLINE int corner_along(int* rest, int16 axis) {
  const int output = take_position(rest, OUTPUT_OF(axis));
  return TRANSPOSED ? output + PAD_BEFORE(axis) : output * STRIDE_OF(axis).x - PAD_BEFORE(axis);
}

// Where an output pixel's first tap is along each axis, and then the number of its image.
INLINE int4 corner_of(int pixel, int16 first, int16 second, int16 third) {
  int4 corner = 0;
  corner.x = corner_along(&pixel, first);
  if (AXES > 1) corner.y = corner_along(&pixel, second);
  if (AXES > 2) corner.z = corner_along(&pixel, third);
  corner.w = pixel;
  return corner;
}

// How far a tap is from the first, along each axis.
INLINE int4 reach_of(int tap, int16 first, int16 second, int16 third) {
  int4 reach = 0;
  reach.x = (AXES > 1 ? take_position(&tap, SIZE_OF(first)) : tap) * DILATION_OF(first);
  if (AXES > 1) reach.y = (AXES > 2 ? take_position(&tap, SIZE_OF(second)) : tap) * DILATION_OF(second);
  if (AXES > 2) reach.z = tap * DILATION_OF(third);
  return reach;
}

// Goes one axis inwards, and tells whether the position is in the input.
INLINE bool enter_axis(uint* pixel, int corner, int reach, int16 axis) {
  int position = corner + reach;
  if (TRANSPOSED) {
    const int strided = corner - reach;
    position = quotient(max(strided, 0), STRIDE_OF(axis));
    if (position * STRIDE_OF(axis).x != strided) position = -1;
  }
  *pixel = *pixel * INPUT_OF(axis) + position;
  return (uint)position < (uint)INPUT_OF(axis);
}

// The pixel that a tap reads, or -1 if it is padding.
INLINE int pixel_at(int4 corner, int4 reach, int16 first, int16 second, int16 third) {
  uint pixel = corner.w;
  bool inside = true;
  if (AXES > 2) inside &= enter_axis(&pixel, corner.z, reach.z, third);
  if (AXES > 1) inside &= enter_axis(&pixel, corner.y, reach.y, second);
  inside &= enter_axis(&pixel, corner.x, reach.x, first);
  return inside ? (int)pixel : -1;
}
