#pragma once

// Decides, node by node, when and where a graph's work is done.

#include "dunnock/network.hpp"
#include "runtime/registry.hpp"

namespace dunnock::runtime {

enum class Role {
  Folded,   ///< It follows from shapes and constants, so each plan computes it once.
  Work,     ///< A back end's workload runs it.
  Barrier,  ///< It runs between plans: control flow, state, and outputs sized by the data.
};

struct Placement {
  Role role = Role::Work;
  /// Null if the runtime does it, or if nothing can.
  const Backend* backend = nullptr;
  bool refused = false;
  /// Why each earlier back end didn't take it.
  std::string reason;
  std::vector<std::vector<Placement>> bodies;
};

/// Whether the node is a composite, and a back end that takes the products of its decomposition
/// comes before any that takes it whole.
bool is_better_decomposed(const ir::Graph& graph, const ir::Node& node, const Backends& backends);

/// One for each of the graph's nodes.
std::vector<Placement> place(const ir::Graph& graph, const Backends& backends);

/// Throws one error that lists every operator that nothing can run, if there are any.
void require_support(const ir::Graph& graph, const std::vector<Placement>& placements);

std::vector<NodeInfo> list_nodes(const ir::Graph& graph, const std::vector<Placement>& placements);

}  // namespace dunnock::runtime
