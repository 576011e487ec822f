#include <algorithm>
#include <cstring>
#include <vector>

#include "armnnUtils/FloatingPointConverter.hpp"
#include "dunnock/tensor.hpp"

namespace armnnUtils {
namespace {

constexpr float kGreatestHalf = 65504;

void convert(dunnock::DataType from_type, const void* from, std::size_t count,
             dunnock::DataType to_type, void* to) {
  if (count == 0) return;
  dunnock::Tensor source(from_type, {static_cast<std::int64_t>(count)});
  std::memcpy(source.mutable_bytes().data(), from, source.bytes().size());
  const dunnock::Tensor result = dunnock::quantize(source, to_type);
  std::memcpy(to, result.bytes().data(), result.bytes().size());
}

}  // namespace

void FloatingPointConverter::ConvertFloat32To16(const float* from, std::size_t count, void* to) {
  std::vector<float> finite(from, from + count);
  for (float& value : finite) value = std::clamp(value, -kGreatestHalf, kGreatestHalf);
  convert(dunnock::DataType::Float32, finite.data(), count, dunnock::DataType::Float16, to);
}

void FloatingPointConverter::ConvertFloat16To32(const void* from, std::size_t count, float* to) {
  convert(dunnock::DataType::Float16, from, count, dunnock::DataType::Float32, to);
}

void FloatingPointConverter::ConvertFloat32ToBFloat16(const float* from, std::size_t count,
                                                      void* to) {
  convert(dunnock::DataType::Float32, from, count, dunnock::DataType::BFloat16, to);
}

void FloatingPointConverter::ConvertBFloat16ToFloat32(const void* from, std::size_t count,
                                                      float* to) {
  convert(dunnock::DataType::BFloat16, from, count, dunnock::DataType::Float32, to);
}

}  // namespace armnnUtils
