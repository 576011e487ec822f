KERNEL {
  const int first = get_global_id(0);
  if (first >= COUNT) return;
  const int channel = modulo(first, CHANNELS);
  float squares = 0;
  for (int i = -min(channel, BEFORE); i <= min(CHANNELS.x - 1 - channel, AFTER); ++i) {
    squares += X(first + i) * X(first + i);
  }
  FINISH(X(first) / pow(BIAS + ALPHA * squares, BETA), first);
}
