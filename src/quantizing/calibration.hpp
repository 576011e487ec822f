#pragma once

#include "quantizing/encodings.hpp"
#include "quantizing/numerics/moments.hpp"
#include "quantizing/runner.hpp"

namespace dunnock::quantizing {

/// Fills in what is made of each layer, and the encodings, from the samples if there are any.
void calibrate(const Job& job, const Samples& samples, std::vector<Layer>& layers,
               Encodings& encodings);

}  // namespace dunnock::quantizing
