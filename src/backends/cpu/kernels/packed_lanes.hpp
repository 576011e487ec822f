#pragma once

// What the kernels for packed weights share: reading a panel's numbers, the order in which a few
// rows meet the panels, and finishing their sums.

#include "backends/cpu/kernels/finish.hpp"
#include "backends/cpu/kernels/packed.hpp"

DUNNOCK_BEGIN_KERNELS

constexpr int kPanelVectors = kPackedColumns / kLanes;

/// One vector of a row of 16 numbers.
HWY_INLINE Floats load_numbers(FloatFormat format, const std::byte* row, int64_t vector) {
  if (format == FloatFormat::Float32) {
    return hn::LoadU(kFloats, reinterpret_cast<const float*>(row) + vector * kLanes);
  }
  const auto* from = reinterpret_cast<const uint16_t*>(row) + vector * kLanes;
  if (format == FloatFormat::Float16) return load_halves(WholeVector{}, from);
  const Ints bits = hn::PromoteTo(kInts, hn::LoadU(hn::Rebind<uint16_t, IntTag>(), from));
  return hn::BitCast(kFloats, hn::ShiftLeft<16>(bits));
}

/// The row at one offset in each of some panels. It chooses the format once for them all.
template <int Panels>
HWY_INLINE void load_rows(FloatFormat format, const std::byte* const (&panels)[Panels],
                          int64_t offset, Floats (&to)[Panels][kPanelVectors]) {
  const auto load_as = [&](FloatFormat known) DUNNOCK_INLINE {
    DUNNOCK_UNROLL
    for (int i = 0; i < Panels * kPanelVectors; ++i) {
      to[i / kPanelVectors][i % kPanelVectors] =
          load_numbers(known, panels[i / kPanelVectors] + offset, i % kPanelVectors);
    }
  };
  if (format == FloatFormat::BFloat16) {
    load_as(FloatFormat::BFloat16);
  } else if (format == FloatFormat::Float16) {
    load_as(FloatFormat::Float16);
  } else {
    load_as(FloatFormat::Float32);
  }
}

/// Those of the block at one offset in each of some panels.
template <int Panels>
HWY_INLINE void load_zero_points(const PackedPanels& right,
                                 const std::byte* const (&panels)[Panels], int64_t block,
                                 Floats (&to)[Panels][kPanelVectors]) {
  if (right.zero_format != FloatFormat::Absent) {
    return load_rows(right.zero_format, panels, block + row_bytes(right.format), to);
  }
  for (auto& row : to) {
    for (Floats& zero : row) zero = splat(right.zero);
  }
}

/// From the start of a block to its first line.
HWY_INLINE int64_t header_bytes(const PackedPanels& right) {
  return row_bytes(right.format) + row_bytes(right.zero_format);
}

HWY_INLINE Ints load_line(const std::byte* lines, int64_t line, int64_t vector) {
  return hn::LoadU(kInts,
                   reinterpret_cast<const int32_t*>(lines + line * kLineBytes) + vector * kLanes);
}

HWY_INLINE Floats first_sums(const Results& results, int64_t column) {
  if (results.bias == nullptr) return hn::Zero(kFloats);
  return hn::LoadU(kFloats, static_cast<const float*>(results.bias) + column);
}

/// Finishes one row's sums for `Vectors` vectors of columns, less any past the product's last.
template <int Vectors>
HWY_INLINE void finish_row(const Floats* sums, const PackedProduct& product, int64_t row,
                           int64_t column) {
  if (product.columns - column < Vectors * kLanes) {
    return finish_edge<false>(sums, Vectors, 1, product.columns - column, product.results, row,
                              column);
  }
  Floats whole[1][Vectors];
  DUNNOCK_UNROLL
  for (int v = 0; v < Vectors; ++v) whole[0][v] = sums[v];
  finish_as<Finish::Real, false>(whole, product.results, row, column, kLanes);
}

/// A core reads memory half as fast again from this many distant places as from one, since its
/// prefetchers follow each on its own. Measured on a Zen 3, where 8 gain no more.
constexpr int kStreams = 4;

using PanelSums = Floats[kStreams][kPanelVectors];

/// A panel from each part of a product's columns. Past the last panel, they repeat the first.
struct PanelStreams {
  const std::byte* panels[kStreams];
  int count;  ///< Of those that aren't repeats.
  PanelSums sums[kMostFewRows];
};

/// Calls accumulate(streams) until it has had every panel, and finishes the sums of each.
template <typename Accumulate>
HWY_INLINE void stream_panels(const PackedProduct& product, const Accumulate& accumulate) {
  const int64_t panels = (product.columns + kPackedColumns - 1) / kPackedColumns;
  const int64_t length = (panels + kStreams - 1) / kStreams;
  PanelStreams streams{};
  for (int64_t first = 0; first < length; ++first) {
    for (int s = 0; s < kStreams; ++s) {
      const int64_t panel = first + s * length < panels ? first + s * length : first;
      streams.panels[s] = product.right.data + panel * product.right.panel_bytes;
      DUNNOCK_AS_WRITTEN
      for (int64_t row = 0; row < product.rows; ++row) {
        for (int v = 0; v < kPanelVectors; ++v) {
          streams.sums[row][s][v] =
              first_sums(product.results, panel * kPackedColumns + v * kLanes);
        }
      }
    }
    streams.count = static_cast<int>((panels - first + length - 1) / length);
    accumulate(streams);
    DUNNOCK_AS_WRITTEN
    for (int64_t s = 0, panel = first; panel < panels; ++s, panel += length) {
      DUNNOCK_AS_WRITTEN
      for (int64_t row = 0; row < product.rows; ++row) {
        finish_row<kPanelVectors>(streams.sums[row][s], product, row, panel * kPackedColumns);
      }
    }
  }
}

DUNNOCK_END_KERNELS
