#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <utility>

#include "armnn/BackendId.hpp"
#include "armnn/Deprecated.hpp"
#include "armnn/Exceptions.hpp"

namespace arm {
namespace pipe {

/// A number that no other layer or network in the process has.
class ProfilingGuid {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor)
  ProfilingGuid(std::uint64_t number = 0) : number_(number) {}
  // NOLINTNEXTLINE(google-explicit-constructor)
  operator std::uint64_t() const { return number_; }

 private:
  std::uint64_t number_;
};

}  // namespace pipe
}  // namespace arm

namespace std {
template <>
struct hash<arm::pipe::ProfilingGuid> : hash<uint64_t> {};
}  // namespace std

using LayerGuid = arm::pipe::ProfilingGuid;

namespace armnn {

using ::LayerGuid;

/// Dunnock's limit, which is above Arm NN's.
constexpr unsigned int MaxNumOfTensorDimensions = 8;
constexpr unsigned int LOWEST_CAPTURE_PERIOD = 10000;
/// How many runs of one priority a Threadpool starts before it starts one of a lower.
constexpr unsigned int EXPIRE_RATE = 3;

enum class Status { Success, Failure };

enum class DataType {
  Float16,
  Float32,
  QAsymmU8,
  Signed32,
  Boolean,
  QSymmS16,
  QSymmS8,
  QAsymmS8,
  BFloat16,
  Signed64,
  // The names in 20.08 and before.
  QuantisedAsymm8 = QAsymmU8,
  QuantisedSymm16 = QSymmS16,
  QuantizedSymm8PerAxis = QSymmS8,
};

constexpr unsigned int GetDataTypeSize(DataType type) {
  switch (type) {
    case DataType::Signed64: return 8;
    case DataType::Float32:
    case DataType::Signed32: return 4;
    case DataType::Float16:
    case DataType::BFloat16:
    case DataType::QSymmS16: return 2;
    default: return 1;
  }
}
constexpr bool IsQuantized8BitType(DataType type) {
  return type == DataType::QAsymmU8 || type == DataType::QAsymmS8 || type == DataType::QSymmS8;
}
constexpr bool IsQuantizedType(DataType type) {
  return IsQuantized8BitType(type) || type == DataType::QSymmS16;
}

enum class DataLayout { NCHW = 1, NHWC, NDHWC, NCDHW };
enum class Dimensionality { NotSpecified, Specified, Scalar };
enum class ProfilingDetailsMethod { Undefined, DetailsWithEvents, DetailsOnly };
enum class QosExecPriority { Low, Medium, High };
enum class ShapeInferenceMethod { ValidateOnly, InferAndValidate };

// clang-format off
enum class ActivationFunction {
  Sigmoid, TanH, Linear, ReLu, BoundedReLu, SoftReLu, LeakyReLu, Abs, Sqrt, Square, Elu, HardSwish,
  Gelu
};
// clang-format on
enum class ArgMinMaxFunction { Min, Max };
enum class BinaryOperation { Add, Div, Maximum, Minimum, Mul, Sub, SqDiff, Power, FloorDiv };
enum class ComparisonOperation { Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual };
enum class FusedKernelType { AddMulAdd };
enum class LogicalBinaryOperation { LogicalAnd, LogicalOr };
enum class NormalizationAlgorithmChannel { Across, Within };
enum class NormalizationAlgorithmMethod { LocalBrightness, LocalContrast };
enum class OutputShapeRounding { Floor, Ceiling };
/// Whether an average counts the padding as zeros, or leaves it out.
enum class PaddingMethod { IgnoreValue, Exclude };
enum class PaddingMode { Constant, Reflect, Symmetric };
enum class PoolingAlgorithm { Max, Average, L2 };
enum class ReduceOperation { Sum, Max, Mean, Min, Prod };
enum class ResizeMethod { Bilinear, NearestNeighbor };
enum class ScatterNdFunction { Update, Add, Sub, Max, Min, Mul };
enum class UnaryOperation { Abs, Exp, Sqrt, Rsqrt, Neg, LogicalNot, Log, Sin, Ceil, Floor };

enum class MemorySource : std::uint32_t {
  Undefined = 0,
  Malloc = 1,
  DmaBuf = 2,
  DmaBufProtected = 4,
  Gralloc = 8,
};

// clang-format off
#define DUNNOCK_ARMNN_LAYER_TYPES(X)                                                               \
  X(Activation) X(Addition) X(ArgMinMax) X(BatchNormalization) X(BatchToSpaceNd) X(Comparison)     \
  X(Concat) X(Constant) X(ConvertFp16ToFp32) X(ConvertFp32ToFp16) X(Convolution2d) X(Debug)        \
  X(DepthToSpace) X(DepthwiseConvolution2d) X(Dequantize) X(DetectionPostProcess) X(Division)      \
  X(ElementwiseUnary) X(FakeQuantization) X(Fill) X(Floor) X(FullyConnected) X(Gather) X(Input)    \
  X(InstanceNormalization) X(L2Normalization) X(LogicalBinary) X(LogSoftmax) X(Lstm) X(QLstm)      \
  X(Map) X(Maximum) X(Mean) X(MemCopy) X(MemImport) X(Merge) X(Minimum) X(Multiplication)          \
  X(Normalization) X(Output) X(Pad) X(Permute) X(Pooling2d) X(PreCompiled) X(Prelu) X(Quantize)    \
  X(QuantizedLstm) X(Reshape) X(Rank) X(Resize) X(Reduce) X(Slice) X(Softmax) X(SpaceToBatchNd)    \
  X(SpaceToDepth) X(Splitter) X(Stack) X(StandIn) X(StridedSlice) X(Subtraction) X(Switch)         \
  X(Transpose) X(TransposeConvolution2d) X(Unmap) X(Cast) X(Shape) X(UnidirectionalSequenceLstm)   \
  X(ChannelShuffle) X(Convolution3d) X(Pooling3d) X(GatherNd) X(BatchMatMul) X(ElementwiseBinary)  \
  X(ReverseV2) X(Tile) X(Fused) X(BroadcastTo) X(ScatterNd)
// clang-format on
#define LIST_OF_LAYER_TYPE DUNNOCK_ARMNN_LAYER_TYPES(X)

#define DUNNOCK_ARMNN_ENUMERATOR(name) name,
enum class LayerType {
  DUNNOCK_ARMNN_LAYER_TYPES(DUNNOCK_ARMNN_ENUMERATOR) FirstLayer = Activation,
  LastLayer = ScatterNd
};
#undef DUNNOCK_ARMNN_ENUMERATOR

const char* GetLayerTypeAsCString(LayerType type);

/// The program chooses it for a layer that it adds. A parser's counts the inputs, or the outputs,
/// from 0.
using LayerBindingId = int;
using NetworkId = int;
using ImportedInputId = unsigned int;
using ImportedOutputId = unsigned int;

using HighResolutionClock = std::chrono::high_resolution_clock::time_point;
using InferenceTimingPair = std::pair<HighResolutionClock, HighResolutionClock>;

class ITensorHandle;
using DebugCallbackFunction = std::function<void(LayerGuid, unsigned int, ITensorHandle*)>;

/// What a runtime offers to the networks that are optimised for it.
class IDeviceSpec {
 public:
  virtual const BackendIdSet& GetSupportedBackends() const = 0;

