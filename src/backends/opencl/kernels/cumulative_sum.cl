// An item goes along a whole line. A sum of floats carries what it has lost, as lines may be long.
KERNEL {
  const int line = get_global_id(0);
  if (line >= LINES) return;
  NUMBER sum = 0;
  NUMBER lost = 0;
  for (int step = 0; step < LENGTH; ++step) {
    const int i = REVERSE ? LENGTH - 1 - step : step;
    const NUMBER before = sum;
#if IS_FLOAT
    const float x = X(ELEMENT) + lost;
    sum += x;
    lost = isfinite(sum) ? x - (sum - before) : 0;
#else
    sum = PLUS(sum, X(ELEMENT));
#endif
    FINISH(EXCLUSIVE ? before : sum, ELEMENT);
  }
}
