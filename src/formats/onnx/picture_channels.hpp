#pragma once

#include "graph/graph.hpp"

namespace dunnock::onnx {

/// For an input such as [?, ?, ?, ?], which doesn't show where a picture's channels go: its shape
/// with the 1 or 3 channels that its first convolution or pool reads. Otherwise an unranked shape.
Shape picture_channels(const ir::Graph& graph, Value input);

}  // namespace dunnock::onnx
