// Arm NN's reader follows every list and name without a check, so even empty ones are written.

#include <bit>
#include <cstring>

#include "armnnSerializer/ISerializer.hpp"
#include "layers/file_types.hpp"
#include "layers/files.hpp"
#include "layers/kinds.hpp"

namespace armnn::detail {
namespace {

using flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;

Offset<schema::Info> write_info(FlatBufferBuilder& builder, const TensorInfo& info) {
  const TensorShape& shape = info.GetShape();
  std::vector<std::uint32_t> sizes;
  std::vector<std::uint8_t> known;
  if (shape.GetDimensionality() != Dimensionality::NotSpecified) {
    for (unsigned int axis = 0; axis < shape.GetNumDimensions(); ++axis) {
      known.push_back(shape.GetDimensionSpecificity(axis));
      sizes.push_back(known.back() != 0 ? shape[axis] : 0);
    }
  }
  if (info.HasMultipleQuantizationScales() && !info.GetQuantizationDim()) {
    throw InvalidArgumentException("a tensor has several scales, but no dimension for them");
  }
  const std::vector<float> scales = info.GetQuantizationScales();
  const bool per_axis = info.HasPerAxisQuantization();
  return schema::CreateInfoDirect(
      builder, &sizes, kFileTypes.at(static_cast<std::size_t>(info.GetDataType())).second,
      info.GetQuantizationScale(), info.GetQuantizationOffset(), per_axis ? &scales : nullptr,
      per_axis ? info.GetQuantizationDim().value() : 0,
      static_cast<schema::Dimensionality>(shape.GetDimensionality()), &known, info.IsConstant());
}

flatbuffers::uoffset_t write_constant(FlatBufferBuilder& builder,
                                      const std::optional<Constant>& constant) {
  if (!constant) return 0;
  const std::size_t width = GetDataTypeSize(constant->info.GetDataType());
  const std::size_t size = size_in_bytes(constant->info);
  std::uint8_t* room = nullptr;
  const flatbuffers::uoffset_t values =
      builder.CreateUninitializedVector(size / width, width, &room);
  std::memcpy(room, constant->bytes.get(), size);
  // The tables for the four widths differ only in their type.
  const Offset<void> elements(Fields(builder).point_to(values).finish());
  return schema::CreateData(builder, write_info(builder, constant->info),
                            static_cast<schema::Elements>(std::bit_width(width)), elements)
      .o;
}

Offset<schema::Base> write_base(FlatBufferBuilder& builder, const Layer& layer,
                                const std::string& name) {
  std::vector<Offset<schema::InputSlot>> inputs;
  for (const InputSlot& input : layer.inputs) {
    const schema::Source source(input.connected().owner.position, input.source->index);
    inputs.push_back(
        schema::CreateInputSlot(builder, input.index, &source, input.own_info.has_value(),
                                input.own_info ? write_info(builder, *input.own_info) : 0));
  }
  std::vector<Offset<schema::OutputSlot>> outputs;
  for (const OutputSlot& output : layer.outputs) {
    outputs.push_back(schema::CreateOutputSlot(
        builder, output.index, output.is_set ? write_info(builder, output.info) : 0));
  }
  return schema::CreateBaseDirect(builder, layer.position, name.c_str(), kind_of(layer.type).tag,
                                  &inputs, &outputs);
}

Offset<schema::Layer> write_layer(FlatBufferBuilder& builder, const Layer& layer,
                                  const std::string& name) {
  const Kind& kind = kind_of(layer.type);
  if (kind.stored == schema::Kind::NONE) {
    throw InvalidArgumentException(
        "it is for one of Arm NN's own back ends, and nothing here runs it");
  }
  const Offset<schema::Base> base = write_base(builder, layer, name);
  const bool is_port = layer.type == LayerType::Input || layer.type == LayerType::Output;
  Fields table(builder);
  table.point_to(is_port ? schema::CreateBinding(builder, base, layer.binding).o : base.o);
  if (kind.carry != nullptr) {
    Fields settings(builder);
    kind.carry(settings, const_cast<BaseDescriptor&>(*layer.descriptor), nullptr);
    table.point_to(settings.finish());
  }
  if (const auto order = weight_order(layer.type); !order.empty()) {
    Fields weights(builder);
    for (const std::uint8_t index : order)
      weights.point_to(write_constant(builder, layer.constants[index]));
    table.point_to(weights.finish());
  } else {
    for (const auto& constant : layer.constants) table.point_to(write_constant(builder, constant));
  }
  return schema::CreateLayer(builder, kind.stored, Offset<void>(table.finish()));
}

/// Enough for nearly any network's file, which is then never moved as it grows.
std::size_t expected_size(const Graph& graph) {
  constexpr std::size_t kLayerBytes = 512;
  std::size_t size = kLayerBytes;
  for (const Layer& layer : graph.layers()) {
    size += kLayerBytes + layer.name.size();
    for (const auto& constant : layer.constants) {
      if (!constant) continue;
      const std::size_t scales = constant->info.GetQuantizationScales().size() * sizeof(float);
      size += kLayerBytes + size_in_bytes(constant->info) + 2 * scales;
    }
  }
  constexpr std::size_t kMargin = 1 << 26;
  if (size < FLATBUFFERS_MAX_BUFFER_SIZE - kMargin) return size;
  throw InvalidArgumentException("a network of layers must be under 2 GiB, as a .armnn file must");
}

std::vector<std::int32_t> binding_ids(const Graph& graph, LayerType type) {
  std::vector<std::int32_t> ids;
  for (const Layer* layer : graph.ports(type)) ids.push_back(layer->binding);
  return ids;
}

}  // namespace

flatbuffers::DetachedBuffer write_file(const Graph& graph, const std::vector<std::string>& names,
                                       bool allows_expanded_dimensions) {
  FlatBufferBuilder builder(expected_size(graph));
  std::vector<Offset<schema::Layer>> layers;
  for (const Layer& layer : graph.layers()) {
    try {
      layers.push_back(write_layer(builder, layer, names[layer.position]));
    } catch (const InvalidArgumentException& error) {
      throw InvalidArgumentException(layer.title() + ": " + error.what());
    }
  }
  const std::vector<std::int32_t> inputs = binding_ids(graph, LayerType::Input);
  const std::vector<std::int32_t> outputs = binding_ids(graph, LayerType::Output);
  schema::FinishFileBuffer(builder,
                           schema::CreateFileDirect(builder, &layers, &inputs, &outputs,
                                                    schema::CreateVersions(builder, 1, 1, 1),
                                                    allows_expanded_dimensions));
  return builder.Release();
}

}  // namespace armnn::detail

