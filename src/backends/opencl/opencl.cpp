#include <algorithm>
#include <future>
#include <tuple>

#include "backends/opencl/execution.hpp"
#include "backends/opencl/support.hpp"
#include "backends/opencl/tuning.hpp"

namespace dunnock::opencl {
namespace {

/// What the graph itself says of its values.
class DeclaredShapes final : public Specialization {
 public:
  explicit DeclaredShapes(const ir::Graph& graph) : graph_(graph) {}

  [[nodiscard]] const TensorInfo& info(Value value) const override { return graph_[value].info; }
  [[nodiscard]] const TensorView* values(Value value) const override {
    return graph_.constant(value);
  }
  [[nodiscard]] int threads() const override { return 1; }

 private:
  const ir::Graph& graph_;
};

/// Whether every run has the shapes that the graph declares.
bool has_fixed_shapes(const Subgraph& subgraph) {
  const auto is_static = [&](Value value) {
    return value == Value::None || subgraph.graph[value].info.shape.is_static();
  };
  return std::ranges::all_of(subgraph.nodes, [&](int index) {
    const ir::Node& node = subgraph.graph.nodes[index];
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Value input = node.inputs[i];
      if (input != Value::None && ops::sizes_output(node.op, i) &&
          !subgraph.graph[input].constant) {
        return false;
      }
    }
    return std::ranges::all_of(node.inputs, is_static) &&
           std::ranges::all_of(node.outputs, is_static);
  });
}

/// Where a decoder's last product starts among the partition's nodes, or else their number. As a
/// workload of its own, it can make just the last token's scores.
size_t start_of_head(const Partition& partition) {
  const auto node = [&](size_t index) -> const ir::Node& {
    return partition.graph.nodes[partition.nodes[index]];
  };
  const size_t count = partition.nodes.size();
  size_t start = count - 1;
  while (start > 0 && ops::is_elementwise(node(start).op)) --start;
  const bool is_decoder = std::ranges::any_of(partition.nodes.first(start), [&](int index) {
    const ir::Node& each = partition.graph.nodes[index];
    return each.as<op::Attention>() != nullptr && each.outputs.size() > 1;
  });
  const bool is_head = node(start).as<op::FullyConnected>() != nullptr ||
                       node(start).as<op::PackedFullyConnected>() != nullptr;
  return is_decoder && is_head && !partition.graph[node(start).outputs[0]].info.shape.is_static()
             ? start
             : count;
}

/// Fills in the weights. With fixed shapes it gives their schedule, so that all sessions share its
/// launches, and a failure is found in the load.
std::shared_ptr<const Schedule> finish_load(const std::shared_ptr<const Subgraph>& subgraph,
                                            const std::vector<Filling>& fillings, int threads) {
  const auto fill = [&] {
    for (const Filling& filling : fillings) filling();
  };
  const bool is_fixed = has_fixed_shapes(*subgraph);
  // The weights travel while the kernels are built, unless those are to be timed.
  std::future<void> filled;
  if (is_fixed && threads > 1 && !subgraph->engine->tune) {
    filled = std::async(std::launch::async, fill);
  } else {
    fill();
  }
  auto fixed =
      is_fixed ? make_schedule(subgraph, DeclaredShapes(subgraph->graph), nullptr) : nullptr;
  if (filled.valid()) filled.get();
  return fixed;
}

Workload make_workload(const std::shared_ptr<const Engine>& engine, const Partition& partition) {
  std::vector<Filling> fillings;
  const auto subgraph =
      std::make_shared<const Subgraph>(prepare_subgraph(engine, partition, fillings));
  const std::shared_ptr<const Schedule> fixed =
      finish_load(subgraph, fillings, partition.team.threads());
  const auto specialize = [subgraph, fixed](const Specialization& shapes) {
    require_unforked();
    std::shared_ptr<void>& state = *shapes.shared_state(subgraph->nodes.back());
    if (!state) state = std::make_shared<Execution>(subgraph);
    const auto execution = std::static_pointer_cast<Execution>(state);
    const auto schedule = fixed ? std::make_shared<const Schedule>(write_schedule(
                                      *subgraph, shapes, fixed->choices, fixed.get()))
                                : make_schedule(subgraph, shapes, execution->latest());
    execution->adopt(schedule);
    return Kernel{"opencl", [execution, schedule](const Arguments& arguments) {
                    execution->run(schedule, arguments);
                  }};
  };
  return {subgraph->nodes,        subgraph->inputs,  subgraph->outputs,       specialize,
          timed_parts(*subgraph), subgraph->growths, /*copies_growths=*/true, /*may_fail=*/!fixed};
}

class OpenclBackend final : public Backend {
 public:
  explicit OpenclBackend(const Options& options) : engine_(std::make_shared<Engine>(options)) {}

  [[nodiscard]] std::string name() const override { return "opencl"; }
  [[nodiscard]] std::string description() const override {
    std::ignore = engine_->device.context();  // A device that can't be opened isn't available.
    return engine_->device.listing();
  }

  [[nodiscard]] std::optional<std::string> refusal(const ir::Graph& graph,
                                                   const ir::Node& node) const override {
    return refusal_of(graph, node, engine_->device.limits());
  }

  // A trip to a device and back takes some 50 microseconds, in which a core does two million
  // operations. It does some 8 for each byte that is copied.
  [[nodiscard]] int64_t transfer_cost(int64_t bytes) const override {
    return 2'000'000 + 8 * bytes;
  }

  [[nodiscard]] std::vector<Workload> prepare(const Partition& partition) const override {
    const auto is_view = [&](int index) { return ops::is_view(partition.graph.nodes[index].op); };
    if (std::ranges::all_of(partition.nodes, is_view)) return {};
    std::vector<Workload> workloads;
    const size_t head = start_of_head(partition);
    for (const auto nodes : {partition.nodes.first(head), partition.nodes.subspan(head)}) {
      if (nodes.empty()) continue;
      workloads.push_back(
          make_workload(engine_, {partition.graph, partition.links, nodes, partition.team}));
    }
    return workloads;
  }

 private:
  std::shared_ptr<const Engine> engine_;
};

}  // namespace

/// The plug-in's one entry point. The caller owns the result.
extern "C" __attribute__((visibility("default"))) Backend* dunnock_open_backend(
    const Options& options) {
  return new OpenclBackend(options);
}

}  // namespace dunnock::opencl
