#include "runtime/program.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "runtime/shared_weights.hpp"

namespace dunnock::runtime {
namespace {

constexpr int kNoSegment = -1;
// Smaller constants are kept, as inference may look at them.
constexpr size_t kFreedBytes = 256;

/// Whether a plan needs the elements of this input.
bool is_read_by_plan(const ir::Node& node, Role role, size_t input) {
  if (role == Role::Folded) return node.as<op::ShapeOf>() == nullptr;
  return role == Role::Work && ops::sizes_output(node.op, input);
}

void sort_unique(std::vector<Value>& values) {
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

std::vector<Segment> cut_segments(const ir::Graph& graph,
                                  const std::vector<Placement>& placements) {
  std::vector<Segment> segments(1);
  std::vector<int> made_in(graph.values.size(), kNoSegment);
  std::vector<bool> folded(graph.values.size());
  const auto current = [&] { return static_cast<int>(segments.size()) - 1; };
  const auto read_outside = [&](Value value) {
    if (value == Value::None || made_in[ir::index_of(value)] == kNoSegment) return;
    segments[made_in[ir::index_of(value)]].outputs.push_back(value);
  };
  const auto cut = [&](int end, bool has_barrier) {
    segments.back().end_node = end;
    segments.back().has_barrier = has_barrier;
    segments.emplace_back().first_node = has_barrier ? end + 1 : end;
  };

  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const ir::Node& node = graph.nodes[index];
    const Role role = placements[index].role;
    if (role == Role::Barrier) {
      std::ranges::for_each(node.inputs, read_outside);
      cut(index, true);
      continue;
    }
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const size_t input = ir::index_of(node.inputs[i]);
      if (node.inputs[i] != Value::None && is_read_by_plan(node, role, i) &&
          made_in[input] == current() && !folded[input]) {
        cut(index, false);
      }
    }
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Value input = node.inputs[i];
      if (input == Value::None || graph[input].constant) continue;
      if (made_in[ir::index_of(input)] == current()) continue;
      read_outside(input);
      segments.back().inputs.push_back(input);
      if (is_read_by_plan(node, role, i)) segments.back().keys.push_back(input);
    }
    for (const Value output : node.outputs) {
      made_in[ir::index_of(output)] = current();
      folded[ir::index_of(output)] = role == Role::Folded;
    }
  }
  segments.back().end_node = static_cast<int>(graph.nodes.size());
  std::ranges::for_each(graph.outputs, read_outside);
  for (Segment& segment : segments) {
    sort_unique(segment.inputs);
    sort_unique(segment.keys);
    sort_unique(segment.outputs);
  }
  return segments;
}

std::vector<Workload> workloads_of(const Backend& backend, const Partition& partition) {
  try {
    return backend.prepare(partition);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Backend) throw BackendFailure(backend, error);
    throw;
  }
}

void prepare_segment(const Segment& segment, const std::vector<Placement>& placements,
                     const ir::Links& links, Team& team, WeightCache* cache, Program& program) {
  std::vector<int> partition;
  const auto flush = [&] {
    if (partition.empty()) return;
    const Backend& backend = *placements[partition.front()].backend;
    for (Workload& workload :
         workloads_of(backend, {*program.graph, links, partition, team, cache})) {
      for (const int index : workload.nodes) program.nodes[index].covered = true;
      const int last = workload.nodes.back();
      program.nodes[last].workload = std::move(workload);
    }
    for (const int index : partition) {
      const ir::Node& node = program.graph->nodes[index];
      if (!program.nodes[index].covered && !ops::is_view(node.op)) {
        fail(ErrorKind::Backend, "{} left out {}", backend.name(), ir::describe(node));
      }
    }
    partition.clear();
  };
  for (int index = segment.first_node; index < segment.end_node; ++index) {
    if (placements[index].role != Role::Work) continue;
    if (!partition.empty() && placements[partition.front()].backend != placements[index].backend) {
      flush();
    }
    partition.push_back(index);
  }
  flush();
}

void free_packed_constants(const Program& program, ir::Graph& graph) {
  std::vector<bool> needed(graph.values.size());
  const auto need = [&](Value value) {
    if (value != Value::None) needed[ir::index_of(value)] = true;
  };
  std::ranges::for_each(graph.outputs, need);
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    ir::Node& node = graph.nodes[index];
    for (size_t body = 0; body < program.nodes[index].bodies.size(); ++body) {
      free_packed_constants(program.nodes[index].bodies[body], node.bodies[body]);
    }
    std::ranges::for_each(program.nodes[index].workload.inputs, need);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!program.nodes[index].covered || ops::sizes_output(node.op, i)) need(node.inputs[i]);
    }
  }
  for (size_t index = 0; index < graph.values.size(); ++index) {
    std::optional<Tensor>& constant = graph.values[index].constant;
    if (constant && constant->bytes().size() >= kFreedBytes && !needed[index]) constant.reset();
  }
}

Program prepare(ir::Graph& graph, const std::vector<Placement>& placements, Team& team,
                WeightCache* cache, int& next_id) {
  Program program{&graph, std::vector<NodeProgram>(graph.nodes.size()),
                  cut_segments(graph, placements)};
  const ir::Links links(graph);
  for (const Segment& segment : program.segments) {
    prepare_segment(segment, placements, links, team, cache, program);
  }
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const Placement& placement = placements[index];
    NodeProgram& node = program.nodes[index];
    node.role = placement.role;
    node.backend = placement.backend;
    if (!node.workload.nodes.empty()) {
      node.identity = {next_id, joined_names(graph, node.workload.nodes),
                       placement.backend->name()};
      next_id += std::max(node.workload.parts, 1);
    } else if (node.role == Role::Barrier && placement.backend != nullptr) {
      node.identity = {next_id++, joined_names(graph, {&index, 1}), placement.backend->name()};
    }
    for (size_t body = 0; body < placement.bodies.size(); ++body) {
      node.bodies.push_back(
          prepare(graph.nodes[index].bodies[body], placement.bodies[body], team, cache, next_id));
    }
  }
  return program;
}

}  // namespace

std::string joined_names(const ir::Graph& graph, std::span<const int> nodes) {
  std::string joined;
  std::string_view last;
  for (const int index : nodes) {
    const std::string& name = graph.nodes[index].name;
    if (name.empty() || name == last) continue;
    // A layer's first nodes have its name, and its last also those of what was merged into it.
    const bool goes_on = !last.empty() && name.starts_with(std::string(last) + " + ");
    joined += goes_on ? name.substr(last.size()) : (joined.empty() ? "" : " + ") + name;
    last = name;
  }
  return joined.empty() ? ops::name_of(graph.nodes[nodes.front()].op) : joined;
}

bool may_fail(const Program& program) {
  return std::ranges::any_of(program.nodes, [](const NodeProgram& node) {
    return node.workload.may_fail || std::ranges::any_of(node.bodies, may_fail);
  });
}

Program prepare_program(ir::Graph& graph, const std::vector<Placement>& placements, Team& team,
                        WeightCache* cache) {
  int next_id = 0;
  if (cache != nullptr) return prepare(graph, placements, team, cache, next_id);
  SharedWeights weights(graph, placements);
  Program program = prepare(graph, placements, team, &weights.cache(), next_id);
  weights.require_all_taken();
  free_packed_constants(program, graph);
  return program;
}

}  // namespace dunnock::runtime
