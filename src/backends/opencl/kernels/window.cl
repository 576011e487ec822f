// A pool or a depthwise convolution: TAKE brings each tap of one channel into a total. Padding reads
// as NEUTRAL. FINISH may read `counted`, an average's divisor.
KERNEL {
  const int first = get_global_id(0) * WIDTH;
  if (first >= COUNT) return;
  const int channel = first % CHANNELS;
  NUMBERS total = NEUTRAL;
  int counted = 0;
#pragma unroll UNROLLED_TAPS
  for (int tap = 0; tap < TAPS; ++tap) {
    const int pixel = tap_pixel(first / CHANNELS, tap, AXES);
    NUMBERS x = NEUTRAL;
    if (pixel >= 0) x = X(pixel * (CHANNELS / MULTIPLIER) + channel / MULTIPLIER);
    total = TAKE(total, x);
    counted += COUNTS_PADDING ? tap_is_padded(first / CHANNELS, tap, AXES) : pixel >= 0;
  }
  counted = max(counted, 1);
  FINISH(total, first);
}
