#pragma once

// Attention for many queries. A tile's queries are the lanes of three vectors, in its scores and
// its sums too. So keys and values are read in place, an element at a time, and the softmax never
// crosses lanes.
//
//   scores[key][query]   = sum over i of    keys[key][i]       * queries[i][query]
//   sums[column][query] += sum over key of  values[key][column] * weights[key][query]

#include "backends/cpu/kernels/attention_blocks.hpp"

DUNNOCK_BEGIN_KERNELS
namespace attention {

constexpr int kTileVectors = 3;
constexpr int64_t kTileQueries = kTileVectors * kLanes;
/// The keys in a block. Their scores take at most 12 KiB, which leaves over half of L1 to the rest.
constexpr int64_t kTileKeys = kLanes > 8 ? kKeyBlock : kMostStagedKeys;

/// The rows of sums in registers, beside a row of the right and an element of the left:
/// 4 x 3 + 3 + 1 = 16, and 8 x 3 + 3 + 1 = 28 of 32. One vector needs 8 to keep two pipes busy.
constexpr int rows_for(int vectors) {
  return vectors == 1 || HWY_ARCH_ARM_A64 || HWY_TARGET == HWY_AVX3 ? 8 : 4;
}

HWY_INLINE Floats add_multiple(Floats sum, float factor, Floats vector) {
#if HWY_ARCH_ARM_A64
  // Copying the factor to every lane would take a turn in a vector pipe.
  asm("fmla %0.4s, %1.4s, %2.s[0]" : "+w"(sum.raw) : "w"(vector.raw), "w"(factor));
  return sum;
#else
  return hn::MulAdd(splat(factor), vector, sum);
#endif
}

/// Either of the two products. The right and the results have rows of a tile's width.
struct TileProduct {
  const float* left;
  int64_t rows;
  int64_t row_stride;
  int64_t depth;
  int64_t depth_stride;
  const float* right;
  /// It has room for a multiple of 8 rows.
  float* results;
  /// If not null, the product is added to the results times these.
  const float* factors;
};

template <int Vectors>
HWY_NOINLINE void multiply_tile(const TileProduct& given, BlockFetcher& fetcher) {
  constexpr int kRows = rows_for(Vectors);
  const TileProduct product = given;
  for (int64_t row = 0; row < product.rows; row += kRows) {
    fetcher.fetch();
    const float* left[kRows];
    Floats sums[kRows][Vectors];
    DUNNOCK_UNROLL
    for (int r = 0; r < kRows; ++r) {
      left[r] = product.left + HWY_MIN(row + r, product.rows - 1) * product.row_stride;
      asm("" : "+r"(left[r]));
      DUNNOCK_UNROLL
      for (int v = 0; v < Vectors; ++v) sums[r][v] = splat(0);
    }
    const float* right = product.right;
    int64_t offset = 0;
    const auto step = [&](int) DUNNOCK_INLINE {
      asm("" : "+r"(offset));  // Or the compiler makes a second pointer for each row.
      Floats vectors[Vectors];
      DUNNOCK_UNROLL
      for (int v = 0; v < Vectors; ++v) vectors[v] = hn::Load(kFloats, right + v * kLanes);
      DUNNOCK_UNROLL
      for (int r = 0; r < kRows; ++r) {
        const float element = left[r][offset];
        DUNNOCK_UNROLL
        for (int v = 0; v < Vectors; ++v)
          sums[r][v] = add_multiple(sums[r][v], element, vectors[v]);
      }
      right += kTileQueries;
      offset += product.depth_stride;
      asm volatile("" ::: "memory");
    };
    DUNNOCK_AS_WRITTEN
    for (int64_t fours = product.depth / 4; fours > 0; --fours) for_each_of<4>(step);
    DUNNOCK_AS_WRITTEN
    for (int64_t rest = product.depth % 4; rest > 0; --rest) step(0);
    float* results = product.results + row * kTileQueries;
    if (product.factors != nullptr) {
      DUNNOCK_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        const Floats factor = hn::Load(kFloats, product.factors + v * kLanes);
        DUNNOCK_UNROLL
        for (int r = 0; r < kRows; ++r) {
          const Floats before = hn::Load(kFloats, results + r * kTileQueries + v * kLanes);
          sums[r][v] = hn::MulAdd(before, factor, sums[r][v]);
        }
      }
    }
    DUNNOCK_UNROLL
    for (int i = 0; i < kRows * Vectors; ++i) {
      hn::Store(sums[i / Vectors][i % Vectors], kFloats,
                results + i / Vectors * kTileQueries + i % Vectors * kLanes);
    }
  }
}

