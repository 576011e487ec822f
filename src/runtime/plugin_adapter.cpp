#include "runtime/plugin_adapter.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "core/errors.hpp"
#include "runtime/tensor_views.hpp"

namespace dunnock::runtime {
namespace {

/// With the graph's own shapes and constants if `shapes` is null.
plugin::Node view_of_node(const ir::Graph& graph, const ir::Node& node,
                          const Specialization* shapes = nullptr) {
  const auto operands = [&](const std::vector<Value>& values) {
    std::vector<plugin::Operand> found(values.size());
    for (size_t i = 0; i < values.size(); ++i) {
      const Value value = values[i];
      if (value == Value::None) continue;
      found[i] = {value, graph[value].name, shapes ? shapes->info(value) : graph[value].info};
      const TensorView* constant = shapes ? shapes->values(value) : graph.constant(value);
      if (constant != nullptr) found[i].constant = *constant;
    }
    return found;
  };
  return {node.name, node.op, operands(node.inputs), operands(node.outputs)};
}

/// Whether anything but these nodes, which are ascending, reads the value.
bool is_read_outside(const ir::Links& links, Value value, std::span<const int> nodes) {
  return links.is_output(value) || std::ranges::any_of(links.consumers(value), [&](int reader) {
           return !std::ranges::binary_search(nodes, reader);
         });
}

plugin::Partition view_of_partition(const Partition& partition) {
  plugin::Partition view;
  for (const int index : partition.nodes) {
    const ir::Node& node = partition.graph.nodes[index];
    view.nodes.push_back(view_of_node(partition.graph, node));
    for (const Value output : node.outputs) {
      if (is_read_outside(partition.links, output, partition.nodes)) view.outputs.push_back(output);
    }
  }
  return view;
}

/// Holds a plug-in's workloads to the rules in plugin.hpp.
class WorkloadChecker {
 public:
  explicit WorkloadChecker(const Partition& partition) : partition_(partition) {}

  /// Turns the indices of its nodes into the graph's.
  void add(plugin::Workload& workload) {
    if (workload.nodes.empty()) fail(ErrorKind::Backend, "a workload has no nodes");
    if (!std::ranges::is_sorted(workload.nodes)) {
      fail(ErrorKind::Backend, "a workload's nodes aren't in ascending order");
    }
    for (int& index : workload.nodes) {
      if (index < 0 || index >= std::ssize(partition_.nodes)) {
        fail(ErrorKind::Backend, "a workload has node {}, but the partition has {} nodes", index,
             partition_.nodes.size());
      }
      index = partition_.nodes[index];
    }
    for (const int index : workload.nodes) {
      if (!places_.emplace(index, workload.nodes.back()).second) {
        fail(ErrorKind::Backend, "its workloads cover {} twice", describe(index));
      }
    }
    if (!workload.specialize) reject(workload, "has no function to specialise it");
    check_values(workload);
  }

  /// Once all have been added.
  void check_order(const plugin::Workload& workload) const {
    for (const Value output : workload.outputs) {
      for (const int reader : partition_.links.consumers(output)) {
        const auto place = places_.find(reader);
        const int read_at = place == places_.end() ? reader : place->second;
        // ShapeOf reads no elements.
        if (read_at < workload.nodes.back() && node(reader).as<op::ShapeOf>() == nullptr) {
          reject(workload, text("runs after {}, which reads its output", describe(reader)));
        }
      }
    }
  }

  void check_coverage() const {
    for (const int index : partition_.nodes) {
      if (!places_.contains(index) && !ops::is_view(node(index).op)) {
        fail(ErrorKind::Backend, "its workloads leave out {}", describe(index));
      }
    }
  }

 private:
  void check_values(const plugin::Workload& workload) const {
    std::set<Value> read{Value::None};
    std::set<Value> made;
    for (const int index : workload.nodes) {
      read.insert(node(index).inputs.begin(), node(index).inputs.end());
      made.insert(node(index).outputs.begin(), node(index).outputs.end());
    }
    for (const Value input : workload.inputs) {
      if (!read.contains(input) || made.contains(input)) {
        reject(workload, "lists an input that doesn't come into its nodes from outside");
      }
    }
    for (const Value output : workload.outputs) {
      if (made.erase(output) == 0) {
        reject(workload, "lists an output twice, or one that its nodes don't make");
      }
    }
    for (const Value unlisted : made) {
      if (is_read_outside(partition_.links, unlisted, workload.nodes)) {
        reject(workload, text("doesn't list an output of {} that is read outside it",
                              describe(partition_.links.producer(unlisted))));
      }
    }
  }