 protected:
  virtual ~IDeviceSpec() = default;
};

/// Holds each axis once. Misuse throws InvalidArgumentException.
class PermutationVector {
 public:
  using ValueType = unsigned int;
  using SizeType = unsigned int;
  using ArrayType = std::array<ValueType, MaxNumOfTensorDimensions>;
  using ConstIterator = ArrayType::const_iterator;

  PermutationVector(const ValueType* axes, SizeType size);
  PermutationVector(std::initializer_list<ValueType> axes = {})
      : PermutationVector(axes.begin(), static_cast<SizeType>(axes.size())) {}

  ValueType operator[](SizeType index) const;
  SizeType GetSize() const { return size_; }
  ConstIterator begin() const { return axes_.begin(); }
  ConstIterator end() const { return axes_.begin() + size_; }

  bool IsEqual(const PermutationVector& other) const {
    return size_ == other.size_ && axes_ == other.axes_;
  }
  bool IsInverse(const PermutationVector& other) const;
  bool operator==(const PermutationVector& other) const { return IsEqual(other); }

 private:
  ArrayType axes_{};
  SizeType size_;
};

namespace detail {

constexpr const char* name_at(std::initializer_list<const char*> names, std::size_t index) {
  return index < names.size() ? names.begin()[index] : "Unknown";
}

}  // namespace detail
}  // namespace armnn
