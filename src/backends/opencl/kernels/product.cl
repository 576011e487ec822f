// A matrix product, whose rows may be the pixels of a convolution. Its depth is TAPS times WORDS, and
// a word is one number or four bytes. An item sums a tile of ROWS by COLUMNS fours of outputs in
// registers. A work-group is ACROSS by DOWN tiles, times SLICES shares of the depth.
//
// If STAGE is 0, items load for themselves, and share through the cache. Otherwise the group brings
// STAGE fours of words for each slice into local memory, while it multiplies the ones before.
//
// X_WORDS(start, word) loads STEP words from the row that starts at ROW_START(pixel), and
// PADDING(word) is what lies outside the image. W(k, column) loads four columns' words. They may
// read `group`, which says which of a stack of products this is. FINISH may also read `row` and
// `channel`.
//
// With an EPSILON, a staged product normalises its rows. The weights have taken in the scale, and add
// up to 0 if the mean is to be subtracted. So the rows need only be shifted near to their means, which
// keeps their variances from cancelling, and the sums be divided by their deviations.

#if HALVES
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#endif

#define WORD4 JOIN(WORD, 4)
#define NUMBER4 VECTOR(NUMBER, 4)
#define CELLS (ROWS * COLUMNS)
#define TILES (ACROSS * DOWN)
#define BLOCK_ROWS (ROWS * DOWN)
#define BLOCK_FOURS (COLUMNS * ACROSS)

// Tiles that overhang repeat the last row or column.
#define ROW_AT(place) min(first_row + (place), PIXELS - 1)
#define COLUMN_AT(place) min(first_column + 4 * (place), PADDED_OUTPUTS - 4)

#if IS_WINDOWED
#define CORNER(row) corner_of(row, GEOMETRY)
#define REACH(tap) reach_of(tap, GEOMETRY)
#define PIXEL(corner, reach) pixel_at(corner, reach, GEOMETRY)
#else
#define CORNER(row) (int4)(row)
#define REACH(tap) (int4)(0)
#define PIXEL(corner, reach) (corner).w
#endif
#define IS_INSIDE(pixel) (!IS_WINDOWED || (pixel) >= 0)

// Halves are added up only briefly, in `parts`, since a long sum would lose too much.
#if HALVES
#define PARTS parts
#define SETTLE_PARTS                                  \
  UNROLLED for (int cell = 0; cell < CELLS; ++cell) { \
    sums[cell] += convert_float4(parts[cell]);        \
    parts[cell] = 0;                                  \
  }
#else
#define PARTS sums
#define SETTLE_PARTS
#endif

#ifdef WEIGHT_ZEROS
#define TOTAL_PLUS(word, total) dot_plus(word, 0x01010101, total)
#else
#define TOTAL_PLUS(word, total) total
#endif

// One word of each row, times one row of the weights.
#define TAKE_WORD(component, WEIGHTS)                                                      \
  UNROLLED for (int c = 0; c < COLUMNS; ++c) {                                             \
    const WORD4 weights = WEIGHTS;                                                         \
    UNROLLED for (int r = 0; r < ROWS; ++r) {                                              \
      PARTS[r * COLUMNS + c] = TIMES_PLUS(x[r].component, weights, PARTS[r * COLUMNS + c]); \
    }                                                                                      \
  }                                                                                        \
  UNROLLED for (int r = 0; r < ROWS; ++r) totals[r] = TOTAL_PLUS(x[r].component, totals[r]);

#define RESULT_AT(row, column) ((row) * RESULT_ROW_STRIDE + group * RESULT_GROUP_STRIDE + (column))
#define OPERANDS_AT(row, column) OPERANDS(RESULT_AT(row, column), (group * OUTPUTS + (column)))
#define FINISH_AT(sum, column, loaded)            \
  const int channel = group * OUTPUTS + (column); \
  const Operands operands = loaded;               \
  FINISH(sum, RESULT_AT(row, column))
#if WIDTH == 4
#define FINISH_FOUR(sum, loaded) FINISH_AT(sum, column, loaded)
#else
#define FINISH_FOUR(sum, loaded)                                                   \
  ROLLED for (int lane = 0; lane < min(4, OUTPUTS - column); ++lane) {             \
    FINISH_AT(LANE_OF(sum, lane), column + lane, OPERANDS_AT(row, column + lane)); \
  }
