#include <algorithm>
#include <atomic>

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

/// Kernels for changing shapes are built during a run, too late for another back end to step in. So
/// a compiler that is missing or broken is found by building what all programs start with.
void try_compiler(const Engine& engine) {
  compile(engine.device, engine.cache,
          text("{}kernel void idle(int unused) {{}}\n", kernel_text("common")));
}

class OpenclBackend final : public Backend {
 public:
  explicit OpenclBackend(const Options& options)
      : engine_(new Engine{Device(options.device), DiskCache(options.cache_folder), options.fp16,
                           options.tune, options.tuning_progress, options.limits.total_bytes}) {}

  [[nodiscard]] std::string name() const override { return "opencl"; }
  [[nodiscard]] std::string description() const override { return engine_->device.listing(); }

  [[nodiscard]] std::optional<std::string> refusal(const ir::Graph& graph,
                                                   const ir::Node& node) const override {
    return refusal_of(graph, node);
  }

  // A trip to a device and back takes some 50 microseconds, in which a core does this many.
  [[nodiscard]] int64_t transfer_cost(int64_t) const override { return 2'000'000; }

  [[nodiscard]] std::vector<Workload> prepare(const Partition& partition) const override {
    const auto is_view = [&](int index) { return ops::is_view(partition.graph.nodes[index].op); };
    if (std::ranges::all_of(partition.nodes, is_view)) return {};
    const auto subgraph = std::make_shared<const Subgraph>(prepare_subgraph(engine_, partition));
    // Built now, so that all sessions share it, and another back end can step in if it fails.
    const std::shared_ptr<const Schedule> fixed =
        has_fixed_shapes(*subgraph) ? make_schedule(*subgraph, DeclaredShapes(subgraph->graph))
                                    : nullptr;
    if (!fixed && !compiler_tried_.exchange(true)) try_compiler(*engine_);
    const auto specialize = [subgraph, fixed](const Specialization& shapes) {
      require_unforked();
      const bool is_as_declared = fixed && std::ranges::all_of(subgraph->inputs, [&](Value input) {
                                    return shapes.info(input) == subgraph->graph[input].info;
                                  });
      const auto execution = std::make_shared<Execution>(
          *subgraph, is_as_declared ? fixed : make_schedule(*subgraph, shapes));
      return Kernel{"opencl",
                    [execution](const Arguments& arguments) { execution->run(arguments); }};
    };
    return {
        {subgraph->nodes, subgraph->inputs, subgraph->outputs, specialize, timed_parts(*subgraph)}};
  }

 private:
  std::shared_ptr<const Engine> engine_;
  mutable std::atomic<bool> compiler_tried_{false};
};

}  // namespace

/// The plug-in's one entry point. The caller owns the result.
extern "C" __attribute__((visibility("default"))) Backend* dunnock_open_backend(
    const Options& options) {
  return new OpenclBackend(options);
}

}  // namespace dunnock::opencl
