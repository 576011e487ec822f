#pragma once

#include "dunnock/decode.hpp"

namespace dunnock::decoding {

/// Whether the model's outputs come from SSD's post-processing operator.
bool gives_detections(const Model& model);

}  // namespace dunnock::decoding
