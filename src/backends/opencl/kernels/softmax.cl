// POWER(distance) is the exponential of a value less the largest. FINISH is given that distance,
// and may read the line's `sum` of powers.
KERNEL {
  local NUMBER largests[GROUP];
  local TOTAL sums[GROUP];
  FIND_LINE;
  NUMBER largest = LOWEST;
  FOR_EACH_OF_LANE(i) largest = LARGER(largest, BETA * X(ELEMENT));
  COMBINE_LANES(largest, largests, LARGER)
  TOTAL sum = 0;
  FOR_EACH_OF_LANE(i) sum += POWER(BETA * X(ELEMENT) - largest);
  COMBINE_LANES(sum, sums, REAL_Add)
  if (is_live) {
    FOR_EACH_OF_LANE(i) FINISH(BETA * X(ELEMENT) - largest, ELEMENT);
  }
}
