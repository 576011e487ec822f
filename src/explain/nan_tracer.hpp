#pragma once

#include "explain/tagged_graph.hpp"

namespace dunnock::explain {

/// Finds where outputs' NaNs come from, by running a model with none of its nodes fused.
class NanTracer {
 public:
  NanTracer(ir::Module module, const Options& options);
  NanTracer(const NanTracer&) = delete;
  NanTracer& operator=(const NanTracer&) = delete;

  /// For each output, the node that made the NaN which reached it, such as `Log "log"`, or the
  /// input or the variable that had it. For an output with none, it is the source of the run's
  /// first, or else empty. `inputs` are in the model's order.
  [[nodiscard]] std::vector<std::string> sources(std::span<const Input> inputs,
                                                 const Tensors& variables) const;

 private:
  Notes notes_;
  TaggedGraph graph_;
  Model model_;
};

}  // namespace dunnock::explain
