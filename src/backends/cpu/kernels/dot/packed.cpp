// Packed codes, by rows that are staged as bytes. For a span with the sum s of the left's bytes and
// the scale a, and a column with the scale w and the zero point z, the real sum is
//
//   w * (a * sum(bytes * codes) - 8 * a * s)  +  (-8 * a * s) * w * (z - 8) / 8
//
// so the usual zero point costs nothing, and any other costs one more multiply-add.

#include "ops/packed.hpp"

#include "backends/cpu/kernels/dot/packed_tiles.hpp"
#include "backends/cpu/kernels/packed_lanes.hpp"

DUNNOCK_BEGIN_KERNELS

static_assert(kSpanDepth == ops::kRoundedInputs);

constexpr int kSpanVectors = kSpanDepth / kLanes;

/// Stores the bytes that stand for `x`, eight to each `pitch` bytes, and leaves it what they lose.
HWY_INLINE SpanTerms quantize_span(Floats (&x)[kSpanVectors], std::byte* to, int64_t pitch) {
  // As integers, magnitudes keep their order, and NaN is the largest.
  Ints largest = hn::BitCast(kInts, splat(ops::kLeastRoundedMagnitude));
  for (const Floats part : x) largest = hn::Max(largest, hn::BitCast(kInts, hn::Abs(part)));
  const float most = hn::GetLane(hn::BitCast(kFloats, hn::MaxOfLanes(kInts, largest)));
  const float scale = most < kInfinity ? most / 127 : __builtin_nanf("");
  const Floats factor = splat(127 / most);
  constexpr hn::Rebind<int8_t, IntTag> kBytes;
  Ints sum = hn::Zero(kInts);
  DUNNOCK_UNROLL
  for (int v = 0; v < kSpanVectors; ++v) {
    const Ints code = hn::NearestInt(x[v] * factor);
    hn::StoreU(hn::DemoteTo(kBytes, code), kBytes,
               reinterpret_cast<int8_t*>(to) + v * kLanes / 8 * pitch + v * kLanes % 8);
    sum = hn::Add(sum, code);
    x[v] = hn::NegMulAdd(hn::ConvertTo(kFloats, code), splat(scale), x[v]);
  }
  return {scale, -8 * scale * static_cast<float>(hn::GetLane(hn::SumOfLanes(kInts, sum)))};
}

void stage_row(const float* from, int64_t depth, const StagedRows& given, int64_t row) {
  const StagedRows to = given;  // A copy, which the stores can't change.
  const int64_t span_bytes = to.tile_rows * StagedRows::kSpanBytes;
  const bool paired = kPairsRows && to.is_tiled;
  const int64_t first = row * to.pieces % to.tile_rows;
  std::byte* span = to.data + row * to.pieces / to.tile_rows * to.spans * span_bytes;
  for (int64_t k = 0; k < depth; k += kSpanDepth, span += span_bytes) {
    const float* source = from + k;
    float padded[kSpanDepth];
    if (depth - k < kSpanDepth) {
      __builtin_memset(padded, 0, sizeof padded);
      __builtin_memcpy(padded, source, (depth - k) * sizeof(float));
      source = padded;
    }
    Floats x[kSpanVectors];
    DUNNOCK_UNROLL
    for (int v = 0; v < kSpanVectors; ++v) x[v] = hn::LoadU(kFloats, source + v * kLanes);
    auto* terms = reinterpret_cast<SpanTerms*>(span + to.tile_rows * kSpanDepth);
    if (to.pieces == 1) {
      const int64_t place =
          paired ? first / 2 * 2 * kSpanDepth + first % 2 * 8 : first * kSpanDepth;
      terms[first] = quantize_span(x, span + place, paired ? 16 : 8);
      continue;
    }
    DUNNOCK_AS_WRITTEN
    for (int64_t r = first; r < first + to.pieces; ++r) {
      terms[r] = quantize_span(x, span + r * kSpanDepth, 8);
    }
  }
}

