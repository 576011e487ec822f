#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <ostream>
#include <string_view>
#include <type_traits>

#include "armnn/Tensor.hpp"
#include "armnn/Types.hpp"

namespace armnn {

constexpr const char* GetStatusAsCString(Status status) {
  return status == Status::Success ? "Status::Success" : "Status::Failure";
}

constexpr const char* GetDataTypeName(DataType type) { return detail::facts(type).name; }
constexpr unsigned int GetDataTypeSize(DataType type) { return detail::facts(type).bytes; }
constexpr bool IsQuantizedType(DataType type) { return detail::facts(type).quantized; }
constexpr bool IsQuantized8BitType(DataType type) {
  return IsQuantizedType(type) && GetDataTypeSize(type) == 1;
}
template <typename T>
constexpr bool IsQuantizedType() {
  return std::is_integral_v<T>;
}

constexpr const char* GetDataLayoutName(DataLayout layout) {
  return std::array{"Unknown", "NCHW", "NHWC", "NDHWC", "NCDHW"}.at(
      static_cast<std::size_t>(layout));
}

constexpr Compute ParseComputeDevice(const char* name) {
  for (const Compute compute : {Compute::CpuRef, Compute::CpuAcc, Compute::GpuAcc}) {
    if (std::string_view(name) == GetComputeDeviceAsCString(compute)) return compute;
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
  return static_cast<Stored>(std::clamp<double>(stored, Limits::lowest(), Limits::max()));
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
