#pragma once

// Attention for a few queries, as in decoding, where the time goes on reading keys and values. The
// lanes run along a head. A block is read from memory once for all the queries, while the next is
// fetched.

#include "backends/cpu/kernels/attention_blocks.hpp"

DUNNOCK_BEGIN_KERNELS
namespace attention {

/// The queries that are in registers at once, each with four sums: 3 x 4 + 3 + 1 = 16.
constexpr int kTogether = 3;
/// With room for a store that starts at the last key.
using BlockRow = float[kKeyBlock + kLanes];

/// Adds up a vector's blocks of four lanes.
template <typename Tag>
HWY_INLINE Four fold(Tag, hn::Vec<Tag> vector) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    return vector;
  } else {
    const hn::Half<Tag> half;
    return fold(half, hn::LowerHalf(half, vector) + hn::UpperHalf(half, vector));
  }
}

/// The sum of each one's lanes.
HWY_INLINE Four totals_of(const Floats (&vectors)[4]) {
  const auto mix = [](Floats a, Floats b) DUNNOCK_INLINE {
    return hn::InterleaveLower(kFloats, a, b) + hn::InterleaveUpper(kFloats, a, b);
  };
  return fold(kFloats, mix(mix(vectors[0], vectors[2]), mix(vectors[1], vectors[3])));
}

template <int Count>
HWY_NOINLINE void score_rows(const AttentionTask& task, const Query* queries, FloatRows keys,
                             int64_t count, BlockRow* scores, BlockFetcher& fetcher) {
  const int64_t size = task.keys.size;
  const float* vectors[Count];
  for_each_of<Count>([&](int q) DUNNOCK_INLINE { vectors[q] = queries[q].elements; });
  for (int64_t key = 0; key < count; key += count - key >= 4 ? 4 : 1) {
    fetcher.fetch();
    // The last few keys go one at a time.
    const int64_t apart = count - key >= 4 ? keys.stride : 0;
    const float* rows[4];
    Floats sums[Count][4];
    DUNNOCK_UNROLL
    for (int k = 0; k < 4; ++k) {
      rows[k] = keys.row(key) + k * apart;
      asm("" : "+r"(rows[k]));
      DUNNOCK_UNROLL
      for (int q = 0; q < Count; ++q) sums[q][k] = splat(0);
    }
    for_vectors(size, [&](int64_t index, auto access) DUNNOCK_INLINE {
      Floats own[Count];
      DUNNOCK_UNROLL
      for (int q = 0; q < Count; ++q) own[q] = access.load(kFloats, vectors[q] + index);
      DUNNOCK_UNROLL
      for (int k = 0; k < 4; ++k) {
        const Floats elements = access.load(kFloats, rows[k] + index);
        DUNNOCK_UNROLL
        for (int q = 0; q < Count; ++q) sums[q][k] = hn::MulAdd(own[q], elements, sums[q][k]);
      }
    });
    DUNNOCK_UNROLL
    for (int q = 0; q < Count; ++q) {
      hn::StoreU(totals_of(sums[q]) * hn::Set(kFour, task.scoring.scale), kFour, scores[q] + key);
    }
  }
}

