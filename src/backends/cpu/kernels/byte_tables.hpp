#pragma once

// Look-ups of bytes in tables of 256, and the quantised softmax that is built on them.

#include "backends/cpu/kernels/quantized.hpp"

namespace dunnock::cpu {

/// clamp(byte ^ flip, low, high) + offset, in unsigned bytes that wrap.
struct ByteRamp {
  uint8_t flip = 0;
  uint8_t low = 0;
  uint8_t high = 255;
  uint8_t offset = 0;
};

/// The rule of a softmax from 8 bits to 8 bits, for rows of one length.
struct SoftmaxTables {
  int64_t length = 0;
  /// XORed with a byte, to make it unsigned.
  uint8_t flip = 0;
  Stored output{};
  ops::Encoding encoding{};
  /// ops::softmax_table
  int32_t powers[256] = {};
  /// The same from the last to the first, so that a byte is its own index into a part of them.
  /// A row of negative bytes starts past the end.
  int32_t rising[256 + 128] = {};
  /// Every power from this one on is the same.
  uint8_t reach = 255;
  /// The three bytes of each power, as arranged tables.
  uint8_t planes[3][256] = {};
};

/// One way to look bytes up. In each function, the output may be exactly the input.
struct LookUpKernels {
  /// Puts a table's entries, up to index `last`, into the form that the others want, in place.
  void (*arrange)(uint8_t* table, int last);
  /// to[i] = table[from[i]]
  void (*look_up)(const uint8_t* table, const uint8_t* from, uint8_t* to, int64_t count);
  /// Of rows that are `stride` apart, which is a multiple of kLongSoftmaxUnit. It reads and writes
  /// past each row's length.
  void (*softmax)(const SoftmaxTables& tables, const uint8_t* from, uint8_t* to, int64_t rows,
                  int64_t stride);
  /// The least length at which that is quicker than ByteTableKernels::softmax_by_entries.
  int64_t long_row;
};

inline constexpr int64_t kLongSoftmaxUnit = 64;
inline constexpr int64_t kShortSoftmaxUnit = 16;
inline constexpr int64_t kMostShortSoftmaxRows = 64;

struct ByteTableKernels {
  LookUpKernels shuffling;
  /// For Feature::Avx512Vbmi.
  LookUpKernels permuting;
  /// As LookUpKernels::softmax, for a multiple of kShortSoftmaxUnit and up to
  /// kMostShortSoftmaxRows. `scratch` has a word for each of the rows' bytes, and then one for each
  /// unit of them.
  void (*softmax_by_entries)(const SoftmaxTables& tables, const uint8_t* from, uint8_t* to,
                             int64_t rows, int64_t stride, int32_t* scratch);
  /// The output may be exactly the input.
  void (*ramp)(ByteRamp ramp, const uint8_t* from, uint8_t* to, int64_t count);
};

}  // namespace dunnock::cpu
