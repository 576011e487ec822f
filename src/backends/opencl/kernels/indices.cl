// An index is an int2, its low and high halves, as a device may have no 64-bit integers.

INLINE int2 index_of_int(global const uchar* p, int i) {
  const int low = AT(int, 1, p, i);
  return (int2)(low, low >> 31);
}
INLINE int2 index_of_long(global const uchar* p, int i) { return ((global const int2*)p)[i]; }
INLINE void store_index(global uchar* p, int i, int2 index) { ((global int2*)p)[i] = index; }

// The nearest int.
INLINE int narrowed(int2 index) {
  return index.y == index.x >> 31 ? index.x : (index.y < 0 ? INT_MIN : INT_MAX);
}

// The first to find a fault leaves its node and kind, the size and the index for the host, and all
// go on with 0.
INLINE int reported(int kind, int2 index, int size, global uchar* faults, int node) {
  global int* fault = (global int*)faults;
  if (atomic_cmpxchg(fault, 0, 4 * node + kind) == 0) fault[1] = size, fault[2] = index.x, fault[3] = index.y;
  return 0;
}

// A negative one counts from the end.
INLINE int checked_index(int2 index, int size, global uchar* faults, int node) {
  const int given = narrowed(index);
  const int position = given < 0 ? given + size : given;
  return (uint)position < (uint)size ? position : reported(1, index, size, faults, node);
}

INLINE int checked_expert(int2 index, int count, global uchar* faults, int node) {
  return (uint)narrowed(index) < (uint)count ? index.x : reported(2, index, count, faults, node);
}
