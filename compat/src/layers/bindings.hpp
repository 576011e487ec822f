#pragma once

#include <string>
#include <vector>

#include "armnn/detail/backends.hpp"
#include "layers/graph.hpp"

namespace armnn::detail {

/// A network's inputs and outputs, which outlast its layers. A `side` is LayerType::Input or
/// Output.
class Bindings {
 public:
  Bindings() = default;
  explicit Bindings(const Graph& graph) {
    for (const Layer* layer : graph.ports(LayerType::Input))
      inputs_.add(*layer, layer->outputs[0].info);
    for (const Layer* layer : graph.ports(LayerType::Output))
      outputs_.add(*layer, layer->inputs[0].GetTensorInfo());
  }

  const Names& names(LayerType side) const { return at(side).names; }
  const std::vector<BindingPointInfo>& points(LayerType side) const { return at(side).points; }

  /// Throws Missing if none has the name.
  template <typename Missing>
  const BindingPointInfo& find(LayerType side, const std::string& name) const {
    const auto found = std::ranges::find(names(side), name);
    if (found != names(side).end()) return points(side)[found - names(side).begin()];
    throw Missing("there is no binding for \"" + name + "\"; the names are " + listed(names(side)));
  }

 private:
  struct Side {
    void add(const Layer& layer, const TensorInfo& info) {
      names.push_back(layer.name);
      points.emplace_back(layer.binding, info);
    }

    Names names;
    std::vector<BindingPointInfo> points;
  };

  const Side& at(LayerType side) const { return side == LayerType::Input ? inputs_ : outputs_; }

  Side inputs_;
  Side outputs_;
};

}  // namespace armnn::detail
