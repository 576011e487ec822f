// Packed weights that are multiplied as floats.

#include "backends/cpu/kernels/packed_lanes.hpp"

DUNNOCK_BEGIN_KERNELS

template <FloatFormat Format>
HWY_NOINLINE void add_float_panels(const float* left, const PackedProduct& product,
                                   PanelStreams& streams) {
  constexpr int64_t kRowBytes = row_bytes(Format);
  // The second and later rows find so many depths of each panel in the first-level cache: at most
  // 4 x 32 x 64 bytes.
  constexpr int64_t kDepths = 32;
  const int64_t depth = product.right.depth;
  for (int64_t first = 0; first < depth; first += kDepths) {
    for (int64_t row = 0; row < product.rows; ++row) {
      Floats sums[kStreams * kPanelVectors];
      Floats* const kept = streams.sums[row][0];
      DUNNOCK_UNROLL
      for (int i = 0; i < kStreams * kPanelVectors; ++i) sums[i] = kept[i];
      DUNNOCK_AS_WRITTEN
      for (int64_t k = first; k < HWY_MIN(first + kDepths, depth); ++k) {
        const Floats x = splat(left[row * depth + k]);
        DUNNOCK_UNROLL
        for (int i = 0; i < kStreams * kPanelVectors; ++i) {
          const std::byte* from = streams.panels[i / kPanelVectors] + k * kRowBytes;
          sums[i] = hn::MulAdd(x, load_numbers(Format, from, i % kPanelVectors), sums[i]);
        }
      }
      DUNNOCK_UNROLL
      for (int i = 0; i < kStreams * kPanelVectors; ++i) kept[i] = sums[i];
    }
  }
}

void multiply_few_floats(const float* left, const PackedProduct& product) {
  using enum FloatFormat;
  const auto add = product.right.format == Float32   ? add_float_panels<Float32>
                   : product.right.format == Float16 ? add_float_panels<Float16>
                                                     : add_float_panels<BFloat16>;
  stream_panels(product, [&](PanelStreams& streams) { add(left, product, streams); });
}

/// Where each vector of a panel's columns starts, and how many floats apart its depths are.
struct WidenedPanel {
  float* vectors[kPanelVectors];
  int64_t width;
};

template <int Bits>
HWY_INLINE void widen_codes(const PackedPanels& from, const std::byte* panel, WidenedPanel to) {
  constexpr int kDepths = 32 / Bits;
  for (int64_t first = 0; first < from.depth;
       first += from.block_depth, panel += from.block_bytes) {
    Floats scales[1][kPanelVectors];
    Floats zeros[1][kPanelVectors];
    load_rows(from.format, {panel}, 0, scales);
    load_zero_points(from, {panel}, 0, zeros);
    const int64_t count = HWY_MIN(from.block_depth, from.depth - first);
    DUNNOCK_AS_WRITTEN
    for (int64_t done = 0; done < count; done += kDepths) {
      DUNNOCK_AS_WRITTEN
      for (int v = 0; v < kPanelVectors; ++v) {
        const Ints line = load_line(panel + header_bytes(from), done / kDepths, v);
        DUNNOCK_UNROLL
        for (int k = 0; k < kDepths; ++k) {
          if (done + k >= count) continue;
          const Ints code = hn::And(hn::ShiftRightSame(line, k % 4 * 8 + k / 4 * 4),
                                    hn::Set(kInts, (1 << Bits) - 1));
          hn::StoreU((hn::ConvertTo(kFloats, code) - zeros[0][v]) * scales[0][v], kFloats,
                     to.vectors[v] + (first + done + k) * to.width);
        }
      }
    }
  }
}

void widen_floats(const PackedPanels& from, const std::byte* panel, WidenedPanel to) {
  DUNNOCK_AS_WRITTEN
  for (int64_t k = 0; k < from.depth; ++k) {
    Floats row[1][kPanelVectors];
    load_rows(from.format, {panel}, k * row_bytes(from.format), row);
    DUNNOCK_UNROLL
    for (int v = 0; v < kPanelVectors; ++v) {
      hn::StoreU(row[0][v], kFloats, to.vectors[v] + k * to.width);
    }
  }
}

void widen_panels(const PackedPanels& given, int64_t panels, float* floats, int64_t width) {
  const PackedPanels from = given;  // A copy, which the stores can't change.
  for (int64_t index = 0; index < panels; ++index) {
    WidenedPanel to{{}, width};
    for (int v = 0; v < kPanelVectors; ++v) {
      const int64_t column = index * kPackedColumns + v * kLanes;
      to.vectors[v] = floats + column / width * width * from.depth + column % width;
    }
    const std::byte* panel = from.data + index * from.panel_bytes;
    if (from.bits == 4) {
      widen_codes<4>(from, panel, to);
    } else if (from.bits == 8) {
      widen_codes<8>(from, panel, to);
    } else {
      widen_floats(from, panel, to);
    }
  }
}

constexpr WideningKernels kWideningKernels{multiply_few_floats, widen_panels};

DUNNOCK_END_KERNELS

DUNNOCK_KERNELS(WideningKernels, kWideningKernels)