void multiply_tile(const TileProduct& product, int64_t lanes, BlockFetcher& fetcher) {
  if (lanes == kLanes) return multiply_tile<1>(product, fetcher);
  if (lanes == 2 * kLanes) return multiply_tile<2>(product, fetcher);
  multiply_tile<kTileVectors>(product, fetcher);
}

/// The second product, to the same bits, for when a hidden value may not be finite.
HWY_NOINLINE void multiply_unhidden(const TileProduct& product, int64_t lanes, const float* terms) {
  for (int64_t row = 0; row < product.rows; ++row) {
    for (int64_t lane = 0; lane < lanes; lane += kLanes) {
      Floats sum = splat(0);
      DUNNOCK_AS_WRITTEN
      for (int64_t key = 0; key < product.depth; ++key) {
        const int64_t at = key * kTileQueries + lane;
        const float value = product.left[row * product.row_stride + key * product.depth_stride];
        sum = hn::IfThenElse(hn::Load(kFloats, terms + at) == splat(-kInfinity), sum,
                             add_multiple(sum, value, hn::Load(kFloats, product.right + at)));
      }
      float* result = product.results + row * kTileQueries + lane;
      const Floats factor = hn::Load(kFloats, product.factors + lane);
      hn::Store(hn::MulAdd(hn::Load(kFloats, result), factor, sum), kFloats, result);
    }
  }
}

/// Transposes four rows of four. from(i) and to(i) give each row's address.
template <typename From, typename To>
HWY_INLINE void turn_square(const From& from, const To& to) {
  Four rows[4];
  DUNNOCK_UNROLL
  for (int i = 0; i < 4; ++i) rows[i] = hn::LoadU(kFour, from(i));
  const Four pairs[4] = {
      hn::InterleaveLower(kFour, rows[0], rows[2]), hn::InterleaveLower(kFour, rows[1], rows[3]),
      hn::InterleaveUpper(kFour, rows[0], rows[2]), hn::InterleaveUpper(kFour, rows[1], rows[3])};
  DUNNOCK_UNROLL
  for (int i = 0; i < 4; i += 2) {
    hn::StoreU(hn::InterleaveLower(kFour, pairs[i], pairs[i + 1]), kFour, to(i));
    hn::StoreU(hn::InterleaveUpper(kFour, pairs[i], pairs[i + 1]), kFour, to(i + 1));
  }
}

/// Copies between a row for each lane and a tile: into whichever of them isn't const.
template <typename Row, typename Element>
HWY_NOINLINE void turn(Row* const* rows, int64_t lanes, int64_t length, Element* tile) {
  constexpr bool kInward = !hwy::IsSame<Row, float>();
  for (int64_t lane = 0; lane < lanes; lane += 4) {
    Row* const four[4] = {rows[lane], rows[lane + 1], rows[lane + 2], rows[lane + 3]};
    int64_t index = 0;
    const auto in_row = [&](int i) DUNNOCK_INLINE { return four[i] + index; };
    const auto in_tile = [&](int i)
                             DUNNOCK_INLINE { return tile + (index + i) * kTileQueries + lane; };
    DUNNOCK_AS_WRITTEN
    for (; index + 4 <= length; index += 4) {
      if constexpr (kInward) {
        turn_square(in_row, in_tile);
      } else {
        turn_square(in_tile, in_row);
      }
    }
    DUNNOCK_AS_WRITTEN
    for (; index < length; ++index) {
      for (int i = 0; i < 4; ++i) {
        if constexpr (kInward) {
          in_tile(0)[i] = *in_row(i);
        } else {
          *in_row(i) = in_tile(0)[i];
        }
      }
    }
  }
}

/// The largest magnitude among some rows, or NaN if there is one.
HWY_NOINLINE float magnitude(FloatRows rows, int64_t count, int64_t size) {
  Ints largest = hn::Zero(kInts);
  for (int64_t row = 0; row < count; ++row) {
    for_vectors(size, [&](int64_t index, auto access) DUNNOCK_INLINE {
      const Floats x = access.load(kFloats, rows.row(row) + index);
      largest = hn::Max(largest, hn::BitCast(kInts, hn::Abs(x)));
    });
  }
  return hn::GetLane(hn::BitCast(kFloats, hn::MaxOfLanes(kInts, largest)));
}

/// The keys and values from `first` up to `end`, which all of a task's tiles meet in turn.
struct KeyBlock {
  int64_t first;
  int64_t end;
  FloatRows keys;
  FloatRows values;
  /// Each is negative until it is needed.
  float key_magnitude = -1;
  float value_magnitude = -1;
};

