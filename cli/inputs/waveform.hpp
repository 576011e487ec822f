#pragma once

#include "dunnock/model.hpp"

namespace dunnock::cli {

/// Throws if the input's shape, its range or the first layer to read it shows that it takes
/// features, such as a spectrogram, and not samples of sound.
void require_waveform(const Model& model, std::size_t input);

}  // namespace dunnock::cli
