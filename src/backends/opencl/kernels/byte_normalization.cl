// ops::ByteNormalization. FINISH is given a deviation times its row's factor.
#define NUMBER_OR_ZERO(x) (isnan(x) ? 0.0f : (x))
KERNEL {
  local int sums[GROUP];
  local int squares[GROUP];
  FIND_LINE;
  int sum = 0;
  int square = 0;
  FOR_EACH_OF_LANE(i) {
    sum += SUBTRACTS_MEAN * X(ELEMENT);
    square += X(ELEMENT) * X(ELEMENT);
  }
  COMBINE_LANES(sum, sums, REAL_Add)
  COMBINE_LANES(square, squares, REAL_Add)
  const float spread = convert_float((long)LENGTH * square - (long)sum * sum) + EPSILON;
  float root = as_float(0x5F375A86 - (as_int(spread) >> 1));
  for (int step = 0; step < 3; ++step) root *= 1.5f - 0.5f * spread * root * root;
  if (is_live) {
    FOR_EACH_OF_LANE(i) FINISH(convert_float(LENGTH * X(ELEMENT) - sum) * root, ELEMENT);
  }
}
