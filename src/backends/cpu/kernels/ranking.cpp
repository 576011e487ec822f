#include "backends/cpu/kernels/ranking.hpp"

#include "backends/cpu/kernels/lanes.hpp"

DUNNOCK_BEGIN_KERNELS

static_assert(kLanes <= kRankSlack);

void rank_floats(const float* from, int64_t count, bool largest, int32_t* ranks) {
  const Ints flip = hn::Set(kInts, largest ? 0 : -1);
  for_vectors(count, [&](int64_t index, auto access) DUNNOCK_INLINE {
    const Floats x = access.load(kFloats, from + index);
    // A comparison takes denormals as zeros, where their bits wouldn't.
    const Ints size = hn::BitCast(kInts, hn::IfThenZeroElse(x == splat(0), hn::Abs(x)));
    const Ints sign = hn::BitCast(kInts, hn::VecFromMask(kFloats, x < splat(0))) ^ flip;
    const Ints bounded = hn::Min(size, hn::BitCast(kInts, splat(kInfinity)) + hn::Set(kInts, 1));
    access.store((bounded ^ sign) - sign, kInts, ranks + index);
  });
}

RankKey* sift_ranks(const int32_t* ranks, int64_t count, int32_t bar, int64_t first,
                    RankKey* keys) {
  const auto sift = [&](int64_t start, int64_t end) DUNNOCK_INLINE {
    DUNNOCK_AS_WRITTEN
    for (int64_t index = start; index < end; ++index) {
      *keys = rank_key(ranks[index], first + index);
      keys += ranks[index] > bar ? 1 : 0;
    }
  };
  int64_t index = 0;
  for (; index + 2 * kLanes <= count; index += 2 * kLanes) {
    const Ints best =
        hn::Max(hn::LoadU(kInts, ranks + index), hn::LoadU(kInts, ranks + index + kLanes));
    if (!hn::AllFalse(kInts, best > hn::Set(kInts, bar))) sift(index, index + 2 * kLanes);
  }
  sift(index, count);
  return keys;
}

void pick_ranks(int32_t* ranks, int64_t count, int64_t kept, RankKey* keys) {
  const Ints lowest = hn::Set(kInts, INT32_MIN);
  hn::StoreU(lowest, kInts, ranks + count);
  Ints taken = lowest;
  for (int64_t place = 0; place < kept; ++place) {
    // Each lane finds its own first best, while the last pass's choice is struck out.
    Ints best = lowest;
    Ints where = lowest;
    Ints positions = hn::Iota(kInts, 0);
    DUNNOCK_AS_WRITTEN
    for (int64_t index = 0; index < count; index += kLanes) {
      const Ints rank = hn::IfThenElse(positions == taken, lowest, hn::LoadU(kInts, ranks + index));
      hn::StoreU(rank, kInts, ranks + index);
      where = hn::IfThenElse(rank > best, positions, where);
      best = hn::Max(best, rank);
      positions = positions + hn::Set(kInts, kLanes);
    }
    const Ints highest = hn::MaxOfLanes(kInts, best);
    taken =
        hn::MinOfLanes(kInts, hn::IfThenElse(best == highest, where, hn::Set(kInts, INT32_MAX)));
    keys[place] = rank_key(hn::GetLane(highest), hn::GetLane(taken));
  }
}

void best_scores(const float* scores, int64_t rows, int64_t length, int64_t stride, float* best) {
  for (int64_t row = 0; row < rows; ++row, scores += stride) {
    Floats largest = splat(-kInfinity);
    const auto meet = [&](Floats x) DUNNOCK_INLINE { largest = at_least(largest, x); };
    if (length < kLanes) {
      const PartVector part{length};
      meet(part.pad(part.load(kFloats, scores), -kInfinity));
    } else {
      cover<kLanes>(
          length, [&](int64_t index) DUNNOCK_INLINE { meet(hn::LoadU(kFloats, scores + index)); });
    }
    best[row] = hn::GetLane(hn::MaxOfLanes(kFloats, largest));
  }
}

constexpr RankingKernels kRanking{rank_floats, sift_ranks, pick_ranks, best_scores};

DUNNOCK_END_KERNELS

DUNNOCK_KERNELS(RankingKernels, kRanking)
