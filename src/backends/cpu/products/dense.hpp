#pragma once

#include "backends/cpu/products/dense_bands.hpp"

namespace dunnock::cpu {

/// Adds a dense layer's stages, which refer to the layer, and returns their output.
StageSource add_dense(StageList& list, const DenseLayer& layer, ops::WindowGeometry geometry,
                      LayerLinks links, int threads);

}  // namespace dunnock::cpu
