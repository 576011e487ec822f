#include "layers/graph.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <limits>

#include "layers/kinds.hpp"

namespace armnn::detail {
namespace {

enum class Need { Unused, Optional, Required };

struct Place {
  const char* name;
  Need need;
};

#define DUNNOCK_ARMNN_REQUIRED(Name) {"m_" #Name, Need::Required},

template <typename Descriptor>
std::vector<Place> lstm_places(const BaseDescriptor& descriptor) {
  const auto& lstm = static_cast<const Descriptor&>(descriptor);
  std::vector<Place> places{DUNNOCK_ARMNN_LSTM_TENSORS(DUNNOCK_ARMNN_REQUIRED)};
  for (Place& place : places) {
    const auto has = [&](const char* word) { return std::strstr(place.name, word) != nullptr; };
    const bool is_input_gates = has("ToInput") || has("InputGate") || has("InputLayerNorm");
    if (has("ProjectionBias")) place.need = Need::Optional;
    if ((is_input_gates && lstm.m_CifgEnabled) || (has("CellTo") && !lstm.m_PeepholeEnabled) ||
        (has("Projection") && !lstm.m_ProjectionEnabled) ||
        (has("LayerNorm") && !lstm.m_LayerNormEnabled)) {
      place.need = Need::Unused;
    }
  }
  return places;
}

/// The constants that a layer is added with.
std::vector<Place> places_of(LayerType type, const BaseDescriptor& descriptor) {
  if (const bool* has_bias = bias_flag(type, descriptor)) {
    return {{"weights", Need::Required}, {"bias", *has_bias ? Need::Required : Need::Unused}};
  }
  switch (type) {
    case LayerType::Constant: return {{"elements", Need::Required}};
    case LayerType::DetectionPostProcess: return {{"anchors", Need::Required}};
    case LayerType::BatchNormalization:
      return {{"mean", Need::Required},
              {"variance", Need::Required},
              {"beta", Need::Required},
              {"gamma", Need::Required}};
    case LayerType::Lstm:
    case LayerType::UnidirectionalSequenceLstm: return lstm_places<LstmDescriptor>(descriptor);
    case LayerType::QLstm: return lstm_places<QLstmDescriptor>(descriptor);
    case LayerType::QuantizedLstm:
      return {DUNNOCK_ARMNN_QUANTIZED_LSTM_TENSORS(DUNNOCK_ARMNN_REQUIRED)};
    default: return {};
  }
}

#undef DUNNOCK_ARMNN_REQUIRED

}  // namespace

bool is_specified(const TensorShape& shape) {
  return shape.GetDimensionality() != Dimensionality::NotSpecified &&
         shape.AreAllDimensionsSpecified();
}

LayerGuid next_guid() {
  static std::atomic<std::uint64_t> last = 0;
  return ++last;
}

std::string title_of(LayerType type, const std::string& name) {
  return GetLayerTypeAsCString(type) + (" layer \"" + name) + '"';
}

std::size_t size_in_bytes(const TensorInfo& info) {
  if (!is_specified(info.GetShape())) {
    throw InvalidArgumentException("a constant needs all its sizes");
  }
  double bytes = info.GetNumDimensions() == 0 ? 0 : GetDataTypeSize(info.GetDataType());
  for (unsigned int axis = 0; axis < info.GetNumDimensions(); ++axis)
    bytes *= info.GetShape()[axis];
  if (bytes > std::numeric_limits<std::int32_t>::max()) {
    throw InvalidArgumentException("a constant must be under 2 GiB");
  }
  return static_cast<std::size_t>(bytes);
}

Constant make_constant(const TensorInfo& info, const void* elements) {
  const std::size_t size = size_in_bytes(info);
  const std::shared_ptr<std::byte[]> bytes(new std::byte[size]());
  if (elements != nullptr) std::memcpy(bytes.get(), elements, size);
  Constant constant{info, {bytes, bytes.get()}};
  constant.info.SetConstant();
  return constant;
}

Graph::Graph(const Graph& other)
    : infers_shapes(other.infers_shapes),
      allows_expanded_dimensions(other.allows_expanded_dimensions),
      parsed(other.parsed),
      bindings_(other.bindings_) {
  for (const Layer& old : other.layers_) {
    Layer& layer = append(old.type, old.descriptor, old.name);
    layer.guid = old.guid;
    layer.constants = old.constants;
    layer.binding = old.binding;
    layer.hint = old.hint;
    for (const OutputSlot& output : old.outputs) {
      if (output.is_set) layer.outputs[output.index].SetTensorInfo(output.info);
    }
  }
  for (const Layer& old : other.layers_) {
    for (const InputSlot& input : old.inputs) {
      InputSlot& copy = layers_[old.position].inputs[input.index];
      copy.own_info = input.own_info;
      if (input.source == nullptr) continue;
      layers_[input.source->owner.position].outputs[input.source->index].Connect(copy);
    }
  }
}

Layer& Graph::append(LayerType type, std::shared_ptr<const BaseDescriptor> descriptor,
                     const std::string& name) {
  const SlotCounts counts = slot_counts(type, *descriptor);
  Layer& layer = layers_.emplace_back(*this);
  layer.position = layers_.size() - 1;
  layer.type = type;
  layer.name = name;
  layer.guid = next_guid();
  layer.descriptor = std::move(descriptor);
  for (unsigned int index = 0; index < counts.inputs; ++index)
    layer.inputs.emplace_back(layer, index);
  for (unsigned int index = 0; index < counts.outputs; ++index)
    layer.outputs.emplace_back(layer, index);
  return layer;
}

Layer& Graph::add(LayerType type, const BaseDescriptor& descriptor, const std::string& name,
                  Constants constants) {
  const auto failure = [&](const std::string& reason) {
    return InvalidArgumentException(title_of(type, name) + ": " + reason);
  };
  if (parsed) throw failure("it can't be added to a network that wasn't built from layers");
  const bool are_inputs = takes_weights_as_inputs(type);
  if (!are_inputs || !constants.empty()) {
    const std::vector<Place> places = places_of(type, descriptor);
    constants.resize(places.size());
    for (std::size_t index = 0; index < places.size(); ++index) {
      if (places[index].need == Need::Unused) constants[index].reset();
      if (places[index].need == Need::Required && !constants[index]) {
        throw failure(std::string("it needs its ") + places[index].name);
      }
    }
  }
  Layer& layer = append(type, kind_of(type).make(&descriptor), name);
  if (!are_inputs) {
    layer.constants = std::move(constants);
    return layer;
  }
  for (std::size_t index = 0; index < constants.size(); ++index) {
    if (constants[index]) add_constant(*constants[index]).Connect(layer.inputs[index + 1]);
  }
  return layer;
}

Layer& Graph::add_port(LayerType type, LayerBindingId binding, const std::string& name) {
  if (bindings_.contains({type, binding})) {
    throw InvalidArgumentException(title_of(type, name) + ": another has the binding id " +
                                   std::to_string(binding));
  }
  Layer& layer = add(type, NullDescriptor(), name);
  layer.binding = binding;
  bindings_.emplace(type, binding);
  return layer;
}

OutputSlot& Graph::add_constant(const Constant& constant) {
  OutputSlot& slot = add(LayerType::Constant, NullDescriptor(), "", {constant}).outputs[0];
  slot.SetTensorInfo(constant.info);
  return slot;
}

void Graph::take(const std::vector<BackendOptions>& options) {
  for (const auto& [group, flag] : {std::pair("ShapeInferenceMethod", &infers_shapes),
                                    std::pair("AllowExpandedDims", &allows_expanded_dimensions)}) {
    ParseOptions(options, group, [on = flag](const std::string&, const BackendOptions::Var& value) {
      *on = *on || ParseBooleanBackendOption(value, false);
    });
  }
}

std::vector<const Layer*> Graph::ports(LayerType type) const {
  std::vector<const Layer*> found;
  for (const Layer& layer : layers_) {
    if (layer.type == type) found.push_back(&layer);
  }
  return found;
}

std::vector<const Layer*> Graph::in_order() const {
  std::vector<const Layer*> order = ports(LayerType::Input);
  std::vector<std::ptrdiff_t> waits(layers_.size());
  const auto is_inner = [](const Layer& layer) {
    return layer.type != LayerType::Input && layer.type != LayerType::Output;
  };
  for (const Layer& layer : layers_) {
    for (const InputSlot& input : layer.inputs) waits[layer.position] += input.source != nullptr;
    if (waits[layer.position] == 0 && is_inner(layer)) order.push_back(&layer);
  }
  for (std::size_t next = 0; next < order.size(); ++next) {
    for (const OutputSlot& output : order[next]->outputs) {
      for (const InputSlot* reader : output.readers) {
        const Layer& layer = reader->owner;
        if (--waits[layer.position] == 0 && is_inner(layer)) order.push_back(&layer);
      }
    }
  }
  for (const Layer& layer : layers_) {
    if (waits[layer.position] > 0 && is_inner(layer)) {
      throw GraphValidationException(layer.title() + " is in a cycle of layers, or follows one");
    }
  }
  for (const Layer* output : ports(LayerType::Output)) order.push_back(output);
  return order;
}

}  // namespace armnn::detail
