// A file becomes layers that a program can visit or change. Whether they make sense is for the
// importer to say, in Optimize. Within, every fault is an InvalidArgumentException.

#include <cstring>
#include <map>

#include "armnnDeserializer/IDeserializer.hpp"
#include "layers/bindings.hpp"
#include "layers/file_types.hpp"
#include "layers/files.hpp"
#include "layers/kinds.hpp"

namespace armnn::detail {
namespace {

using FileBytes = std::shared_ptr<const std::vector<std::uint8_t>>;

void require(bool holds, const std::string& fault) {
  if (!holds) throw InvalidArgumentException(fault);
}

template <typename Value>
std::size_t length_of(const List<Value>* list) {
  return list == nullptr ? 0 : list->size();
}

/// A table's field, by its place in the schema, as a table.
template <typename Table>
const Table* field_at(const void* table, std::size_t index) {
  return table_at<flatbuffers::Table>(table).GetPointer<const Table*>(
      flatbuffers::FieldIndexToOffset(index));
}

/// From [multiplier, channels, height, width] to [1, height, width, channels * multiplier].
Constant with_channels_last(const Constant& old) {
  const TensorShape& shape = old.info.GetShape();
  require(shape.GetNumDimensions() == 4, "its weights must have four dimensions");
  const std::size_t width = GetDataTypeSize(old.info.GetDataType());
  const std::size_t area = std::size_t{shape[2]} * shape[3];
  const unsigned int outputs = shape[0] * shape[1];
  TensorInfo info = old.info;
  info.SetShape({1, shape[2], shape[3], outputs});
  if (info.GetQuantizationDim()) info.SetQuantizationDim(3);
  Constant moved = make_constant(info, nullptr);
  auto* to = const_cast<std::byte*>(moved.bytes.get());
  for (std::size_t index = 0; index < size_in_bytes(info) / width; ++index) {
    const std::size_t output = index % outputs;
    const std::size_t plane = output % shape[0] * shape[1] + output / shape[0];
    std::memcpy(to + index * width, old.bytes.get() + (plane * area + index / outputs) * width,
                width);
  }
  return moved;
}

/// Layers may share their weights, which the first to read them moves for all.
void move_channels_last(const InputSlot& weights) {
  OutputSlot& source = *weights.source;
  const auto takes_weights = [](const InputSlot* slot) {
    return slot->owner.type == LayerType::DepthwiseConvolution2d && slot->index == 1 &&
           !slot->own_info;
  };
  if (source.readers[0] != &weights && takes_weights(source.readers[0])) return;
  require(source.owner.type == LayerType::Constant &&
              std::ranges::all_of(source.readers, takes_weights),
          "weights in the layout from before 21.08 must be a constant that serves nothing else");
  source.owner.constants[0] = with_channels_last(*source.owner.constants[0]);
  source.SetTensorInfo(source.owner.constants[0]->info);
}

class Reader {
 public:
  Reader(const FileBytes& bytes, Graph& graph)
      : bytes_(bytes),
        file_(*schema::GetFile(bytes->data())),
        versions_(table_at<schema::Versions>(file_.versions())),
        allowance_(4 * bytes->size()),
        graph_(graph) {}

  void read() {
    require(file_.layers() != nullptr, "it has no layers");
    if (std::max({versions_.lists_binding_ids(), versions_.depthwise_channels_last(),
                  versions_.weights_are_inputs()}) > 1) {
      throw ParseException(
          "the .armnn file's feature versions are later than those of Arm NN 25.02");
    }
    graph_.allows_expanded_dimensions = file_.allows_expanded_dimensions();
    std::vector<const schema::Layer*> inputs;
    std::vector<const schema::Layer*> outputs;
    for (std::size_t index = 0; index < file_.layers()->size(); ++index) {
      const schema::Layer* layer = file_.layers()->Get(index);
      if (layer->kind_type() == schema::Kind::Input) {
        inputs.push_back(layer);
      } else if (layer->kind_type() == schema::Kind::Output) {
        outputs.push_back(layer);
      } else {
        add(*layer);
      }
    }
    add_ports(inputs, file_.inputs());
    add_ports(outputs, file_.outputs());
    for (const auto& [index, added] : added_) connect(*added.base, *added.layer);
    if (versions_.depthwise_channels_last() != 0) return;
    for (const Layer& layer : graph_.layers()) {
      if (layer.type != LayerType::DepthwiseConvolution2d) continue;
      within(layer.type, layer.name, [&] { move_channels_last(layer.inputs[1]); });
    }
  }

