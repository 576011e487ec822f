#pragma once

// A transposed convolution of stride s is a plain one with s times the outputs along each axis, one
// set for each phase of the stride, followed by a shuffle of those outputs into place.

#include "backends/cpu/products/dense_weights.hpp"

namespace dunnock::cpu {

/// How many times larger the plain convolution's weights are.
double transposed_growth(const op::TransposedConvolution& op, const Shape& weights);

/// Whether some of the plain weights are zeros that stand for no tap. Float weights must then be
/// packed as float32.
inline bool has_idle_taps(const op::TransposedConvolution& op, const Shape& weights) {
  return transposed_growth(op, weights) > 1;
}

/// The operands of the plain convolution.
ProductOperands plain_operands(const op::TransposedConvolution& op,
                               const ProductOperands& operands);

/// As add_dense, for a layer with those weights, whose epilogue has no operand.
StageSource add_transposed(StageList& list, const DenseLayer& layer, const StageSource& source,
                           const Specialization& shapes);

}  // namespace dunnock::cpu
