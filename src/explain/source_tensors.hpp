#pragma once

#include "explain/recording.hpp"

namespace dunnock::explain {

/// The original graph's tensors on the back ends of `options`, as it follows the recorded run of
/// the optimised one. Of a subgraph's, the last.
Tensors source_tensors(const TaggedGraph& original, const TaggedGraph& optimized,
                       const Notes& notes, Recording& recording, const Options& options,
                       const Trial& trial);

}  // namespace dunnock::explain
