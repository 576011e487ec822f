#pragma once

#include "graph/graph.hpp"

namespace dunnock::opencl {

/// As Backend::refusal.
std::optional<std::string> refusal_of(const ir::Graph& graph, const ir::Node& node);

}  // namespace dunnock::opencl
