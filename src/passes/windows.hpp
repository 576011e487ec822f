#pragma once

// Questions that rules ask of a convolution's or a pool's window.

#include <optional>

#include "passes/rewriter.hpp"

namespace dunnock::passes {

bool has_no_padding(const op::Window& window);

/// A Convolution's window with every list filled in, if its pads are known.
std::optional<op::Window> explicit_window(const Rewriter& graph, const Node& node);

}  // namespace dunnock::passes
