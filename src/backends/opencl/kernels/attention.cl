// Attention for a block of one head's queries, over a block of keys at a time, so that the scores are
// never stored. An item has ROWS queries. It scores them with four keys, and then weights some fours
// of the values. Only each block's largest scores and its powers pass between the items, unless
// STAGED puts the queries, keys and values in local memory too.
//
// QUERY, KEY and VALUE(sequence, head, position, place) load four elements, with zeros past the last.

#define BLOCK_ROWS (ROWS * DOWN)
#define BLOCK_KEYS (4 * ACROSS)
#define PITCH (BLOCK_ROWS + 2)
#define VALUE_COLUMNS DIVIDE_UP(VALUE_FOURS, VALUE_ACROSS)
#define KEY_SLICES (ACROSS / VALUE_ACROSS)
#define FIGURE_PITCH (ACROSS / 4 + 1)
#define LOADS(fours) DIVIDE_UP(BLOCK_KEYS * (fours), GROUP)
#define FOR_EACH_ROW(r) UNROLLED for (int r = 0; r < ROWS; ++r)
#define ROW(r) ((r) * DOWN + down)
#define TOKEN(row) min(first_token + (row), TOKENS - 1)

#define FETCH(LOAD, fours, start, load)                            \
  (item + (load) * GROUP < min(end - (start), BLOCK_KEYS) * (fours) \
       ? LOAD(sequence, key_head, (start) + (item + (load) * GROUP) / (fours), 4 * ((item + (load) * GROUP) % (fours))) \
       : (float4)(0))
#define FETCH_ALL(LOAD, fours, start) \
  UNROLLED for (int load = 0; load < LOADS(fours); ++load) ahead[load] = FETCH(LOAD, fours, start, load);

#if STAGED
#define QUERY_AT(r, four) queries[(four) * (BLOCK_ROWS + 1) + ROW(r)]
#define KEY_AT(key, four) vectors[(four) * (BLOCK_KEYS + 1) + (key)]
#define VALUE_AT(key, four) vectors[(key) * VALUE_FOURS + (four)]
#else
#define QUERY_AT(r, four) QUERY(sequence, head, TOKEN(ROW(r)), 4 * (four))
#define KEY_AT(key, four) KEY(sequence, key_head, min(start + (key), end - 1), 4 * (four))
#define VALUE_AT(key, four) \
  (start + (key) < end ? VALUE(sequence, key_head, start + (key), 4 * (four)) : (float4)(0))
#endif

// A hidden key's power is -0. That tells it from one that is seen, but has no weight.
#define WEIGH(IS_TAKEN)                                                                   \
  float4 p[ROWS];                                                                         \
  FOR_EACH_ROW(r) p[r] = powers[j * PITCH + ROW(r)];                                      \
  UNROLLED for (int k = 0; k < 4; ++k) {                                                  \
    UNROLLED for (int c = 0; c < VALUE_COLUMNS; ++c) {                                    \
      const int four = min(c * VALUE_ACROSS + across % VALUE_ACROSS, VALUE_FOURS - 1);    \
      const float4 value = VALUE_AT(k * ACROSS + j, four);                                \
      FOR_EACH_ROW(r) {                                                                   \
        const float power = LANE_OF(p[r], k);                                             \
        if (IS_TAKEN) sums[r][c] = mad((float4)(power), value, sums[r][c]);               \
      }                                                                                   \
    }                                                                                     \
  }

