#pragma once

// Attention, for queries that share a key head, and rotary embedding. The kernels know nothing of
// batches, heads or positions: each query says what it sees.

#include "core/arithmetic.hpp"
#include "dunnock/operators.hpp"

namespace dunnock::cpu {

/// The keys that a few queries meet at once: with heads of 64, they and their values are 32 KiB.
/// Blocks start at multiples of their size, so that no sum depends on how the work is divided.
inline constexpr int64_t kKeyBlock = 64;
/// The longest block of either form.
inline constexpr int64_t kMostStagedKeys = 128;
/// The most parts that a head's keys are cut into, for threads to share a few queries' work.
inline constexpr int64_t kMostChunks = 16;

struct Query {
  const float* elements = nullptr;
  float* result = nullptr;
  /// Its row of the mask, if there is one.
  const void* mask = nullptr;
  /// But for the mask, it sees the keys from `first` up to `end`.
  int64_t first = 0;
  int64_t end = 0;
  /// -infinity if it has none.
  float sink = 0;
};

/// One head's keys or values.
struct HeadRows {
  const std::byte* data = nullptr;
  int64_t stride = 0;  ///< In bytes.
  int64_t size = 0;    ///< In elements.
};

/// So many neighbouring keys, and their values.
struct KeyRun {
  const std::byte* keys = nullptr;
  const std::byte* values = nullptr;
  int64_t count = 0;
};

/// What all of a node's queries have in common.
struct Scoring {
  float scale = 1;
  float cap = 0;
  bool zero_if_blind = true;
  /// Whether the keys and values are float16.
  bool halves = false;
  bool mask_is_bool = false;
  /// Whether a row of the mask is one element, for all keys.
  bool mask_repeats = false;
};

struct AttentionTask {
  Scoring scoring{};
  /// Neither `first` nor `end` falls from one to the next.
  const Query* queries = nullptr;
  int64_t count = 0;
  HeadRows keys{};
  HeadRows values{};
  /// Room for kMostStagedKeys keys and as many values, as floats.
  float* staging = nullptr;
};

/// The floats that hold one query's sums over some of the keys: those of the values, in whole
/// vectors of any target, and then a cache line with the largest score and the total weight.
[[gnu::always_inline]] constexpr int64_t partial_floats(int64_t value_size) {
  return (value_size + 15) / 16 * 16 + 16;
}

struct AttentionKernels {
  /// The queries in a tile.
  int64_t tile;
  /// For many queries. `tiles` is aligned room for size + partial_floats(value size) floats for
  /// each query of whole tiles.
  void (*attend_by_tiles)(const AttentionTask& task, float* tiles);
  /// For a few queries, and the keys from `first` up to `end`. It writes each one's partial sums,
  /// and starts to fetch `next`, whose rows are laid out alike.
  void (*attend_by_rows)(const AttentionTask& task, int64_t first, int64_t end, const KeyRun& next,
                         float* partials);
  /// Gives the results from so many of those, which follow one another.
  void (*merge)(const AttentionTask& task, const float* partials, int64_t chunks);
  /// The first `rotated` elements of one head.
  void (*rotate)(const op::Rotary& op, const float* from, const float* cosines, const float* sines,
                 float* to, int64_t rotated);
};

}  // namespace dunnock::cpu
