#pragma once

#include "dunnock/decode.hpp"

namespace dunnock::decoding {

/// From the first output that can be a segmentation and that any labels suit. Unless one was
/// `asked` for, only an output with labels is taken for one.
std::optional<Segmentation> find_segmentation(const std::vector<Port>& ports,
                                              const Tensors& outputs, const FrameMapping& mapping,
                                              const DecodeOptions& options, bool asked);

}  // namespace dunnock::decoding
