#pragma once

// A network's layers and their slots, which the network owns.

#include <vector>

#include "armnn/Descriptors.hpp"
#include "armnn/Optional.hpp"
#include "armnn/Tensor.hpp"

namespace armnn {

class IConnectableLayer;
class IOutputSlot;
class IStrategy;

class IInputSlot {
 public:
  /// Null if nothing is connected to it.
  virtual const IOutputSlot* GetConnection() const = 0;
  virtual IOutputSlot* GetConnection() = 0;
  virtual const IConnectableLayer& GetOwningIConnectableLayer() const = 0;
  virtual IConnectableLayer& GetOwningIConnectableLayer() = 0;
  virtual unsigned int GetSlotIndex() const = 0;

  /// Makes this layer alone see its input so, such as under another shape.
  virtual void SetTensorInfo(const TensorInfo& info) = 0;
  /// That, or else what the connected slot says.
  virtual const TensorInfo& GetTensorInfo() const = 0;
  virtual bool IsTensorInfoSet() const = 0;
  virtual bool IsTensorInfoOverridden() const = 0;

 protected:
  ~IInputSlot() = default;
};

class IOutputSlot {
 public:
  /// Gives the connection's index. Throws InvalidArgumentException if `destination` has one
  /// already, or is in another network.
  virtual int Connect(IInputSlot& destination) = 0;
  virtual void Disconnect(IInputSlot& destination) = 0;
  virtual unsigned int GetNumConnections() const = 0;
  virtual const IInputSlot* GetConnection(unsigned int index) const = 0;
  virtual IInputSlot* GetConnection(unsigned int index) = 0;

  virtual void SetTensorInfo(const TensorInfo& info) = 0;
  virtual const TensorInfo& GetTensorInfo() const = 0;
  /// In a network that was created with InferAndValidate, this first infers a shape that is
  /// lacking.
  virtual bool IsTensorInfoSet() const = 0;

  virtual unsigned int CalculateIndexOnOwner() const = 0;
  virtual LayerGuid GetOwningLayerGuid() const = 0;
  virtual const IConnectableLayer& GetOwningIConnectableLayer() const = 0;
  virtual IConnectableLayer& GetOwningIConnectableLayer() = 0;

 protected:
  ~IOutputSlot() = default;
};

class IConnectableLayer {
 public:
  virtual const char* GetName() const = 0;
  virtual LayerType GetType() const = 0;
  virtual LayerGuid GetGuid() const = 0;
  /// The descriptor that it was added with, or a NullDescriptor.
  virtual const BaseDescriptor& GetParameters() const = 0;

  virtual unsigned int GetNumInputSlots() const = 0;
  virtual unsigned int GetNumOutputSlots() const = 0;
  /// These throw std::out_of_range for a slot that the layer lacks.
  virtual const IInputSlot& GetInputSlot(unsigned int index) const = 0;
  virtual IInputSlot& GetInputSlot(unsigned int index) = 0;
  virtual const IOutputSlot& GetOutputSlot(unsigned int index) const = 0;
  virtual IOutputSlot& GetOutputSlot(unsigned int index) = 0;

  /// Takes a shape for each input slot, though a bias's may be left out. It throws as Optimize
  /// does.
  virtual std::vector<TensorShape> InferOutputShapes(
      const std::vector<TensorShape>& inputs) const = 0;
  virtual void ExecuteStrategy(IStrategy& strategy) const = 0;

  /// Dunnock places layers by the list of back ends alone, so Optimize warns of either.
  virtual void BackendSelectionHint(const Optional<BackendId>& backend) = 0;
  virtual void SetBackendId(const BackendId& backend) = 0;

 protected:
  ~IConnectableLayer() = default;
};

}  // namespace armnn