  [[noreturn]] void reject(const plugin::Workload& workload, std::string_view fault) const {
    fail(ErrorKind::Backend, "the workload that starts at {} {}", describe(workload.nodes.front()),
         fault);
  }
  [[nodiscard]] const ir::Node& node(int index) const { return partition_.graph.nodes[index]; }
  [[nodiscard]] std::string describe(int index) const { return ir::describe(node(index)); }

  const Partition& partition_;
  /// For each node that is covered, the node in whose place it runs.
  std::unordered_map<int, int> places_;
};

class TeamThreads final : public plugin::Threads {
 public:
  explicit TeamThreads(Team& team) : team_(team) {}

  void run(int64_t tasks, const std::function<void(int64_t, int)>& function) const override {
    if (tasks > 0) team_.run(tasks, function);
  }

 private:
  Team& team_;
};

std::vector<TensorInfo> infos_of(const std::vector<Value>& values, const Specialization& shapes) {
  std::vector<TensorInfo> infos(values.size(), {DataType::Float32, {0}});
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] != Value::None) infos[i] = shapes.info(values[i]);
  }
  return infos;
}

Kernel specialize(const std::string& who, const ir::Graph& graph, const plugin::Workload& workload,
                  const Specialization& shapes) {
  plugin::Specialization view{.threads = shapes.threads()};
  for (const int index : workload.nodes) {
    view.nodes.push_back(view_of_node(graph, graph.nodes[index], &shapes));
  }
  plugin::Kernel kernel = call_plugin(who, [&] { return workload.specialize(view); });
  const int64_t scratch_bytes = kernel.scratch_bytes;
  if (!kernel.run) fail(ErrorKind::Backend, "{}: its kernel has no function to run", who);
  if (scratch_bytes < 0) {
    fail(ErrorKind::Backend, "{}: its kernel asks for {} bytes of scratch", who, scratch_bytes);
  }
  TensorViews views(infos_of(workload.inputs, shapes), infos_of(workload.outputs, shapes));
  return {std::move(kernel.name),
          [who, scratch_bytes, run = std::move(kernel.run),
           views = std::move(views)](const Arguments& arguments) mutable {
            views.bind(arguments);
            const TeamThreads threads(arguments.team);
            const std::span scratch(arguments.scratch, static_cast<size_t>(scratch_bytes));
            call_plugin(who, [&] { run({views.inputs, views.outputs, scratch, threads}); });
          },
          scratch_bytes};
}

class PluginAdapter final : public Backend {
 public:
  PluginAdapter(std::string name, std::shared_ptr<const plugin::Backend> backend)
      : name_(std::move(name)),
        who_(text("back end \"{}\"", name_)),
        backend_(std::move(backend)) {}

  [[nodiscard]] std::string name() const override { return name_; }
  [[nodiscard]] std::string description() const override {
    return call_plugin(who_, [&] { return backend_->description(); });
  }

  [[nodiscard]] std::optional<std::string> refusal(const ir::Graph& graph,
                                                   const ir::Node& node) const override {
    if (ops::is_sized_by_data(node.op)) return "plug-ins can't size outputs by their data";
    const plugin::Node view = view_of_node(graph, node);
    return call_plugin(who_, [&] { return backend_->refusal(view); });
  }

  [[nodiscard]] std::vector<Workload> prepare(const Partition& partition) const override {
    const plugin::Partition view = view_of_partition(partition);
    std::vector<plugin::Workload> given =
        call_plugin(who_, [&] { return backend_->prepare(view); });
    WorkloadChecker checker(partition);
    for (plugin::Workload& workload : given) checker.add(workload);
    checker.check_coverage();
    std::vector<Workload> workloads;
    for (plugin::Workload& workload : given) {
      checker.check_order(workload);
      Workload& made = workloads.emplace_back();
      made = {workload.nodes, workload.inputs, workload.outputs};
      made.specialize = [who = who_, &graph = partition.graph,
                         workload = std::move(workload)](const Specialization& shapes) {
        return specialize(who, graph, workload, shapes);
      };
    }
    return workloads;
  }

 private:
  std::string name_;
  /// For messages.
  std::string who_;
  std::shared_ptr<const plugin::Backend> backend_;
};

}  // namespace

std::unique_ptr<Backend> adapt_plugin(std::string name,
                                      std::shared_ptr<const plugin::Backend> backend) {
  return std::make_unique<PluginAdapter>(std::move(name), std::move(backend));
}

}  // namespace dunnock::runtime
