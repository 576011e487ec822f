#pragma once

// What the decoders share in reading a run's outputs.

#include "dunnock/decode.hpp"

namespace dunnock::decoding {

/// The indices of the outputs to look at: the one that the options name, or else all. Throws unless
/// there is an output for each port, and the options are in range.
std::vector<std::size_t> candidates(const std::vector<Port>& ports, const Tensors& outputs,
                                    const DecodeOptions& options);

/// Throws unless the mapping has the sizes and scales of a frame and its input.
void require_frame(const FrameMapping& mapping);

/// The real values, as float32.
Tensor real_floats(const TensorView& output, const Port& port);

/// A sentence that gives the outputs' names and shapes.
std::string describe_outputs(const Tensors& outputs);

}  // namespace dunnock::decoding
