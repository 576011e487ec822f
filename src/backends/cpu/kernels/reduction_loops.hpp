#pragma once

// The loops of a StridedReduction. `Lanes` is its arithmetic on kCount elements at a time: start,
// load, combine and store.

#include "backends/cpu/kernels/lanes.hpp"
#include "backends/cpu/kernels/reduction.hpp"

DUNNOCK_BEGIN_KERNELS

/// Four taps at a time go through a tree, so that the running result isn't waited for.
template <typename Lanes, typename From>
HWY_INLINE auto reduce_taps(const From* from, int64_t taps, int64_t stride) {
  const auto pair = [&](int64_t tap) DUNNOCK_INLINE {
    return Lanes::combine(Lanes::load(from + tap * stride), Lanes::load(from + (tap + 1) * stride));
  };
  if (taps == 2) return pair(0);
  if (taps == 3) return Lanes::combine(pair(0), Lanes::load(from + 2 * stride));
  auto result = Lanes::start();
  int64_t tap = 0;
  DUNNOCK_AS_WRITTEN
  for (; tap + 4 <= taps; tap += 4) {
    result = Lanes::combine(result, Lanes::combine(pair(tap), pair(tap + 2)));
  }
  DUNNOCK_AS_WRITTEN
  for (; tap < taps; ++tap) result = Lanes::combine(result, Lanes::load(from + tap * stride));
  return result;
}

template <typename Lanes, typename From, typename To>
HWY_INLINE void reduce_columns(StridedReduction work, int64_t taps, const From* from, To* to) {
  DUNNOCK_AS_WRITTEN
  for (int64_t group = 0; group < work.groups; ++group) {
    const From* source = from + group * work.group_stride;
    cover<Lanes::kCount>(work.width, [&](int64_t index) DUNNOCK_INLINE {
      Lanes::store(reduce_taps<Lanes>(source + index, taps, work.tap_stride),
                   to + group * work.width + index);
    });
  }
}

/// The usual windows get loops with no test of the count inside.
template <typename Lanes, typename From, typename To>
HWY_INLINE void reduce_wide_columns(const StridedReduction& work, const From* from, To* to) {
  if (work.taps == 2) return reduce_columns<Lanes>(work, 2, from, to);
  if (work.taps == 3) return reduce_columns<Lanes>(work, 3, from, to);
  reduce_columns<Lanes>(work, work.taps, from, to);
}

DUNNOCK_END_KERNELS