/// How codes of some width meet the left. Bytes that an arithmetic can't take do so in two planes,
/// of their low halves and their high. If they are `Centred`, the spans' offsets aren't added.
template <int Bits, bool Centred = false>
struct CodePlanes {
  using Partial = std::conditional_t<Bits == 8, SpanMath::BytePartial, SpanMath::Partial>;
  static constexpr int kCount = Bits == 8 && !SpanMath::kTakesBytes ? 2 : 1;
  /// The zero point that the planes' offsets account for.
  static constexpr float kZero = Bits == 4     ? 8
                                 : kCount == 2 ? 136
                                               : SpanMath::kByteOffset + (Centred ? 0 : 8);
  static constexpr int64_t kSpanBytes = Bits * kLineBytes;

  static HWY_INLINE Ints half(Ints line, bool high) {
    if constexpr (kIsNeon) {
      constexpr hn::Repartition<uint8_t, IntTag> kBytes;
      if (high) return hn::BitCast(kInts, hn::ShiftRight<4>(hn::BitCast(kBytes, line)));
    }
    return hn::And(high ? hn::ShiftRight<4>(line) : line, hn::Set(kInts, 0x0F0F0F0F));
  }

  static HWY_INLINE Ints at(const std::byte* lines, int64_t vector, int plane, int step) {
    if constexpr (Bits == 4) {
      const Ints codes = half(load_line(lines, step / 2, vector), step % 2 == 1);
      if constexpr (!Centred) return codes;
      return hn::BitCast(kInts, hn::Sub(hn::BitCast(kByteLanes, codes), hn::Set(kByteLanes, 8)));
    }
    const Ints line = load_line(lines, step, vector);
    if constexpr (kCount == 2) return half(line, plane == 1);
    return hn::Xor(line, hn::Set(kInts, static_cast<int32_t>(SpanMath::kByteOffset * 0x01010101U)));
  }

  static HWY_INLINE bool needs_fix(const PackedPanels& right) {
    return right.zero_format != FloatFormat::Absent || right.zero != kZero;
  }

  /// What a span's offset is multiplied by, for the rest of the zero point.
  static HWY_INLINE Floats fix(Floats zero, Floats scale) {
    return hn::MulAdd(zero, splat(0.125F), splat(-kZero / 8)) * scale;
  }
};

/// Walks through the spans of a panel's blocks. Its offsets are from the panel's start.
template <int Bits>
struct SpanCursor {
  HWY_INLINE SpanCursor(const PackedPanels& right, int64_t span)
      : header(header_bytes(right)),
        block_bytes(right.block_bytes),
        block(span * kSpanDepth / right.block_depth * block_bytes),
        lines(block + header +
              span % (right.block_depth / kSpanDepth) * CodePlanes<Bits>::kSpanBytes) {}

  HWY_INLINE void advance() {
    lines += CodePlanes<Bits>::kSpanBytes;
    if (lines != block + block_bytes) return;
    block = lines;
    lines += header;
  }

  int64_t header;
  int64_t block_bytes;
  int64_t block;
  int64_t lines;
};

/// Adds one span of one row, in its pieces, to that row's sums for one panel.
template <int Bits, int Pieces>
HWY_INLINE void add_panel_span(Floats (&totals)[kPanelVectors], const std::byte* bytes,
                               const SpanTerms* terms, const std::byte* lines,
                               const Floats (&scales)[kPanelVectors]) {
  DUNNOCK_UNROLL
  for (int plane = 0; plane < CodePlanes<Bits>::kCount; ++plane) {
    typename CodePlanes<Bits>::Partial sums[Pieces][kPanelVectors];
    sum_steps(sums, bytes, [&](int step, int v) DUNNOCK_INLINE {
      return CodePlanes<Bits>::at(lines, v, plane, step);
    });
    DUNNOCK_UNROLL
    for (int v = 0; v < kPanelVectors; ++v) {
      Floats sum = real_sum(sums[Pieces - 1][v], terms[Pieces - 1]);
      DUNNOCK_UNROLL
      for (int p = Pieces - 2; p >= 0; --p) sum = sum + real_sum(sums[p][v], terms[p]);
      totals[v] = hn::MulAdd(sum, plane == 1 ? scales[v] * splat(16) : scales[v], totals[v]);
    }
  }
}

