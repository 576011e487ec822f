#include "layers/import.hpp"

#include <map>

#include "layers/files.hpp"

namespace armnn::detail {
namespace {

/// The importer infers whatever is lacking, where Arm NN has to be asked to.
void require_descriptions(const Layer& layer) {
  const bool is_source = layer.type == LayerType::Input || layer.type == LayerType::Constant;
  for (const OutputSlot& output : layer.outputs) {
    if (!output.is_set && (is_source || (!layer.graph.infers_shapes && !output.readers.empty()))) {
      throw LayerValidationException("Output slot TensorInfo not set on " + layer.title());
    }
    if (!layer.graph.infers_shapes && !is_source && !is_specified(output.info.GetShape())) {
      throw LayerValidationException(
          layer.title() + ": output slot " + std::to_string(output.index) +
          " has sizes that aren't specified, which needs ShapeInferenceMethod::InferAndValidate");
    }
  }
}

}  // namespace

std::vector<std::string> distinct_names(const Graph& graph) {
  std::map<std::string, int> uses;
  for (const Layer& layer : graph.layers()) ++uses[layer.name];
  std::vector<std::string> names;
  for (const Layer& layer : graph.layers()) {
    const bool serves = !layer.name.empty() && uses[layer.name] == 1;
    names.push_back(serves ? layer.name : layer.name + '#' + std::to_string(layer.guid));
  }
  return names;
}

dunnock::Network import_layers(const Graph& graph) {
  for (const Layer* layer : graph.in_order()) {
    for (const InputSlot& input : layer->inputs) input.connected();
    require_descriptions(*layer);
  }
  const flatbuffers::DetachedBuffer file =
      write_file(graph, distinct_names(graph), graph.allows_expanded_dimensions);
  try {
    return dunnock::Network::load(std::as_bytes(std::span(file.data(), file.size())));
  } catch (const dunnock::Error& error) {
    if (error.kind() == dunnock::ErrorKind::InvalidModel)
      throw LayerValidationException(error.what());
    throw InvalidArgumentException(error.what());
  }
}

}  // namespace armnn::detail
