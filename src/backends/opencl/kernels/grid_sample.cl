// GridSample of an image, as in ref/sampling.cpp. PADDING_KIND is that of op::GridPadding.

INLINE float padded(float place, float last) {
  const float margin = ALIGNS_CORNERS ? 0 : 0.5f;
  if (PADDING_KIND == 0 || (place >= -margin && place <= last + margin)) return place;
  if (PADDING_KIND == 1) return isnan(place) ? place : clamp(place, 0.0f, last);
  const float span = last + 2 * margin;
  if (span == 0) return 0;
  const float phase = fmod(fabs(place + margin), 2 * span);
  return (phase <= span ? phase : 2 * span - phase) - margin;
}

INLINE float grid_position(float coordinate, float size) {
  const float position = ALIGNS_CORNERS ? (coordinate + 1) * 0.5f * (size - 1)
                                        : ((coordinate + 1) * size - 1) * 0.5f;
  return padded(TAPS == 1 ? rint(position) : position, size - 1);
}

// A tap's pixel along one axis, or -1 if it has none, and its weight.
INLINE float2 share_of(float position, int step, float size) {
  const float place = floor(position) + step;
  const float pixel = padded(place, size - 1);
  return (float2)(pixel >= 0 && pixel <= size - 1 ? pixel : -1, 1 - fabs(place - position));
}

KERNEL {
  const int item = get_global_id(0);
  if (item >= COUNT) return;
  const int point = quotient(item * WIDTH, CHANNELS);
  const int channel = item * WIDTH - point * CHANNELS.x;
  const float across = grid_position(GRID(2 * point), IMAGE_WIDTH);
  const float down = grid_position(GRID(2 * point + 1), IMAGE_HEIGHT);
  FLOATS total = 0;
  UNROLLED for (int tap = 0; tap < TAPS * TAPS; ++tap) {
    const float2 row = share_of(down, tap / TAPS, IMAGE_HEIGHT);
    const float2 column = share_of(across, tap % TAPS, IMAGE_WIDTH);
    if (row.x < 0 || column.x < 0) continue;
    const int pixel =
        (quotient(point, POINTS) * IMAGE_HEIGHT + (int)row.x) * IMAGE_WIDTH + (int)column.x;
    total += row.y * column.y * X(pixel * CHANNELS.x + channel);
  }
  FINISH(total, item * WIDTH);
}
