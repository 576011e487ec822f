#pragma once

// What both forms of attention do with a block of keys.

#include "backends/cpu/kernels/attention.hpp"
#include "backends/cpu/kernels/lanes.hpp"

DUNNOCK_BEGIN_KERNELS
namespace attention {

using FourTag = hn::CappedTag<float, 4>;
using Four = hn::Vec<FourTag>;
constexpr FourTag kFour;

/// The largest score starts as this. Were it -infinity, a hidden key's weight would be NaN.
constexpr float kLowest = -0x1.fffffep127F;

/// Where the block that has this key ends, if that is before `end`.
HWY_INLINE int64_t block_end(int64_t key, int64_t end, int64_t block = kKeyBlock) {
  return HWY_MIN((key / block + 1) * block, end);
}

struct FloatRows {
  const float* data;
  int64_t stride;

  [[nodiscard]] HWY_INLINE const float* row(int64_t index) const { return data + index * stride; }
};

/// So many rows from `first` on: in place, or in `staging` if they are halves or it `copies`.
HWY_NOINLINE FloatRows as_float_rows(const HeadRows& rows, bool halves, int64_t first,
                                     int64_t count, float* staging, bool copies = false) {
  const std::byte* start = rows.data + first * rows.stride;
  if (!halves && !copies) return {reinterpret_cast<const float*>(start), rows.stride / 4};
  const int64_t size = rows.size;
  for (int64_t row = 0; row < count; ++row) {
    const std::byte* from = start + row * rows.stride;
    for_vectors(size, [&](int64_t index, auto access) DUNNOCK_INLINE {
      access.store(halves ? load_halves(access, reinterpret_cast<const uint16_t*>(from) + index)
                          : access.load(kFloats, reinterpret_cast<const float*>(from) + index),
                   kFloats, staging + row * size + index);
    });
  }
  return {staging, size};
}

HWY_INLINE KeyRun run_of(const AttentionTask& task, int64_t first, int64_t end) {
  return {task.keys.data + first * task.keys.stride, task.values.data + first * task.values.stride,
          end - first};
}

/// Brings the next block into the second-level cache, evenly over so many calls. It fetches from
/// both halves of the keys and of the values at once, as four streams get a quarter more from
/// memory than one.
class BlockFetcher {
 public:
  HWY_INLINE BlockFetcher(const AttentionTask& task, const KeyRun& run, int64_t calls)
      : keys_(run.keys),
        values_(run.values),
        key_stride_(task.keys.stride),
        value_stride_(task.values.stride),
        bytes_(HWY_MAX(task.keys.size, task.values.size) * (task.scoring.halves ? 2 : 4)),
        left_((run.count + 1) / 2),
        key_half_(left_ * key_stride_),
        value_half_(left_ * value_stride_),
        pace_(left_ * kWhole / HWY_MAX(calls, 1) + 1) {}

  HWY_INLINE void fetch() {
    for (owed_ += pace_; owed_ >= kWhole && left_ > 0; owed_ -= kWhole, --left_) {
      const std::byte* keys = keys_;
      const std::byte* values = values_;
      const std::byte* end = keys + bytes_;
      DUNNOCK_AS_WRITTEN
      do {
        __builtin_prefetch(keys, 0, 2);
        __builtin_prefetch(values, 0, 2);
        __builtin_prefetch(keys + key_half_, 0, 2);
        __builtin_prefetch(values + value_half_, 0, 2);
        keys += 64;
        values += 64;
      } while (keys < end);
      keys_ += key_stride_;
      values_ += value_stride_;
    }
  }

 private:
  /// The pace and what is owed count rows, in these parts.
  static constexpr int64_t kWhole = 1 << 16;

  const std::byte* keys_;
  const std::byte* values_;
  int64_t key_stride_;
  int64_t value_stride_;
  int64_t bytes_;
  int64_t left_;
  int64_t key_half_;
  int64_t value_half_;
  int64_t pace_;
  int64_t owed_ = 0;
};

/// The least and greatest of some terms, where NaN counts as infinity.
struct TermRange {
  Floats lows;
  Floats highs;

  HWY_INLINE TermRange() : lows(splat(kInfinity)), highs(splat(-kInfinity)) {}

