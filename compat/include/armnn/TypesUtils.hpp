#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <ostream>
#include <set>
#include <type_traits>

#include "armnn/Tensor.hpp"
#include "armnn/Types.hpp"

namespace armnn {

#define DUNNOCK_ARMNN_NAMES(function, Enum, ...)                            \
  constexpr const char* function(Enum value) {                              \
    return detail::name_at({__VA_ARGS__}, static_cast<std::size_t>(value)); \
  }

DUNNOCK_ARMNN_NAMES(GetStatusAsCString, Status, "Status::Success", "Status::Failure")
DUNNOCK_ARMNN_NAMES(GetDataTypeName, DataType, "Float16", "Float32", "QAsymmU8", "Signed32",
                    "Boolean", "QSymm16", "QSymmS8", "QAsymmS8", "BFloat16", "Signed64")
DUNNOCK_ARMNN_NAMES(GetDataLayoutName, DataLayout, "Unknown", "NCHW", "NHWC", "NDHWC", "NCDHW")
DUNNOCK_ARMNN_NAMES(GetActivationFunctionAsCString, ActivationFunction, "Sigmoid", "TanH", "Linear",
                    "ReLu", "BoundedReLu", "SoftReLu", "LeakyReLu", "Abs", "Sqrt", "Square", "Elu",
                    "HardSwish", "Gelu")
DUNNOCK_ARMNN_NAMES(GetArgMinMaxFunctionAsCString, ArgMinMaxFunction, "Min", "Max")
DUNNOCK_ARMNN_NAMES(GetComparisonOperationAsCString, ComparisonOperation, "Equal", "Greater",
                    "GreaterOrEqual", "Less", "LessOrEqual", "NotEqual")
DUNNOCK_ARMNN_NAMES(GetBinaryOperationAsCString, BinaryOperation, "Add", "Div", "Maximum",
                    "Minimum", "Mul", "Sub", "SqDiff", "Power", "FloorDiv")
DUNNOCK_ARMNN_NAMES(GetUnaryOperationAsCString, UnaryOperation, "Abs", "Exp", "Sqrt", "Rsqrt",
                    "Neg", "LogicalNot", "Log", "Sin", "Ceil", "Floor")
DUNNOCK_ARMNN_NAMES(GetLogicalBinaryOperationAsCString, LogicalBinaryOperation, "LogicalAnd",
                    "LogicalOr")
DUNNOCK_ARMNN_NAMES(GetPoolingAlgorithmAsCString, PoolingAlgorithm, "Max", "Average", "L2")
DUNNOCK_ARMNN_NAMES(GetOutputShapeRoundingAsCString, OutputShapeRounding, "Floor", "Ceiling")
DUNNOCK_ARMNN_NAMES(GetPaddingMethodAsCString, PaddingMethod, "IgnoreValue", "Exclude")
DUNNOCK_ARMNN_NAMES(GetPaddingModeAsCString, PaddingMode, "Constant", "Reflect", "Symmetric")
DUNNOCK_ARMNN_NAMES(GetReduceOperationAsCString, ReduceOperation, "Sum", "Max", "Mean", "Min",
                    "Prod")
DUNNOCK_ARMNN_NAMES(GetNormalizationAlgorithmChannelAsCString, NormalizationAlgorithmChannel,
                    "Across", "Within")
DUNNOCK_ARMNN_NAMES(GetNormalizationAlgorithmMethodAsCString, NormalizationAlgorithmMethod,
                    "LocalBrightness", "LocalContrast")
DUNNOCK_ARMNN_NAMES(GetResizeMethodAsCString, ResizeMethod, "Bilinear", "NearestNeighbour")

#undef DUNNOCK_ARMNN_NAMES

template <typename T>
constexpr bool IsQuantizedType() {
  return std::is_integral<T>::value;
}

constexpr bool StrEqual(const char* a, const char* b) {
  return *a == *b && (*a == '\0' || StrEqual(a + 1, b + 1));
}

constexpr Compute ParseComputeDevice(const char* name) {
  for (const Compute compute : {Compute::CpuRef, Compute::CpuAcc, Compute::GpuAcc}) {
    if (StrEqual(name, GetComputeDeviceAsCString(compute))) return compute;
  }
  return Compute::Undefined;
}

inline std::ostream& operator<<(std::ostream& stream, Status status) {
  return stream << GetStatusAsCString(status);
}

inline std::ostream& operator<<(std::ostream& stream, const TensorShape& shape) {
  if (shape.GetDimensionality() == Dimensionality::NotSpecified) return stream << "[...]";
  stream << '[';
  for (unsigned int axis = 0; axis < shape.GetNumDimensions(); ++axis) {
    stream << (axis == 0 ? "" : ",")
           << (shape.GetDimensionSpecificity(axis) ? std::to_string(shape[axis]) : "?");
  }
  return stream << ']';
}

/// Ties round away from zero, as in Arm NN; dunnock::quantize rounds them to even.
template <typename Stored>
Stored Quantize(float value, float scale, std::int32_t offset) {
  if (scale == 0 || std::isnan(value / scale)) {
    throw InvalidArgumentException("Quantize needs a number, and a scale other than 0");
  }
  using Limits = std::numeric_limits<Stored>;
  const double stored = static_cast<double>(std::round(value / scale)) + offset;
  return static_cast<Stored>(
      std::min<double>(std::max<double>(stored, Limits::lowest()), Limits::max()));
}

template <typename Stored>
float Dequantize(Stored value, float scale, std::int32_t offset) {
  return static_cast<float>(static_cast<std::int64_t>(value) - offset) * scale;
}

inline void VerifyTensorInfoDataType(const TensorInfo& info, DataType type) {
  if (info.GetDataType() == type) return;
  throw Exception(std::string("expected a tensor of ") + GetDataTypeName(type) + ", found " +
                  GetDataTypeName(info.GetDataType()));
}

}  // namespace armnn
