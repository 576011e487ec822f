// Reduces each line with TAKE. In this and the other kernels over lines, element `i` of `line` is at
// ELEMENT, and items past the last line repeat it, so that they reach the barriers.
KERNEL {
  local TOTAL totals[GROUP];
  const int line = min(LINE, LINES - 1);
  TOTAL total = NEUTRAL;
  FOR_EACH_OF_LANE(i) {
    const TOTAL x = X(ELEMENT);
    total = TAKE(total, x);
  }
  COMBINE_LANES(total, totals, TAKE)
  if (LINE < LINES && LANE == 0) FINISH(total, line);
}
