// Makes an Attention's present keys and values. In place, a side visits only the new rows and the
// zeros after the past, and also stores the new ones for the host. Otherwise it visits every row.

#define EXTEND(SIDE, item)                                                                     \
  {                                                                                            \
    const int vector = quotient(item, SIDE##_ITEMS_IN_ROW);                                    \
    const int place = (item - vector * SIDE##_ITEMS_IN_ROW.x) * WIDTH;                         \
    const int size = SIDE##_ITEMS_IN_ROW.x * WIDTH;                                            \
    const int matrix = quotient(vector, SIDE##_ROWS);                                          \
    const int row = vector - matrix * SIDE##_ROWS.x;                                           \
    const int sequence = quotient(matrix, KEY_HEADS);                                          \
    const int head = matrix - sequence * KEY_HEADS.x;                                          \
    const int offset = narrowed(OFFSET(sequence));                                             \
    if (offset < 0 || offset > PAST || offset > ALL_KEYS - NEW_KEYS) return;                   \
    const int position = !SIDE##_IN_PLACE ? row : (row < NEW_KEYS ? offset : PAST - NEW_KEYS) + row; \
    const bool is_new = (uint)(position - offset) < (uint)NEW_KEYS;                            \
    if (SIDE##_IN_PLACE && is_new && row >= NEW_KEYS) return;                                  \
    FLOATS x = 0;                                                                              \
    if (is_new) {                                                                              \
      x = SIDE##_NEW(sequence, head, position - offset, place);                                \
      SIDE##_EXPORT((matrix * NEW_KEYS + row) * size + place, x);                              \
    } else if (!SIDE##_IN_PLACE && position < PAST) {                                          \
      x = SIDE##_PAST((matrix * PAST + position) * size + place);                              \
    }                                                                                          \
    SIDE##_PRESENT((matrix * SIDE##_CAPACITY + position) * size + place, x);                   \
  }

KERNEL {
  const int item = get_global_id(0);
  // The host checks these after the run.
  if (item < BATCH) store_index(OFFSETS, item, OFFSET(item));
  if (item < KEY_ITEMS) {
    EXTEND(KEY, item)
  } else if (item < COUNT) {
    EXTEND(VALUE, (item - KEY_ITEMS))
  }
}
