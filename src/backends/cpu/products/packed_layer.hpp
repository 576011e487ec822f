#pragma once

// Runs a PackedFullyConnected.

#include "backends/cpu/products/packed_weights.hpp"

namespace dunnock::cpu {

using NarrowLayer = ProductLayer<NarrowWeights>;

/// Its inputs are x, the epilogue's operand and the choices. A `partner`, which may be null, is a
/// layer of the same x, rounding and form of weights, with no experts. Its results are then the
/// operand, as in a gated activation, and are made a block at a time, from the same staged rows.
Kernel narrow_kernel(const NarrowLayer& layer, const NarrowLayer* partner,
                     const Specialization& shapes);

}  // namespace dunnock::cpu
