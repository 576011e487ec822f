// A convolution or a fully connected layer, as a matrix product whose rows are pixels. An item sums
// a tile of ROWS pixels by COLUMNS fours of channels in registers. A work-group is ACROSS by DOWN
// tiles, whose items share their loads through the cache, times SLICES shares of the depth.

#define NUMBER4 VECTOR(NUMBER, 4)
#define TILES (ACROSS * DOWN)
#define ROW_OF(r, tile) (first_row + (r)*DOWN + (tile) / ACROSS)
#define COLUMN_OF(c, tile) ((first_column + (c)*ACROSS + (tile) % ACROSS) * 4)

#if WIDTH == 4
#define FINISH_FOUR(sum, index, channel) FINISH(sum, index)
#else
#define FINISH_FOUR(sum, index, channel)                             \
  const NUMBER lanes[4] = {sum.x, sum.y, sum.z, sum.w};              \
  for (int lane = 0; lane < 4; ++lane) {                             \
    if (channel + lane < OUTPUTS) FINISH(lanes[lane], index + lane); \
  }
#endif

#define FINISH_CELL(sum, cell, tile)                                       \
  const int row = ROW_OF((cell) / COLUMNS, tile);                          \
  const int channel = COLUMN_OF((cell) % COLUMNS, tile);                   \
  if (row < PIXELS && channel < OUTPUTS) {                                 \
    FINISH_FOUR(sum, (row * GROUPS + group) * OUTPUTS + channel, channel); \
  }

KERNEL {
  const int item = get_local_id(0);
  const int tile = item % TILES;
  const int slice = item / TILES;
  const int block = get_group_id(0);
  const int first_column = block % COLUMN_BLOCKS * (COLUMNS * ACROSS);
  const int first_row = block / COLUMN_BLOCKS % ROW_BLOCKS * (ROWS * DOWN);
  const int group = GROUPS == 1 ? 0 : block / (COLUMN_BLOCKS * ROW_BLOCKS);

  NUMBER4 sums[ROWS * COLUMNS];
#pragma unroll
  for (int cell = 0; cell < ROWS * COLUMNS; ++cell) sums[cell] = 0;

  // Tiles that overhang repeat the last row or column, and aren't stored.
  int columns[COLUMNS];
#pragma unroll
  for (int c = 0; c < COLUMNS; ++c) {
    columns[c] = group * PADDED_OUTPUTS + min(COLUMN_OF(c, tile), PADDED_OUTPUTS - 4);
  }

#pragma unroll UNROLLED_TAPS
  for (int tap = 0; tap < TAPS; ++tap) {
    int starts[ROWS];
    bool inside[ROWS];
#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
      const int row = min(ROW_OF(r, tile), PIXELS - 1);
      const int pixel = POINTWISE ? row : tap_pixel(row, tap, AXES);
      inside[r] = POINTWISE || pixel >= 0;
      starts[r] = (pixel * GROUPS + group) * INPUTS;
    }

#pragma unroll UNROLLED_STEPS
    for (int turn = 0; turn < (INPUTS + SLICES * STEP - 1) / (SLICES * STEP); ++turn) {
      // Loads are predicated rather than skipped, so that those of several turns can overlap.
      const int wanted = (turn * SLICES + slice) * STEP;
      const bool live = INPUTS % (SLICES * STEP) == 0 || wanted < INPUTS;
      const int input = live ? wanted : 0;
      NUMBER4 weights[STEP][COLUMNS];
#pragma unroll
      for (int k = 0; k < STEP; ++k) {
#pragma unroll
        for (int c = 0; c < COLUMNS; ++c) {
          weights[k][c] = W((tap * INPUTS + input + k) * (GROUPS * PADDED_OUTPUTS) + columns[c]);
        }
      }
#pragma unroll
      for (int r = 0; r < ROWS; ++r) {
        VECTOR(NUMBER, STEP) x = 0;
        if (live && inside[r]) x = X(starts[r] + input);
#pragma unroll
        for (int c = 0; c < COLUMNS; ++c) {
          NUMBER4 sum = sums[r * COLUMNS + c];
#if STEP == 4
          sum = MULTIPLY_ADD(NUMBER4)((NUMBER4)(x.x), weights[0][c], sum);
          sum = MULTIPLY_ADD(NUMBER4)((NUMBER4)(x.y), weights[1][c], sum);
          sum = MULTIPLY_ADD(NUMBER4)((NUMBER4)(x.z), weights[2][c], sum);
          sum = MULTIPLY_ADD(NUMBER4)((NUMBER4)(x.w), weights[3][c], sum);
#else
          sum = MULTIPLY_ADD(NUMBER4)((NUMBER4)(x), weights[0][c], sum);
#endif
          sums[r * COLUMNS + c] = sum;
        }
      }
    }
  }

#if SLICES == 1
#pragma unroll
  for (int cell = 0; cell < ROWS * COLUMNS; ++cell) {
    FINISH_CELL(sums[cell], cell, tile)
  }
#else
  local NUMBER4 shares[SLICES][ROWS * COLUMNS * TILES];
#pragma unroll
  for (int cell = 0; cell < ROWS * COLUMNS; ++cell) shares[slice][cell * TILES + tile] = sums[cell];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int place = item; place < ROWS * COLUMNS * TILES; place += GROUP) {
    NUMBER4 sum = shares[0][place];
    for (int other = 1; other < SLICES; ++other) sum = ADD(NUMBER4)(sum, shares[other][place]);
    FINISH_CELL(sum, place / TILES, place % TILES)
  }
#endif
}

#undef NUMBER4
#undef TILES
#undef ROW_OF
#undef COLUMN_OF
#undef FINISH_FOUR
#undef FINISH_CELL
