#pragma once

// Shows the tensors of a run to the quantiser, in bodies too. A probe is a custom operator that
// passes its first input on, so nothing is fused across it, and no tensor outlives its readers.

#include <functional>

#include "dunnock/custom.hpp"
#include "dunnock/model.hpp"
#include "graph/module.hpp"

namespace dunnock::quantizing {

class Probes {
 public:
  /// Is given float32 tensors, of which the first is finite.
  using Watcher = std::function<void(std::span<const TensorView>)>;

  /// For a value of one of `graphs_of`.
  void watch(size_t graph, Value value, Watcher watcher);
  /// The operator of a probe that the caller adds to a graph.
  op::Custom add(Watcher watcher);

  [[nodiscard]] bool empty() const { return watchers_.empty(); }

  /// Loads the module as it is, but with the probes. The model mustn't outlive this.
  [[nodiscard]] Model load(ir::Module module, Options options);
  /// Throws if a probe has met NaN or infinity.
  void require_finite() const;

 private:
  class Probe;

  struct Place {
    size_t graph = 0;
    Value value = Value::None;
    op::Custom op{};
  };

  void insert(ir::Graph& graph, size_t number) const;

  std::vector<Watcher> watchers_;
  std::vector<Place> places_;
  bool is_finite_ = true;
};

}  // namespace dunnock::quantizing
