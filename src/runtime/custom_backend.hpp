#pragma once

// The back end that runs the operators in Options::custom_operators.

#include "backends/backend.hpp"
#include "dunnock/options.hpp"

namespace dunnock::runtime {

inline constexpr std::string_view kCustomBackend = "custom";

/// Why nothing runs a Custom node whose operator isn't registered.
std::string unregistered_reason(const ir::Node& node);

/// It is offered the Custom nodes, and no others.
std::unique_ptr<Backend> make_custom_backend(const Options& options);

/// In place of ops::infer, for a node that the back end above has taken and inputs that are static.
std::vector<TensorInfo> custom_outputs(const Backend& backend, const ir::Graph& graph,
                                       const ir::Node& node, const ops::Operands& inputs);

}  // namespace dunnock::runtime