/// Adds the rest of the zero points to one row's sums.
template <int Bits>
HWY_INLINE void fix_panel_span(PanelSums& totals, const PackedPanels& right,
                               const PanelStreams& streams, int64_t block, float offset) {
  DUNNOCK_UNROLL
  for (int s = 0; s < kStreams; ++s) {
    Floats scales[1][kPanelVectors];
    Floats zeros[1][kPanelVectors];
    load_rows(right.format, {streams.panels[s]}, block, scales);
    load_zero_points(right, {streams.panels[s]}, block, zeros);
    DUNNOCK_UNROLL
    for (int v = 0; v < kPanelVectors; ++v) {
      totals[s][v] =
          hn::MulAdd(splat(offset), CodePlanes<Bits>::fix(zeros[0][v], scales[0][v]), totals[s][v]);
    }
  }
}

/// With a `Format` for the scales, the loop is unrolled, so that the sums can stay in registers.
/// That is worth its size only for the commonest weights.
template <int Bits, int Pieces, FloatFormat Format = FloatFormat::Absent>
HWY_NOINLINE void add_code_panels(const StagedRows& left, const PackedProduct& product,
                                  PanelStreams& streams, int64_t row) {
  constexpr bool kIsUnrolled = Format != FloatFormat::Absent;
  const PackedPanels right = product.right;
  const bool needs_fix = CodePlanes<Bits>::needs_fix(right);
  const std::byte* bytes = left.data + row * Pieces * left.spans * StagedRows::kSpanBytes;
  const int count = streams.count;
  PanelSums totals;
  __builtin_memcpy(&totals, &streams.sums[row], sizeof totals);
  SpanCursor<Bits> cursor(right, 0);
  for (int64_t span = left.spans; span > 0; --span, cursor.advance()) {
    const auto* terms = reinterpret_cast<const SpanTerms*>(bytes + Pieces * kSpanDepth);
    const auto add = [&](int s, const Floats(&scales)[kPanelVectors]) DUNNOCK_INLINE {
      const std::byte* lines = streams.panels[s] + cursor.lines;
      add_panel_span<Bits, Pieces>(totals[s], bytes, terms, lines, scales);
    };
    if constexpr (kIsUnrolled) {
      DUNNOCK_UNROLL
      for (int s = 0; s < kStreams; ++s) {
        if (s >= count) continue;
        Floats scales[1][kPanelVectors];
        load_rows(Format, {streams.panels[s]}, cursor.block, scales);
        asm("" : "+r"(bytes));  // Or the compiler keeps the words, and spills the sums.
        add(s, scales[0]);
      }
    } else {
      Floats scales[kStreams][kPanelVectors];
      load_rows(right.format, streams.panels, cursor.block, scales);
      DUNNOCK_AS_WRITTEN
      for (int s = 0; s < count; ++s) add(s, scales[s]);
    }
    if (needs_fix) {
      float offset = 0;
      for (int p = 0; p < Pieces; ++p) offset += terms[p].offset;
      fix_panel_span<Bits>(totals, right, streams, cursor.block, offset);
    }
    bytes += Pieces * StagedRows::kSpanBytes;
  }
  __builtin_memcpy(&streams.sums[row], &totals, sizeof totals);
}

auto panel_adder(const PackedPanels& right, bool is_exact) {
  using enum FloatFormat;
  constexpr int kAll = StagedRows::kExactPieces;
  if (is_exact) return right.bits == 8 ? add_code_panels<8, kAll> : add_code_panels<4, kAll>;
  if (right.bits == 8) return add_code_panels<8, 1>;
  if constexpr (HWY_NATIVE_FMA) {
    return right.format == BFloat16  ? add_code_panels<4, 1, BFloat16>
           : right.format == Float16 ? add_code_panels<4, 1, Float16>
                                     : add_code_panels<4, 1, Float32>;
  } else {
    return add_code_panels<4, 1>;  // Sixteen narrow registers can't hold the sums anyway.
  }
}

void multiply_few_codes(const StagedRows& left, const PackedProduct& product) {
  const auto add = panel_adder(product.right, left.pieces > 1);
  stream_panels(product, [&](PanelStreams& streams) {
    for (int64_t row = 0; row < product.rows; ++row) add(left, product, streams, row);
  });
}

