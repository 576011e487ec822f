// One strided copy. Its sizes and strides are arguments, so that most copies share a kernel.
KERNEL {
  int rest = get_global_id(0);
  if (rest >= ITEMS) return;
  int from = FROM;
  int to = TO;
#define AXIS(size, from_stride, to_stride) \
  from += rest % size * from_stride;       \
  to += rest % size * to_stride;           \
  rest /= size;
  INNER_AXES
#undef AXIS
  Y(to + rest * OUTER_TO_STRIDE, X(from + rest * OUTER_FROM_STRIDE));
}
