#include "runtime/placement.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "core/errors.hpp"
#include "core/types.hpp"
#include "graph/composites.hpp"
#include "graph/custom.hpp"
#include "passes/decomposition.hpp"
#include "runtime/custom_backend.hpp"

namespace dunnock::runtime {
namespace {

Role role_of(const ir::Graph& graph, const ir::Node& node, const std::vector<bool>& folded) {
  if (ops::is_control(node.op)) return Role::Barrier;
  if (node.as<op::Custom>() != nullptr) return Role::Work;
  const auto is_known = [&](Value input) {
    return input == Value::None || graph[input].constant || folded[ir::index_of(input)];
  };
  if (node.as<op::ShapeOf>() != nullptr || std::ranges::all_of(node.inputs, is_known)) {
    return Role::Folded;
  }
  return ops::is_sized_by_data(node.op) ? Role::Barrier : Role::Work;
}

bool is_custom(const std::unique_ptr<Backend>& backend) {
  return backend->name() == kCustomBackend;
}

void place_custom(const ir::Graph& graph, const ir::Node& node, const Backends& backends,
                  Placement& placement) {
  const auto custom = std::ranges::find_if(backends, is_custom);
  std::optional<std::string> refusal = node.refusal;
  if (node.refusal.empty()) {
    refusal =
        custom == backends.end() ? unregistered_reason(node) : (*custom)->refusal(graph, node);
  }
  placement.refused = refusal.has_value();
  placement.reason = refusal.value_or("");
  if (!refusal) placement.backend = custom->get();
}

void choose_backend(const ir::Graph& graph, const ir::Node& node,
                    std::span<const std::unique_ptr<Backend>> backends, Placement& placement) {
  for (const auto& backend : backends) {
    if (is_custom(backend)) continue;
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

/// Those of float32 matrices, or else those of float32 elements.
bool takes_products(const Backend& backend, const ir::Graph& graph, bool of_elements) {
  return std::ranges::none_of(graph.nodes, [&](const ir::Node& node) {
    const auto* binary = node.as<op::Binary>();
    const bool multiplies = of_elements
                                ? binary != nullptr && binary->kind == op::BinaryKind::Multiply
                                : ops::is_product(node.op);
    return multiplies && graph[node.outputs[0]].info.type == DataType::Float32 &&
           backend.refusal(graph, node);
  });
}

/// Whether some of a graph's nodes do less than the host could while their tensors are copied.
bool is_too_little(const ir::Graph& graph, const ir::Links& links, std::span<const size_t> nodes,
                   const Backend& backend) {
  const auto holds = [&](int node) {
    return std::ranges::binary_search(nodes, static_cast<size_t>(node));
  };
  std::set<Value> crossing;
  double operations = 0;
  int64_t unknown = 0;
  for (const size_t index : nodes) {
    const ir::Node& node = graph.nodes[index];
    bool is_known = true;
    std::vector<TensorInfo> outputs;
    for (const Value input : node.inputs) {
      if (input == Value::None || graph[input].constant) continue;
      is_known &= graph[input].info.shape.is_static();
      if (!holds(links.producer(input))) crossing.insert(input);
    }
    for (const Value output : node.outputs) {
      is_known &= outputs.emplace_back(graph[output].info).shape.is_static();
      if (links.is_output(output) || !std::ranges::all_of(links.consumers(output), holds)) {
        crossing.insert(output);
      }
    }
    if (ops::is_view(node.op)) continue;
    if (is_known) {
      operations +=
          static_cast<double>(ops::operation_count(node.op, graph.operands(node), outputs));
    } else if (ops::is_product(node.op) || node.as<op::Attention>() != nullptr) {
      return false;
    } else {
      ++unknown;
    }
  }
  // However large they turn out, it takes many operators that each pass once over a tensor to pay
  // for copying it there and back.
  constexpr int64_t kEnoughPasses = 32;
  constexpr int64_t kMostBytes = int64_t{1} << 40;
  int64_t bytes = 0;
  for (const Value value : crossing) {
    const TensorInfo& info = graph[value].info;
    if (info.shape.is_static())
      bytes = std::min(bytes + std::min(byte_count(info), kMostBytes), kMostBytes);
  }
  return unknown < kEnoughPasses && operations < static_cast<double>(backend.transfer_cost(bytes));
}

/// Gives a run of one back end's nodes to later ones, if it is too little and they take all of it.
void move_piece(const ir::Graph& graph, const ir::Links& links, std::span<const size_t> nodes,
                const Backends& backends, std::vector<Placement>& placements) {
  const Backend* owner = placements[nodes.front()].backend;
  if (owner == nullptr || owner->transfer_cost(0) == 0 ||
      !is_too_little(graph, links, nodes, *owner)) {
    return;
  }
  const auto later = std::ranges::find(backends, owner, &std::unique_ptr<Backend>::get) + 1;
  std::vector<Placement> moved;
  for (const size_t index : nodes) {
    Placement& placement = moved.emplace_back(placements[index]);
    placement.reason += text("{}{}: it is too little work to be worth the transfers",
                             placement.reason.empty() ? "" : "; ", owner->name());
    choose_backend(graph, graph.nodes[index], {later, backends.end()}, placement);
    if (placement.refused) return;
  }
  for (size_t i = 0; i < nodes.size(); ++i) placements[nodes[i]] = std::move(moved[i]);
}

/// A piece is a run of one back end's nodes. A model that is all one piece stays where it is.
void move_pieces(const ir::Graph& graph, bool is_body, const Backends& backends,
                 std::vector<Placement>& placements) {
  const auto has_memory = [](const auto& backend) { return backend->transfer_cost(0) > 0; };
  if (std::ranges::none_of(backends, has_memory)) return;
  std::vector<std::vector<size_t>> runs;
  for (size_t index = 0; index < placements.size(); ++index) {
    if (placements[index].role == Role::Folded) continue;
    if (runs.empty() || placements[runs.back().back()].backend != placements[index].backend) {
      runs.emplace_back();
    }
    runs.back().push_back(index);
  }
  if (runs.size() < 2 && !is_body) return;
  const ir::Links links(graph);
  for (const std::vector<size_t>& run : runs) move_piece(graph, links, run, backends, placements);
}

std::vector<Placement> place_graph(const ir::Graph& graph, bool is_body, const Backends& backends) {
  std::vector<Placement> placements;
  placements.reserve(graph.nodes.size());
  std::vector<bool> folded(graph.values.size());
  for (const ir::Node& node : graph.nodes) {
    Placement& placement = placements.emplace_back();
    placement.role = role_of(graph, node, folded);
    if (placement.role == Role::Folded) {
      for (const Value output : node.outputs) folded[ir::index_of(output)] = true;
    } else if (node.as<op::Custom>() != nullptr) {
      place_custom(graph, node, backends, placement);
    } else if (ops::is_control(node.op)) {
      for (const ir::Graph& body : node.bodies) {
        placement.bodies.push_back(place_graph(body, true, backends));
      }
    } else {
      choose_backend(graph, node, backends, placement);
    }
  }
  move_pieces(graph, is_body, backends, placements);
  return placements;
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

bool is_better_decomposed(const ir::Graph& graph, const ir::Node& node, const Backends& backends) {
  if (!ir::is_composite(node.op)) return false;
  std::optional<ir::Graph> parts;
  for (const auto& backend : backends) {
    if (is_custom(backend)) continue;
    if (!backend->refusal(graph, node)) return false;
    if (!parts) parts = passes::sketch_decomposition(graph, node);
    if (takes_products(*backend, *parts, node.as<op::Rotary>() != nullptr)) return true;
  }
  return false;
}

std::vector<Placement> place(const ir::Graph& graph, const Backends& backends) {
  return place_graph(graph, false, backends);
}

void require_support(const ir::Graph& graph, const std::vector<Placement>& placements) {
  // The nodes of each operator and reason.
  std::map<std::pair<std::string, std::string>, std::vector<const ir::Node*>> refusals;
  bool explained = false;
  walk(graph, placements, 0,
       [&](const ir::Graph&, const ir::Node& node, const Placement& placement, int) {
         if (!placement.refused) return;
         refusals[{ops::name_of(node.op), placement.reason}].push_back(&node);
         explained |= placement.reason != ir::kFollowsRefusal;
       });
  if (refusals.empty()) return;
  std::string list;
  for (const auto& [what, nodes] : refusals) {
    if (explained && what.second == ir::kFollowsRefusal) continue;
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
         std::string otherwise = placement.refused ? "" : "runtime";
         if (placement.reason == ir::kFollowsRefusal) otherwise = ir::kUnknownBackend;
         nodes.push_back({node.name, ops::name_of(node.op),
                          placement.backend != nullptr ? placement.backend->name() : otherwise,
                          placement.reason, ports_of(owner, node.inputs),
                          ports_of(owner, node.outputs), depth});
       });
  return nodes;
}

}  // namespace dunnock::runtime
