// PackedFullyConnected.

// Each element of `codes` holds one column's codes for four inputs.
INLINE float4 weights_of_codes(int4 codes, int k, int bits, float4 zeros, float4 scales) {
  return (convert_float4(codes >> (k & 3) * bits & ((1 << bits) - 1)) - zeros) * scales;
}

// What `quantize_input` makes of STEP inputs. ROUNDED_X loads so many, of a row that has `count`.
#ifdef ROUNDED_X
INLINE VECTOR(float, STEP) rounded_inputs(global const uchar* p, int start, int first, int count) {
  // As bits, a NaN is the largest of all.
  VECTOR(int, STEP) largest = as_int(1e-30f);
  UNROLLED_BY(8) for (int i = 0; i < 32; i += STEP) {
    const VECTOR(float, STEP) x = ROUNDED_X(p, start + min((first & -32) + i, count - STEP));
    largest = max(largest, JOIN(as_, VECTOR(int, STEP))(x) & INT_MAX);
  }
  const int4 four = (int4)(largest);
  const float most = as_float(max(max(four.x, four.y), max(four.z, four.w)));
  return rint(ROUNDED_X(p, start + first) * divide_float(127.0f, most)) * divide_float(most, 127.0f);
}
#endif