namespace armnnSerializer {

struct ISerializer::State {
  flatbuffers::DetachedBuffer file;
};

ISerializer::ISerializer() : state_(std::make_unique<State>()) {}
ISerializer::~ISerializer() = default;
ISerializer* ISerializer::CreateRaw() { return new ISerializer; }
ISerializerPtr ISerializer::Create() { return {CreateRaw(), &Destroy}; }
void ISerializer::Destroy(ISerializer* serializer) { delete serializer; }

void ISerializer::Serialize(const armnn::INetwork& network) {
  state_->file = {};
  if (network.graph().parsed) {
    throw armnn::InvalidArgumentException(
        "only a network of layers can be serialized; load a .tflite or .onnx model as it is, or "
        "save it with 'dunnock compile'");
  }
  std::vector<std::string> names;
  for (const armnn::detail::Layer& layer : network.graph().layers()) names.push_back(layer.name);
  // The option isn't the network's alone, so the file leaves it open, as Arm NN's do.
  state_->file = armnn::detail::write_file(network.graph(), names, true);
}

bool ISerializer::SaveSerializedToStream(std::ostream& stream) {
  const flatbuffers::DetachedBuffer& file = state_->file;
  return file.size() > 0 && stream.write(reinterpret_cast<const char*>(file.data()),
                                         static_cast<std::streamsize>(file.size()));
}

}  // namespace armnnSerializer
