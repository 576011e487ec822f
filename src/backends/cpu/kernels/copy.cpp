#include "backends/cpu/kernels/copy.hpp"

#include "backends/cpu/kernels/lanes.hpp"

DUNNOCK_BEGIN_KERNELS

using std::byte;

/// Calls step(from, to) for each index of a loop.
template <typename Function>
HWY_INLINE void walk(CopyLoop loop, const byte* from, byte* to, const Function& step) {
  for (int64_t index = 0; index < loop.size; ++index) {
    step(from + index * loop.from_stride, to + index * loop.to_stride);
  }
}

template <typename Function>
HWY_INLINE void walk_rows(const CopyBlock& block, const byte* from, byte* to,
                          const Function& step) {
  const CopyLoop rows = block.rows;
  walk(block.planes, from, to,
       [&](const byte* source, byte* target) DUNNOCK_INLINE { walk(rows, source, target, step); });
}

enum class UnitFit { Exact, Pair, Many, Call };

/// Moves a unit of exactly `Step` bytes, of up to twice that, of any more, or worth a call.
template <int64_t Step, UnitFit How>
HWY_INLINE void move_unit(const byte* from, byte* to, int64_t unit) {
  const auto piece = [&](int64_t offset)
                         DUNNOCK_INLINE { __builtin_memcpy(to + offset, from + offset, Step); };
  if constexpr (How == UnitFit::Call) {
    __builtin_memcpy(to, from, unit);
  } else if constexpr (How == UnitFit::Many) {
    cover<Step>(unit, piece);
  } else {
    piece(0);
    if constexpr (How == UnitFit::Pair) piece(unit - Step);
  }
}

template <int64_t Step, UnitFit How>
void move(const CopyBlock& block, const byte* from, byte* to) {
  const int64_t unit = block.unit;
  const CopyLoop columns = block.columns;
  walk_rows(block, from, to, [&](const byte* row_source, byte* row_target) DUNNOCK_INLINE {
    walk(columns, row_source, row_target, [&](const byte* source, byte* target) DUNNOCK_INLINE {
      move_unit<Step, How>(source, target, unit);
    });
  });
}

template <int64_t Step, UnitFit How>
void gather(const byte* from, const int64_t* indices, int64_t count, int64_t unit, byte* to) {
  for (int64_t index = 0; index < count; ++index) {
    move_unit<Step, How>(from + indices[index] * unit, to + index * unit, unit);
  }
}

struct Movers {
  CopyFunction strided;
  GatherFunction indexed;
};

template <int64_t Step, UnitFit How>
constexpr Movers kMovers{move<Step, How>, gather<Step, How>};

/// The most that is moved at once: an AVX2 vector, or a pair of NEON's.
constexpr int64_t kPiece = 32;

template <int64_t Step = kPiece>
Movers movers(int64_t unit) {
  if (unit >= kLongUnit) return kMovers<1, UnitFit::Call>;
  if (unit > 2 * kPiece) return kMovers<kPiece, UnitFit::Many>;
  if constexpr (Step > 1) {
    if (unit > Step) return kMovers<Step, UnitFit::Pair>;
    if (unit < Step) return movers<Step / 2>(unit);
  }
  return kMovers<Step, UnitFit::Exact>;
}

/// Each row is one element, repeated.
template <typename T>
void fill(const CopyBlock& block, const byte* from, byte* to) {
  const int64_t bytes = block.columns.size * sizeof(T);
  const hn::ScalableTag<T> tag;
  constexpr int64_t kVector = kLanes * 4;
  walk_rows(block, from, to, [&](const byte* source, byte* target) DUNNOCK_INLINE {
    T value;
    __builtin_memcpy(&value, source, sizeof value);
    const auto vector = hn::Set(tag, value);
    if (static_cast<size_t>(bytes) < kVector) {
      store_first(vector, tag, reinterpret_cast<T*>(target), bytes / sizeof(T));
    } else {
      cover<kVector>(bytes, [&](int64_t offset) DUNNOCK_INLINE {
        hn::StoreU(vector, tag, reinterpret_cast<T*>(target + offset));
      });
    }
  });
}

/// Shuffles cost more across AVX-512's four blocks, and short rows would fill them less often.
template <typename T>
using ShuffleTag = hn::CappedTag<T, 32 / sizeof(T)>;

template <typename Tag>
HWY_INLINE hn::Vec<Tag> load_bytes(Tag tag, const byte* from) {
  return hn::LoadU(tag, reinterpret_cast<const hn::TFromD<Tag>*>(from));
}

template <typename Tag>
HWY_INLINE void store_bytes(hn::Vec<Tag> vector, Tag tag, byte* to) {
  hn::StoreU(vector, tag, reinterpret_cast<hn::TFromD<Tag>*>(to));
}

