// An integer whose order is the floats'. NaN comes first, whichever way they are ordered.
INLINE int rank_of_float(float x, bool largest) {
  const int magnitude = x == 0 ? 0 : as_int(fabs(x));
  return isnan(x) ? INT_MAX : ((x > 0) == largest ? magnitude : -magnitude);
}
