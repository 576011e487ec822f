#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "armnn/BackendOptions.hpp"
#include "armnn/Descriptors.hpp"
#include "armnn/LstmParams.hpp"
#include "armnn/Optional.hpp"

namespace armnn {

/// Says whether a back end itself runs a layer, with no fallback, and if not, why. Each answer
/// comes from checking and placing a network of that one layer.
class LayerSupportHandle {
  using Info = const TensorInfo&;
  using Infos = std::vector<const TensorInfo*>;
  using Reason = const Optional<std::string&>&;

 public:
  explicit LayerSupportHandle(BackendId backend) : backend_(std::move(backend)) {}

  bool IsBackendRegistered() const;

// Makes IsNameSupported(input, output, reason).
#define DUNNOCK_ARMNN_QUERY(Name, Type)                                              \
  bool Is##Name##Supported(Info input, Info output, Reason reason = {}) const {      \
    return supports(LayerType::Type, NullDescriptor(), {&input}, {&output}, reason); \
  }
  DUNNOCK_ARMNN_QUERY(Cast, Cast)
  DUNNOCK_ARMNN_QUERY(ConvertFp16ToFp32, Cast)
  DUNNOCK_ARMNN_QUERY(ConvertFp32ToFp16, Cast)
  DUNNOCK_ARMNN_QUERY(Debug, Debug)
  DUNNOCK_ARMNN_QUERY(Dequantize, Dequantize)
  DUNNOCK_ARMNN_QUERY(Floor, Floor)
  DUNNOCK_ARMNN_QUERY(MemCopy, MemCopy)
  DUNNOCK_ARMNN_QUERY(MemImport, MemImport)
  DUNNOCK_ARMNN_QUERY(Quantize, Quantize)
  DUNNOCK_ARMNN_QUERY(Rank, Rank)
  DUNNOCK_ARMNN_QUERY(Shape, Shape)
#undef DUNNOCK_ARMNN_QUERY

// Makes IsTypeSupported(input, output, descriptor, reason).
#define DUNNOCK_ARMNN_QUERY(Type)                                                       \
  bool Is##Type##Supported(Info input, Info output, const Type##Descriptor& descriptor, \
                           Reason reason = {}) const {                                  \
    return supports(LayerType::Type, descriptor, {&input}, {&output}, reason);          \
  }
  DUNNOCK_ARMNN_QUERY(Activation)
  DUNNOCK_ARMNN_QUERY(ArgMinMax)
  DUNNOCK_ARMNN_QUERY(BatchToSpaceNd)
  DUNNOCK_ARMNN_QUERY(BroadcastTo)
  DUNNOCK_ARMNN_QUERY(ChannelShuffle)
  DUNNOCK_ARMNN_QUERY(DepthToSpace)
  DUNNOCK_ARMNN_QUERY(ElementwiseUnary)
  DUNNOCK_ARMNN_QUERY(Fill)
  DUNNOCK_ARMNN_QUERY(InstanceNormalization)
  DUNNOCK_ARMNN_QUERY(L2Normalization)
  DUNNOCK_ARMNN_QUERY(LogSoftmax)
  DUNNOCK_ARMNN_QUERY(Mean)
  DUNNOCK_ARMNN_QUERY(Normalization)
  DUNNOCK_ARMNN_QUERY(Pad)
  DUNNOCK_ARMNN_QUERY(Permute)
  DUNNOCK_ARMNN_QUERY(Pooling2d)
  DUNNOCK_ARMNN_QUERY(Pooling3d)
  DUNNOCK_ARMNN_QUERY(Reduce)
  DUNNOCK_ARMNN_QUERY(Reshape)
  DUNNOCK_ARMNN_QUERY(Resize)
  DUNNOCK_ARMNN_QUERY(Slice)
  DUNNOCK_ARMNN_QUERY(Softmax)
  DUNNOCK_ARMNN_QUERY(SpaceToBatchNd)
  DUNNOCK_ARMNN_QUERY(SpaceToDepth)
  DUNNOCK_ARMNN_QUERY(StridedSlice)
  DUNNOCK_ARMNN_QUERY(Tile)
  DUNNOCK_ARMNN_QUERY(Transpose)
#undef DUNNOCK_ARMNN_QUERY

// Makes IsTypeSupported(first, second, output, reason).
#define DUNNOCK_ARMNN_QUERY(Type)                                                             \
  bool Is##Type##Supported(Info first, Info second, Info output, Reason reason = {}) const {  \
    return supports(LayerType::Type, NullDescriptor(), {&first, &second}, {&output}, reason); \
  }
  DUNNOCK_ARMNN_QUERY(Addition)
  DUNNOCK_ARMNN_QUERY(Division)
  DUNNOCK_ARMNN_QUERY(GatherNd)
  DUNNOCK_ARMNN_QUERY(Maximum)
  DUNNOCK_ARMNN_QUERY(Merge)
  DUNNOCK_ARMNN_QUERY(Minimum)
  DUNNOCK_ARMNN_QUERY(Multiplication)
  DUNNOCK_ARMNN_QUERY(Prelu)
  DUNNOCK_ARMNN_QUERY(ReverseV2)
  DUNNOCK_ARMNN_QUERY(Subtraction)
