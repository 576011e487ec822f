#pragma once

// The one register tile behind every matrix product. An arithmetic `Math` says how a word of the
// left meets a vector of the right:
//   Sum, kIsInteger    the vector of sums, and whether they are integers
//   multiply_add       sum + word * vector, with the word in every lane
//   multiply_add<Lane> the same on NEON, with the word in one lane
// and it may have:
//   kHasTwo            multiply_add_two does two of those at once, and may use the word up
//   kPairedRows        given Product::pairs_fit, tiles of up to so many rows, by their width, take
//                      two words at once, by multiply_add_paired
//   kOwnLoop           accumulate takes the place of the tile's loop, and of multiply_add
//   multiply_whole     takes the place of all the tiles, and then it needs nothing else
//   kResumes           the sums may start from Product::starts
//   kHasZeroPoints     the operands keep theirs, so Results::row_terms are taken from the sums
//   kAddsPairs, kPairsWords, kUnitVectors, narrow      as in MatrixKernel

#include "backends/cpu/kernels/finish.hpp"
#include "backends/cpu/kernels/matrix.hpp"

DUNNOCK_BEGIN_KERNELS

constexpr int64_t kVectorBytes = 4 * kLanes;

/// What a kernel that stages its rows may take of the stack.
[[maybe_unused]] constexpr int64_t kStagedBytes = 64 << 10;

template <typename Math>
concept AddsPairs = Math::kAddsPairs;

template <typename Math, int Rows, int Width>
concept PairsWords = Rows <= Math::kPairedRows[Width];

/// Memory that a tile fetches as it works: its share of the next panel, which may be in DRAM.
struct Lookahead {
  const std::byte* next = nullptr;
  int64_t step = 0;  ///< For every four words.
};

HWY_INLINE Ints load_words(const std::byte* from) {
  return hn::LoadU(kInts, reinterpret_cast<const int32_t*>(from));
}

HWY_INLINE Ints broadcast_word(const std::byte* from) {
  int32_t word = 0;
  __builtin_memcpy(&word, from, sizeof word);
  return hn::Set(kInts, word);
}

HWY_INLINE int64_t offset_of(const Product& product, int64_t row) {
  return product.row_offsets != nullptr ? product.row_offsets[row] : row * product.row_stride;
}

/// The bits that a vector of columns' sums start from.
HWY_INLINE Ints bias_at(const Results& results, int64_t column) {
  const auto* bias = static_cast<const std::byte*>(results.bias);
  return bias == nullptr ? hn::Zero(kInts) : load_words(bias + 4 * column);
}

/// The right's vectors for one word of the left, from `Panels` neighbouring panels.
template <int Vectors, int Panels>
HWY_INLINE void load_right(Ints (&vectors)[Vectors * Panels], const std::byte* right,
                           int64_t panel_bytes) {
  DUNNOCK_UNROLL
  for (int v = 0; v < Vectors * Panels; ++v) {
    vectors[v] = load_words(right + v / Vectors * panel_bytes + v % Vectors * kVectorBytes);
  }
}

template <typename Math, int Rows, int Vectors, int Panels>
struct RegisterTile {
  static constexpr int kWidth = Vectors * Panels;
  static constexpr int64_t kRightStep = Vectors * kVectorBytes;
  using Sum = typename Math::Sum;
  using Sums = Sum[Rows][kWidth];
  using Left = const std::byte* [Rows];

  /// Adds one word of each row, times `vectors`, to that row's sums from `first` on.
  template <int Count>
  static HWY_INLINE void add_vectors(Sums& sums, int first, const Left& left, int64_t offset,
                                     const Ints (&vectors)[Count]) {
    DUNNOCK_UNROLL
    for (int r = 0; r < Rows; ++r) {
      const Ints word = broadcast_word(left[r] + offset);
      constexpr bool kTwo = Count >= 2 && requires { Math::kHasTwo; };
      DUNNOCK_UNROLL
      for (int v = 0; v < Count - 2 * kTwo; ++v) {
        sums[r][first + v] = Math::multiply_add(sums[r][first + v], word, vectors[v]);
      }
      if constexpr (kTwo) {
        Math::multiply_add_two(&sums[r][first + Count - 2], word, &vectors[Count - 2]);
      }
    }
  }