KERNEL {
  local float4 powers[ACROSS * PITCH];
  local float4 figures[BLOCK_ROWS * FIGURE_PITCH];
  // Whether any value so far isn't finite, and so must be kept from the queries that don't see it.
  local int is_unusual;
  const int item = ITEM_IN_GROUP;
  const int across = (DOWN % 2 == 0 ? item / 2 : item) % ACROSS;
  const int down = DOWN % 2 == 0 ? item / (2 * ACROSS) * 2 + item % 2 : item / ACROSS;
  // Causal attention's last queries have the most work, so they start first.
  const int block = quotient(get_group_id(0), MATRICES);
  const int matrix = (int)get_group_id(0) - block * MATRICES.x;
  const int first_token = (ROW_BLOCKS - 1 - block) * BLOCK_ROWS;
  const int sequence = quotient(matrix, HEADS);
  const int head = matrix - sequence * HEADS.x;
  const int key_head = quotient(head, HEADS_TO_A_KEY);

  const int offset = clamp(narrowed(OFFSET(sequence)), -(1 << 28), 1 << 28);
  const int length = clamp(LENGTH(sequence, offset), 0, ALL_KEYS);
  const int end = IS_BOUNDED ? clamp(offset + TOKEN(BLOCK_ROWS - 1) + AFTER + 1, 0, length) : length;
  const int first_key = IS_BOUNDED ? clamp(offset + first_token - BEFORE, 0, end) : 0;

  float4 sums[ROWS][VALUE_COLUMNS];
  float largest[ROWS];
  float totals[ROWS];
  FOR_EACH_ROW(r) {
    UNROLLED for (int c = 0; c < VALUE_COLUMNS; ++c) sums[r][c] = 0;
    largest[r] = SINK(head);
    totals[r] = across == 0 && largest[r] != -INFINITY ? (isfinite(largest[r]) ? 1 : NAN) : 0;
  }
  if (item == 0) is_unusual = 0;

#if STAGED
  local float4 queries[SIZE_FOURS * (BLOCK_ROWS + 1)];
  local float4 vectors[LARGEST(SIZE_FOURS * (BLOCK_KEYS + 1), BLOCK_KEYS * VALUE_FOURS)];
  float4 ahead[LOADS(LARGEST(SIZE_FOURS, VALUE_FOURS))];
  FETCH_ALL(KEY, SIZE_FOURS, first_key)
  UNROLLED for (int load = 0; load < DIVIDE_UP(BLOCK_ROWS * SIZE_FOURS, GROUP); ++load) {
    const int row = (item + load * GROUP) / SIZE_FOURS;
    const int four = (item + load * GROUP) % SIZE_FOURS;
    const float4 query = QUERY(sequence, head, TOKEN(row), 4 * four);
    if (row < BLOCK_ROWS) queries[four * (BLOCK_ROWS + 1) + row] = query;
  }
#endif

  ROLLED for (int start = first_key; start < end; start += BLOCK_KEYS) {
#if STAGED
    UNROLLED for (int load = 0; load < LOADS(SIZE_FOURS); ++load) {
      const int place = item + load * GROUP;
      if (place < BLOCK_KEYS * SIZE_FOURS) KEY_AT(place / SIZE_FOURS, place % SIZE_FOURS) = ahead[load];
    }
    SYNCHRONIZE;
    FETCH_ALL(VALUE, VALUE_FOURS, start)
#endif
    float terms[ROWS][4];
    float scores[ROWS][4];
    UNROLLED for (int k = 0; k < 4; ++k) {
      FOR_EACH_ROW(r) {
        terms[r][k] = TERM(sequence, head, TOKEN(ROW(r)), min(start + k * ACROSS + across, end - 1));
        scores[r][k] = 0;
      }
    }
    UNROLLED_BY(TURNS) for (int four = 0; four < SIZE_FOURS; ++four) {
      float4 q[ROWS];
      FOR_EACH_ROW(r) q[r] = QUERY_AT(r, four);
      UNROLLED for (int k = 0; k < 4; ++k) {
        const float4 key = KEY_AT(k * ACROSS + across, four);
        FOR_EACH_ROW(r) {
          scores[r][k] = mad(q[r].w, key.w, mad(q[r].z, key.z, mad(q[r].y, key.y, mad(q[r].x, key.x, scores[r][k]))));
        }
      }
    }
    FOR_EACH_ROW(r) {
      const int position = offset + TOKEN(ROW(r));
      float most = -INFINITY;
      UNROLLED for (int k = 0; k < 4; ++k) {
        const int key = start + k * ACROSS + across;
        const bool is_seen = key < end && terms[r][k] != -INFINITY &&
                             (!IS_BOUNDED || (key <= position + AFTER && key >= position - BEFORE));
        scores[r][k] = is_seen ? CAPPED(scores[r][k] * SCALE) + terms[r][k] : -INFINITY;
        most = fmax(most, scores[r][k]);
      }
      ((local float*)(figures + ROW(r) * FIGURE_PITCH))[across] = most;
    }
    SYNCHRONIZE;

    // A sum shows any value that isn't finite. Mesa takes a product with 0 to be 0.
    float4 poison = 0;
#if STAGED
    UNROLLED for (int load = 0; load < LOADS(VALUE_FOURS); ++load) {
      if (item + load * GROUP < BLOCK_KEYS * VALUE_FOURS) vectors[item + load * GROUP] = ahead[load];
      poison += ahead[load];
    }
    FETCH_ALL(KEY, SIZE_FOURS, start + BLOCK_KEYS)
#elif MAY_HIDE
    UNROLLED_BY(TURNS) for (int load = 0; load < LOADS(VALUE_FOURS); ++load) {
      poison += FETCH(VALUE, VALUE_FOURS, start, load);
    }
#endif
    if (MAY_HIDE && !isfinite(sum_of_float4(poison))) atomic_or(&is_unusual, 1);
    FOR_EACH_ROW(r) {
      float4 four = (float4)(largest[r]);
      UNROLLED for (int i = 0; i < ACROSS / 4; ++i) four = fmax(four, figures[ROW(r) * FIGURE_PITCH + i]);
      const float most = fmax(fmax(four.x, four.y), fmax(four.z, four.w));
      const float base = most == -INFINITY ? 0 : most;
      const float4 score = (float4)(scores[r][0], scores[r][1], scores[r][2], scores[r][3]);
      float4 power = exp2((score - base) * M_LOG2E_F);
      if (MAY_HIDE) power = score == -INFINITY ? (float4)(-0.0f) : power;
      powers[across * PITCH + ROW(r)] = power;
      const float fading = exp2((largest[r] - base) * M_LOG2E_F);
      largest[r] = most;
      totals[r] = mad(totals[r], fading, (power.x + power.y) + (power.z + power.w));
      UNROLLED for (int c = 0; c < VALUE_COLUMNS; ++c) sums[r][c] *= fading;
    }
    SYNCHRONIZE;

    if (MAY_HIDE && is_unusual) {
      ROLLED for (int j = across / VALUE_ACROSS; j < ACROSS; j += KEY_SLICES) {
        WEIGH(as_int(power) != INT_MIN)
      }
    } else {
      UNROLLED_BY(TURNS) for (int turn = 0; turn < VALUE_ACROSS; ++turn) {
        const int j = turn * KEY_SLICES + across / VALUE_ACROSS;
        WEIGH(true)
      }
    }
    if (STAGED) SYNCHRONIZE;
  }

  FOR_EACH_ROW(r)((local float*)(figures + ROW(r) * FIGURE_PITCH))[across] = totals[r];
  UNROLLED for (int c = 0; c < VALUE_COLUMNS; ++c) {
    SYNCHRONIZE;
    FOR_EACH_ROW(r) powers[across * PITCH + ROW(r)] = sums[r][c];
    SYNCHRONIZE;
    ROLLED for (int place = item; place < BLOCK_ROWS * VALUE_ACROSS; place += GROUP) {
      const int row = place / VALUE_ACROSS;
      const int first = 4 * (c * VALUE_ACROSS + place % VALUE_ACROSS);
      if (first_token + row >= TOKENS || first >= VALUE_SIZE) continue;
      float4 sum = 0;
      float4 four = 0;
      UNROLLED for (int j = 0; j < ACROSS; j += VALUE_ACROSS) sum += powers[(j + place % VALUE_ACROSS) * PITCH + row];
      UNROLLED for (int i = 0; i < ACROSS / 4; ++i) four += figures[row * FIGURE_PITCH + i];
      const float total = (four.x + four.y) + (four.z + four.w);
      const float4 result = total == 0 ? (float4)(IF_BLIND) : sum / total;
      const int index = ((sequence * TOKENS + first_token + row) * HEADS.x + head) * VALUE_SIZE + first;
#if WIDTH == 4
      FINISH(result, index);
#else
      ROLLED for (int i = 0; i < min(4, VALUE_SIZE - first); ++i) FINISH(LANE_OF(result, i), index + i);
#endif
    }
  }
}
