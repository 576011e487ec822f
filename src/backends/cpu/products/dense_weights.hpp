#pragma once

#include "backends/cpu/products/layer.hpp"
#include "backends/cpu/products/panels.hpp"
#include "backends/cpu/products/surplus.hpp"
#include "core/memory.hpp"

namespace dunnock::cpu {

/// The packed weights of a convolution, grouped or not, or of a fully connected layer.
struct DenseWeights {
  /// Of one group.
  PanelLayout layout;
  int64_t groups = 1;
  Buffer panels;
  SurplusWeights surplus;
  Columns columns;
  /// How the layer wants its input. A half-precision kernel's is narrowed as it is staged.
  Holding operand;
  op::DynamicQuantization dynamic = op::DynamicQuantization::None;

  /// Byte products can't take a zero point from the weights beforehand. Where there is one, this
  /// column of ones gives each pixel's sum, which Columns::terms then multiply.
  PanelLayout ones_layout;
  Buffer ones;

  [[nodiscard]] int64_t outputs() const { return groups * layout.columns; }
};

using DenseLayer = Layer<DenseWeights>;

/// `half` allows half-precision arithmetic, which the processor must have.
std::shared_ptr<const DenseWeights> pack_dense(const Operands& operands, Isa isa, bool half,
                                               Team& team);

}  // namespace dunnock::cpu
