#pragma once

#include <array>
#include <utility>

#include "layers/fields.hpp"

namespace armnn::detail {

/// In the order of DataType, and then two numbers that only old files have.
inline constexpr std::array<std::pair<DataType, schema::Type>, 12> kFileTypes{{
    {DataType::Float16, schema::Type::Float16},
    {DataType::Float32, schema::Type::Float32},
    {DataType::QAsymmU8, schema::Type::QAsymmU8},
    {DataType::Signed32, schema::Type::Signed32},
    {DataType::Boolean, schema::Type::Boolean},
    {DataType::QSymmS16, schema::Type::QSymmS16},
    {DataType::QSymmS8, schema::Type::QSymmS8},
    {DataType::QAsymmS8, schema::Type::QAsymmS8},
    {DataType::BFloat16, schema::Type::BFloat16},
    {DataType::Signed64, schema::Type::Signed64},
    {DataType::QAsymmU8, schema::Type::OldQAsymmU8},
    {DataType::QSymmS16, schema::Type::OldQSymmS16},
}};

}  // namespace armnn::detail
