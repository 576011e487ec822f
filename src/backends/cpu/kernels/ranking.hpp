#pragma once

// Kernels that pick the best of a row. A rank is an int32 that is the higher, the better an
// element.

#include "core/arithmetic.hpp"

namespace dunnock::cpu {

/// A rank, over the complement of the element's position. So the earlier of equals is the higher.
using RankKey = int64_t;

[[gnu::always_inline]] inline RankKey rank_key(int32_t rank, int64_t position) {
  return RankKey{rank} << 32 | ~static_cast<uint32_t>(position);
}

/// The most lanes of any target.
inline constexpr int64_t kRankSlack = 16;

struct RankingKernels {
  /// NaN counts as the largest, and both zeros are equal. No rank is the lowest int32. `from` may
  /// be the same memory as `ranks`.
  void (*rank)(const float* from, int64_t count, bool largest, int32_t* ranks);
  /// Writes the keys of the ranks over `bar`, whose positions start at `first`. Returns their end.
  RankKey* (*sift)(const int32_t* ranks, int64_t count, int32_t bar, int64_t first, RankKey* keys);
  /// Writes the keys of the `kept` highest ranks in order, with a pass for each. It overwrites the
  /// ranks and kRankSlack more. None may be the lowest int32.
  void (*pick)(int32_t* ranks, int64_t count, int64_t kept, RankKey* keys);
  /// An ops::BestScores.
  void (*best_scores)(const float* scores, int64_t rows, int64_t length, int64_t stride,
                      float* best);
};

}  // namespace dunnock::cpu
