KERNEL {
  const int item = get_global_id(0);
  if (item >= COUNT) return;
  const int vector = quotient(item, HEAD_SIZE);
  const int place = item - vector * HEAD_SIZE.x;
  const int token = quotient(vector, HEADS);
  float y = X(item);
  if (place < ROTATED && vector - token * HEADS.x < ROTATED_HEADS) {
    const int apart = INTERLEAVED ? 1 : ROTATED / 2;
    const bool is_first = INTERLEAVED ? place % 2 == 0 : place < apart;
    const int entry = modulo(token, TABLE_ROWS) * ROTATED + place;
    y = y * COSINES(entry) + (is_first ? -X(item + apart) : X(item - apart)) * SINES(entry);
  }
  FINISH(y, item);
}
