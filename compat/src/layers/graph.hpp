#pragma once

// What an INetwork holds: layers, as a .armnn file has them, with slots that a program can connect.

#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "armnn/INetwork.hpp"
#include "dunnock/network.hpp"

namespace armnn::detail {

/// A tensor that a layer holds. Copies share its elements.
struct Constant {
  TensorInfo info{};
  std::shared_ptr<const std::byte> bytes{};
};
/// Each has its place, as in the layer's Add function, and may be absent.
using Constants = std::vector<std::optional<Constant>>;

/// Throws InvalidArgumentException unless the shape is known, and the size fits in a file.
std::size_t size_in_bytes(const TensorInfo& info);
/// A copy of `elements`, or zeros if that is null.
Constant make_constant(const TensorInfo& info, const void* elements);

bool is_specified(const TensorShape& shape);
LayerGuid next_guid();
/// Such as `Reshape layer "flatten"`.
std::string title_of(LayerType type, const std::string& name);

struct Layer;
struct OutputSlot;

struct InputSlot final : IInputSlot {
  InputSlot(Layer& layer, unsigned int position) : owner(layer), index(position) {}

  const IOutputSlot* GetConnection() const override;
  IOutputSlot* GetConnection() override;
  const IConnectableLayer& GetOwningIConnectableLayer() const override;
  IConnectableLayer& GetOwningIConnectableLayer() override;
  unsigned int GetSlotIndex() const override { return index; }
  void SetTensorInfo(const TensorInfo& info) override { own_info = info; }
  const TensorInfo& GetTensorInfo() const override;
  bool IsTensorInfoSet() const override;
  bool IsTensorInfoOverridden() const override { return own_info.has_value(); }

  /// Throws LayerValidationException if nothing is connected.
  const OutputSlot& connected() const;

  Layer& owner;
  unsigned int index;
  OutputSlot* source = nullptr;
  std::optional<TensorInfo> own_info;
};

struct OutputSlot final : IOutputSlot {
  OutputSlot(Layer& layer, unsigned int position) : owner(layer), index(position) {}

  int Connect(IInputSlot& destination) override;
  void Disconnect(IInputSlot& destination) override;
  unsigned int GetNumConnections() const override { return readers.size(); }
  const IInputSlot* GetConnection(unsigned int connection) const override;
  IInputSlot* GetConnection(unsigned int connection) override;
  void SetTensorInfo(const TensorInfo& given) override;
  const TensorInfo& GetTensorInfo() const override { return info; }
  bool IsTensorInfoSet() const override;
  unsigned int CalculateIndexOnOwner() const override { return index; }
  LayerGuid GetOwningLayerGuid() const override;
  const IConnectableLayer& GetOwningIConnectableLayer() const override;
  IConnectableLayer& GetOwningIConnectableLayer() override;

  Layer& owner;
  unsigned int index;
  std::vector<InputSlot*> readers;
  TensorInfo info;
  bool is_set = false;
};

struct Layer final : IConnectableLayer {
  explicit Layer(Graph& network) : graph(network) {}
  Layer(const Layer&) = delete;

  const char* GetName() const override { return name.c_str(); }
  LayerType GetType() const override { return type; }
  LayerGuid GetGuid() const override { return guid; }
  const BaseDescriptor& GetParameters() const override { return *descriptor; }
  unsigned int GetNumInputSlots() const override { return inputs.size(); }
  unsigned int GetNumOutputSlots() const override { return outputs.size(); }
  const IInputSlot& GetInputSlot(unsigned int index) const override;
  IInputSlot& GetInputSlot(unsigned int index) override;
  const IOutputSlot& GetOutputSlot(unsigned int index) const override;
  IOutputSlot& GetOutputSlot(unsigned int index) override;
  /// In probes.cpp.
  std::vector<TensorShape> InferOutputShapes(const std::vector<TensorShape>& shapes) const override;
  void ExecuteStrategy(IStrategy& strategy) const override;
  void BackendSelectionHint(const Optional<BackendId>& backend) override { hint = backend; }
  void SetBackendId(const BackendId& backend) override { hint = backend; }

  /// With its guid, if it has no name.
  std::string title() const;

  Graph& graph;
  /// Among the graph's layers.
  std::size_t position = 0;
  LayerType type{};
  std::string name;
  LayerGuid guid;
  std::shared_ptr<const BaseDescriptor> descriptor;
  Constants constants;
  LayerBindingId binding = 0;
  Optional<BackendId> hint;
  std::vector<InputSlot> inputs;
  std::vector<OutputSlot> outputs;
};

/// Failures here are InvalidArgumentException, unless another is named.
class Graph {
 public:
  Graph() = default;
  /// The copy's layers have the same guids, and share their constants.
  Graph(const Graph& other);

  /// Of the constants, it keeps those that the descriptor calls for. Those of a layer that takes
  /// its weights as inputs become Constant layers.
  Layer& add(LayerType type, const BaseDescriptor& descriptor, const std::string& name,
             Constants constants = {});
  /// An Input or an Output layer.
  Layer& add_port(LayerType type, LayerBindingId binding, const std::string& name);
  OutputSlot& add_constant(const Constant& constant);

  const std::deque<Layer>& layers() const { return layers_; }
  std::deque<Layer>& layers() { return layers_; }
  /// Its Input or its Output layers, as they were added.
  std::vector<const Layer*> ports(LayerType type) const;
  /// As IStrategy says. Throws GraphValidationException for a cycle.
  std::vector<const Layer*> in_order() const;

  /// Turns on whichever of the next two the options ask for.
  void take(const std::vector<BackendOptions>& options);

  bool infers_shapes = false;
  bool allows_expanded_dimensions = false;
  /// What a parser read, for which the layers only stand.
  std::optional<dunnock::Network> parsed;

 private:
  Layer& append(LayerType type, std::shared_ptr<const BaseDescriptor> descriptor,
                const std::string& name);

  std::deque<Layer> layers_;
  std::set<std::pair<LayerType, LayerBindingId>> bindings_;
};

}  // namespace armnn::detail
