#include "core/elements.hpp"

#include <cmath>
#include <limits>

#include "core/errors.hpp"
#include "core/types.hpp"

namespace dunnock {
namespace {

struct Half {
  uint16_t bits;
};
struct Brain {
  uint16_t bits;
};
struct BoolByte {
  uint8_t byte;
};

/// Calls `function` with a null pointer to the type's representation.
template <typename Function>
void with_type(DataType type, Function function) {
  switch (type) {
    case DataType::Float32: return function(static_cast<float*>(nullptr));
    case DataType::Float16: return function(static_cast<Half*>(nullptr));
    case DataType::BFloat16: return function(static_cast<Brain*>(nullptr));
    case DataType::Float64: return function(static_cast<double*>(nullptr));
    case DataType::Int8: return function(static_cast<int8_t*>(nullptr));
    case DataType::UInt8: return function(static_cast<uint8_t*>(nullptr));
    case DataType::Int16: return function(static_cast<int16_t*>(nullptr));
    case DataType::UInt16: return function(static_cast<uint16_t*>(nullptr));
    case DataType::Int32: return function(static_cast<int32_t*>(nullptr));
    case DataType::UInt32: return function(static_cast<uint32_t*>(nullptr));
    case DataType::Int64: return function(static_cast<int64_t*>(nullptr));
    case DataType::UInt64: return function(static_cast<uint64_t*>(nullptr));
    case DataType::Bool: return function(static_cast<BoolByte*>(nullptr));
  }
}

template <typename To, typename From>
To convert(From value) {
  if constexpr (std::is_same_v<From, Half>) {
    return convert<To>(from_float16(value.bits));
  } else if constexpr (std::is_same_v<From, Brain>) {
    return convert<To>(from_bfloat16(value.bits));
  } else if constexpr (std::is_same_v<From, BoolByte>) {
    return value.byte != 0;
  } else if constexpr (std::is_same_v<To, Half>) {
    return {to_float16(static_cast<double>(value))};
  } else if constexpr (std::is_same_v<To, Brain>) {
    return {to_bfloat16(static_cast<double>(value))};
  } else if constexpr (std::is_same_v<To, BoolByte>) {
    return {value != 0};
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    using Bounds = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<From>(Bounds::min())) return Bounds::min();
    return value >= static_cast<From>(Bounds::max()) ? Bounds::max() : static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

template <typename To>
std::vector<To> read(const TensorView& tensor) {
  std::vector<To> values(tensor.bytes().size() / size_of(tensor.type()));
  with_type(tensor.type(), [&]<typename From>(From*) {
    const auto* stored = reinterpret_cast<const From*>(tensor.bytes().data());
    for (size_t i = 0; i < values.size(); ++i) values[i] = convert<To>(stored[i]);
  });
  return values;
}

template <typename From>
void write(std::span<const From> values, const MutableTensorView& tensor) {
  if (std::ssize(values) != tensor.shape().element_count()) {
    invalid("{} values don't fill the shape {}", values.size(), to_string(tensor.shape()));
  }
  with_type(tensor.type(), [&]<typename To>(To*) {
    auto* stored = reinterpret_cast<To*>(tensor.mutable_bytes().data());
    for (size_t i = 0; i < values.size(); ++i) stored[i] = convert<To>(values[i]);
  });
}

}  // namespace

std::vector<double> read_reals(const TensorView& tensor) { return read<double>(tensor); }

std::vector<int64_t> read_integers(const TensorView& tensor) { return read<int64_t>(tensor); }

void write_reals(std::span<const double> values, const MutableTensorView& tensor) {
  write(values, tensor);
}

void write_integers(std::span<const int64_t> values, const MutableTensorView& tensor) {
  write(values, tensor);
}

}  // namespace dunnock
