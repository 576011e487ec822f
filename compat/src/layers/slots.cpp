// A layer and its slots, as a program sees them.

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "layers/graph.hpp"

namespace armnn::detail {
namespace {

template <typename Slot>
const Slot& slot_at(const Layer& layer, const std::vector<Slot>& slots, unsigned int index,
                    const char* side) {
  if (index < slots.size()) return slots[index];
  throw std::out_of_range(layer.title() + " has " + std::to_string(slots.size()) + ' ' + side +
                          " slots, and so no slot " + std::to_string(index));
}

bool lacks_shape(const OutputSlot& slot) {
  return !slot.is_set || !is_specified(slot.info.GetShape());
}

/// Fills in the shapes that `last` and the layers before it lack.
void infer_up_to(const Layer& last) {
  std::vector<const Layer*> order = last.graph.in_order();
  std::vector<bool> is_needed(order.size());
  is_needed[last.position] = true;
  for (auto layer = order.rbegin(); layer != order.rend(); ++layer) {
    if (!is_needed[(*layer)->position]) continue;
    for (const InputSlot& input : (*layer)->inputs) {
      if (lacks_shape(input.connected())) is_needed[input.source->owner.position] = true;
    }
  }
  for (const Layer* layer : order) {
    if (!is_needed[layer->position] || layer->type == LayerType::Input) continue;
    std::vector<TensorShape> shapes;
    shapes.reserve(layer->inputs.size());
    for (const InputSlot& input : layer->inputs) shapes.push_back(input.GetTensorInfo().GetShape());
    shapes = layer->InferOutputShapes(shapes);
    for (OutputSlot& output : last.graph.layers()[layer->position].outputs) {
      if (lacks_shape(output)) output.info.SetShape(shapes[output.index]);
      output.is_set = true;
    }
  }
}

}  // namespace

const IOutputSlot* InputSlot::GetConnection() const { return source; }
IOutputSlot* InputSlot::GetConnection() { return source; }
const IConnectableLayer& InputSlot::GetOwningIConnectableLayer() const { return owner; }
IConnectableLayer& InputSlot::GetOwningIConnectableLayer() { return owner; }

const TensorInfo& InputSlot::GetTensorInfo() const {
  return own_info ? *own_info : connected().info;
}

bool InputSlot::IsTensorInfoSet() const {
  return own_info || (source != nullptr && source->IsTensorInfoSet());
}

const OutputSlot& InputSlot::connected() const {
  if (source != nullptr) return *source;
  throw LayerValidationException(owner.title() + ": nothing is connected to input slot " +
                                 std::to_string(index));
}

int OutputSlot::Connect(IInputSlot& destination) {
  auto& reader = static_cast<InputSlot&>(destination);
  const bool is_elsewhere = &reader.owner.graph != &owner.graph;
  if (is_elsewhere || reader.source != nullptr) {
    throw InvalidArgumentException(
        reader.owner.title() + ": input slot " + std::to_string(reader.index) +
        (is_elsewhere ? " is in another network" : " is connected already"));
  }
  readers.push_back(&reader);
  reader.source = this;
  return static_cast<int>(readers.size()) - 1;
}

void OutputSlot::Disconnect(IInputSlot& destination) {
  auto& reader = static_cast<InputSlot&>(destination);
  if (std::erase(readers, &reader) > 0) reader.source = nullptr;
}

const IInputSlot* OutputSlot::GetConnection(unsigned int connection) const {
  if (connection < readers.size()) return readers[connection];
  throw InvalidArgumentException(owner.title() + ": output slot " + std::to_string(index) +
                                 " has no connection " + std::to_string(connection));
}
IInputSlot* OutputSlot::GetConnection(unsigned int connection) {
  return const_cast<IInputSlot*>(std::as_const(*this).GetConnection(connection));
}

void OutputSlot::SetTensorInfo(const TensorInfo& given) {
  info = given;
  is_set = true;
}

bool OutputSlot::IsTensorInfoSet() const {
  if (owner.graph.infers_shapes && lacks_shape(*this)) infer_up_to(owner);
  return is_set;
}

LayerGuid OutputSlot::GetOwningLayerGuid() const { return owner.guid; }
const IConnectableLayer& OutputSlot::GetOwningIConnectableLayer() const { return owner; }
IConnectableLayer& OutputSlot::GetOwningIConnectableLayer() { return owner; }

const IInputSlot& Layer::GetInputSlot(unsigned int index) const {
  return slot_at(*this, inputs, index, "input");
}
IInputSlot& Layer::GetInputSlot(unsigned int index) {
  return const_cast<InputSlot&>(slot_at(*this, inputs, index, "input"));
}
const IOutputSlot& Layer::GetOutputSlot(unsigned int index) const {
  return slot_at(*this, outputs, index, "output");
}
IOutputSlot& Layer::GetOutputSlot(unsigned int index) {
  return const_cast<OutputSlot&>(slot_at(*this, outputs, index, "output"));
}

void Layer::ExecuteStrategy(IStrategy& strategy) const {
  std::vector<ConstTensor> tensors;
  for (const std::optional<Constant>& constant : constants) {
    if (constant) tensors.emplace_back(constant->info, constant->bytes.get());
  }
  strategy.ExecuteStrategy(this, *descriptor, tensors, name.c_str(), binding);
}

std::string Layer::title() const {
  return title_of(type, name.empty() ? '#' + std::to_string(guid) : name);
}

}  // namespace armnn::detail
