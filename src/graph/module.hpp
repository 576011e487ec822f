#pragma once

#include <string>
#include <vector>

#include "dunnock/network.hpp"
#include "graph/graph.hpp"

namespace dunnock::ir {

/// State that each session keeps between runs.
struct Variable {
  std::string name{};
  /// What every value written to it conforms to.
  TensorInfo info{};
  /// Without one, reading it before it is written fails the run.
  std::optional<Tensor> initial{};
};

/// A whole model.
struct Module {
  Graph graph{};
  /// One for each of the graph's inputs and outputs.
  std::vector<Port> inputs{};
  std::vector<Port> outputs{};
  std::vector<Variable> variables{};
  std::vector<std::string> signatures{};
  Metadata metadata{};
};

}  // namespace dunnock::ir