  static HWY_INLINE void add_word(Sums& sums, const Left& left, int64_t offset,
                                  const std::byte* right, int64_t panel_bytes) {
    Ints vectors[kWidth];
    load_right<Vectors, Panels>(vectors, right, panel_bytes);
    add_vectors(sums, 0, left, offset, vectors);
  }

  template <int Lane>
  static HWY_INLINE void add_lanes(Sums& sums, const Ints (&words)[Rows], const std::byte* right,
                                   int64_t panel_bytes) {
    Ints vectors[kWidth];
    load_right<Vectors, Panels>(vectors, right + Lane * kRightStep, panel_bytes);
    DUNNOCK_UNROLL
    for (int v = 0; v < kWidth; ++v) {
      DUNNOCK_UNROLL
      for (int r = 0; r < Rows; ++r) {
        sums[r][v] = Math::template multiply_add<Lane>(sums[r][v], words[r], vectors[v]);
      }
    }
    if constexpr (Lane < 3) add_lanes<Lane + 1>(sums, words, right, panel_bytes);
  }

  static HWY_INLINE void add_paired_words(Sums& sums, const Left& left, int64_t offset,
                                          const std::byte* right, int64_t panel_bytes) {
    Ints first[kWidth];
    Ints second[kWidth];
    load_right<Vectors, Panels>(first, right, panel_bytes);
    load_right<Vectors, Panels>(second, right + kRightStep, panel_bytes);
    DUNNOCK_UNROLL
    for (int r = 0; r < Rows; ++r) {
      const Ints words[2] = {broadcast_word(left[r] + offset),
                             broadcast_word(left[r] + offset + 4)};
      DUNNOCK_UNROLL
      for (int v = 0; v < kWidth; ++v) {
        sums[r][v] = Math::multiply_add_paired(sums[r][v], words, first[v], second[v]);
      }
    }
  }

  template <bool Paired>
  static HWY_INLINE void add_four_words(Sums& sums, const Left& left, int64_t offset,
                                        const std::byte* right, int64_t panel_bytes) {
    if constexpr (Paired) {
      add_paired_words(sums, left, offset, right, panel_bytes);
      add_paired_words(sums, left, offset + 8, right + 2 * kRightStep, panel_bytes);
    } else if constexpr (kIsNeon) {
      Ints words[Rows];
      DUNNOCK_UNROLL
      for (int r = 0; r < Rows; ++r) words[r] = load_words(left[r] + offset);
      add_lanes<0>(sums, words, right, panel_bytes);
    } else {
      DUNNOCK_UNROLL
      for (int i = 0; i < 4; ++i) {
        add_word(sums, left, offset + 4 * i, right + i * kRightStep, panel_bytes);
      }
    }
  }

  template <bool Paired = false>
  static HWY_INLINE void accumulate(Sums& sums, const Left& left, const Product& product,
                                    const std::byte* right, Lookahead ahead) {
    const int64_t bytes = 4 * product.words;
    const int64_t panel_bytes = product.strips * product.words * kRightStep;
    for (int64_t strip = 0; strip < product.strips; ++strip) {
      int64_t offset = product.strip_offsets[strip];
      const int64_t end = offset + bytes;
      for (; offset + 16 <= end; offset += 16, right += 4 * kRightStep) {
        __builtin_prefetch(ahead.next, 0, 2);
        ahead.next += ahead.step;
        asm("" : "+r"(offset));  // Or the compiler makes a second pointer for each row.
        add_four_words<Paired>(sums, left, offset, right, panel_bytes);
      }
      DUNNOCK_AS_WRITTEN
      for (; offset < end; offset += 4, right += kRightStep) {
        asm("" : "+r"(offset));
        add_word(sums, left, offset, right, panel_bytes);
      }
    }
  }

