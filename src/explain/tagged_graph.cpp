#include "explain/tagged_graph.hpp"

#include <algorithm>
#include <charconv>
#include <unordered_map>

#include "core/internals.hpp"
#include "core/memory.hpp"
#include "ops/rearrangement.hpp"
#include "runtime/compiled_model.hpp"
#include "runtime/loader.hpp"

namespace dunnock::explain {
namespace {

void for_each_graph(ir::Graph& graph, const std::function<void(ir::Graph&)>& change) {
  change(graph);
  for (ir::Node& node : graph.nodes) {
    for (ir::Graph& body : node.bodies) for_each_graph(body, change);
  }
}

void give_tag(ir::ValueData& value, std::string name, Notes& notes) {
  notes.push_back({std::move(name), value.info});
  value.name = std::to_string(notes.size() - 1);
}

std::vector<int> tags_of(const ir::Graph& graph, const std::vector<Value>& values) {
  std::vector<int> tags;
  for (const Value value : values) {
    if (value != Value::None) tags.push_back(tag_of(graph[value].name));
  }
  return tags;
}

/// Turns a session's events into steps and the tensors that each has written.
class EventReader {
 public:
  EventReader(const TaggedGraph& graph, const Model& model, const Visit& visit,
              std::vector<RecordedWorkload>& steps)
      : graph_(graph), visit_(visit), steps_(steps), step_of_node_(graph.nodes().size(), -1) {
    find_tags(graph.module().graph, Internals::compiled(model)->module.graph);
  }

  void read(const WorkloadEvent& event) {
    const auto [place, is_new] = places_.try_emplace(event.id, static_cast<int>(steps_.size()));
    if (is_new) {
      steps_.push_back({event.id,
                        std::string(event.name),
                        std::string(event.backend),
                        std::string(event.kernel),
                        {event.nodes.begin(), event.nodes.end()},
                        event.on_device});
    }
    for (const int node : event.nodes) step_of_node_[pending_.emplace_back(node)] = place->second;
    // A device's tensors all come with its last event.
    if (event.outputs.empty()) return;

    std::vector<const Input*> outputs;
    for (const Input& output : event.outputs) {
      const int node = graph_.origin(root_of(&output)).node;
      if (node >= 0 && step_of_node_[node] >= 0) outputs.push_back(&output);
    }
    std::ranges::stable_sort(outputs, {}, [&](const Input* output) {
      return std::pair(graph_.origin(root_of(output)).node, root_of(output));
    });
    int last = kNoTag;
    for (const Input* output : outputs) {
      if (std::exchange(last, root_of(output)) == root_of(output)) continue;
      const TensorView& tensor = output->tensor;
      visit_(step_of_node_[graph_.origin(last).node], last,
             mutable_view_of(tensor.type(), tensor.shape(),
                             const_cast<std::byte*>(tensor.bytes().data())));
    }
    for (const int node : std::exchange(pending_, {})) step_of_node_[node] = -1;
  }

 private:
  void find_tags(const ir::Graph& tagged, const ir::Graph& loaded) {
    for (size_t index = 0; index < tagged.values.size(); ++index) {
      tags_[loaded.values[index].name.data()] = tag_of(tagged.values[index].name);
    }
    for (size_t index = 0; index < tagged.nodes.size(); ++index) {
      for (size_t body = 0; body < tagged.nodes[index].bodies.size(); ++body) {
        find_tags(tagged.nodes[index].bodies[body], loaded.nodes[index].bodies[body]);
      }
    }
  }

  int root_of(const Input* tensor) const {
    return graph_.origin(tags_.at(tensor->name.data())).root;
  }

