// For kernels over lines of elements. Element `i` of `line` is at ELEMENT. LANES items share a line,
// and neighbouring items read neighbouring memory. Items past the last line repeat it, so that they
// reach the barriers.

#define LANES (1 << LANE_BITS)
#define LINES_IN_GROUP (GROUP >> LANE_BITS)
#define FIND_LINE                                                                         \
  const int item = ITEM_IN_GROUP;                                                       \
  const int lane = CONTIGUOUS ? item & (LANES - 1) : item * LANES / GROUP;                \
  const int wanted = (int)get_group_id(0) * LINES_IN_GROUP +                              \
                     (CONTIGUOUS ? item >> LANE_BITS : item & (LINES_IN_GROUP - 1));      \
  const bool is_live = wanted < LINES;                                                    \
  const int line = min(wanted, LINES - 1) * LINES_AT_ONCE
#define FOR_EACH_OF_LANE(i) \
  UNROLLED_BY(TURNS) for (int i = lane * ELEMENTS_AT_ONCE; i < LENGTH; i += LANES * ELEMENTS_AT_ONCE)

// Gives all of a line's lanes the combination of their values. `shared` is used once.
#define COMBINE_LANES(value, shared, OPERATOR)                                    \
  {                                                                               \
    const int apart = CONTIGUOUS ? 1 : LINES_IN_GROUP;                            \
    shared[item] = value;                                                         \
    SYNCHRONIZE;                                                                  \
    if (lane < 8) {                                                               \
      UNROLLED_BY(TURNS) for (int other = 8; other < LANES; other += 8) {         \
        value = OPERATOR(value, shared[item + other * apart]);                    \
      }                                                                           \
      shared[item] = value;                                                       \
    }                                                                             \
    SYNCHRONIZE;                                                                  \
    value = shared[item - lane * apart];                                          \
    UNROLLED for (int other = 1; other < 8; ++other) {                            \
      if (other < LANES) value = OPERATOR(value, shared[item + (other - lane) * apart]); \
    }                                                                             \
  }