  static HWY_NOINLINE void run(const Product& product, int64_t row, int64_t column,
                               const std::byte* right, Lookahead ahead) {
    Left left;
    DUNNOCK_UNROLL
    for (int r = 0; r < Rows; ++r) {
      left[r] = product.left + offset_of(product, row + r);
      asm("" : "+r"(left[r]));
    }
    Sums sums;
    DUNNOCK_UNROLL
    for (int v = 0; v < kWidth; ++v) {
      const Ints first = bias_at(product.results, column + v * kLanes);
      DUNNOCK_UNROLL
      for (int r = 0; r < Rows; ++r) sums[r][v] = hn::BitCast(hn::DFromV<Sum>(), first);
    }
    if constexpr (requires { Math::kResumes; }) {
      if (product.starts != nullptr) {
        for_each_sum(sums, row * product.start_stride + column, product.start_stride,
                     [&](Sum& sum, int64_t index, int, int)
                         DUNNOCK_INLINE { sum = hn::LoadU(kFloats, product.starts + index); });
      }
    }

    if constexpr (requires { Math::kOwnLoop; }) {
      Math::template accumulate<Rows, Vectors, Panels>(sums, left, product, right, ahead);
    } else if (PairsWords<Math, Rows, kWidth> && product.pairs_fit) {
      accumulate<PairsWords<Math, Rows, kWidth>>(sums, left, product, right, ahead);
    } else {
      accumulate(sums, left, product, right, ahead);
    }

    if constexpr (AddsPairs<Math>) {
      if (product.surplus.starts != nullptr) add_surplus(sums, left, product, column);
    }
    finish(sums, product, row, column);
  }

  /// Whole tiles of one panel, for as many of the rows as fill those, which it returns. The rows
  /// are evenly spaced, and are one strip of paired words. For a short sum, a call for each tile
  /// would take as long as the arithmetic does.
  static HWY_NOINLINE int64_t run_plain(const Product& product, int64_t column,
                                        const std::byte* right) {
    const Results results = product.results;  // No store can change a copy.
    const int64_t stride = product.row_stride;
    const int64_t bytes = 4 * product.words;
    const int64_t rows = product.rows / Rows * Rows;
    const std::byte* first = product.left + product.strip_offsets[0];
    // The tiles share out the fetching of the next panel.
    const std::byte* next = right + product.words * kRightStep;
    const int64_t step = (2 * kRightStep * Rows + rows - 1) / rows;
    for (int64_t row = 0; row < rows; row += Rows, first += Rows * stride) {
      Left left;
      Sums sums;
      DUNNOCK_UNROLL
      for (int r = 0; r < Rows; ++r) {
        left[r] = first + r * stride;
        DUNNOCK_UNROLL
        for (int v = 0; v < kWidth; ++v) sums[r][v] = bias_at(results, column + v * kLanes);
      }
      int64_t offset = 0;
      DUNNOCK_AS_WRITTEN
      do {
        __builtin_prefetch(next, 0, 2);
        next += step;
        add_paired_words(sums, left, offset, right + offset / 4 * kRightStep, 0);
      } while ((offset += 8) < bytes);
      finish_tile<true>(sums, results, row, column);
    }
    return rows;
  }

  static HWY_INLINE void finish(Sums& sums, const Product& product, int64_t row, int64_t column) {
    const Results& results = product.results;
    if constexpr (requires { Math::kHasZeroPoints; }) {
      if (results.row_terms != nullptr) subtract_terms(sums, results, row, column);
    }
    const int64_t columns = product.columns - column;
    // A tile of several panels is always whole.
    if constexpr (kMasksAreFree || Panels > 1) {
      finish_tile<Math::kIsInteger, Panels == 1>(sums, results, row, column, columns);
    } else if (columns >= kWidth * kLanes) {
      finish_tile<Math::kIsInteger>(sums, results, row, column);
    } else {
      Sum spilled[Rows * kWidth];
      DUNNOCK_UNROLL
      for (int i = 0; i < Rows * kWidth; ++i) spilled[i] = sums[i / kWidth][i % kWidth];
      finish_edge<Math::kIsInteger>(spilled, kWidth, Rows, columns, results, row, column);
    }
  }

