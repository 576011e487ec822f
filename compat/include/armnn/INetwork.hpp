#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "armnn/Descriptors.hpp"
#include "armnn/IConnectableLayer.hpp"
#include "armnn/IProfiler.hpp"
#include "armnn/IStrategy.hpp"
#include "armnn/Logging.hpp"
#include "armnn/LstmParams.hpp"
#include "armnn/MemorySources.hpp"
#include "armnn/OptimizerOptions.hpp"
#include "armnn/TypesUtils.hpp"
#include "armnn/Utils.hpp"
#include "armnn/utility/Assert.hpp"
#include "armnn/utility/IgnoreUnused.hpp"

namespace dunnock {
class Network;
}

namespace armnn {

namespace detail {
class Graph;
struct Optimized;
}  // namespace detail

class INetwork;
class IOptimizedNetwork;
using INetworkPtr = std::unique_ptr<INetwork, void (*)(INetwork*)>;
using IOptimizedNetworkPtr = std::unique_ptr<IOptimizedNetwork, void (*)(IOptimizedNetwork*)>;
using CompiledBlobDeleter = std::function<void(const void*)>;
using CompiledBlobPtr = std::unique_ptr<void, CompiledBlobDeleter>;

/// Layers and their connections. It copies the descriptors and the constants that it is given.
class INetwork {
 public:
  static INetwork* CreateRaw(const NetworkOptions& options = {});
  static INetworkPtr Create(const NetworkOptions& options = {});
  /// Not in Arm NN: the way in for a dunnock::Network. Binding ids count its inputs, and its
  /// outputs, from 0. Like a parser's network, it shows one StandIn layer between them, and takes
  /// no more layers.
  static INetworkPtr FromDunnock(const dunnock::Network& network);
  static void Destroy(INetwork* network);

  /// Logs each layer.
  Status PrintGraph() const;
  void ExecuteStrategy(IStrategy& strategy) const;

