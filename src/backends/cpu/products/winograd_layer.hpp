#pragma once

#include "backends/cpu/kernels/winograd.hpp"
#include "backends/cpu/products/layer.hpp"
#include "backends/cpu/products/panels.hpp"
#include "backends/weight_cache.hpp"

namespace dunnock::cpu {

/// A 3x3 convolution's weights, transformed: a matrix of panels for each point of the tile.
///
///   | point 0: panel 0, panel 1, ... | point 1: panel 0, panel 1, ... | ... 16 or 36 points
struct WinogradWeights {
  const WinogradKernel* kernel = nullptr;
  PanelLayout layout;
  Buffer panels;
  Columns columns;
};

using WinogradLayer = ProductLayer<WinogradWeights>;

/// The form that pays for this Convolution, by what the graph knows of its size, or null. If its
/// result `feeds_jump`, it is one that is exact for whole numbers.
const WinogradKernel* choose_winograd(const ir::Node& node, const ProductOperands& operands,
                                      bool feeds_jump, Isa isa);

/// `packed` is null, or else stands in for the weights' elements.
std::shared_ptr<const WinogradWeights> pack_winograd(const WinogradKernel& kernel,
                                                     const ProductOperands& operands, Isa isa,
                                                     Team& team, const PackedWeights* packed);

/// Undoes the transform of one panel of float weights, to within rounding, which spares a model a
/// second copy of them. It writes a panel that has a strip for each of the nine taps.
void recover_taps(const WinogradWeights& weights, int64_t panel, float* to);

PackedWeights packed_form(const WinogradWeights& weights);

/// An odd number of cache lines, so that a tile's points fall in different sets of the cache.
int64_t point_stride(int64_t bytes);
/// The columns whose sums are made at a time, and transformed while they are in cache.
int64_t winograd_chunk(const PanelLayout& layout);
/// The tiles that are taken at a time.
int64_t winograd_band(const PanelLayout& layout, int64_t points, int64_t weight_bytes);

Kernel winograd_kernel(const WinogradLayer& layer, const Specialization& shapes);

}  // namespace dunnock::cpu