  static HWY_INLINE void add_surplus(Sums& sums, const Left& left, const Product& product,
                                     int64_t column) {
    const Surplus& surplus = product.surplus;
    const int32_t* starts = surplus.starts + column / (Vectors * kLanes);
    DUNNOCK_UNROLL
    for (int p = 0; p < Panels; ++p) {
      DUNNOCK_AS_WRITTEN
      for (int64_t i = starts[p]; i < starts[p + 1]; ++i) {
        const int64_t offset =
            product.strip_offsets[surplus.words[i].strip] + surplus.words[i].offset;
        Ints vectors[Vectors];
        load_right<Vectors, 1>(vectors, surplus.right + i * kRightStep, 0);
        add_vectors(sums, p * Vectors, left, offset, vectors);
      }
    }
  }

  static HWY_INLINE void subtract_terms(Sums& sums, const Results& results, int64_t row,
                                        int64_t column) {
    DUNNOCK_UNROLL
    for (int i = 0; i < Rows * kWidth; ++i) {
      const Ints terms = hn::LoadU(kInts, results.column_terms + column + i % kWidth * kLanes);
      Sum& sum = sums[i / kWidth][i % kWidth];
      sum = hn::Sub(sum, hn::Mul(terms, hn::Set(kInts, results.row_terms[row + i / kWidth])));
    }
  }
};

/// Runs the tallest tile that `rows` rows can fill, and returns its rows. Above 6, only 8 is made.
template <typename Math, int Vectors, int Rows>
HWY_INLINE int64_t run_tallest(const Product& product, int64_t rows, int64_t row, int64_t column,
                               const std::byte* right, Lookahead ahead) {
  if constexpr (Rows > 1) {
    if (rows < Rows) {
      constexpr int kNext = Rows > 6 ? 6 : Rows - 1;
      return run_tallest<Math, Vectors, kNext>(product, rows, row, column, right, ahead);
    }
  }
  RegisterTile<Math, Rows, Vectors, 1>::run(product, row, column, right, ahead);
  return Rows;
}

/// A product of so few rows has too few sums to hide the arithmetic's latency, unless a tile spans
/// several panels. Returns the columns that it has done.
template <typename Math, int Rows, int Vectors>
HWY_INLINE int64_t multiply_wide(const Product& product, int64_t panel_bytes) {
  // Two pipes with a latency of 4 cycles need 8 sums. Integer sums wait only for an add, so 4 are
  // enough.
  constexpr int kPanels = (Rows == 1 && !Math::kIsInteger ? 8 : 4) / Vectors;
  int64_t column = 0;
  if constexpr (kPanels > 1) {
    constexpr int64_t kColumns = kPanels * Vectors * kLanes;
    for (const std::byte* right = product.right; column + kColumns <= product.columns;
         column += kColumns, right += kPanels * panel_bytes) {
      RegisterTile<Math, Rows, Vectors, kPanels>::run(product, 0, column, right, {right});
    }
  }
  return column;
}

template <typename Math, int Vectors, int Rows>
HWY_NOINLINE void multiply_panels(const Product& product) {
  constexpr int64_t kColumns = Vectors * kLanes;
  // Half of a 32 KiB first-level cache, which leaves the rest to the left's rows and the results.
  constexpr int64_t kCachedBytes = 16 << 10;
  const int64_t rows = product.rows;
  const int64_t panel_bytes = product.strips * product.words * Vectors * kVectorBytes;

  int64_t first_column = 0;
  if (rows == 1) first_column = multiply_wide<Math, 1, Vectors>(product, panel_bytes);
  if (rows == 2) first_column = multiply_wide<Math, 2, Vectors>(product, panel_bytes);

  // While all the panels stay in cache, a tile's rows meet them all, and results are written in
  // order. Otherwise each panel meets all the rows.
  const bool all_cached =
      product.next == nullptr && panel_bytes * product.columns <= kCachedBytes * kColumns;
  const int64_t tiles = (rows + Rows - 1) / Rows;
  // Four words of the next panel are 4 * Vectors vectors, and the tiles share out their fetching.
  const int64_t step = all_cached ? 0 : (4 * Vectors * kVectorBytes + tiles - 1) / tiles;
  const int64_t share = step * (product.strips * product.words / 4);
  for (int64_t first_row = 0; first_row < rows;) {
    const int64_t end_row =
        all_cached && rows - first_row >= 3 * Rows ? first_row + 2 * Rows : rows;
    const std::byte* right = product.right + first_column / kColumns * panel_bytes;
    for (int64_t column = first_column; column < product.columns;
         column += kColumns, right += panel_bytes) {
      Lookahead ahead{all_cached ? right : right + panel_bytes, step};
      if (product.next != nullptr && column + kColumns >= product.columns) {
        ahead.next = product.next;
      }
      for (int64_t row = first_row; row < end_row; ahead.next += share) {
        // The last two tiles share their rows evenly, as a short tile is slow.
        const int64_t left = end_row - row;
        const int64_t wanted = left > Rows && left < 2 * Rows ? (left + 1) / 2 : left;
        row += run_tallest<Math, Vectors, Rows>(product, wanted, row, column, right, ahead);
      }
    }
    first_row = end_row;
  }
}

