#pragma once

#include <cstdint>
#include <type_traits>

#include "armnn/Types.hpp"

namespace armnnUtils {

/// Whether T is the C++ type that holds elements of `type`.
template <typename T>
bool CompatibleTypes(armnn::DataType type) {
  using Type = armnn::DataType;
  if (std::is_same<T, float>::value) return type == Type::Float32;
  if (std::is_same<T, std::uint8_t>::value) return type == Type::QAsymmU8 || type == Type::Boolean;
  if (std::is_same<T, std::int8_t>::value) return type == Type::QAsymmS8 || type == Type::QSymmS8;
  if (std::is_same<T, std::int16_t>::value) return type == Type::QSymmS16;
  if (std::is_same<T, std::int32_t>::value) return type == Type::Signed32;
  return std::is_same<T, std::int64_t>::value && type == Type::Signed64;
}

}  // namespace armnnUtils
