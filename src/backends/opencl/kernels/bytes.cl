// A product's words of four signed bytes. Unsigned ones are made so by flipping their top bits.

#if DOT_PRODUCT == 3
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_accumulate_int8 : enable
#elif DOT_PRODUCT == 2
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_int8 : enable
#endif

INLINE int dot_plus(int x, int w, int sum) {
#if DOT_PRODUCT == 3
  return arm_dot_acc(as_char4(x), as_char4(w), sum);
#elif DOT_PRODUCT == 2
  return add_int(arm_dot(as_char4(x), as_char4(w)), sum);
#elif DOT_PRODUCT == 1
  return add_int(dot_4x8packed_ss_int(x, w), sum);
#else
  const int4 products = convert_int4(as_char4(x)) * convert_int4(as_char4(w));
  return add_int(products.x + products.y + products.z + products.w, sum);
#endif
}

INLINE int4 dots_plus(int x, int4 w, int4 sums) {
  return (int4)(dot_plus(x, w.x, sums.x), dot_plus(x, w.y, sums.y), dot_plus(x, w.z, sums.z),
                dot_plus(x, w.w, sums.w));
}

// Keeps the first `count` bytes.
INLINE int first_bytes(int word, int count) {
  return count < 4 ? word & ((1 << 8 * count) - 1) : word;
}

// For rows that aren't whole words.
INLINE int word_of_bytes(global const uchar* p, int first, int stride, int count, int flips) {
#define BYTE_AT(i) p[i]
  return first_bytes(as_int(SPREAD(uchar, BYTE_AT, first, stride, count)) ^ flips, count);
}