#undef DUNNOCK_ARMNN_QUERY

// Makes IsTypeSupported(first, second, output, descriptor, reason).
#define DUNNOCK_ARMNN_QUERY(Type)                                                          \
  bool Is##Type##Supported(Info first, Info second, Info output,                           \
                           const Type##Descriptor& descriptor, Reason reason = {}) const { \
    return supports(LayerType::Type, descriptor, {&first, &second}, {&output}, reason);    \
  }
  DUNNOCK_ARMNN_QUERY(BatchMatMul)
  DUNNOCK_ARMNN_QUERY(Comparison)
  DUNNOCK_ARMNN_QUERY(ElementwiseBinary)
  DUNNOCK_ARMNN_QUERY(Gather)
  DUNNOCK_ARMNN_QUERY(LogicalBinary)
#undef DUNNOCK_ARMNN_QUERY

// Makes IsNameSupported(input, output, descriptor, weights, bias, reason).
#define DUNNOCK_ARMNN_QUERY(Name, Type)                                                        \
  bool Is##Name##Supported(Info input, Info output, const Type##Descriptor& descriptor,        \
                           Info weights, const Optional<TensorInfo>& bias, Reason reason = {}) \
      const {                                                                                  \
    return supports(LayerType::Type, descriptor, {&input}, {&output}, reason,                  \
                    {&weights, bias ? &bias.value() : nullptr});                               \
  }
  DUNNOCK_ARMNN_QUERY(Convolution2d, Convolution2d)
  DUNNOCK_ARMNN_QUERY(Convolution3d, Convolution3d)
  DUNNOCK_ARMNN_QUERY(DepthwiseConvolution, DepthwiseConvolution2d)
  DUNNOCK_ARMNN_QUERY(DilatedDepthwiseConvolution, DepthwiseConvolution2d)
  DUNNOCK_ARMNN_QUERY(TransposeConvolution2d, TransposeConvolution2d)
