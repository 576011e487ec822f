#pragma once

#include "backends/cpu/products/dense_bands.hpp"

namespace dunnock::cpu {

/// A dense layer on its own. Like every product's kernel, it takes the layer's input and then the
/// epilogue's operand, and refers to the layer.
Kernel dense_kernel(const DenseLayer& layer, ops::WindowGeometry geometry, int threads);

}  // namespace dunnock::cpu
