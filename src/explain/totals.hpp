#pragma once

// What a run would cost, from plans that are made and never run.

#include "dunnock/inspect.hpp"
#include "runtime/compiled_model.hpp"

namespace dunnock::explain {

/// Sums of arithmetic stop here, short of overflow.
inline constexpr int64_t kMostOperations = int64_t{1} << 62;

/// A node's arithmetic, if the graph itself gives all its shapes.
std::optional<int64_t> declared_operations(const ir::Graph& graph, const ir::Node& node);

/// Sets the fields from `planned_shapes` on. The model's refused nodes must be barriers.
void add_totals(const runtime::CompiledModel& model, Inspection& inspection);

}  // namespace dunnock::explain