class QueryTile {
 public:
  QueryTile(const AttentionTask& task, int64_t first, float* tiles)
      : task_(task),
        queries_(task.queries + first),
        count_(HWY_MIN(task.count - first, kTileQueries)),
        lanes_((count_ + kLanes - 1) / kLanes * kLanes),
        elements_(tiles + first * (task.keys.size + partial_floats(task.values.size))),
        largest_(elements_ + task.keys.size * kTileQueries),
        total_(largest_ + kTileQueries),
        sums_(total_ + kTileQueries) {}

  void start() const {
    const float* rows[kTileQueries];
    for (int64_t lane = 0; lane < lanes_; ++lane) rows[lane] = query(lane).elements;
    turn(rows, lanes_, task_.keys.size, elements_);
    const int64_t padded = (task_.values.size + 7) / 8 * 8;
    __builtin_memset(total_, 0, (1 + padded) * kTileQueries * sizeof(float));
    for (int64_t lane = 0; lane < lanes_; lane += kLanes) {
      scale_rows(elements_ + lane, task_.keys.size, splat(task_.scoring.scale));
      hn::Store(splat(kLowest), kFloats, largest_ + lane);
    }
  }

  void meet(KeyBlock& block, BlockFetcher& fetcher) const {
    const int64_t first = HWY_MAX(block.first, queries_->first);
    const int64_t end = HWY_MIN(block.end, queries_[count_ - 1].end);
    const int64_t keys = end - first;
    if (keys <= 0) return;
    HWY_ALIGN float terms[kTileKeys * kTileQueries];
    HWY_ALIGN float scores[kTileKeys * kTileQueries];
    bool has_terms = !see_plainly(task_.scoring, queries_, count_, first, end);
    bool hides = false;
    if (has_terms) {
      const float* rows[kTileQueries];
      TermRange range;
      for (int64_t lane = 0; lane < lanes_; ++lane) {
        const bool repeats = lane > 0 && sees_alike(query(lane), query(lane - 1));
        float* own = scores + lane * kTileKeys;
        if (!repeats) write_terms(task_.scoring, query(lane), first, keys, own, range);
        rows[lane] = repeats ? rows[lane - 1] : own;
      }
      const float high = range.high();
      if (high == -kInfinity || is_weightless(block, high)) return;
      const float low = range.low();
      hides = low == -kInfinity;
      has_terms = low != 0 || high != 0;
      if (has_terms) turn(rows, lanes_, keys, terms);
    }

    multiply_tile({block.keys.row(first - block.first), keys, block.keys.stride, task_.keys.size, 1,
                   elements_, scores, nullptr},
                  lanes_, fetcher);
    HWY_ALIGN float factors[kTileQueries];
    for (int64_t lane = 0; lane < lanes_; lane += kLanes) {
      if (task_.scoring.cap > 0) cap_scores(task_.scoring.cap, scores + lane, keys, kTileQueries);
      for (int64_t at = lane; has_terms && at < keys * kTileQueries; at += kTileQueries) {
        hn::Store(with_term(hn::Load(kFloats, scores + at), hn::Load(kFloats, terms + at)), kFloats,
                  scores + at);
      }
      hn::Store(weigh(lane, scores + lane, keys), kFloats, factors + lane);
    }
    const TileProduct weighted{block.values.row(first - block.first),
                               task_.values.size,
                               1,
                               keys,
                               block.values.stride,
                               scores,
                               sums_,
                               factors};
    if (hides && !has_finite_values(block)) return multiply_unhidden(weighted, lanes_, terms);
    multiply_tile(weighted, lanes_, fetcher);
  }

  void finish() const {
    float* rows[kTileQueries];
    HWY_ALIGN float sinks[kTileQueries];
    for (int64_t lane = 0; lane < lanes_; ++lane) {
      rows[lane] = query(lane).result;
      sinks[lane] = query(lane).sink;
    }
    for (int64_t lane = 0; lane < lanes_; lane += kLanes) {
      scale_rows(sums_ + lane, task_.values.size,
                 normalizer(task_.scoring, hn::Load(kFloats, largest_ + lane),
                            hn::Load(kFloats, total_ + lane), hn::Load(kFloats, sinks + lane)));
    }
    turn(rows, lanes_, task_.values.size, static_cast<const float*>(sums_));
  }

 private:
  /// Spare lanes repeat the last.
  [[nodiscard]] const Query& query(int64_t lane) const {
    return queries_[HWY_MIN(lane, count_ - 1)];
  }