/// Adds the weighted values of the keys from `first` up to `end` to each query's partial sums.
template <int Count>
HWY_NOINLINE void add_values(FloatRows values, int64_t size, int64_t first, int64_t end,
                             const BlockRow* weights, float* partials, BlockFetcher& fetcher) {
  const int64_t stride = partial_floats(size);
  const auto add = [&]<int Vectors>(int64_t column, auto access) DUNNOCK_INLINE {
    Floats sums[Count][Vectors];
    const auto place = [&](int i) DUNNOCK_INLINE {
      return partials + i / Vectors * stride + column + i % Vectors * kLanes;
    };
    DUNNOCK_UNROLL
    for (int i = 0; i < Count * Vectors; ++i) {
      sums[i / Vectors][i % Vectors] = hn::Load(kFloats, place(i));
    }
    const float* row = values.row(first) + column;
    for (int64_t key = first; key < end;) {
      fetcher.fetch();
      DUNNOCK_AS_WRITTEN
      for (const int64_t stop = HWY_MIN(key + 8, end); key < stop; ++key, row += values.stride) {
        Floats own[Count];
        DUNNOCK_UNROLL
        for (int q = 0; q < Count; ++q) own[q] = splat(weights[q][key]);
        DUNNOCK_UNROLL
        for (int v = 0; v < Vectors; ++v) {
          const Floats elements = access.load(kFloats, row + v * kLanes);
          DUNNOCK_UNROLL
          for (int q = 0; q < Count; ++q) sums[q][v] = hn::MulAdd(own[q], elements, sums[q][v]);
        }
      }
    }
    DUNNOCK_UNROLL
    for (int i = 0; i < Count * Vectors; ++i) {
      hn::Store(sums[i / Vectors][i % Vectors], kFloats, place(i));
    }
  };
  int64_t column = 0;
  for (; column + 4 * kLanes <= size; column += 4 * kLanes) {
    add.template operator()<4>(column, WholeVector{});
  }
  for_vectors(size - column, [&](int64_t index, auto access) DUNNOCK_INLINE {
    add.template operator()<1>(column + index, access);
  });
}

/// Turns a query's scores into weights, and brings its partial sums to their scale.
HWY_NOINLINE void weigh_row(float* scores, const float* terms, int64_t count, float* partial,
                            int64_t size) {
  float* state = partial + partial_floats(size) - 2;
  Floats largest = splat(state[0]);
  for_vectors(count, [&](int64_t index, auto access) DUNNOCK_INLINE {
    Floats score = hn::Load(kFloats, scores + index);
    if (terms != nullptr) score = with_term(score, hn::Load(kFloats, terms + index));
    score = access.pad(score, -kInfinity);
    hn::Store(score, kFloats, scores + index);
    largest = hn::Max(largest, score);
  });
  largest = hn::MaxOfLanes(kFloats, largest);
  Floats total = splat(0);
  DUNNOCK_AS_WRITTEN
  for (int64_t index = (count + kLanes - 1) / kLanes * kLanes; index % (4 * kLanes) != 0;
       index += kLanes) {
    hn::Store(splat(-kInfinity), kFloats, scores + index);
  }
  DUNNOCK_AS_WRITTEN
  for (int64_t index = 0; index < count; index += 4 * kLanes) {
    total = total + raise<4>(scores + index, kLanes, largest);
  }
  const Floats factor = exp_of_negative(splat(state[0]) - largest);
  DUNNOCK_AS_WRITTEN
  for (int64_t index = 0; index < size; index += kLanes) {
    hn::Store(hn::Load(kFloats, partial + index) * factor, kFloats, partial + index);
  }
  state[0] = hn::GetLane(largest);
  state[1] = state[1] * hn::GetLane(factor) + hn::GetLane(hn::SumOfLanes(kFloats, total));
}

/// The same as add_values, but without reading the values that are hidden.
void add_unhidden(FloatRows values, int64_t size, int64_t count, const BlockRow* weights,
                  const float* terms, float* partial, BlockFetcher& fetcher) {
  for (int64_t first = 0; first < count;) {
    int64_t end = first;
    while (end < count && terms[end] != -kInfinity) ++end;
    if (end > first) add_values<1>(values, size, first, end, weights, partial, fetcher);
    first = end + 1;
  }
}

