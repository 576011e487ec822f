// Stacks of matrices that are both known only at run time. An item sums 4 rows by WIDTH columns.
KERNEL {
  const int item = get_global_id(0);
  if (item >= ITEMS) return;
  const int column = item % (COLUMNS / WIDTH) * WIDTH;
  const int first_row = item / (COLUMNS / WIDTH) % ((ROWS + 3) / 4) * 4;
  const int matrix = item / (COLUMNS / WIDTH * ((ROWS + 3) / 4));
  NUMBERS sums[4] = {(NUMBERS)(0), (NUMBERS)(0), (NUMBERS)(0), (NUMBERS)(0)};
  for (int k = 0; k < DEPTH; ++k) {
    const NUMBERS right = RIGHT(RIGHT_MATRIX * (DEPTH * COLUMNS) +
                                (TRANSPOSE_RIGHT ? column * DEPTH + k : k * COLUMNS + column));
#pragma unroll
    for (int r = 0; r < 4; ++r) {
      const int row = min(first_row + r, ROWS - 1);
      const NUMBER left =
          LEFT(LEFT_MATRIX * (ROWS * DEPTH) + (TRANSPOSE_LEFT ? k * ROWS + row : row * DEPTH + k));
      sums[r] = MULTIPLY_ADD(NUMBERS)((NUMBERS)(left), right, sums[r]);
    }
  }
#pragma unroll
  for (int r = 0; r < 4; ++r) {
    if (first_row + r < ROWS) FINISH(sums[r], (matrix * ROWS + first_row + r) * COLUMNS + column);
  }
}
