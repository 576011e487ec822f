// Questions about one layer, which the importer answers for a network of that layer alone.

#include "armnn/BackendHelper.hpp"
#include "armnn/BackendRegistry.hpp"
#include "armnn/detail/backends.hpp"
#include "layers/import.hpp"
#include "layers/kinds.hpp"
#include "layers/ports.hpp"

namespace armnn {
namespace detail {
namespace {

void feed(InputSlot& slot, const TensorInfo& info) {
  const auto id = static_cast<LayerBindingId>(slot.index);
  OutputSlot& source = slot.owner.graph.add_port(LayerType::Input, id, "").outputs[0];
  source.SetTensorInfo(info);
  source.Connect(slot);
}

void expose(OutputSlot& slot) {
  const auto id = static_cast<LayerBindingId>(slot.index);
  slot.Connect(slot.owner.graph.add_port(LayerType::Output, id, "").inputs[0]);
}

/// A type that suits an input which hasn't been given one.
DataType usual_type(const Layer& layer, unsigned int input) {
  switch (layer.type) {
    case LayerType::Gather:
    case LayerType::GatherNd:
    case LayerType::ReverseV2:
    case LayerType::ScatterNd: return input == 1 ? DataType::Signed32 : DataType::Float32;
    case LayerType::Fill: return DataType::Signed32;
    case LayerType::LogicalBinary: return DataType::Boolean;
    case LayerType::Dequantize: return DataType::QAsymmU8;
    default: return DataType::Float32;
  }
}

std::string why_refused(const dunnock::Network& network, const BackendId& backend) {
  for (const dunnock::NodeInfo& node : network.place({.backends = {backend}, .threads = 1})) {
    if (node.backend.empty()) return node.reason;
  }
  return "";
}

}  // namespace

std::vector<TensorShape> Layer::InferOutputShapes(const std::vector<TensorShape>& shapes) const {
  if (type == LayerType::Input) return shapes;
  if (type == LayerType::Constant) return {constants[0]->info.GetShape()};
  Graph probe;
  probe.infers_shapes = true;
  const std::shared_ptr<BaseDescriptor> settings = kind_of(type).make(descriptor.get());
  if (takes_weights_as_inputs(type) && shapes.size() == 2) {
    *const_cast<bool*>(bias_flag(type, *settings)) = false;
  }
  Layer& copy = probe.add(type, *settings, name, constants);
  if (shapes.size() < copy.inputs.size()) {
    throw InvalidArgumentException(title() + " needs " + std::to_string(copy.inputs.size()) +
                                   " shapes, but is given " + std::to_string(shapes.size()));
  }
  for (InputSlot& slot : copy.inputs) {
    const InputSlot& own = inputs[slot.index];
    const bool is_set = own.own_info || (own.source != nullptr && own.source->is_set);
    TensorInfo info = is_set ? own.GetTensorInfo() : TensorInfo({}, usual_type(*this, slot.index));
    info.SetShape(shapes[slot.index]);
    const Layer* source = own.source == nullptr ? nullptr : &own.source->owner;
    if (source != nullptr && source->type == LayerType::Constant &&
        source->constants[0]->info.GetShape() == info.GetShape()) {
      probe.add_constant(*source->constants[0]).Connect(slot);
    } else {
      feed(slot, info);
    }
  }
  for (OutputSlot& slot : copy.outputs) {
    const OutputSlot& own = outputs[slot.index];
    if (own.is_set) {
      slot.SetTensorInfo(own.info);
      slot.info.SetShape(TensorShape(Dimensionality::NotSpecified));
    }
    expose(slot);
  }
  const dunnock::Network network = import_layers(probe);
  std::vector<TensorShape> inferred;
  for (const dunnock::Port& port : network.outputs()) {
    if (!port.info.shape.is_static()) {
      const std::string reason = why_refused(network, Compute::CpuRef);
      if (!reason.empty()) throw InvalidArgumentException(title() + ": " + reason);
    }
    inferred.push_back(shape_of(port.info.shape));
  }
  return inferred;
}

}  // namespace detail

bool LayerSupportHandle::IsBackendRegistered() const {
  return BackendRegistryInstance().IsBackendRegistered(backend_);
}

LayerSupportHandle::Infos LayerSupportHandle::pointers(
    const std::vector<std::reference_wrapper<TensorInfo>>& infos) {
  Infos all;
  for (const TensorInfo& info : infos) all.push_back(&info);
  return all;
}

bool LayerSupportHandle::supports(LayerType type, const BaseDescriptor& descriptor,
                                  const Infos& inputs, const Infos& outputs, Reason reason,
                                  const Infos& constants) const {
  const auto refusal = [&]() -> std::string {
    if (!IsBackendRegistered()) return "the back end " + backend_.Get() + " isn't available";
    detail::Graph probe;
    probe.infers_shapes = true;
    Infos fed = inputs;
    detail::Constants zeros;
    if (detail::takes_weights_as_inputs(type)) {
      fed.push_back(constants[0]);
      if (*detail::bias_flag(type, descriptor)) fed.push_back(constants[1]);
    } else {
      zeros.resize(constants.size());
      for (std::size_t index = 0; index < zeros.size(); ++index) {
        if (constants[index] != nullptr)
          zeros[index] = detail::make_constant(*constants[index], nullptr);
      }
    }
    detail::Layer& layer = probe.add(type, descriptor, GetLayerTypeAsCString(type), zeros);
    if (fed.size() != layer.inputs.size() || outputs.size() != layer.outputs.size() ||
        std::ranges::count(fed, nullptr) + std::ranges::count(outputs, nullptr) > 0) {
      return layer.title() + " needs " + std::to_string(layer.inputs.size()) + " inputs and " +
             std::to_string(layer.outputs.size()) + " outputs";
    }
    for (detail::InputSlot& slot : layer.inputs) {
      const TensorInfo& info = *fed[slot.index];
      // Programs mark every input as constant, so the mark counts only on weights.
      if (slot.index >= inputs.size() && info.IsConstant()) {
        probe.add_constant(detail::make_constant(info, nullptr)).Connect(slot);
      } else {
        detail::feed(slot, info);
      }
    }
    for (detail::OutputSlot& slot : layer.outputs) {
      slot.SetTensorInfo(*outputs[slot.index]);
      detail::expose(slot);
    }
    return detail::why_refused(detail::import_layers(probe), backend_);
  };
  std::string why;
  try {
    why = refusal();
  } catch (const Exception& error) {
    why = error.what();
  } catch (const dunnock::Error& error) {
    why = error.what();
  }
  if (reason && !why.empty()) reason.value() = why;
  return why.empty();
}

Optional<const BackendOptions::BackendOption> GetCapability(const std::string& name,
                                                            const BackendCapabilities& among) {
  for (std::size_t index = 0; index < among.GetOptionCount(); ++index) {
    if (among.GetOption(index).GetName() == name) return among.GetOption(index);
  }
  return EmptyOptional();
}

Optional<const BackendOptions::BackendOption> GetCapability(const std::string& name,
                                                            const BackendId& among) {
  if (!BackendRegistryInstance().IsBackendRegistered(among)) return EmptyOptional();
  return GetCapability(name, BackendCapabilities(among, {{"NonConstWeights", true},
                                                         {"AsyncExecution", true},
                                                         {"ConstantTensorsAsInputs", true},
                                                         {"PreImportIOTensors", true},
                                                         {"HasFp16", true},
                                                         {"ProtectedContentAllocation", false},
                                                         {"ExternallyManagedMemory", false},
                                                         {"MultiAxisPacking", false},
                                                         {"SingleAxisPacking", true},
                                                         {"AllOrNothing", false}}));
}

}  // namespace armnn
