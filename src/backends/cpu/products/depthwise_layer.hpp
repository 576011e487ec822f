#pragma once

#include "backends/cpu/products/depthwise_weights.hpp"

namespace dunnock::cpu {

/// As add_dense. An input that is encoded is of floats.
StageSource add_depthwise(StageList& list, const DepthwiseLayer& layer, LayerLinks links,
                          const Specialization& shapes);

}  // namespace dunnock::cpu