/// A product whose words may be paired.
template <typename Math, int Vectors>
HWY_INLINE void multiply_paired(const Product& product) {
  constexpr int kRows = Math::kPairedRows[Vectors];
  constexpr int64_t kColumns = Vectors * kLanes;
  const bool is_plain = product.strips == 1 && product.words % 2 == 0 &&
                        product.columns % kColumns == 0 && product.rows >= kRows &&
                        product.row_offsets == nullptr && product.surplus.starts == nullptr &&
                        product.results.row_terms == nullptr;
  if (!is_plain) return multiply_panels<Math, Vectors, kRows>(product);
  const std::byte* right = product.right;
  for (int64_t column = 0; column < product.columns; column += kColumns) {
    const int64_t row = RegisterTile<Math, kRows, Vectors, 1>::run_plain(product, column, right);
    if (row < product.rows) {
      run_tallest<Math, Vectors, kRows>(product, product.rows - row, row, column, right, {right});
    }
    right += product.words * Vectors * kVectorBytes;
  }
}

template <typename Math, const TileRows& Rows, int Vectors = 1>
void multiply(const Product& product) {
  if constexpr (PairsWords<Math, 1, Vectors>) {
    if (product.vectors == Vectors && product.pairs_fit && product.words >= 2) {
      return multiply_paired<Math, Vectors>(product);
    }
  }
  if (product.vectors == Vectors) return multiply_panels<Math, Vectors, Rows[Vectors]>(product);
  if constexpr (Vectors < kMostVectors) {
    if constexpr (Rows[Vectors + 1] > 0) multiply<Math, Rows, Vectors + 1>(product);
  }
}

/// A row of the list of kernels. Only its own target compiles it, so the others need no more than a
/// declaration of its `Math`. `speed` is the multiply-adds that a lane does in a cycle, and
/// `extras` are those of the target's that it needs.
template <const IsaTarget* Target, typename Math, const TileRows& Rows>
constexpr MatrixKernel row([[maybe_unused]] std::string_view name,
                           [[maybe_unused]] ActivationFormat activations,
                           [[maybe_unused]] WeightFormat weights,
                           [[maybe_unused]] Interleaving interleaving, [[maybe_unused]] int speed,
                           [[maybe_unused]] Isa extras = {}) {
  MatrixKernel kernel;
  if constexpr (Target->name == DUNNOCK_TARGET->name) {
    kernel = {.name = name,
              .needs = Target->needs.with(extras),
              .activations = activations,
              .weights = weights,
              .interleaving = interleaving,
              .lanes = kLanes,
              .rows = {0, Rows[1], Rows[2], Rows[3], Rows[4]},
              .rate = speed * static_cast<int>(kLanes),
              .adds_pairs = AddsPairs<Math>};
    if constexpr (requires { Math::template multiply_whole<Rows>; }) {
      kernel.multiply = Math::template multiply_whole<Rows>;
    } else {
      kernel.multiply = multiply<Math, Rows>;
    }
    if constexpr (requires { Math::kPairsWords; }) kernel.pairs_words = true;
    if constexpr (requires { Math::kUnitVectors; }) kernel.unit_vectors = Math::kUnitVectors;
    if constexpr (requires { Math::narrow; }) kernel.narrow = Math::narrow;
    if constexpr (requires { Math::kColumnsInVector; }) kernel.lanes = Math::kColumnsInVector;
  }
  return kernel;
}

DUNNOCK_END_KERNELS
