#pragma once

// Layers to a .armnn file's bytes, and back.

#include <memory>
#include <string>
#include <vector>

#include "flatbuffers/flatbuffers.h"
#include "layers/graph.hpp"

namespace armnn::detail {

/// `names` has one for each layer. Throws LayerValidationException for an input that isn't
/// connected, and InvalidArgumentException for what a file can't hold.
flatbuffers::DetachedBuffer write_file(const Graph& graph, const std::vector<std::string>& names,
                                       bool allows_expanded_dimensions);

/// Adds the file's layers, whose constants keep it alive. Throws ParseException.
void read_file(const std::shared_ptr<const std::vector<std::uint8_t>>& file, Graph& graph);

}  // namespace armnn::detail
