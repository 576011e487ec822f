#pragma once

#include <memory>

#include "dunnock/model.hpp"
#include "layers/bindings.hpp"

namespace armnn::detail {

/// What a runtime keeps of an optimised network. Its bindings are in the order of the model's
/// ports.
struct Prepared {
  dunnock::Model model;
  Bindings bindings;
  std::shared_ptr<IProfiler> profiler;
  bool has_layers;
};

struct Optimized {
  std::shared_ptr<const Prepared> prepared;
  /// The layers as they were when it was optimised.
  std::unique_ptr<const Graph> graph;
  LayerGuid guid = next_guid();
};

}  // namespace armnn::detail