constexpr int64_t kTileColumns = kTileVectors * kLanes;
constexpr int64_t kTileSpanBytes = SpanMath::kRows * StagedRows::kSpanBytes;

/// Some spans of a tile's columns, which stay in the first-level cache while all the rows meet
/// them.
struct UnpackedChunk {
  UnpackedPlane* planes;
  /// One for each span, or null if they would all be zero.
  RowSums* fixes;
  int64_t spans;
  /// 1 if a span has two planes, and otherwise 0.
  int plane_shift;
};

template <int Bits>
HWY_NOINLINE UnpackedChunk unpack_chunk(const PackedProduct& product, int64_t column,
                                        int64_t first_span, int64_t spans, std::byte* scratch) {
  using Planes = CodePlanes<Bits, kCentresCodes>;
  const PackedPanels right = product.right;
  auto* planes = reinterpret_cast<UnpackedPlane*>(scratch);
  auto* fixes = Planes::needs_fix(right)
                    ? reinterpret_cast<RowSums*>(planes + spans * Planes::kCount)
                    : nullptr;
  constexpr int kPanels = kTileVectors / kPanelVectors;
  const std::byte* panels[kPanels];
  for (int p = 0; p < kPanels; ++p) {
    const int64_t first = HWY_MIN(column + p * kPackedColumns, product.columns - 1);
    panels[p] = right.data + first / kPackedColumns * right.panel_bytes;
  }
  SpanCursor<Bits> cursor(right, first_span);
  for (int64_t span = 0; span < spans; ++span, cursor.advance()) {
    Floats scales[kPanels][kPanelVectors];
    Floats zeros[kPanels][kPanelVectors] = {};
    load_rows(right.format, panels, cursor.block, scales);
    if (fixes != nullptr) load_zero_points(right, panels, cursor.block, zeros);
    DUNNOCK_UNROLL
    for (int v = 0; v < kTileVectors; ++v) {
      const int p = v / kPanelVectors;
      const Floats scale = scales[p][v % kPanelVectors];
      if (fixes != nullptr) fixes[span][v] = Planes::fix(zeros[p][v % kPanelVectors], scale);
      DUNNOCK_UNROLL
      for (int plane = 0; plane < Planes::kCount; ++plane) {
        planes[span * Planes::kCount + plane].write(
            v, plane == 1 ? scale * splat(16) : scale, [&](int step) DUNNOCK_INLINE {
              return Planes::at(panels[p] + cursor.lines, v % kPanelVectors, plane, step);
            });
      }
    }
  }
  return {planes, fixes, spans, Planes::kCount - 1};
}

/// Adds a chunk to the sums of `Rows` rows of a tile, from its `first` on. `left` is the tile at
/// the chunk's first span. Each plane also fetches a line of what will be unpacked next.
template <int Rows, typename Partial>
HWY_NOINLINE void add_chunk(const std::byte* left, int64_t first, const UnpackedChunk& chunk,
                            RowSums* totals, const std::byte* ahead, int64_t ahead_step) {
  const int64_t terms_offset = SpanMath::kRows * kSpanDepth + first * int64_t{sizeof(SpanTerms)};
  const int shift = chunk.plane_shift;
  const UnpackedPlane* plane = chunk.planes;
  TileTotals<Rows, Partial> tile{totals};
  for (int64_t index = 0, end = chunk.spans << shift; index < end; ++index, ++plane) {
    const std::byte* span = left + (index >> shift) * kTileSpanBytes;
    __builtin_prefetch(ahead + index * ahead_step, 0, 2);
    tile.add(span + first * kSpanDepth, reinterpret_cast<const SpanTerms*>(span + terms_offset),
             *plane);
  }
  tile.store();
  if (chunk.fixes == nullptr) return;
  RowSums sums[Rows];
  DUNNOCK_UNROLL
  for (int i = 0; i < Rows * kTileVectors; ++i)
    sums[i % Rows][i / Rows] = totals[i % Rows][i / Rows];
  DUNNOCK_AS_WRITTEN
  for (int64_t span = 0; span < chunk.spans; ++span) {
    const auto* terms =
        reinterpret_cast<const SpanTerms*>(left + span * kTileSpanBytes + terms_offset);
    DUNNOCK_UNROLL
    for (int i = 0; i < Rows * kTileVectors; ++i) {
      Floats& sum = sums[i / kTileVectors][i % kTileVectors];
      sum = hn::MulAdd(splat(terms[i / kTileVectors].offset), chunk.fixes[span][i % kTileVectors],
                       sum);
    }
  }
  DUNNOCK_UNROLL
  for (int i = 0; i < Rows * kTileVectors; ++i)
    totals[i % Rows][i / Rows] = sums[i % Rows][i / Rows];
}

