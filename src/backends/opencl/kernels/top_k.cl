// Each item counts the elements of its line that come before its own, until it knows that its own
// isn't kept. It looks outwards, so that sorted lines are quick too.
KERNEL {
  const int item = get_global_id(0);
  if (item >= COUNT) return;
  const int own = modulo(quotient(item, INNER), LENGTH);
  const NUMBER rank = RANK(item);
  int place = 0;
  for (int apart = 1; apart <= max(own, LENGTH.x - 1 - own) && place < KEPT; apart += 4) {
    UNROLLED for (int step = apart; step < apart + 4; ++step) {
      place += step <= own && RANK(item - step * INNER.x) >= rank;
      place += own + step < LENGTH.x && RANK(item + step * INNER.x) > rank;
    }
  }
  if (place >= KEPT) return;
  const int outer = quotient(quotient(item, INNER), LENGTH);
  const int index = (outer * KEPT + place) * INNER.x + modulo(item, INNER);
  FINISH(X(item), index);
  store_index(INDICES, index, (int2)(own, 0));
}