/// Turns 16 bytes from each of a vector's worth of source rows into whole vectors of the target.
template <typename Tag>
HWY_INLINE void transpose_tile(Tag tag, const byte* from, int64_t from_stride, byte* to,
                               int64_t to_stride) {
  constexpr int kSide = 16 / sizeof(hn::TFromD<Tag>);
  hn::Vec<Tag> rows[kSide];
  DUNNOCK_UNROLL
  for (int row = 0; row < kSide; ++row) {
    if constexpr (hn::MaxLanes(Tag()) == kSide) {
      rows[row] = load_bytes(tag, from + row * from_stride);
    } else {
      const hn::Half<Tag> half;
      rows[row] = hn::Combine(tag, load_bytes(half, from + (row + kSide) * from_stride),
                              load_bytes(half, from + row * from_stride));
    }
  }
  // Each perfect shuffle rotates the bits of (row, lane) by one.
  DUNNOCK_UNROLL
  for (int round = 0; round < __builtin_ctz(kSide); ++round) {
    hn::Vec<Tag> mixed[kSide];
    DUNNOCK_UNROLL
    for (int row = 0; row < kSide / 2; ++row) {
      mixed[2 * row] = hn::InterleaveLower(tag, rows[row], rows[row + kSide / 2]);
      mixed[2 * row + 1] = hn::InterleaveUpper(tag, rows[row], rows[row + kSide / 2]);
    }
    DUNNOCK_UNROLL
    for (int row = 0; row < kSide; ++row) rows[row] = mixed[row];
  }
  DUNNOCK_UNROLL
  for (int row = 0; row < kSide; ++row) store_bytes(rows[row], tag, to + row * to_stride);
}

/// What a kernel does with a block that is too small for its vectors.
template <typename Tag, typename Narrower>
HWY_INLINE void narrow(const CopyBlock& block, const byte* from, byte* to,
                       const Narrower& narrower) {
  constexpr int64_t kSize = sizeof(hn::TFromD<Tag>);
  if constexpr (hn::MaxLanes(Tag()) * kSize > 16) {
    narrower(hn::Half<Tag>());
  } else {
    move<kSize, UnitFit::Exact>(block, from, to);
  }
}

/// The source is contiguous along the rows' loop, and the target along the columns'.
template <typename Tag>
void transpose(const CopyBlock& block, const byte* from, byte* to) {
  constexpr int64_t kSize = sizeof(hn::TFromD<Tag>);
  constexpr int64_t kRows = 16 / kSize;
  constexpr int64_t kColumns = hn::MaxLanes(Tag());
  const CopyLoop rows = block.rows;
  const CopyLoop columns = block.columns;
  if (rows.size < kRows || columns.size < kColumns) {
    return narrow<Tag>(block, from, to,
                       [&](auto half) { transpose<decltype(half)>(block, from, to); });
  }
  // The source's cache lines for one band stay in L1 until all their elements have been used:
  // 64 lines of 64 bytes, an eighth of 32 KiB.
  constexpr int64_t kBand = 64;
  walk(block.planes, from, to, [&](const byte* source, byte* target) DUNNOCK_INLINE {
    for (int64_t band = 0; band < columns.size; band += kBand) {
      const int64_t first = HWY_MIN(band, columns.size - kColumns);
      const int64_t count = HWY_MIN(kBand, columns.size - first);
      cover<kRows>(rows.size, [&](int64_t row) DUNNOCK_INLINE {
        cover<kColumns>(count, [&](int64_t offset) DUNNOCK_INLINE {
          const int64_t column = first + offset;
          transpose_tile(Tag(), source + column * columns.from_stride + row * kSize,
                         columns.from_stride, target + row * rows.to_stride + column * kSize,
                         rows.to_stride);
        });
      });
    }
  });
}