 private:
  struct Added {
    const schema::Base* base;
    Layer* layer;
  };

  static const schema::Binding& binding_of(const schema::Layer& layer) {
    return table_at<schema::Binding>(field_at<schema::Binding>(layer.kind(), 0));
  }

  TensorInfo read_info(const schema::Info& stored) {
    const auto* type =
        std::ranges::find(kFileTypes, stored.type(), &std::pair<DataType, schema::Type>::second);
    require(type != kFileTypes.end(), "a tensor's type is unknown");
    TensorInfo info(read_shape(stored), type->first, stored.scale(), stored.zero_point(),
                    stored.is_constant());
    if (length_of(stored.scales()) > 0) {
      info.SetQuantizationScales(allowance_.copy(stored.scales()));
      info.SetQuantizationDim(stored.axis());
    }
    return info;
  }

  static TensorShape read_shape(const schema::Info& stored) {
    require(stored.dimensionality() <= schema::Dimensionality::MAX,
            "a tensor's dimensionality is unknown");
    const auto dimensionality = static_cast<Dimensionality>(stored.dimensionality());
    if (dimensionality != Dimensionality::Specified) return TensorShape(dimensionality);
    const std::size_t rank = length_of(stored.dimensions());
    const std::size_t flags = length_of(stored.known());
    require(flags == 0 || flags == rank, "a tensor hasn't a flag for each dimension");
    if (rank == 0) return {};
    TensorShape shape(rank, false);
    for (std::size_t axis = 0; axis < rank; ++axis) {
      if (flags == 0 || stored.known()->Get(axis) != 0)
        shape.SetDimensionSize(axis, stored.dimensions()->Get(axis));
    }
    return shape;
  }

  std::optional<Constant> read_constant(const schema::Data* stored) {
    if (stored == nullptr) return std::nullopt;
    require(stored->info() != nullptr && stored->elements_type() != schema::Elements::NONE &&
                stored->elements_type() <= schema::Elements::MAX,
            "a constant has no description, or no elements");
    TensorInfo info = read_info(*stored->info());
    info.SetConstant();
    const auto* values = field_at<List<std::uint8_t>>(stored->elements(), 0);
    const std::size_t size = length_of(values) << (static_cast<int>(stored->elements_type()) - 1);
    require(size == size_in_bytes(info), "a constant has " + std::to_string(size) +
                                             " bytes, but its shape needs " +
                                             std::to_string(size_in_bytes(info)));
    allowance_.spend(size);
    const void* elements = size == 0 ? bytes_->data() : values->Data();
    return Constant{info, {bytes_, static_cast<const std::byte*>(elements)}};
  }

  /// Reads only those fields that the schema gives the layer, as no others are verified.
  Constants read_constants(const Kind& kind, const void* table) {
    const std::size_t first = kind.carry == nullptr ? 1 : 2;
    if (const auto order = weight_order(kind.type); !order.empty()) {
      Constants constants(order.size());
      for (std::size_t field = 0; field < order.size(); ++field) {
        constants[order[field]] = read_constant(
            field_at<schema::Data>(field_at<flatbuffers::Table>(table, first), field));
      }
      return constants;
    }
    Constants constants(constant_count(kind.type));
    for (std::size_t index = 0; index < constants.size(); ++index) {
      constants[index] = read_constant(field_at<schema::Data>(table, first + index));
    }
    return constants;
  }

