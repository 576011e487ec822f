#pragma once

// A graph, cut into segments and prepared by its back ends. All of a model's sessions share it.

#include "dunnock/error.hpp"
#include "runtime/placement.hpp"

namespace dunnock::runtime {

/// What a profile calls a workload, or a barrier that computes.
struct Identity {
  int id = 0;
  std::string name;
  std::string backend;
};

/// Nodes whose shapes all follow from what is known when the first is reached, so that they can be
/// planned together. A model with no control flow and no data-dependent sizes has one segment.
struct Segment {
  int first_node = 0;
  int end_node = 0;
  /// Whether the node at `end_node` is a barrier, which runs next.
  bool has_barrier = false;
  /// The earlier values that it reads. A plan holds for one set of their shapes.
  std::vector<Value> inputs;
  /// Those of them whose elements decide shapes. A plan holds for one set of those too.
  std::vector<Value> keys;
  /// Its values that are read after it.
  std::vector<Value> outputs;
};

struct Program;

/// What is prepared for one node.
struct NodeProgram {
  Role role = Role::Work;
  /// Null unless a back end has taken the node.
  const Backend* backend = nullptr;
  /// Whether a workload covers it. Work that isn't covered is a view.
  bool covered = false;
  /// The workload whose last node this is, if it has any nodes.
  Workload workload;
  Identity identity;
  std::vector<Program> bodies;
  /// Whether the outputs that were chosen do without it. Nothing else is set then.
  bool is_skipped = false;
};

struct Program {
  const ir::Graph* graph = nullptr;
  std::vector<NodeProgram> nodes;
  std::vector<Segment> segments;
};

/// The layers' names, as a profile shows them.
std::string joined_names(const ir::Graph& graph, std::span<const int> nodes);

/// What prepare_program throws when a back end fails, and the graph is then as it was. A run throws
/// it too, from a workload that `may_fail`.
struct BackendFailure : Error {
  BackendFailure(const Backend& failed, const Error& error) : Error(error), backend(&failed) {}
  const Backend* backend;
};

/// Whether any workload `may_fail`.
bool may_fail(const Program& program);

/// Prepares a graph that has no refused node, and frees the constants that no run will read. The
/// graph must stay where it is for the program's life. With a cache, it stays as it is too.
Program prepare_program(ir::Graph& graph, const std::vector<Placement>& placements, Team& team,
                        WeightCache* cache = nullptr);

}  // namespace dunnock::runtime