#undef DUNNOCK_ARMNN_QUERY

  bool IsFullyConnectedSupported(Info input, Info output, Info weights, Info bias,
                                 const FullyConnectedDescriptor& descriptor,
                                 Reason reason = {}) const {
    return supports(LayerType::FullyConnected, descriptor, {&input}, {&output}, reason,
                    {&weights, &bias});
  }
  bool IsBatchNormalizationSupported(Info input, Info output, Info mean, Info variance, Info beta,
                                     Info gamma, const BatchNormalizationDescriptor& descriptor,
                                     Reason reason = {}) const {
    return supports(LayerType::BatchNormalization, descriptor, {&input}, {&output}, reason,
                    {&mean, &variance, &beta, &gamma});
  }
  bool IsDetectionPostProcessSupported(Info encodings, Info class_scores, Info anchors, Info boxes,
                                       Info classes, Info scores, Info count,
                                       const DetectionPostProcessDescriptor& descriptor,
                                       Reason reason = {}) const {
    return supports(LayerType::DetectionPostProcess, descriptor, {&encodings, &class_scores},
                    {&boxes, &classes, &scores, &count}, reason, {&anchors});
  }
  bool IsLogicalUnarySupported(Info input, Info output,
                               const ElementwiseUnaryDescriptor& descriptor,
                               Reason reason = {}) const {
    return IsElementwiseUnarySupported(input, output, descriptor, reason);
  }
  bool IsScatterNdSupported(Info input, Info indices, Info updates, Info output,
                            const ScatterNdDescriptor& descriptor, Reason reason = {}) const {
    return supports(LayerType::ScatterNd, descriptor, {&input, &indices, &updates}, {&output},
                    reason);
  }
  bool IsSwitchSupported(Info input, Info predicate, Info if_false, Info if_true,
                         Reason reason = {}) const {
    return supports(LayerType::Switch, NullDescriptor(), {&input, &predicate},
                    {&if_false, &if_true}, reason);
  }

  bool IsConcatSupported(const Infos& inputs, Info output, const OriginsDescriptor& descriptor,
                         Reason reason = {}) const {
    return supports(LayerType::Concat, descriptor, inputs, {&output}, reason);
  }
  bool IsStackSupported(const Infos& inputs, Info output, const StackDescriptor& descriptor,
                        Reason reason = {}) const {
    return supports(LayerType::Stack, descriptor, inputs, {&output}, reason);
  }
  bool IsSplitterSupported(Info input,
                           const std::vector<std::reference_wrapper<TensorInfo>>& outputs,
                           const ViewsDescriptor& descriptor, Reason reason = {}) const {
    return supports(LayerType::Splitter, descriptor, {&input}, pointers(outputs), reason);
  }

  bool IsLstmSupported(Info input, Info state, Info cell, Info scratch, Info next_state,
                       Info next_cell, Info output, const LstmDescriptor& descriptor,
                       const LstmInputParamsInfo& tensors, Reason reason = {}) const {
    return supports(LayerType::Lstm, descriptor, {&input, &state, &cell},
                    {&scratch, &next_state, &next_cell, &output}, reason, tensors.all());
  }
  bool IsQLstmSupported(Info input, Info state, Info cell, Info next_state, Info next_cell,
                        Info output, const QLstmDescriptor& descriptor,
                        const LstmInputParamsInfo& tensors, Reason reason = {}) const {
    return supports(LayerType::QLstm, descriptor, {&input, &state, &cell},
                    {&next_state, &next_cell, &output}, reason, tensors.all());
  }
  bool IsUnidirectionalSequenceLstmSupported(Info input, Info state, Info cell, Info next_state,
                                             Info next_cell, Info output,
                                             const LstmDescriptor& descriptor,
                                             const LstmInputParamsInfo& tensors,
                                             Reason reason = {}) const {
    return supports(LayerType::UnidirectionalSequenceLstm, descriptor, {&input, &state, &cell},
                    {&next_state, &next_cell, &output}, reason, tensors.all());
  }
  bool IsQuantizedLstmSupported(Info input, Info cell, Info state, Info next_cell, Info output,
                                const QuantizedLstmInputParamsInfo& tensors,
                                Reason reason = {}) const {
    return supports(LayerType::QuantizedLstm, NullDescriptor(), {&input, &cell, &state},
                    {&next_cell, &output}, reason, tensors.all());
  }

  bool IsConstantSupported(Info output, Reason reason = {}) const {
    return supports(LayerType::Constant, NullDescriptor(), {}, {&output}, reason, {&output});
  }
  bool IsInputSupported(Info input, Reason reason = {}) const {
    return supports(LayerType::Input, NullDescriptor(), {}, {&input}, reason);
  }
  bool IsOutputSupported(Info output, Reason reason = {}) const {
    return supports(LayerType::Output, NullDescriptor(), {&output}, {}, reason);
  }

  /// No back end runs these, nor Debug, MemCopy and MemImport.
  bool IsFakeQuantizationSupported(Info input, const FakeQuantizationDescriptor& descriptor,
                                   Reason reason = {}) const {
    return supports(LayerType::FakeQuantization, descriptor, {&input}, {&input}, reason);
  }
  bool IsPreCompiledSupported(Info input, const PreCompiledDescriptor& descriptor,
                              Reason reason = {}) const {
    return supports(LayerType::PreCompiled, descriptor, {&input}, {&input}, reason);
  }
  bool IsFusedSupported(const std::vector<std::reference_wrapper<TensorInfo>>& inputs,
                        const std::vector<std::reference_wrapper<TensorInfo>>& outputs,
                        const FusedDescriptor& descriptor, Reason reason = {}) const {
    return supports(LayerType::Fused, descriptor, pointers(inputs), pointers(outputs), reason);
  }
  bool IsStandInSupported(const Infos& inputs, const Infos& outputs,
                          const StandInDescriptor& descriptor, Reason reason = {}) const {
    return supports(LayerType::StandIn, descriptor, inputs, outputs, reason);
  }

 private:
  static Infos pointers(const std::vector<std::reference_wrapper<TensorInfo>>& infos);
  bool supports(LayerType type, const BaseDescriptor& descriptor, const Infos& inputs,
                const Infos& outputs, Reason reason, const Infos& constants = {}) const;

  BackendId backend_;
};

inline LayerSupportHandle GetILayerSupportByBackendId(const BackendId& backend) {
  return LayerSupportHandle(backend);
}

/// A back end that isn't available has no capabilities.
Optional<const BackendOptions::BackendOption> GetCapability(const std::string& name,
                                                            const BackendCapabilities& among);
Optional<const BackendOptions::BackendOption> GetCapability(const std::string& name,
                                                            const BackendId& among);

/// Whether the capability is listed, with any value.
template <typename Among>
bool HasCapability(const std::string& name, const Among& among) {
  return GetCapability(name, among).has_value();
}
/// Whether it is listed with this value.
template <typename Among>
bool HasMatchingCapability(const BackendOptions::BackendOption& capability, const Among& among) {
  const auto found = GetCapability(capability.GetName(), among);
  return found && found.value().GetValue() == capability.GetValue();
}
template <typename Among>
bool HasCapability(const BackendOptions::BackendOption& capability, const Among& among) {
  return HasMatchingCapability(capability, among);
}

/// Dunnock keeps its own cache, and needs no files from the program.
inline unsigned int GetNumberOfCacheFiles(const BackendId& /*backend*/) { return 0; }

}  // namespace armnn