  std::size_t constant_count(LayerType type) const {
    switch (type) {
      case LayerType::Constant:
      case LayerType::DetectionPostProcess: return 1;
      case LayerType::TransposeConvolution2d: return 2;
      case LayerType::BatchNormalization: return 4;
      case LayerType::Convolution2d:
      case LayerType::DepthwiseConvolution2d:
      case LayerType::FullyConnected: return versions_.weights_are_inputs() == 0 ? 2 : 0;
      default: return 0;
    }
  }

  void add(const schema::Layer& stored) {
    const Kind* kind = kind_of(stored.kind_type());
    require(kind != nullptr, "a layer is of the unknown kind " +
                                 std::to_string(static_cast<int>(stored.kind_type())));
    const bool is_port = kind->type == LayerType::Input || kind->type == LayerType::Output;
    const schema::Base* base =
        is_port ? binding_of(stored).base() : field_at<schema::Base>(stored.kind(), 0);
    require(base != nullptr, "a layer is empty");
    const std::string name = flatbuffers::GetString(base->name());
    allowance_.spend(name.size());
    const std::shared_ptr<BaseDescriptor> descriptor = kind->make(nullptr);
    Constants constants;
    within(kind->type, name, [&] {
      Fields fields(allowance_);
      if (kind->carry != nullptr)
        kind->carry(fields, *descriptor, field_at<flatbuffers::Table>(stored.kind(), 1));
      constants = read_constants(*kind, stored.kind());
      SlotCounts counts = slot_counts(kind->type, *descriptor);
      if (takes_weights_as_inputs(kind->type) && !constants.empty()) counts.inputs = 1;
      // Arm NN doesn't read the side on which a layer has no slots, and some files list one there.
      require((counts.inputs == 0 || length_of(base->inputs()) == counts.inputs) &&
                  (counts.outputs == 0 || length_of(base->outputs()) == counts.outputs),
              "it must have " + std::to_string(counts.inputs) + " input slots and " +
                  std::to_string(counts.outputs) + " output slots");
      require(!added_.contains(base->index()), "another layer has its index");
    });
    Layer& layer = is_port ? graph_.add_port(kind->type, binding_of(stored).id(), name)
                           : graph_.add(kind->type, *descriptor, name, std::move(constants));
    added_[base->index()] = {base, &layer};
    within(layer.type, name, [&] {
      for (std::size_t at = 0; at < layer.outputs.size(); ++at) {
        const schema::OutputSlot& slot = *base->outputs()->Get(at);
        require(slot.index() < layer.outputs.size() && !layer.outputs[slot.index()].is_set,
                "an output slot has a wrong index");
        if (slot.info() != nullptr)
          layer.outputs[slot.index()].SetTensorInfo(read_info(*slot.info()));
      }
    });
  }

  /// Adds those of the layers that the file lists, in the list's order.
  void add_ports(const std::vector<const schema::Layer*>& layers,
                 const List<std::int32_t>* listed) {
    std::map<std::int64_t, const schema::Layer*> by_id;
    for (const schema::Layer* layer : layers) {
      const schema::Binding& binding = binding_of(*layer);
      const std::int64_t index = table_at<schema::Base>(binding.base()).index();
      require(
          by_id.emplace(versions_.lists_binding_ids() != 0 ? binding.id() : index, layer).second,
          "two inputs, or two outputs, have the same id");
    }
    for (const std::int32_t id : allowance_.copy(listed)) {
      require(by_id.contains(id), "no layer is the input or output " + std::to_string(id));
      add(*by_id[id]);
    }
  }

  void connect(const schema::Base& base, Layer& layer) {
    if (layer.inputs.empty()) return;
    for (std::size_t at = 0; at < length_of(base.inputs()); ++at) {
      const schema::InputSlot& slot = *base.inputs()->Get(at);
      const auto from =
          slot.source() == nullptr ? added_.end() : added_.find(slot.source()->layer());
      within(layer.type, layer.name, [&] {
        require(slot.index() < layer.inputs.size(), "an input slot has a wrong index");
        require(from != added_.end() && slot.source()->slot() < from->second.layer->outputs.size(),
                "an input slot is connected to nothing that the file has");
        if (!slot.has_own_info()) return;
        require(slot.info() != nullptr, "an input slot lacks its own description");
        layer.inputs[slot.index()].own_info = read_info(*slot.info());
      });
      from->second.layer->outputs[slot.source()->slot()].Connect(layer.inputs[slot.index()]);
    }
  }

