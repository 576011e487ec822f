#include "backends/cpu/products/panels.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <limits>

namespace dunnock::cpu {
namespace {

constexpr int64_t kFirstStrip = 0;

/// One strip of one panel.
template <typename From, typename To>
struct PanelStrip {
  const From* from;
  int64_t column_stride;
  int64_t depth_stride;
  int64_t columns;
  int64_t length;
  To* to;
  int64_t panel_columns;
};

using Quad = float __attribute__((vector_size(16)));

void transpose_quads(const float* from, int64_t from_stride, float* to, int64_t to_stride) {
  const auto load = [&](int row) {
    Quad quad;
    std::memcpy(&quad, from + row * from_stride, sizeof quad);
    return quad;
  };
  const auto store = [&](int row, Quad quad) {
    std::memcpy(to + row * to_stride, &quad, sizeof quad);
  };
  const Quad a = __builtin_shufflevector(load(0), load(1), 0, 4, 1, 5);
  const Quad b = __builtin_shufflevector(load(2), load(3), 0, 4, 1, 5);
  const Quad c = __builtin_shufflevector(load(0), load(1), 2, 6, 3, 7);
  const Quad d = __builtin_shufflevector(load(2), load(3), 2, 6, 3, 7);
  store(0, __builtin_shufflevector(a, b, 0, 1, 4, 5));
  store(1, __builtin_shufflevector(a, b, 2, 3, 6, 7));
  store(2, __builtin_shufflevector(c, d, 0, 1, 4, 5));
  store(3, __builtin_shufflevector(c, d, 2, 3, 6, 7));
}

// The depth that is packed at a time, so that its part of the panel stays in the first-level cache:
// the widest panel has 4 vectors of 64 bytes, and 64 x 256 bytes is half of 32 KiB.
constexpr int64_t kChunk = 64;

void pack_floats(const PanelStrip<float, float>& strip) {
  const int64_t whole_columns = strip.columns / 4 * 4;
  int64_t whole_depth = 0;
  if (strip.column_stride == 1) {
    whole_depth = strip.length;
    for (int64_t k = 0; k < whole_depth; ++k) {
      for (int64_t column = 0; column < whole_columns; column += 4) {
        std::memcpy(strip.to + k * strip.panel_columns + column,
                    strip.from + k * strip.depth_stride + column, sizeof(Quad));
      }
    }
  } else if (strip.depth_stride == 1) {
    whole_depth = strip.length / 4 * 4;
    for (int64_t first = 0; first < whole_depth; first += kChunk) {
      for (int64_t column = 0; column < whole_columns; column += 4) {
        for (int64_t k = first; k < std::min(first + kChunk, whole_depth); k += 4) {
          transpose_quads(strip.from + column * strip.column_stride + k, strip.column_stride,
                          strip.to + k * strip.panel_columns + column, strip.panel_columns);
        }
      }
    }
  }
  for (int64_t column = 0; column < strip.columns; ++column) {
    for (int64_t k = column < whole_columns ? whole_depth : 0; k < strip.length; ++k) {
      strip.to[k * strip.panel_columns + column] =
          strip.from[column * strip.column_stride + k * strip.depth_stride];
    }
  }
}

/// Each `Step` of depth has the panel's columns in order, in runs of `Run` columns that each hold
/// `Group` elements, and then their next `Group`.
template <typename From, typename To, int Group, int Step>
void pack_integers(const PanelStrip<From, To>& strip, std::span<const int32_t> offsets) {
  constexpr int64_t kRun = Group == Step ? 1 : 4;
  for (int64_t first = 0; first < strip.length; first += kChunk) {
    const int64_t count = std::min(kChunk, strip.length - first);
    for (int64_t column = 0; column < strip.columns; ++column) {
      const int32_t offset = offsets.empty() ? 0 : offsets[offsets.size() == 1 ? 0 : column];
      const From* from = strip.from + column * strip.column_stride + first * strip.depth_stride;
      std::array<To, kChunk> values;
      if (count == kChunk && strip.depth_stride == 1) {
        for (int64_t k = 0; k < kChunk; ++k) values[k] = static_cast<To>(from[k] - offset);
      } else {
        values = {};
        for (int64_t k = 0; k < count; ++k) {
          values[k] = static_cast<To>(from[k * strip.depth_stride] - offset);
        }
      }
      To* to = strip.to + first * strip.panel_columns + column / kRun * kRun * Step +
               column % kRun * Group;
      for (int64_t k = 0; k < count; k += Step, to += Step * strip.panel_columns) {
        for (int64_t part = 0; part < Step; part += Group) {
          std::memcpy(to + part * kRun, &values[k + part], Group * sizeof(To));
        }
      }
    }
  }
}

template <typename From, typename To>
void pack_as(const PanelLayout& layout, const RightMatrix& matrix, int64_t panel, std::byte* to) {
  const int64_t width = layout.panel_columns();
  const int64_t first = panel * width;
  const int64_t columns = std::min(width, layout.columns - first);
  const bool is_odd = sizeof(To) == 2 && layout.length % 2 != 0;
  if (columns < width || is_odd) std::fill_n(to, layout.panel_bytes(), std::byte{0});
  const auto offsets = matrix.offsets.size() > 1 ? matrix.offsets.subspan(first) : matrix.offsets;
  for (int64_t strip = 0; strip < layout.strips; ++strip) {
    const PanelStrip<From, To> one{static_cast<const From*>(matrix.data) +
                                       first * matrix.column_stride +
                                       strip * layout.length * matrix.depth_stride,
                                   matrix.column_stride,
                                   matrix.depth_stride,
                                   columns,
                                   layout.length,
                                   reinterpret_cast<To*>(to + 4 * strip * layout.words * width),
                                   width};
    if constexpr (sizeof(To) == 4) {
      pack_floats(one);
    } else if (sizeof(From) == 2 && layout.kernel->interleaving.step == 1) {
      if constexpr (sizeof(From) == 2) pack_integers<From, To, 1, 1>(one, offsets);
    } else if constexpr (sizeof(To) == 2) {
      layout.kernel->interleaving.group == 1 ? pack_integers<From, To, 1, 2>(one, offsets)
                                             : pack_integers<From, To, 2, 2>(one, offsets);
    } else {
      layout.kernel->interleaving.group == 4 ? pack_integers<From, To, 4, 4>(one, offsets)
                                             : pack_integers<From, To, 8, 8>(one, offsets);
    }
  }
}

/// Whether, in each even word of a strip and the next, the four weights whose products meet in 16
/// bits add up to no more than 128 of either sign. Most weights fail within the first few words.
bool paired_sums_fit(const PanelLayout& layout, const std::byte* packed, int64_t bytes) {
  using Pairs = int16_t __attribute__((vector_size(16)));
  const int64_t word = 4 * layout.panel_columns();
  for (int64_t strip = 0; strip < bytes; strip += layout.words * word) {
    Pairs found{};
    for (int64_t first = 0; first + 1 < layout.words; first += 2) {
      for (int64_t i = 0; i < word; i += sizeof(Pairs)) {
        Pairs sums{};
        Pairs negatives{};
        for (const int64_t each : {first, first + 1}) {
          Pairs pairs;
          std::memcpy(&pairs, packed + strip + each * word + i, sizeof pairs);
          const Pairs low = pairs << 8 >> 8;
          const Pairs high = pairs >> 8;
          sums += low + high;
          negatives += (low & (low >> 15)) + (high & (high >> 15));
        }
        found |= (sums - negatives > 128) | (negatives < -128);
      }
    }
    if (std::bit_cast<std::array<uint64_t, 2>>(found) != std::array<uint64_t, 2>{}) return false;
  }
  return true;
}

}  // namespace

PanelLayout::PanelLayout(const MatrixKernel& kernel, int64_t columns, int64_t strips,
                         int64_t length)
    : kernel(&kernel),
      columns(columns),
      strips(strips),
      length(length),
      words(divide_up(
          round_up(length, kernel.interleaving.step) * width_of(storage_of(kernel.weights)), 4)) {
  // The width that computes the fewest padded columns wins, and of equals the one with more sums.
  // A tile of one vector loads a word for every multiply, and is a fifth slower for it, which
  // is empirical. The 0.001 for each of at most 24 sums is small, so as to settle only near ties.
  // A matrix unit is taken to be twice as fast, as products of a few rows gain nothing from it.
  double least = std::numeric_limits<double>::infinity();
  for (int width = 1; width <= kMostVectors && kernel.rows[width] > 0; ++width) {
    const auto padded = static_cast<double>(round_up(columns, int64_t{width} * kernel.lanes));
    const double slowness = width == 1 ? 1.2 : width == kernel.unit_vectors ? 0.5 : 1;
    const double cost = padded * slowness * (1 - 0.001 * width * kernel.rows[width]);
    if (cost >= least) continue;
    least = cost;
    vectors = width;
  }
}

double PanelLayout::cycles_per_row() const {
  // For finishing and storing it. This is an estimate.
  constexpr double kCyclesPerResult = 0.25;
  const double depth = static_cast<double>(strips) * static_cast<double>(length);
  return static_cast<double>(panels() * panel_columns()) *
         (depth / kernel->rate + kCyclesPerResult);
}

void PanelLayout::pack(const RightMatrix& matrix, int64_t panel, std::byte* to) const {
  const bool shorts = kernel->weights == WeightFormat::Int16;
  if (matrix.type == DataType::Float32) {
    pack_as<float, float>(*this, matrix, panel, to);
  } else if (matrix.type == DataType::Int16 || matrix.type == DataType::Float16) {
    pack_as<int16_t, int16_t>(*this, matrix, panel, to);
  } else if (matrix.type == DataType::Int8) {
    (shorts ? pack_as<int8_t, int16_t> : pack_as<int8_t, int8_t>)(*this, matrix, panel, to);
  } else {
    (shorts ? pack_as<uint8_t, int16_t> : pack_as<uint8_t, int8_t>)(*this, matrix, panel, to);
  }
}

bool PanelLayout::pairs_fit(const std::byte* packed, int64_t bytes) const {
  if (!kernel->pairs_words) return false;
  if (kernel->adds_pairs) return paired_sums_fit(*this, packed, bytes);
  using Bytes = int8_t __attribute__((vector_size(16)));
  const auto load = [&](int64_t offset) {
    Bytes weights;
    std::memcpy(&weights, packed + offset, sizeof weights);
    return weights;
  };
  const int64_t word = 4 * panel_columns();
  Bytes found{};
  for (int64_t i = word; i < bytes; i += sizeof(Bytes)) {
    found |= (load(i - word) == INT8_MIN) & (load(i) == INT8_MIN);
  }
  return std::bit_cast<std::array<uint64_t, 2>>(found) == std::array<uint64_t, 2>{};
}

Product PanelLayout::product(const std::byte* packed, int64_t first, int64_t count) const {
  return {.strip_offsets = &kFirstStrip,
          .strips = 1,
          .words = words,
          .length = length,
          .right = packed + 4 * strips * words * first,
          .vectors = vectors,
          .columns = count};
}

}  // namespace dunnock::cpu
