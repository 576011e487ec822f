// SOURCE and WEIGHT read each changing axis's tables, for the output `first` and one `tap`.
KERNEL {
  if ((int)get_global_id(0) >= COUNT) return;
  const int first = get_global_id(0) * WIDTH;
  NUMBERS total = 0;
  for (int tap = 0; tap < TAPS; ++tap) {
    const NUMBER weight = WEIGHT;
    // Or an infinity beside the sample would make it NaN.
    if (weight != 0) total += weight * X(SOURCE);
  }
  FINISH(total, first);
}
