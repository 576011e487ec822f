#include "dunnock/inspect.hpp"

#include <algorithm>
#include <map>

#include "core/internals.hpp"
#include "core/types.hpp"
#include "explain/totals.hpp"
#include "graph/custom.hpp"
#include "passes/near_misses.hpp"
#include "runtime/context.hpp"
#include "runtime/executor.hpp"
#include "runtime/guarded.hpp"
#include "runtime/loader.hpp"

namespace dunnock {
namespace {

using runtime::CompiledModel;
using runtime::Placement;
using runtime::Role;

/// Adds the edges, weights, arithmetic and near misses of a graph whose nodes are listed from
/// `first` on. A value with no source is a constant, though a model that has packed it no longer
/// holds its elements.
void add_graph(const ir::Graph& graph, int first, int owner, const passes::NearMisses& misses,
               Inspection& inspection) {
  const std::vector<int> numbers = runtime::number_nodes(graph, first);
  std::vector<std::optional<Edge>> sources(graph.values.size());
  std::vector<bool> is_counted(graph.values.size());
  for (int port = 0; port < std::ssize(graph.inputs); ++port) {
    sources[ir::index_of(graph.inputs[port])] = Edge{owner, owner < 0 ? port : -1};
  }
  const auto connect = [&](const std::vector<Value>& values, int reader) {
    int64_t weight_bytes = 0;
    int port = 0;
    for (const Value value : values) {
      if (value == Value::None) continue;
      if (const std::optional<Edge>& source = sources[ir::index_of(value)]) {
        inspection.edges.push_back({source->from, source->from_port, reader, port});
      } else {
        const int64_t bytes = byte_count(graph[value].info);
        weight_bytes += bytes;
        if (!is_counted[ir::index_of(value)]) inspection.weight_bytes += bytes;
        is_counted[ir::index_of(value)] = true;
      }
      ++port;
    }
    return weight_bytes;
  };
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const ir::Node& node = graph.nodes[index];
    const int number = numbers[index];
    inspection.nodes[number].weight_bytes = connect(node.inputs, number);
    inspection.nodes[number].operations = explain::declared_operations(graph, node).value_or(0);
    for (int port = 0; port < std::ssize(node.outputs); ++port) {
      sources[ir::index_of(node.outputs[port])] = Edge{number, port};
    }
    if (const auto miss = misses.find(&node); miss != misses.end()) {
      inspection.near_misses.emplace_back(miss->second).node = number;
    }
    int next = number + 1;
    for (const ir::Graph& body : node.bodies) {
      add_graph(body, next, number, misses, inspection);
      next = runtime::number_nodes(body, next).back();
    }
  }
  if (owner < 0) connect(graph.outputs, -1);
}

void add_summaries(Inspection& inspection) {
  std::map<std::pair<std::string, std::string>, int> counts;
  std::vector<PartitionInfo>& partitions = inspection.partitions;
  for (int index = 0; index < std::ssize(inspection.nodes); ++index) {
    const InspectedNode& node = inspection.nodes[index];
    ++counts[{node.op, node.backend}];
    if (node.backend == "runtime") continue;
    if (partitions.empty() || partitions.back().backend != node.backend ||
        inspection.nodes[partitions.back().nodes.back()].depth != node.depth) {
      partitions.push_back({node.backend});
    }
    partitions.back().nodes.push_back(index);
    int64_t& operations = partitions.back().operations;
    operations = std::min(operations + node.operations, explain::kMostOperations);
  }
  for (const auto& [kind, count] : counts) {
    inspection.operators.push_back({kind.first, kind.second, count});
  }
  inspection.runnable = std::ranges::none_of(partitions, [](const PartitionInfo& partition) {
    return partition.backend.empty() || partition.backend == ir::kUnknownBackend;
  });
}

/// All but the totals, which need the workloads.
Inspection describe(const CompiledModel& model) {
  const ir::Module& module = model.module;
  Inspection inspection{module.signatures, module.inputs, module.outputs};
  inspection.metadata = module.metadata;
  for (NodeInfo& node : runtime::list_nodes(module.graph, model.placements)) {
    inspection.nodes.push_back({std::move(node)});
  }
  add_graph(module.graph, 0, -1, passes::find_near_misses(module), inspection);
  add_summaries(inspection);
  return inspection;
}

void for_each(std::vector<Placement>& placements, const std::function<void(Placement&)>& change) {
  for (Placement& placement : placements) {
    change(placement);
    for (std::vector<Placement>& body : placement.bodies) for_each(body, change);
  }
}

/// If no back end is available, each node has that as its reason.
std::shared_ptr<CompiledModel> place_somehow(const ir::Module& module, const Options& options) {
  try {
    return runtime::Loader(options).optimize_and_place(module);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Backend) throw;
    Options plain = options;
    plain.backends = {"ref"};
    std::shared_ptr<CompiledModel> model = runtime::Loader(plain).optimize_and_place(module);
    for_each(model->placements, [&](Placement& placement) {
      if (placement.backend == nullptr) return;
      placement.backend = nullptr;
      placement.refused = true;
      placement.reason = error.what();
    });
    return model;
  }
}

/// Prepares the work that is done on the host. The rest is left as gaps between plans, since a
/// device's programs are slow to build, and its memory is its own.
void prepare_host_work(CompiledModel& model, const Options& options) {
  for_each(model.placements, [](Placement& placement) {
    const Backend* backend = placement.backend;
    if (placement.refused || (backend != nullptr && backend->transfer_cost(0) > 0)) {
      placement.role = Role::Barrier;
      placement.refused = true;
    }
  });
  const runtime::Loader within_limits(options);
  Team team(Internals::state(model.context).pool);
  model.program = runtime::prepare_program(model.module.graph, model.placements, team);
}

}  // namespace

Inspection inspect(const Network& network, const Options& options) {
  return runtime::guarded([&] {
    runtime::warn_of_idle_options(options);
    const std::shared_ptr<CompiledModel> model = place_somehow(Internals::module(network), options);
    Inspection inspection = describe(*model);
    try {
      prepare_host_work(*model, options);
    } catch (const Error& error) {
      Internals::state(model->context)
          .log(LogLevel::Warning, text("the model can't be prepared: {}", error.what()));
      return inspection;
    }
    explain::add_totals(*model, inspection);
    return inspection;
  });
}

Inspection inspect(const Model& model) {
  return runtime::guarded([&] {
    Inspection inspection = describe(*Internals::compiled(model));
    explain::add_totals(*Internals::compiled(model), inspection);
    return inspection;
  });
}

}  // namespace dunnock
