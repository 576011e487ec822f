// Reduces each line with TAKE. An item may have WIDTH neighbouring lines.
#define TOTALS VECTOR(TOTAL, WIDTH)
KERNEL {
  local TOTALS totals[GROUP];
  FIND_LINE;
  TOTALS total = NEUTRAL;
  FOR_EACH_OF_LANE(i) {
    const TOTALS x = CONVERT(TOTAL, WIDTH)(X(ELEMENT));
    total = TAKE(total, x);
  }
  COMBINE_LANES(total, totals, TAKE)
  if (is_live && lane == 0) FINISH(total, line);
}
