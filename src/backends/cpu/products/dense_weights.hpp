#pragma once

#include "backends/cpu/products/layer.hpp"
#include "backends/cpu/products/panels.hpp"
#include "backends/cpu/products/surplus.hpp"
#include "core/memory.hpp"

namespace dunnock::cpu {

/// A window along one axis, transformed for line_winograd.hpp: a matrix of panels for each point,
/// with a strip for each group of taps.
struct LineWeights {
  int64_t points = 0;
  PanelLayout layout{};
  Buffer panels{};

  /// The pixels that a tile reads, beyond one for each of its 4 outputs.
  [[nodiscard]] int64_t spanned_taps() const { return 4 * (layout.strips - 2) + points; }
};

/// The packed weights of a convolution, grouped or not, or of a fully connected layer.
struct DenseWeights {
  /// Of one group.
  PanelLayout layout;
  int64_t groups = 1;
  Buffer panels;
  /// For a byte kernel: each output's sum of weights less their zero point, as a uint32.
  Buffer sums;
  SurplusWeights surplus;
  bool pairs_fit = false;
  Columns columns;
  /// How the layer wants its input. Floats are narrowed as they are staged, if the kernel needs
  /// that.
  ActivationEncoding operand;
  op::DynamicQuantization dynamic = op::DynamicQuantization::None;

  /// Byte products can't take a zero point from the weights beforehand. Where there is one, this
  /// column of ones gives each pixel's sum, which Columns::terms then multiply.
  PanelLayout ones_layout;
  Buffer ones;

  /// For when the input is a long line.
  std::optional<LineWeights> line;

  [[nodiscard]] bool narrows_input() const {
    return layout.kernel->activations == ActivationFormat::Float16 &&
           operand.storage == StorageType::Float;
  }
  [[nodiscard]] int64_t outputs() const { return groups * layout.columns; }
};

using DenseLayer = ProductLayer<DenseWeights>;

/// `half` allows half-precision arithmetic, which the processor must have. `packed` is null, or
/// else stands in for the weights' elements.
std::shared_ptr<const DenseWeights> pack_dense(const ProductOperands& operands, Isa isa, bool half,
                                               Team& team, const PackedWeights* packed);

PackedWeights packed_form(const DenseWeights& weights);

}  // namespace dunnock::cpu
