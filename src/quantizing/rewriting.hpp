#pragma once

// Writes calibrated layers into a copy of the float module.

#include "quantizing/encodings.hpp"

namespace dunnock::quantizing {

/// The module, with the layers that are `chosen` quantised.
ir::Module quantized_module(ir::Module module, const std::vector<Layer>& layers,
                            const Encodings& encodings, const std::vector<bool>& chosen);

/// Gives the probe for a layer's index.
using ProbeMaker = std::function<op::Custom(size_t)>;

/// The float module, with each layer's quantised form beside it, and a probe of the two results.
ir::Module shadowed_module(ir::Module module, const std::vector<Layer>& layers,
                           const Encodings& encodings, const ProbeMaker& probe_for);

}  // namespace dunnock::quantizing