#endif

// Which cell an item finishes in each of its turns, once the slices have met.
#define ROUND_TURNS DIVIDE_UP(ROUND_CELLS, SLICES)
#define TAKEN_IN(turn) ((turn) % ROUND_TURNS * SLICES + slice)
#define CELL_IN(turn) ((turn) / ROUND_TURNS * ROUND_CELLS + TAKEN_IN(turn))
#define ROW_IN(turn) ROW_AT(CELL_IN(turn) / COLUMNS * DOWN + tile / ACROSS)
#define COLUMN_IN(turn) COLUMN_AT(CELL_IN(turn) % COLUMNS * ACROSS + tile % ACROSS)

#define STAGE_FOURS (STAGE * SLICES)
// A spare place or a few keep the items that store a row out of each other's banks.
#define X_PITCH (BLOCK_ROWS + (STAGE_FOURS >= 8 ? 1 : 8 / LARGEST(STAGE_FOURS, 1)))
#define STAGED_X (STAGE_FOURS * X_PITCH)
#define STAGED_W (4 * STAGE_FOURS * BLOCK_FOURS)
#define X_LOADS DIVIDE_UP(STAGE_FOURS * BLOCK_ROWS, GROUP)
#define W_LOADS DIVIDE_UP(STAGED_W, GROUP)