  [[nodiscard]] HWY_INLINE float low() const { return hn::GetLane(hn::MinOfLanes(kFloats, lows)); }
  [[nodiscard]] HWY_INLINE float high() const {
    return hn::GetLane(hn::MaxOfLanes(kFloats, highs));
  }
};

/// Whether a row of the mask is all true, or all zero, for so many keys.
HWY_INLINE bool is_plain_mask(const Scoring& scoring, const void* mask, int64_t first,
                              int64_t count) {
  if (scoring.mask_repeats) return false;
  if (scoring.mask_is_bool) {
    return __builtin_memchr(static_cast<const uint8_t*>(mask) + first, 0, count) == nullptr;
  }
  Floats bits = splat(0);
  for_vectors(count, [&](int64_t index, auto access) DUNNOCK_INLINE {
    bits = bits | access.load(kFloats, static_cast<const float*>(mask) + first + index);
  });
  return hn::AllTrue(kFloats, bits == splat(0));
}

/// Whether it is quick to tell that nothing is added to so many queries' scores with the keys from
/// `first` up to `end`.
HWY_NOINLINE bool see_plainly(const Scoring& scoring, const Query* queries, int64_t count,
                              int64_t first, int64_t end) {
  if (queries[count - 1].first > first || queries[0].end < end) return false;
  if (queries[0].mask == nullptr) return true;
  for (int64_t index = 0; index < count; ++index) {
    const void* mask = queries[index].mask;
    if (index > 0 && mask == queries[index - 1].mask) continue;
    if (!is_plain_mask(scoring, mask, first, end - first)) return false;
  }
  return true;
}

HWY_INLINE bool sees_alike(const Query& one, const Query& other) {
  return one.mask == other.mask && one.first == other.first && one.end == other.end;
}

template <typename Access>
HWY_INLINE Floats load_mask(const Scoring& scoring, const void* mask, int64_t key, Access access) {
  if (mask == nullptr) return splat(0);
  const auto* floats = static_cast<const float*>(mask);
  if (!scoring.mask_is_bool) {
    return scoring.mask_repeats ? splat(*floats) : access.load(kFloats, floats + key);
  }
  const auto* bools = static_cast<const uint8_t*>(mask);
  if (scoring.mask_repeats) return splat(*bools != 0 ? 0 : -kInfinity);
  const Ints seen = hn::PromoteTo(kInts, access.load(hn::Rebind<uint8_t, IntTag>(), bools + key));
  return hn::IfThenElseZero(hn::RebindMask(kFloats, seen == hn::Zero(kInts)), splat(-kInfinity));
}

/// Writes, in whole vectors, what is added to a query's scores with `count` keys of a block. That
/// is -infinity where the mask or its bounds hide one.
HWY_NOINLINE void write_terms(const Scoring& scoring, const Query& query, int64_t first,
                              int64_t count, float* terms, TermRange& range) {
  const Floats start = splat(static_cast<float>(query.first - first));
  const Floats end = splat(static_cast<float>(query.end - first));
  Floats keys = hn::Iota(kFloats, 0);
  TermRange found = range;
  for_vectors(count, [&](int64_t index, auto access) DUNNOCK_INLINE {
    const Floats term =
        hn::IfThenElse(hn::And(keys >= start, keys < end),
                       load_mask(scoring, query.mask, first + index, access), splat(-kInfinity));
    hn::Store(term, kFloats, terms + index);
    const Floats ordered = hn::IfThenElse(hn::IsNaN(term), splat(kInfinity), term);
    found.lows = hn::Min(found.lows, access.pad(ordered, kInfinity));
    found.highs = hn::Max(found.highs, access.pad(ordered, -kInfinity));
    keys = keys + splat(kLanes);
  });
  range = found;
}

/// A hidden key's score may be NaN, and is dropped.
HWY_INLINE Floats with_term(Floats score, Floats term) {
  return hn::IfThenElse(term == splat(-kInfinity), term, score + term);
}

/// Of so many aligned vectors, which are `stride` apart.
HWY_NOINLINE void cap_scores(float cap, float* scores, int64_t vectors, int64_t stride) {
  for (int64_t index = 0; index < vectors; ++index, scores += stride) {
    hn::Store(splat(cap) * tanh(hn::Load(kFloats, scores) / splat(cap)), kFloats, scores);
  }
}

/// Turns a few aligned vectors of scores, which are `stride` apart, into weights. Gives their sum.
template <int Count>
HWY_INLINE Floats raise(float* scores, int64_t stride, Floats largest) {
  Floats exponents[Count];
  for_each_of<Count>([&](int i) DUNNOCK_INLINE {
    exponents[i] = at_least(hn::Load(kFloats, scores + i * stride) - largest, splat(kExpLowest));
  });
  Exponential parts[Count];
  exponentials(exponents, parts);
  Floats total = splat(0);
  for_each_of<Count>([&](int i) DUNNOCK_INLINE {
    const Floats weight = parts[i].value();
    hn::Store(weight, kFloats, scores + i * stride);
    total = i == 0 ? weight : total + weight;
  });
  return total;
}

/// The factor that turns a query's weighted sums into its result.
HWY_INLINE Floats normalizer(const Scoring& scoring, Floats largest, Floats total, Floats sink) {
  const Floats top = hn::Max(largest, sink);
  const Floats shrink = exp_of_negative(largest - top);
  const Floats all = hn::MulAdd(total, shrink, exp_of_negative(sink - top));
  return scoring.zero_if_blind ? hn::IfThenZeroElse(all == splat(0), shrink / all) : shrink / all;
}

}  // namespace attention
DUNNOCK_END_KERNELS