void multiply_many_codes(const StagedRows& left, const PackedProduct& product, std::byte* scratch) {
  constexpr int kRows = SpanMath::kRows;
  const bool has_bytes = product.right.bits == 8;
  // NOLINTBEGIN(misc-redundant-expression): the two types differ only on plain NEON.
  const auto add_tile =
      has_bytes ? add_chunk<kRows, SpanMath::BytePartial> : add_chunk<kRows, SpanMath::Partial>;
  const auto add_pair =
      has_bytes ? add_chunk<2, SpanMath::BytePartial> : add_chunk<2, SpanMath::Partial>;
  // NOLINTEND(misc-redundant-expression)
  const int64_t planes = has_bytes ? CodePlanes<8>::kCount : 1;
  const int64_t most_spans = kUnpackedBytes / (planes * sizeof(UnpackedPlane) + sizeof(RowSums));
  const int64_t chunks = (left.spans + most_spans - 1) / most_spans;
  const int64_t tiles = (product.rows + kRows - 1) / kRows;
  // The tiles share out the fetching of the next columns' panels, a step for each plane.
  const int64_t strip_bytes = kTileColumns / kPackedColumns * product.right.panel_bytes;
  const int64_t ahead_step = HWY_MIN(strip_bytes / (tiles * left.spans * planes) + 1, kLineBytes);
  auto* const all_totals = reinterpret_cast<RowSums*>(scratch + kUnpackedBytes);

  for (int64_t column = 0; column < product.columns; column += kTileColumns) {
    const std::byte* ahead = product.right.data + (column / kTileColumns + 1) * strip_bytes;
    for (int64_t part = 0; part < chunks; ++part) {
      const int64_t first_span = left.spans * part / chunks;
      const int64_t spans = left.spans * (part + 1) / chunks - first_span;
      const UnpackedChunk chunk =
          (has_bytes ? unpack_chunk<8> : unpack_chunk<4>)(product, column, first_span, spans,
                                                          scratch);
      for (int64_t tile = 0; tile < tiles; ++tile, ahead += spans * planes * ahead_step) {
        const int64_t rows = HWY_MIN(kRows, product.rows - tile * kRows);
        const std::byte* bytes = left.data + (tile * left.spans + first_span) * kTileSpanBytes;
        RowSums* totals = all_totals + (chunks > 1 ? tile * kRows : 0);
        for (int v = 0; v < kTileVectors && part == 0; ++v) {
          const Floats first = first_sums(product.results, column + v * kLanes);
          for (int r = 0; r < kRows; ++r) totals[r][v] = first;
        }
        if (rows >= kRows - 1) {
          add_tile(bytes, 0, chunk, totals, ahead, ahead_step);
        } else {
          for (int64_t r = 0; r < rows; r += 2) {
            add_pair(bytes, r, chunk, totals + r, ahead, ahead_step);
          }
        }
        if (part < chunks - 1) continue;
        DUNNOCK_AS_WRITTEN
        for (int64_t r = 0; r < rows; ++r) {
          finish_row<kTileVectors>(totals[r], product, tile * kRows + r, column);
        }
      }
    }
  }
}

constexpr PackedKernels kPackedKernels{SpanMath::kRows, kTileColumns,       SpanMath::kRate* kLanes,
                                       stage_row,       multiply_few_codes, multiply_many_codes};

DUNNOCK_END_KERNELS

DUNNOCK_KERNELS(PackedKernels, kPackedKernels)