KERNEL {
  const int item = ITEM_IN_GROUP;
  const int tile = item % TILES;
  const int slice = SLICES == 1 ? 0 : item / TILES;
  // Where neighbours read the same place in local memory, it serves twice as many at once.
  const bool pairs_rows = STAGE > 0 && DOWN % 2 == 0;
  const int across = (pairs_rows ? tile / 2 : tile) % ACROSS;
  const int down = pairs_rows ? tile / (2 * ACROSS) * 2 + tile % 2 : tile / ACROSS;
  const int block = quotient(get_group_id(0), COLUMN_BLOCKS);
  const int first_column = ((int)get_group_id(0) - block * COLUMN_BLOCKS.x) * (4 * BLOCK_FOURS);
  const int matrix = quotient(block, ROW_BLOCKS);
  const int first_row = (block - matrix * ROW_BLOCKS.x) * BLOCK_ROWS;
  const int group = GROUP_OF(matrix, first_row);

  NUMBER4 sums[CELLS];
  WORD4 parts[CELLS];
  // Of each row's words, for weights that have a zero point.
  int totals[ROWS];
  UNROLLED for (int cell = 0; cell < CELLS; ++cell) sums[cell] = 0, parts[cell] = 0;
  UNROLLED for (int r = 0; r < ROWS; ++r) totals[r] = 0;

#if ROUND_CELLS > 0
  local union {
    NUMBER4 shares[GROUP * ROUND_CELLS];
    WORD4 staged[LARGEST(BUFFERS * (STAGED_X + STAGED_W), 1)];
    float2 moments[LARGEST(STAGE_FOURS, 1)][X_PITCH];
  } memory;
  // What FINISH reads is loaded a turn early, and for the first turn now, if there are the registers.
  Operands coming = CELLS <= 8 ? OPERANDS_AT(ROW_IN(0), COLUMN_IN(0)) : 0;
#endif

#if STAGE > 0
  int4 corners[X_LOADS];
  UNROLLED for (int load = 0; load < X_LOADS; ++load) {
    corners[load] = CORNER(ROW_AT(min((item + load * GROUP) / STAGE_FOURS, BLOCK_ROWS - 1)));
  }
#ifdef EPSILON
  float4 firsts[X_LOADS];
  float2 moments[X_LOADS];
  UNROLLED for (int load = 0; load < X_LOADS; ++load) {
    firsts[load] = SUBTRACTS_MEAN ? X_WORDS(ROW_START(corners[load].w), 0) : 0;
    moments[load] = 0;
  }
#endif
  const int depth = TAPS * WORDS.x;
  int buffer = 0;
  ROLLED for (int next = 0;; next += 4 * STAGE_FOURS) {
    WORD4 next_x[X_LOADS];
    WORD4 next_w[W_LOADS];
    UNROLLED for (int lane = 0; lane < 4; lane += STEP) {
      const int k = next + 4 * (item % STAGE_FOURS) + lane;
      const int tap = IS_WINDOWED ? quotient(k, WORDS) : 0;
      const int word = k - tap * WORDS.x;
      const int4 reach = REACH(tap);
      UNROLLED for (int load = 0; load < X_LOADS; ++load) {
        const int pixel = PIXEL(corners[load], reach);
        VECTOR(WORD, STEP) x = k < depth ? PADDING(word) : 0;
        if (k < depth && IS_INSIDE(pixel)) x = X_WORDS(ROW_START(pixel), word);
#if STEP == 4
        next_x[load] = x;
#else
        next_x[load] = lane == 0 ? (WORD4)(x) : (WORD4)(next_x[load].yzw, x);
#endif
      }
    }
    UNROLLED for (int load = 0; load < W_LOADS; ++load) {
      const int place = item + load * GROUP;
      const int k = next + place / BLOCK_FOURS;
      next_w[load] = 0;
      if (k < depth && (STAGED_W % GROUP == 0 || place < STAGED_W)) {
        next_w[load] = W(k, COLUMN_AT(place % BLOCK_FOURS));
      }
    }

    if (next > 0) {
      local const WORD4* xs = memory.staged + buffer + slice * (STAGE * X_PITCH) + down;
      local const WORD4* ws =
          memory.staged + buffer + STAGED_X + slice * (4 * STAGE * BLOCK_FOURS) + across;
      UNROLLED_BY(TURNS) for (int four = 0; four < STAGE; ++four) {
        WORD4 x[ROWS];
        UNROLLED for (int r = 0; r < ROWS; ++r) x[r] = xs[four * X_PITCH + r * DOWN];
        TAKE_WORD(x, ws[(4 * four + 0) * BLOCK_FOURS + c * ACROSS])
        TAKE_WORD(y, ws[(4 * four + 1) * BLOCK_FOURS + c * ACROSS])
        TAKE_WORD(z, ws[(4 * four + 2) * BLOCK_FOURS + c * ACROSS])
        TAKE_WORD(w, ws[(4 * four + 3) * BLOCK_FOURS + c * ACROSS])
      }
      SETTLE_PARTS
    }
    if (next >= depth) break;

    if (BUFFERS == 1) SYNCHRONIZE;
    if (BUFFERS == 2) buffer = STAGED_X + STAGED_W - buffer;
    UNROLLED for (int load = 0; load < X_LOADS; ++load) {
      const int row = item / STAGE_FOURS + load * (GROUP / STAGE_FOURS);
#ifdef EPSILON
      if (next + 4 * (item % STAGE_FOURS) < depth) {
        const float4 x = next_x[load] -= 0.25f * sum_of_float4(firsts[load]);
        moments[load] += (float2)(sum_of_float4(x), dot(x, x));
      }
#endif
      if (STAGE_FOURS * BLOCK_ROWS % GROUP == 0 || row < BLOCK_ROWS) {
        memory.staged[buffer + item % STAGE_FOURS * X_PITCH + row] = next_x[load];
      }
    }
    UNROLLED for (int load = 0; load < W_LOADS; ++load) {
      if (STAGED_W % GROUP == 0 || item + load * GROUP < STAGED_W) {
        memory.staged[buffer + STAGED_X + item + load * GROUP] = next_w[load];
      }
    }
    SYNCHRONIZE;
  }
#ifdef EPSILON
  local float factors[BLOCK_ROWS];
  SYNCHRONIZE;
  UNROLLED for (int load = 0; load < X_LOADS; ++load) {
    const int row = item / STAGE_FOURS + load * (GROUP / STAGE_FOURS);
    if (row < BLOCK_ROWS) memory.moments[item % STAGE_FOURS][row] = moments[load];
  }
  SYNCHRONIZE;
  if (item < BLOCK_ROWS) {
    float2 means = 0;
    UNROLLED for (int four = 0; four < STAGE_FOURS; ++four) means += memory.moments[four][item];
    means /= depth;
    const float variance = SUBTRACTS_MEAN ? mad(-means.x, means.x, means.y) : means.y;
    factors[item] = rsqrt((variance < 0 ? 0 : variance) + EPSILON);
  }
#endif
#else
  int4 corners[ROWS];
  UNROLLED for (int r = 0; r < ROWS; ++r) corners[r] = CORNER(ROW_AT(r * DOWN + down));
  ROLLED for (int tap = 0; tap < TAPS; ++tap) {
    const int4 reach = REACH(tap);
    int pixels[ROWS];
    UNROLLED for (int r = 0; r < ROWS; ++r) pixels[r] = PIXEL(corners[r], reach);
    ROLLED for (int first = slice * STEP; first < WORDS.x; first += TURNS * SLICES * STEP) {
      UNROLLED for (int turn = 0; turn < TURNS; ++turn) {
        // Loads are predicated rather than skipped, so that those of several turns can overlap.
        const int word = first + turn * SLICES * STEP;
        const bool live = turn == 0 || word < WORDS.x;
        const int k = (tap * WORDS.x + word) & -STEP;
        WORD4 x[ROWS];
        UNROLLED for (int r = 0; r < ROWS; ++r) {
          x[r] = live ? PADDING(word) : 0;
          if (live && IS_INSIDE(pixels[r])) x[r] = (WORD4)(X_WORDS(ROW_START(pixels[r]), word));
        }
#define WEIGHTS_AT(k) live ? W(k, COLUMN_AT(c * ACROSS + across)) : (WORD4)(0)
        TAKE_WORD(x, WEIGHTS_AT(k))
#if STEP == 4
        TAKE_WORD(y, WEIGHTS_AT(k + 1))
        TAKE_WORD(z, WEIGHTS_AT(k + 2))
        TAKE_WORD(w, WEIGHTS_AT(k + 3))
#endif
      }
      if (HALVES && (first + TURNS * SLICES * STEP) % (32 * SLICES) < TURNS * SLICES * STEP) {
        SETTLE_PARTS
      }
    }
    SETTLE_PARTS
  }
#endif

#ifdef WEIGHT_ZEROS
  UNROLLED for (int cell = 0; cell < CELLS; ++cell) {
    sums[cell] = multiply_add_int4(-WEIGHT_ZEROS(COLUMN_AT(cell % COLUMNS * ACROSS + across)),
                                   (int4)(totals[cell / COLUMNS]), sums[cell]);
  }
#endif

#if ROUND_CELLS == 0
  UNROLLED for (int cell = 0; cell < CELLS; ++cell) {
    const int row = first_row + cell / COLUMNS * DOWN + down;
    const int column = first_column + 4 * (cell % COLUMNS * ACROSS + across);
    if (row < PIXELS && column < OUTPUTS) {
      FINISH_FOUR(sums[cell], OPERANDS_AT(row, column));
    }
  }
#else
  if (CELLS > 8) coming = OPERANDS_AT(ROW_IN(0), COLUMN_IN(0));
  // The slices meet in local memory, so many of each tile's cells at a time.
  ROLLED for (int first = 0; first < CELLS / ROUND_CELLS; ++first) {
    SYNCHRONIZE;
    UNROLLED for (int cell = 0; cell < CELLS; ++cell) {
      if (cell / ROUND_CELLS != first) continue;
      memory.shares[(slice * ROUND_CELLS + cell % ROUND_CELLS) * TILES + down * ACROSS + across] =
          sums[cell];
    }
    SYNCHRONIZE;
    ROLLED for (int turn = first * ROUND_TURNS; turn < (first + 1) * ROUND_TURNS; ++turn) {
      const Operands loaded = coming;
      if (CELLS > SLICES) coming = OPERANDS_AT(ROW_IN(turn + 1), COLUMN_IN(turn + 1));
      const int row = first_row + CELL_IN(turn) / COLUMNS * DOWN + tile / ACROSS;
      const int column = first_column + 4 * (CELL_IN(turn) % COLUMNS * ACROSS + tile % ACROSS);
      if (TAKEN_IN(turn) >= ROUND_CELLS || row >= PIXELS || column >= OUTPUTS) continue;
      NUMBER4 sum = memory.shares[TAKEN_IN(turn) * TILES + tile];
      UNROLLED_BY(8) for (int other = 1; other < SLICES; ++other) {
        sum = ADD(NUMBER4)(sum, memory.shares[(other * ROUND_CELLS + TAKEN_IN(turn)) * TILES + tile]);
      }
#ifdef EPSILON
      sum *= factors[row - first_row];
#endif
      FINISH_FOUR(sum, loaded);
    }
  }
#endif
}
