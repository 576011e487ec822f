// A pool or a depthwise convolution: TAKE(total, x, tap) brings each tap of one channel into a total.
// Padding reads as NEUTRAL. An item has SPAN neighbouring pixels, and takes a row of COLUMNS taps at
// a time, so that they share its loads. FINISH may read `counted`, an average's divisor.
KERNEL {
  const int item = get_global_id(0);
  if (item >= COUNT) return;
  const int span = quotient(item, CHANNEL_ITEMS);
  const int channel = (item - span * CHANNEL_ITEMS.x) * WIDTH;
  const int4 corner = corner_of(span, GEOMETRY);
  NUMBERS totals[SPAN];
  UNROLLED for (int s = 0; s < SPAN; ++s) totals[s] = NEUTRAL;
  const int line = SPAN == 1 ? 0 : quotient(span, OUTPUT_OF(AXIS_0));
  const int start = (span - line * OUTPUT_OF(AXIS_0).x) * SPAN;
#define RESULT_AT(s) ((line * LINE_LENGTH + start + s) * CHANNELS + channel)
  const Operands first_operands = OPERANDS(RESULT_AT(0), channel);
  int counted = 0;
  UNROLLED_BY(TURNS) for (int row = 0; row < ROWS; ++row) {
    const int4 first = reach_of(row * COLUMNS, GEOMETRY);
    // Padding loads the first pixel, since loads behind branches would wait for each other.
    NUMBERS xs[COLUMNS + SPAN - 1];
    UNROLLED for (int column = 0; column < COLUMNS + SPAN - 1; ++column) {
      const int4 reach = COLUMNS == 1 ? first : (int4)(column * DILATION_OF(AXIS_0), first.yzw);
      const int pixel = pixel_at(corner, reach, GEOMETRY);
      const NUMBERS x = X_OF_CHANNEL(max(pixel, 0) * INPUT_CHANNELS, channel);
      xs[column] = select((NUMBERS)(NEUTRAL), x, (INTS)(~(pixel >> 31)));
      const int4 place = corner + reach;
      const bool is_padded = place.x < INPUT_OF(AXIS_0) + PAD_AFTER(AXIS_0) &&
                             (AXES < 2 || place.y < INPUT_OF(AXIS_1) + PAD_AFTER(AXIS_1)) &&
                             (AXES < 3 || place.z < INPUT_OF(AXIS_2) + PAD_AFTER(AXIS_2));
      counted += COUNTS_PADDING ? is_padded : pixel >= 0;
    }
    UNROLLED for (int column = 0; column < COLUMNS; ++column) {
      UNROLLED for (int s = 0; s < SPAN; ++s) {
        totals[s] = TAKE(totals[s], xs[column + s], (row * COLUMNS + column));
      }
    }
  }
  counted = max(counted, 1);
  UNROLLED for (int s = 0; s < SPAN; ++s) {
    if (s == 0 || start + s < LINE_LENGTH) {
      const Operands operands = s == 0 ? first_operands : OPERANDS(RESULT_AT(s), channel);
      FINISH(totals[s], RESULT_AT(s));
    }
  }
}