  /// Each throws InvalidArgumentException if another layer of its kind has the id.
  IConnectableLayer* AddInputLayer(LayerBindingId id, const char* name = nullptr);
  IConnectableLayer* AddOutputLayer(LayerBindingId id, const char* name = nullptr);

// Makes AddTypeLayer(name).
#define DUNNOCK_ARMNN_ADD(Type)                                     \
  IConnectableLayer* Add##Type##Layer(const char* name = nullptr) { \
    return add(LayerType::Type, NullDescriptor(), name);            \
  }
  DUNNOCK_ARMNN_ADD(Addition)
  DUNNOCK_ARMNN_ADD(Cast)
  DUNNOCK_ARMNN_ADD(Dequantize)
  DUNNOCK_ARMNN_ADD(Division)
  DUNNOCK_ARMNN_ADD(Floor)
  DUNNOCK_ARMNN_ADD(GatherNd)
  DUNNOCK_ARMNN_ADD(Maximum)
  DUNNOCK_ARMNN_ADD(Merge)
  DUNNOCK_ARMNN_ADD(Minimum)
  DUNNOCK_ARMNN_ADD(Multiplication)
  DUNNOCK_ARMNN_ADD(Prelu)
  DUNNOCK_ARMNN_ADD(Quantize)
  DUNNOCK_ARMNN_ADD(Rank)
  DUNNOCK_ARMNN_ADD(ReverseV2)
  DUNNOCK_ARMNN_ADD(Shape)
  DUNNOCK_ARMNN_ADD(Subtraction)
  DUNNOCK_ARMNN_ADD(Switch)
#undef DUNNOCK_ARMNN_ADD

// Makes AddTypeLayer(descriptor, name).
#define DUNNOCK_ARMNN_ADD(Type)                                           \
  IConnectableLayer* Add##Type##Layer(const Type##Descriptor& descriptor, \
                                      const char* name = nullptr) {       \
    return add(LayerType::Type, descriptor, name);                        \
  }
  DUNNOCK_ARMNN_ADD(Activation)
  DUNNOCK_ARMNN_ADD(ArgMinMax)
  DUNNOCK_ARMNN_ADD(BatchMatMul)
  DUNNOCK_ARMNN_ADD(BatchToSpaceNd)
  DUNNOCK_ARMNN_ADD(BroadcastTo)
  DUNNOCK_ARMNN_ADD(ChannelShuffle)
  DUNNOCK_ARMNN_ADD(Comparison)
  DUNNOCK_ARMNN_ADD(Concat)
  DUNNOCK_ARMNN_ADD(Convolution2d)
  DUNNOCK_ARMNN_ADD(Convolution3d)
  DUNNOCK_ARMNN_ADD(DepthToSpace)
  DUNNOCK_ARMNN_ADD(DepthwiseConvolution2d)
  DUNNOCK_ARMNN_ADD(ElementwiseBinary)
  DUNNOCK_ARMNN_ADD(ElementwiseUnary)
  DUNNOCK_ARMNN_ADD(Fill)
  DUNNOCK_ARMNN_ADD(FullyConnected)
  DUNNOCK_ARMNN_ADD(Fused)
  DUNNOCK_ARMNN_ADD(Gather)
  DUNNOCK_ARMNN_ADD(InstanceNormalization)
  DUNNOCK_ARMNN_ADD(L2Normalization)
  DUNNOCK_ARMNN_ADD(LogSoftmax)
  DUNNOCK_ARMNN_ADD(LogicalBinary)
  DUNNOCK_ARMNN_ADD(Mean)
  DUNNOCK_ARMNN_ADD(Normalization)
  DUNNOCK_ARMNN_ADD(Pad)
  DUNNOCK_ARMNN_ADD(Permute)
  DUNNOCK_ARMNN_ADD(Pooling2d)
  DUNNOCK_ARMNN_ADD(Pooling3d)
  DUNNOCK_ARMNN_ADD(Reduce)
  DUNNOCK_ARMNN_ADD(Reshape)
  DUNNOCK_ARMNN_ADD(Resize)
  DUNNOCK_ARMNN_ADD(ScatterNd)
  DUNNOCK_ARMNN_ADD(Slice)
  DUNNOCK_ARMNN_ADD(Softmax)
  DUNNOCK_ARMNN_ADD(SpaceToBatchNd)
  DUNNOCK_ARMNN_ADD(SpaceToDepth)
  DUNNOCK_ARMNN_ADD(Splitter)
  DUNNOCK_ARMNN_ADD(Stack)
  DUNNOCK_ARMNN_ADD(StandIn)
  DUNNOCK_ARMNN_ADD(StridedSlice)
  DUNNOCK_ARMNN_ADD(Tile)
  DUNNOCK_ARMNN_ADD(Transpose)
#undef DUNNOCK_ARMNN_ADD

// Makes AddTypeLayer(descriptor, weights, bias, name). All but the last are as before 22.11, and
// add a Constant layer for each tensor.
#define DUNNOCK_ARMNN_ADD(Type)                                                                \
  IConnectableLayer* Add##Type##Layer(                                                         \
      const Type##Descriptor& descriptor, const ConstTensor& weights,                          \
      const Optional<ConstTensor>& bias, const char* name = nullptr) {                         \
    return add(LayerType::Type, descriptor, name, {&weights, bias ? &bias.value() : nullptr}); \
  }
  DUNNOCK_ARMNN_ADD(Convolution2d)
  DUNNOCK_ARMNN_ADD(DepthwiseConvolution2d)
  DUNNOCK_ARMNN_ADD(FullyConnected)
  DUNNOCK_ARMNN_ADD(TransposeConvolution2d)
#undef DUNNOCK_ARMNN_ADD

