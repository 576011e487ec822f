#include "explain/source_tensors.hpp"

#include <set>

namespace dunnock::explain {

Tensors source_tensors(const TaggedGraph& original, const TaggedGraph& optimized,
                       const Notes& notes, Recording& recording, const Options& options,
                       const Trial& trial) {
  std::set<std::string_view> named_layers;
  for (const TaggedGraph::NodeTags& node : original.nodes()) {
    for (const int tag : node.outputs) {
      if (!notes[tag].name.empty()) named_layers.insert(node.name);
    }
  }
  // What an importer adds within a layer is left out, but a built network may name no tensors.
  std::vector<bool> wanted(notes.size());
  for (const TaggedGraph::NodeTags& node : original.nodes()) {
    for (const int tag : node.outputs) {
      wanted[tag] = !notes[tag].name.empty() || !named_layers.contains(node.name);
    }
  }
  std::vector<std::optional<Tensor>> tensors(notes.size());
  const auto keep = [&](int tag, const TensorView& tensor) {
    if (wanted[tag] && !original.origin(tag).is_outer) tensors[tag].emplace(tensor);
  };
  const Outcome outcome =
      Replayer(original, optimized, recording, options, wanted)
          .run({.inputs = trial.inputs, .options = trial.options, .gives_exposed = true},
               {.follow = true, .see = keep}, [](size_t, const TensorView&, const TensorView&) {});
  const Tensors& outputs = outcome.outputs.front();
  for (auto output = outputs.begin() + std::ssize(original.module().outputs);
       output != outputs.end(); ++output) {
    tensors[tag_of(output->name)] = output->tensor;
  }

  std::vector<NamedTensor> named;
  for (const TaggedGraph::NodeTags& node : original.nodes()) {
    for (const int tag : node.outputs) {
      if (!wanted[tag] || !tensors[tag]) continue;
      named.push_back({notes[tag].name.empty() ? node.name : notes[tag].name, *tensors[tag]});
    }
  }
  return Tensors(std::move(named));
}

}  // namespace dunnock::explain
