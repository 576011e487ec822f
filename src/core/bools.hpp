#pragma once

#include <algorithm>

#include "dunnock/tensor.hpp"

namespace dunnock {

/// Kernels take a bool to be the byte 0 or 1, so any that come from outside are checked.
inline bool are_bools(std::span<const std::byte> bytes) {
  return std::ranges::none_of(bytes, [](std::byte value) { return value > std::byte{1}; });
}

inline bool has_faulty_bools(const TensorView& tensor) {
  return tensor.type() == DataType::Bool && !are_bools(tensor.bytes());
}

}  // namespace dunnock