// Makes AddTypeLayer(descriptor, tensors, name), which throws InvalidArgumentException if a tensor
// that the descriptor calls for is null.
#define DUNNOCK_ARMNN_ADD(Type)                                           \
  IConnectableLayer* Add##Type##Layer(const Type##Descriptor& descriptor, \
                                      const LstmInputParams& tensors,     \
                                      const char* name = nullptr) {       \
    return add(LayerType::Type, descriptor, name, tensors.all());         \
  }
  DUNNOCK_ARMNN_ADD(Lstm)
  DUNNOCK_ARMNN_ADD(QLstm)
  DUNNOCK_ARMNN_ADD(UnidirectionalSequenceLstm)
#undef DUNNOCK_ARMNN_ADD

  IConnectableLayer* AddQuantizedLstmLayer(const QuantizedLstmInputParams& tensors,
                                           const char* name = nullptr) {
    return add(LayerType::QuantizedLstm, NullDescriptor(), name, tensors.all());
  }
  IConnectableLayer* AddConstantLayer(const ConstTensor& tensor, const char* name = nullptr) {
    return add(LayerType::Constant, NullDescriptor(), name, {&tensor});
  }
  IConnectableLayer* AddBatchNormalizationLayer(const BatchNormalizationDescriptor& descriptor,
                                                const ConstTensor& mean,
                                                const ConstTensor& variance,
                                                const ConstTensor& beta, const ConstTensor& gamma,
                                                const char* name = nullptr) {
    return add(LayerType::BatchNormalization, descriptor, name, {&mean, &variance, &beta, &gamma});
  }
  IConnectableLayer* AddDetectionPostProcessLayer(const DetectionPostProcessDescriptor& descriptor,
                                                  const ConstTensor& anchors,
                                                  const char* name = nullptr) {
    return add(LayerType::DetectionPostProcess, descriptor, name, {&anchors});
  }
  /// The blob is for one of Arm NN's own back ends, so Optimize refuses the layer.
  IConnectableLayer* AddPrecompiledLayer(const PreCompiledDescriptor& descriptor,
                                         CompiledBlobPtr /*blob*/,
                                         const Optional<BackendId>& /*backend*/,
                                         const char* name = nullptr) {
    return add(LayerType::PreCompiled, descriptor, name);
  }

  /// For the library's own use.
  detail::Graph& graph() const { return *graph_; }

 private:
  INetwork();
  ~INetwork();

  IConnectableLayer* add(LayerType type, const BaseDescriptor& descriptor, const char* name,
                         const std::vector<const ConstTensor*>& constants = {});

  std::unique_ptr<detail::Graph> graph_;
};

class IOptimizedNetwork {
 public:
  explicit IOptimizedNetwork(std::unique_ptr<detail::Optimized> optimized);
  ~IOptimizedNetwork();
  static void Destroy(IOptimizedNetwork* network);

  std::size_t GetNumInputs() const;
  std::size_t GetNumOutputs() const;
  arm::pipe::ProfilingGuid GetGuid() const;
  const std::shared_ptr<IProfiler>& GetProfiler() const;

  /// Visits the layers as they were added, and not Dunnock's nodes. The outputs have their shapes.
  void ExecuteStrategy(IStrategy& strategy) const;
  /// These show Dunnock's nodes, and their back ends. The first writes to the log.
  Status PrintGraph() const;
  Status SerializeToDot(std::ostream& stream) const;

  /// For the library's own use.
  const detail::Optimized& optimized() const { return *optimized_; }

 private:
  std::unique_ptr<detail::Optimized> optimized_;
};

/// Checks the network, and prepares it for the back ends. Warnings, and the reason for a failure,
/// go to the log and to `messages`. It throws LayerValidationException for a wrong shape or a
/// missing connection, GraphValidationException for a cycle, and InvalidArgumentException for the
/// rest.
IOptimizedNetworkPtr Optimize(const INetwork& network, const std::vector<BackendId>& preferences,
                              const IDeviceSpec& device, const OptimizerOptions& options = {},
                              Optional<std::vector<std::string>&> messages = EmptyOptional());

}  // namespace armnn
