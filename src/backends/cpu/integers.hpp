#pragma once

// Integer and bool tensors are cold, so they share loops over blocks of int64.

#include "core/types.hpp"

namespace dunnock::cpu {

/// Calls `function` with a zero of the C++ type of int8, uint8, int16, int32, int64 or bool.
template <typename Function>
auto with_integer_type(DataType type, const Function& function) {
  switch (type) {
    case DataType::Int8: return function(int8_t{});
    case DataType::Int16: return function(int16_t{});
    case DataType::Int32: return function(int32_t{});
    case DataType::Int64: return function(int64_t{});
    default: return function(uint8_t{});
  }
}

/// Reads `count` elements, from index `first` on.
void load_integers(DataType type, const void* from, int64_t first, int64_t count, int64_t* values);

/// Integers wrap, and a bool is whether the value isn't zero.
void store_integers(const int64_t* values, int64_t count, DataType type, void* to, int64_t first);

}  // namespace dunnock::cpu
