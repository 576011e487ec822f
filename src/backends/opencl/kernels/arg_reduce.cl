// Finds the highest RANK in each line, and then its first or last place.
KERNEL {
  local NUMBER ranks[GROUP];
  local int places[GROUP];
  FIND_LINE;
  const int i = 0;
  NUMBER best = RANK(ELEMENT);
  FOR_EACH_OF_LANE(i) best = max(best, RANK(ELEMENT));
  COMBINE_LANES(best, ranks, max)
  int place = INT_MIN;
  FOR_EACH_OF_LANE(i) {
    if (RANK(ELEMENT) == best) place = max(place, DIRECTION * i);
  }
  COMBINE_LANES(place, places, max)
  if (is_live && lane == 0) store_index(INDICES, line, (int2)(DIRECTION * place, 0));
}
