#pragma once

#include <array>
#include <cstddef>

#include "armnn/Types.hpp"
#include "dunnock/tensor.hpp"

namespace armnn::detail {

struct TypeFacts {
  const char* name;
  unsigned int bytes;
  bool quantized;
  dunnock::DataType native;
};

/// In the order of DataType.
inline constexpr std::array<TypeFacts, 10> kTypes{{
    {"Float16", 2, false, dunnock::DataType::Float16},
    {"Float32", 4, false, dunnock::DataType::Float32},
    {"QAsymmU8", 1, true, dunnock::DataType::UInt8},
    {"Signed32", 4, false, dunnock::DataType::Int32},
    {"Boolean", 1, false, dunnock::DataType::Bool},
    {"QSymm16", 2, true, dunnock::DataType::Int16},
    {"QSymmS8", 1, true, dunnock::DataType::Int8},
    {"QAsymmS8", 1, true, dunnock::DataType::Int8},
    {"BFloat16", 2, false, dunnock::DataType::BFloat16},
    {"Signed64", 8, false, dunnock::DataType::Int64},
}};

constexpr const TypeFacts& facts(DataType type) {
  return kTypes.at(static_cast<std::size_t>(type));
}

}  // namespace armnn::detail