  static HWY_INLINE void scale_rows(float* column, int64_t rows, Floats factor) {
    DUNNOCK_AS_WRITTEN
    for (int64_t row = 0; row < rows; ++row, column += kTileQueries) {
      hn::Store(hn::Load(kFloats, column) * factor, kFloats, column);
    }
  }

  /// Turns one vector's scores into weights, and gives the factor of the sums so far.
  HWY_INLINE Floats weigh(int64_t lane, float* scores, int64_t keys) const {
    const auto score = [&](int64_t key) DUNNOCK_INLINE {
      return hn::Load(kFloats, scores + key * kTileQueries);
    };
    const Floats before = hn::Load(kFloats, largest_ + lane);
    Floats largest = before;
    DUNNOCK_AS_WRITTEN
    for (int64_t key = keys; key % 4 != 0; ++key) {
      hn::Store(splat(-kInfinity), kFloats, scores + key * kTileQueries);
    }
    DUNNOCK_AS_WRITTEN
    for (int64_t key = 0; key < keys; key += 4) {
      largest = hn::Max(largest, hn::Max(hn::Max(score(key), score(key + 1)),
                                         hn::Max(score(key + 2), score(key + 3))));
    }
    Floats total = splat(0);
    DUNNOCK_AS_WRITTEN
    for (int64_t key = 0; key < keys; key += 4) {
      total = total + raise<4>(scores + key * kTileQueries, kTileQueries, largest);
    }
    const Floats factor = exp_of_negative(before - largest);
    hn::Store(largest, kFloats, largest_ + lane);
    hn::Store(hn::MulAdd(hn::Load(kFloats, total_ + lane), factor, total), kFloats, total_ + lane);
    return factor;
  }

  bool has_finite_values(KeyBlock& block) const {
    if (block.value_magnitude < 0) {
      block.value_magnitude = magnitude(block.values, block.end - block.first, task_.values.size);
    }
    return block.value_magnitude < kInfinity;
  }

  /// Whether terms of at most `high` give every key a weight of exactly 0, whatever its score, so
  /// that the block changes nothing.
  bool is_weightless(KeyBlock& block, float high) const {
    Floats lows = splat(kInfinity);
    for (int64_t lane = 0; lane < lanes_; lane += kLanes) {
      lows = hn::Min(lows, hn::Load(kFloats, largest_ + lane));
    }
    const float least = hn::GetLane(hn::MinOfLanes(kFloats, lows));
    if (!(high - least < kExpLowest)) return false;
    const int64_t size = task_.keys.size;
    if (block.key_magnitude < 0) {
      block.key_magnitude = magnitude(block.keys, block.end - block.first, size);
    }
    // Twice the most that a score can be covers its rounding.
    const float bound = magnitude({elements_, kTileQueries}, size, lanes_) * block.key_magnitude *
                        static_cast<float>(2 * size);
    return high + bound - least < kExpLowest && has_finite_values(block);
  }

  const AttentionTask& task_;
  const Query* queries_;
  int64_t count_;
  int64_t lanes_;
  float* elements_;
  float* largest_;
  float* total_;
  float* sums_;
};

void attend_by_tiles(const AttentionTask& task, float* tiles) {
  const auto for_tiles = [&](const auto& step) DUNNOCK_INLINE {
    for (int64_t first = 0; first < task.count; first += kTileQueries) {
      step(QueryTile(task, first, tiles));
    }
  };
  const bool halves = task.scoring.halves;
  const int64_t end = task.queries[task.count - 1].end;
  const int64_t count = (task.count + kTileQueries - 1) / kTileQueries;
  constexpr int64_t kRows = rows_for(kTileVectors);
  // A column of values is read at a time, and rows that are so far apart fall in two of L1's sets.
  const bool copies = count > 1 && task.values.stride % 2048 == 0;
  for_tiles([](const QueryTile& tile) { tile.start(); });
  for (int64_t first = task.queries->first; first < end;) {
    const int64_t next = block_end(first, end, kTileKeys);
    float* staged_values = task.staging + kTileKeys * task.keys.size;
    KeyBlock block{first, next, as_float_rows(task.keys, halves, first, next - first, task.staging),
                   as_float_rows(task.values, halves, first, next - first, staged_values, copies)};
    BlockFetcher fetcher(task, run_of(task, next, block_end(next, end, kTileKeys)),
                         count * (kTileKeys + task.values.size) / kRows);
    for_tiles([&](const QueryTile& tile) { tile.meet(block, fetcher); });
    first = next;
  }
  for_tiles([](const QueryTile& tile) { tile.finish(); });
}

}  // namespace attention
DUNNOCK_END_KERNELS
