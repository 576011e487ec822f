#pragma once

// Where samples come from, and which are held out.

#include "quantizing/runner.hpp"

namespace dunnock::quantizing {

struct SplitSamples {
  Samples calibration{};
  Samples tests{};
};

/// Holds out a fifth of them, up to 16, from all through. Throws if there aren't two.
SplitSamples hold_out(const Samples& samples);

/// One sample of noise.
Samples noise_for(const std::vector<Port>& ports);

/// For a decoder that has a cache and no encoder: its input of ids.
std::optional<size_t> ids_input(const ir::Module& module);

/// Each run of the result has one sequence, which is short enough for the model and for memory.
Samples in_sequences(const Samples& samples, const Model& decoder);

/// Sequences that the model writes, each from a random first token.
Samples generated_by(const Job& job, const Model& decoder, size_t count);

}  // namespace dunnock::quantizing
