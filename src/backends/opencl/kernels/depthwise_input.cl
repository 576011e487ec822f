// Four channels of a pixel of a depthwise convolution, for a product that makes its own input.
INLINE float4 depthwise_four(global const uchar* x, global const uchar* weights, float4 sum, int pixel,
                             int channel, int channels, int16 first, int16 second, int16 third) {
  const int4 corner = corner_of(pixel, first, second, third);
  UNROLLED for (int tap = 0; tap < WINDOW_SIDE * WINDOW_SIDE; ++tap) {
    const int4 reach = (int4)(tap % WINDOW_SIDE * DILATION_OF(first), tap / WINDOW_SIDE * DILATION_OF(second), 0, 0);
    const int read = pixel_at(corner, reach, first, second, third);
    const float4 four = AT(float, 4, x, max(read, 0) * channels + channel);
    sum = mad(read < 0 ? 0 : four, AT(float, 4, weights, tap * channels + channel), sum);
  }
  return sum;
}

INLINE float4 clamped_four(float4 x, float low, float high) {
  x = x < low ? (float4)(low) : x;
  return x > high ? (float4)(high) : x;
}