  const TaggedGraph& graph_;
  const Visit& visit_;
  std::vector<RecordedWorkload>& steps_;
  /// Names may be empty or repeated, but an event's are views of the model's own strings.
  std::unordered_map<const char*, int> tags_;
  std::unordered_map<int, int> places_;
  /// The nodes that have run since the last event with outputs, and their steps; -1 for the rest.
  std::vector<int> pending_;
  std::vector<int> step_of_node_;
};

}  // namespace

int tag_of(std::string_view name) {
  int tag = kNoTag;
  std::from_chars(name.data(), name.data() + name.size(), tag);
  return tag;
}

void tag_all(ir::Graph& graph, Notes& notes) {
  for_each_graph(graph, [&](ir::Graph& each) {
    for (ir::ValueData& value : each.values) give_tag(value, value.name, notes);
  });
}

void tag_new(ir::Graph& graph, Notes& notes) {
  std::vector<bool> taken(notes.size());
  for_each_graph(graph, [&](ir::Graph& each) {
    for (ir::ValueData& value : each.values) {
      const int tag = tag_of(value.name);
      // A constant that is copied into a subgraph brings its tag along.
      if (tag == kNoTag || taken[tag]) {
        give_tag(value, "", notes);
      } else {
        taken[tag] = true;
      }
    }
  });
}

TaggedGraph::TaggedGraph(ir::Module module, const Notes& notes)
    : module_(std::move(module)), notes_(notes), origins_(notes.size()) {
  index(module_.graph, true);
}

void TaggedGraph::index(const ir::Graph& graph, bool is_outer) {
  for (const ir::ValueData& value : graph.values) {
    const int tag = tag_of(value.name);
    origins_[tag] = {.root = tag, .is_outer = is_outer};
  }
  for (const int input : tags_of(graph, graph.inputs)) origins_[input].is_input = is_outer;
  for (const ir::Node& node : graph.nodes) {
    const NodeTags tags{node.name.empty() ? ops::name_of(node.op) : node.name,
                        tags_of(graph, node.inputs), tags_of(graph, node.outputs),
                        ir::describe(node)};
    const bool is_view = ops::is_view(node.op);
    for (const int output : tags.outputs) {
      Origin& origin = origins_[output];
      origin.node = static_cast<int>(nodes_.size());
      if (is_view || ops::is_rearrangement(node.op)) origin.moved_from = tags.inputs.front();
      if (is_view && node.as<op::Bitcast>() == nullptr) {
        origin.root = origins_[tags.inputs.front()].root;
      }
    }
    nodes_.push_back(tags);
    for (const ir::Graph& body : node.bodies) index(body, false);
  }
}

Model TaggedGraph::load(Options options, const std::vector<bool>& exposed) const {
  auto module = std::make_shared<ir::Module>(module_);
  // The runtime takes no notice of a subgraph's further outputs, but back ends write them.
  for_each_graph(module->graph, [&](ir::Graph& graph) {
    for (const ir::Node& node : graph.nodes) {
      for (const Value output : node.outputs) {
        if (exposed.empty() || !exposed[tag_of(graph[output].name)]) continue;
        graph.outputs.push_back(output);
        if (&graph == &module->graph) {
          module->outputs.push_back({graph[output].name, graph[output].info});
        }
      }
    }
    for (ir::ValueData& value : graph.values) value.name = notes_[tag_of(value.name)].name;
  });
  options.optimize = false;
  return Internals::wrap<Model>(runtime::Loader(options).compile(std::move(*module)));
}

void TaggedGraph::free_weights() {
  for_each_graph(module_.graph, [](ir::Graph& graph) {
    for (ir::ValueData& value : graph.values) value.constant.reset();
  });
}

Outcome TaggedGraph::run(const Model& model, const Trial& trial, const Visit& visit) const {
  Outcome outcome;
  EventReader reader(*this, model, visit, outcome.steps);
  Session session = model.session();
  session.observe([&](const WorkloadEvent& event) { reader.read(event); });
  session.restore(trial.variables);
  RunOptions options = trial.options;
  for (const Port& output : module_.outputs) {
    if (!trial.gives_exposed) options.outputs.push_back(output.name);
  }
  for (int run = 0; run < trial.runs; ++run) {
    outcome.outputs.push_back(session.run(trial.inputs, options));
  }
  return outcome;
}

}  // namespace dunnock::explain