/// One block, whose keys are those from `first` up to `end`.
void meet_rows(const AttentionTask& task, int64_t first, int64_t end, const KeyRun& upcoming,
               float* partials) {
  constexpr decltype(&score_rows<1>) kScore[] = {score_rows<1>, score_rows<2>, score_rows<3>};
  constexpr decltype(&add_values<1>) kAdd[] = {add_values<1>, add_values<2>, add_values<3>};
  const bool halves = task.scoring.halves;
  const int64_t count = end - first;
  const int64_t size = task.values.size;
  const int64_t stride = partial_floats(size);
  const int64_t groups = (task.count + kTogether - 1) / kTogether;
  const int64_t passes = size / (4 * kLanes) + (size % (4 * kLanes) + kLanes - 1) / kLanes;
  BlockFetcher fetcher(task, upcoming, groups * (count / 4 + passes * (count / 8)));
  FloatRows keys{};
  FloatRows values{};
  for (int64_t group = 0, done = 0; group < groups; ++group) {
    const int64_t members = (task.count - done) / (groups - group);
    const Query* queries = task.queries + done;
    float* sums = partials + done * stride;
    done += members;
    HWY_ALIGN BlockRow terms[kTogether];
    const bool has_terms = !see_plainly(task.scoring, queries, members, first, end);
    bool hides = false;
    if (has_terms) {
      TermRange range;
      for (int64_t q = 0; q < members; ++q) {
        write_terms(task.scoring, queries[q], first, count, terms[q], range);
      }
      if (range.high() == -kInfinity) continue;
      hides = range.low() == -kInfinity;
    }
    const bool is_first = keys.data == nullptr;
    if (is_first) keys = as_float_rows(task.keys, halves, first, count, task.staging);
    HWY_ALIGN BlockRow scores[kTogether];
    kScore[members - 1](task, queries, keys, count, scores, fetcher);
    for (int64_t q = 0; q < members; ++q) {
      if (task.scoring.cap > 0) {
        cap_scores(task.scoring.cap, scores[q], (count + kLanes - 1) / kLanes, kLanes);
      }
      weigh_row(scores[q], has_terms ? terms[q] : nullptr, count, sums + q * stride, size);
    }
    if (is_first) {
      values = as_float_rows(task.values, halves, first, count,
                             task.staging + kKeyBlock * task.keys.size);
    }
    if (!hides) kAdd[members - 1](values, size, 0, count, scores, sums, fetcher);
    for (int64_t q = 0; hides && q < members; ++q) {
      add_unhidden(values, size, count, scores + q, terms[q], sums + q * stride, fetcher);
    }
  }
}

void attend_by_rows(const AttentionTask& task, int64_t first, int64_t end, const KeyRun& next,
                    float* partials) {
  const int64_t stride = partial_floats(task.values.size);
  __builtin_memset(partials, 0, task.count * stride * sizeof(float));
  for (int64_t query = 1; query <= task.count; ++query) partials[query * stride - 2] = kLowest;
  while (first < end) {
    const int64_t stop = block_end(first, end);
    meet_rows(task, first, stop, stop < end ? run_of(task, stop, block_end(stop, end)) : next,
              partials);
    first = stop;
  }
}

void merge(const AttentionTask& task, const float* partials, int64_t chunks) {
  const int64_t size = task.values.size;
  const int64_t stride = partial_floats(size);
  for (int64_t index = 0; index < task.count; ++index) {
    const Query& query = task.queries[index];
    const auto partial = [&](int64_t chunk) DUNNOCK_INLINE {
      return partials + (chunk * task.count + index) * stride;
    };
    Floats largest = splat(kLowest);
    for (int64_t chunk = 0; chunk < chunks; ++chunk) {
      largest = hn::Max(largest, splat(partial(chunk)[stride - 2]));
    }
    float factors[kMostChunks];
    float total = 0;
    for (int64_t chunk = 0; chunk < chunks; ++chunk) {
      factors[chunk] = hn::GetLane(exp_of_negative(splat(partial(chunk)[stride - 2]) - largest));
      total += factors[chunk] * partial(chunk)[stride - 1];
    }
    const Floats factor = normalizer(task.scoring, largest, splat(total), splat(query.sink));
    for_vectors(size, [&](int64_t column, auto access) DUNNOCK_INLINE {
      Floats sum = splat(0);
      DUNNOCK_AS_WRITTEN
      for (int64_t chunk = 0; chunk < chunks; ++chunk) {
        sum = hn::MulAdd(hn::Load(kFloats, partial(chunk) + column), splat(factors[chunk]), sum);
      }
      access.store(sum * factor, kFloats, query.result + column);
    });
  }
}

}  // namespace attention
DUNNOCK_END_KERNELS
