#pragma once

#include <cstddef>

#include "armnn/Version.hpp"

namespace armnnUtils {

/// Narrowing rounds ties to even.
class FloatingPointConverter {
 public:
  /// What is beyond float16's range becomes its greatest or least finite number.
  static void ConvertFloat32To16(const float* from, std::size_t count, void* to);
  static void ConvertFloat16To32(const void* from, std::size_t count, float* to);
  static void ConvertFloat32ToBFloat16(const float* from, std::size_t count, void* to);
  static void ConvertBFloat16ToFloat32(const void* from, std::size_t count, float* to);
};

}  // namespace armnnUtils
