// The variance comes from a second pass, since a large mean would cancel it in one.
KERNEL {
  local float sums[GROUP];
  local float squares[GROUP];
  FIND_LINE;
  float mean = 0;
#if SUBTRACTS_MEAN
  FOR_EACH_OF_LANE(i) mean += SUM_OF(X(ELEMENT));
  COMBINE_LANES(mean, sums, REAL_Add)
  mean /= LENGTH;
#endif
  float square = 0;
  FOR_EACH_OF_LANE(i) square += SUM_OF((X(ELEMENT) - mean) * (X(ELEMENT) - mean));
  COMBINE_LANES(square, squares, REAL_Add)
  const float inverse = rsqrt(square / LENGTH + EPSILON);
  if (is_live) {
    FOR_EACH_OF_LANE(i) FINISH((X(ELEMENT) - mean) * inverse, ELEMENT);
  }
}
