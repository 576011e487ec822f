// Finds the extremes of each line's RANGE_LENGTH values, RANGE(i). Without a KIND, it stores those
// for a second launch. Otherwise it follows ops::dynamic_scale, and stores the line as signed bytes,
// and its scale and their zero point as its FIGURES.
KERNEL {
  local float lows[GROUP];
  local float highs[GROUP];
  FIND_LINE;
  float low = 0;
  float high = 0;
  for (int i = lane; i < RANGE_LENGTH; i += LANES) {
    low = fmin(low, RANGE(i));
    high = fmax(high, RANGE(i));
  }
  COMBINE_LANES(low, lows, fmin)
  COMBINE_LANES(high, highs, fmax)
  if (!is_live) return;
  global float2* figures = (global float2*)FIGURES;
#if KIND == 0
  if (lane == 0) figures[line] = (float2)(low, high);
#else
  const float range = KIND == 1 ? fmax(-low, high) : high - low;
  float scale = divide_float(range, KIND == 1 ? 127.0f : 255.0f);
  float zero = 0;
  if (KIND == 2) {
    // The rule is in double, so what these sums and quotients lose is carried along.
    const float dropped = high >= -low ? -low - (range - high) : high - (range + low);
    scale += (fma(-scale, 255.0f, range) + dropped) / 255.0f;
    const float tie = floor(divide_float(-low, range) * 255.0f) + 0.5f;
    const float bound = tie * range;
    const float beyond = fma(-low, 255.0f, -bound) - fma(tie, range, -bound) - tie * dropped;
    zero = tie - 128 + (beyond > 0 || (beyond == 0 && tie > 128) ? 0.5f : -0.5f);
  }
  if (KIND == 3) zero = rint(divide_float(-low, scale)) - 128;
  float inverse = KIND == 1 ? divide_float(127.0f, range) : divide_float(1.0f, scale);
  if (!(range >= 256 * FLT_MIN)) scale = inverse = 1, zero = KIND == 1 ? 0 : -128;
  zero = clamp(zero, -128.0f, 127.0f);
  if (lane == 0) figures[line] = (float2)(scale, zero);
  FOR_EACH_OF_LANE(i) {
    const float steps = rint(X(ELEMENT) * inverse);
    Y(ELEMENT, SETTLE(isnan(steps) ? 0.0f : steps, zero, -128, 127));
  }
#endif
}