  /// Adds the layer's name to a fault.
  static void within(LayerType type, const std::string& name, const std::function<void()>& step) {
    try {
      step();
    } catch (const InvalidArgumentException& error) {
      throw InvalidArgumentException(title_of(type, name) + ": " + error.what());
    }
  }

  const FileBytes& bytes_;
  const schema::File& file_;
  const schema::Versions& versions_;
  Allowance allowance_;
  Graph& graph_;
  /// By the index that the file gives each.
  std::map<std::uint32_t, Added> added_;
};

}  // namespace

void read_file(const FileBytes& file, Graph& graph) {
  try {
    require(file->size() < FLATBUFFERS_MAX_BUFFER_SIZE, "it is over 2 GiB");
    // Arm NN writes no identifier. A table takes four bytes at the least.
    constexpr int kDepth = 64;
    flatbuffers::Verifier verifier(file->data(), file->size(), kDepth, file->size() / 4);
    require(verifier.VerifyBuffer<schema::File>(nullptr), "its tables aren't those of the format");
    Reader(file, graph).read();
  } catch (const InvalidArgumentException& error) {
    throw ParseException(std::string("the .armnn file is damaged: ") + error.what());
  }
}

}  // namespace armnn::detail

namespace armnnDeserializer {

struct IDeserializer::State {
  armnn::INetworkPtr read(std::vector<std::uint8_t> bytes) {
    bindings = {};
    if (bytes.empty()) throw armnn::InvalidArgumentException("the .armnn file has no bytes");
    armnn::INetworkPtr network = armnn::INetwork::Create();
    armnn::detail::read_file(std::make_shared<const std::vector<std::uint8_t>>(std::move(bytes)),
                             network->graph());
    bindings = armnn::detail::Bindings(network->graph());
    return network;
  }

  BindingPointInfo find(armnn::LayerType side, const std::string& name) const {
    const auto& [id, info] = bindings.find<armnn::ParseException>(side, name);
    return {id, info};
  }

  armnn::detail::Bindings bindings;
};

IDeserializer::IDeserializer() : state_(std::make_unique<State>()) {}
IDeserializer::~IDeserializer() = default;
IDeserializer* IDeserializer::CreateRaw() { return new IDeserializer; }
IDeserializerPtr IDeserializer::Create() { return {CreateRaw(), &Destroy}; }
void IDeserializer::Destroy(IDeserializer* deserializer) { delete deserializer; }

armnn::INetworkPtr IDeserializer::CreateNetworkFromBinary(const std::vector<std::uint8_t>& bytes) {
  return state_->read(bytes);
}

armnn::INetworkPtr IDeserializer::CreateNetworkFromBinary(std::istream& stream) {
  if (!stream) throw armnn::ParseException("the stream of the .armnn file can't be read");
  constexpr std::size_t kStep = 1 << 16;
  std::vector<std::uint8_t> bytes;
  // A file's buffer says how much is left, so that a large one is never moved as it grows.
  bytes.reserve(
      std::clamp<std::streamsize>(stream.rdbuf()->in_avail(), 0, FLATBUFFERS_MAX_BUFFER_SIZE) +
      kStep);
  while (stream && bytes.size() < FLATBUFFERS_MAX_BUFFER_SIZE) {
    const std::size_t size = bytes.size();
    bytes.resize(size + kStep);
    stream.read(reinterpret_cast<char*>(&bytes[size]), kStep);
    bytes.resize(size + stream.gcount());
  }
  return state_->read(std::move(bytes));
}

BindingPointInfo IDeserializer::GetNetworkInputBindingInfo(unsigned int,
                                                           const std::string& name) const {
  return state_->find(armnn::LayerType::Input, name);
}

BindingPointInfo IDeserializer::GetNetworkOutputBindingInfo(unsigned int,
                                                            const std::string& name) const {
  return state_->find(armnn::LayerType::Output, name);
}

}  // namespace armnnDeserializer