/// A transpose of `Ways` columns into a dense target or, to separate, of that many rows from a
/// dense source.
template <typename Tag, int Ways, bool Separate>
void interleave(const CopyBlock& block, const byte* from, byte* to) {
  using T = hn::TFromD<Tag>;
  const Tag tag;
  constexpr int64_t kStep = hn::MaxLanes(tag);
  const int64_t count = Separate ? block.columns.size : block.rows.size;
  const int64_t stride = Separate ? block.rows.to_stride : block.columns.from_stride;
  if (count < kStep) {
    return narrow<Tag>(block, from, to, [&](auto half) {
      interleave<decltype(half), Ways, Separate>(block, from, to);
    });
  }
  walk(block.planes, from, to, [&](const byte* source, byte* target) DUNNOCK_INLINE {
    cover<kStep>(count, [&](int64_t index) DUNNOCK_INLINE {
      hn::Vec<Tag> ways[Ways];
      if constexpr (Separate) {
        const T* mixed = reinterpret_cast<const T*>(source) + index * Ways;
        if constexpr (Ways == 2) hn::LoadInterleaved2(tag, mixed, ways[0], ways[1]);
        if constexpr (Ways == 3) hn::LoadInterleaved3(tag, mixed, ways[0], ways[1], ways[2]);
        if constexpr (Ways == 4) {
          hn::LoadInterleaved4(tag, mixed, ways[0], ways[1], ways[2], ways[3]);
        }
        DUNNOCK_UNROLL
        for (int way = 0; way < Ways; ++way) {
          store_bytes(ways[way], tag, target + way * stride + index * sizeof(T));
        }
      } else {
        DUNNOCK_UNROLL
        for (int way = 0; way < Ways; ++way) {
          ways[way] = load_bytes(tag, source + way * stride + index * sizeof(T));
        }
        T* mixed = reinterpret_cast<T*>(target) + index * Ways;
        if constexpr (Ways == 2) hn::StoreInterleaved2(ways[0], ways[1], tag, mixed);
        if constexpr (Ways == 3) hn::StoreInterleaved3(ways[0], ways[1], ways[2], tag, mixed);
        if constexpr (Ways == 4) {
          hn::StoreInterleaved4(ways[0], ways[1], ways[2], ways[3], tag, mixed);
        }
      }
    });
  });
}

/// Each row takes every other element of the source.
template <typename T>
void decimate(const CopyBlock& block, const byte* from, byte* to) {
  const ShuffleTag<T> tag;
  constexpr int64_t kStep = hn::MaxLanes(tag);
  constexpr int64_t kSize = sizeof(T);
  // The last element goes alone, as the one after it may be past the tensor's end.
  const int64_t last = block.columns.size - 1;
  if (last < kStep) return move<kSize, UnitFit::Exact>(block, from, to);
  walk_rows(block, from, to, [&](const byte* source, byte* target) DUNNOCK_INLINE {
    cover<kStep>(last, [&](int64_t index) DUNNOCK_INLINE {
      const byte* pairs = source + 2 * index * kSize;
      store_bytes(
          hn::ConcatEven(tag, load_bytes(tag, pairs + kStep * kSize), load_bytes(tag, pairs)), tag,
          target + index * kSize);
    });
    __builtin_memcpy(target + last * kSize, source + 2 * last * kSize, kSize);
  });
}

template <typename Tag, bool Separate>
CopyFunction choose_interleave(int64_t ways) {
  if (ways == 2) return interleave<Tag, 2, Separate>;
  return ways == 3 ? interleave<Tag, 3, Separate> : interleave<Tag, 4, Separate>;
}

template <typename T>
CopyFunction choose_transpose(const CopyLoop& rows, const CopyLoop& columns) {
  const auto is_few = [](int64_t size, int64_t dense_stride) {
    return size >= 2 && size <= kMostInterleaved && dense_stride == size * int64_t{sizeof(T)};
  };
  using Tag = ShuffleTag<T>;
  if (is_few(columns.size, rows.to_stride)) return choose_interleave<Tag, false>(columns.size);
  if (is_few(rows.size, columns.from_stride)) return choose_interleave<Tag, true>(rows.size);
  return transpose<Tag>;
}

CopyFunction choose_copy(const CopyBlock& block) {
  const int64_t unit = block.unit;
  if (block.columns.to_stride == unit && block.columns.from_stride == 0) {
    if (unit == 1) return fill<uint8_t>;
    if (unit == 2) return fill<uint16_t>;
    if (unit == 4) return fill<uint32_t>;
  }
  if (block.columns.to_stride == unit && block.rows.from_stride == unit) {
    if (unit == 1) return choose_transpose<uint8_t>(block.rows, block.columns);
    if (unit == 4) return choose_transpose<uint32_t>(block.rows, block.columns);
    // Of 16-bit elements, only a picture's three planes are common enough to be worth the code.
    if (unit == 2 && block.columns.size == 3 && block.rows.to_stride == 6) {
      return interleave<ShuffleTag<uint16_t>, 3, false>;
    }
  }
  if (block.columns.to_stride == unit && block.columns.from_stride == 2 * unit) {
    if (unit == 1) return decimate<uint8_t>;
    if (unit == 4) return decimate<uint32_t>;
  }
  return movers(unit).strided;
}

GatherFunction choose_gather(int64_t unit) { return movers(unit).indexed; }

constexpr CopyKernels kCopy{choose_copy, choose_gather};

DUNNOCK_END_KERNELS

DUNNOCK_KERNELS(CopyKernels, kCopy)
