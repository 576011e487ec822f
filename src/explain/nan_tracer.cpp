#include "explain/nan_tracer.hpp"

#include "core/errors.hpp"
#include "core/types.hpp"
#include "explain/difference.hpp"
#include "runtime/loader.hpp"

namespace dunnock::explain {
namespace {

ir::Module optimized_and_tagged(ir::Module module, const Options& options, Notes& notes) {
  module = std::move(runtime::Loader(options).optimize_and_place(std::move(module))->module);
  tag_all(module.graph, notes);
  return module;
}

std::vector<bool> floats_among(const Notes& notes) {
  std::vector<bool> floats;
  for (const TensorNote& note : notes) floats.push_back(is_float(note.info.type));
  return floats;
}

/// The source of each tensor's NaN, as a run goes on.
class NanSources {
 public:
  NanSources(const TaggedGraph& graph, size_t tags) : graph_(graph), sources_(tags) {}

  /// `source` is empty if the tensor has no NaN.
  void set(int tag, const std::string& source) {
    if (first_.empty()) first_ = source;
    if (tag != kNoTag) sources_[tag] = source;
  }

  [[nodiscard]] const std::string& first() const { return first_; }

  [[nodiscard]] std::string of(int tag) const {
    while (!sources_[tag] && graph_.origin(tag).moved_from != kNoTag) {
      tag = graph_.origin(tag).moved_from;
    }
    if (sources_[tag]) return *sources_[tag];
    // What comes from a variable, or into or out of a subgraph, isn't followed.
    const TaggedGraph::Origin& origin = graph_.origin(tag);
    return origin.is_outer && origin.node < 0 ? "" : first_;
  }

 private:
  const TaggedGraph& graph_;
  std::vector<std::optional<std::string>> sources_;
  std::string first_;
};

}  // namespace

NanTracer::NanTracer(ir::Module module, const Options& options)
    : graph_(optimized_and_tagged(std::move(module), options, notes_), notes_),
      model_(graph_.load(options, floats_among(notes_))) {}

std::vector<std::string> NanTracer::sources(std::span<const Input> inputs,
                                            const Tensors& variables) const {
  const ir::Module& module = graph_.module();
  NanSources found(graph_, notes_.size());
  for (const NamedTensor& variable : variables) {
    if (extremes_of(variable.tensor).has_nan)
      found.set(kNoTag, text("variable \"{}\"", variable.name));
  }
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (!extremes_of(inputs[index].tensor).has_nan) continue;
    found.set(tag_of(module.graph[module.graph.inputs[index]].name),
              text("input \"{}\"", module.inputs[index].name));
  }
  const auto follow = [&](int, int tag, const TensorView& tensor) {
    if (!extremes_of(tensor).has_nan) return found.set(tag, "");
    const TaggedGraph::NodeTags& node = graph_.nodes()[graph_.origin(tag).node];
    for (const int input : node.inputs) {
      const std::string source = is_float(notes_[input].info.type) ? found.of(input) : "";
      if (!source.empty()) return found.set(tag, source);
    }
    found.set(tag, node.description);
  };
  graph_.run(model_, {.inputs = inputs, .variables = variables}, follow);

  std::vector<std::string> sources;
  for (const Value output : module.graph.outputs) {
    const std::string source = found.of(tag_of(module.graph[output].name));
    sources.push_back(source.empty() ? found.first() : source);
  }
  return sources;
}

}  // namespace dunnock::explain
