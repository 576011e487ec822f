#pragma once

#include "backends/opencl/device.hpp"
#include "graph/graph.hpp"

namespace dunnock::opencl {

/// As Backend::refusal.
std::optional<std::string> refusal_of(const ir::Graph& graph, const ir::Node& node,
                                      const DeviceLimits& limits);

}  // namespace dunnock::opencl
