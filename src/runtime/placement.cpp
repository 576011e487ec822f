#include "runtime/placement.hpp"

#include <algorithm>
#include <map>

#include "core/errors.hpp"

namespace dunnock::runtime {
namespace {

Role role_of(const ir::Graph& graph, const ir::Node& node, const std::vector<bool>& folded) {
  if (ops::is_control(node.op) || node.as<op::Custom>() != nullptr) return Role::Barrier;
  const auto is_known = [&](Value input) {
    return input == Value::None || graph[input].constant || folded[ir::index_of(input)];
  };
  if (node.as<op::ShapeOf>() != nullptr || std::ranges::all_of(node.inputs, is_known)) {
    return Role::Folded;
  }
  return ops::is_sized_by_data(node.op) ? Role::Barrier : Role::Work;
}

void choose_backend(const ir::Graph& graph, const ir::Node& node, const Backends& backends,
                    Placement& placement) {
  for (const auto& backend : backends) {
    const std::optional<std::string> refusal = backend->refusal(graph, node);
    if (!refusal) {
      placement.backend = backend.get();
      return;
    }
    if (!placement.reason.empty()) placement.reason += "; ";
    placement.reason += text("{}: {}", backend->name(), *refusal);
  }
  placement.refused = true;
}

/// Calls visit(graph, node, placement, depth) for each node, and then for those of its bodies.
template <typename Visit>
void walk(const ir::Graph& graph, const std::vector<Placement>& placements, int depth,
          const Visit& visit) {
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const ir::Node& node = graph.nodes[index];
    visit(graph, node, placements[index], depth);
    for (size_t body = 0; body < node.bodies.size(); ++body) {
      walk(node.bodies[body], placements[index].bodies[body], depth + 1, visit);
    }
  }
}

std::vector<Port> ports_of(const ir::Graph& graph, const std::vector<Value>& values) {
  std::vector<Port> ports;
  for (const Value value : values) {
    if (value != Value::None) ports.push_back({graph[value].name, graph[value].info});
  }
  return ports;
}

}  // namespace

std::vector<Placement> place(const ir::Graph& graph, const Backends& backends) {
  std::vector<Placement> placements;
  placements.reserve(graph.nodes.size());
  std::vector<bool> folded(graph.values.size());
  for (const ir::Node& node : graph.nodes) {
    Placement& placement = placements.emplace_back();
    placement.role = role_of(graph, node, folded);
    if (placement.role == Role::Folded) {
      for (const Value output : node.outputs) folded[ir::index_of(output)] = true;
    } else if (node.as<op::Custom>() != nullptr) {
      placement.refused = true;
      placement.reason = node.refusal;
    } else if (ops::is_control(node.op)) {
      for (const ir::Graph& body : node.bodies) placement.bodies.push_back(place(body, backends));
    } else {
      choose_backend(graph, node, backends, placement);
    }
  }
  return placements;
}

void require_support(const ir::Graph& graph, const std::vector<Placement>& placements) {
  // The nodes of each operator and reason. A node with no reason only follows one that has.
  std::map<std::pair<std::string, std::string>, std::vector<const ir::Node*>> refusals;
  bool explained = false;
  walk(graph, placements, 0,
       [&](const ir::Graph&, const ir::Node& node, const Placement& placement, int) {
         if (!placement.refused) return;
         refusals[{ops::name_of(node.op), placement.reason}].push_back(&node);
         explained |= !placement.reason.empty();
       });
  if (refusals.empty()) return;
  std::string list;
  for (const auto& [what, nodes] : refusals) {
    if (explained && what.second.empty()) continue;
    list += text("\n  {}", ir::describe(*nodes.front()));
    if (nodes.size() > 1) list += text(" and {} more", nodes.size() - 1);
    list += text(": {}", what.second.empty() ? "no back end implements it" : what.second);
  }
  unsupported("the model has unsupported operators:{}", list);
}

std::vector<NodeInfo> list_nodes(const ir::Graph& graph, const std::vector<Placement>& placements) {
  std::vector<NodeInfo> nodes;
  walk(graph, placements, 0,
       [&](const ir::Graph& owner, const ir::Node& node, const Placement& placement, int depth) {
         const char* otherwise = placement.refused ? "" : "runtime";
         nodes.push_back({node.name, ops::name_of(node.op),
                          placement.backend != nullptr ? placement.backend->name() : otherwise,
                          placement.reason, ports_of(owner, node.inputs),
                          ports_of(owner, node.outputs), depth});
       });
  return nodes;
}

}  // namespace dunnock::runtime
