#pragma once

#include <span>
#include <vector>

#include "core/arithmetic.hpp"
#include "dunnock/tensor.hpp"

namespace dunnock {

bool is_float(DataType type);
/// Not true of Bool.
bool is_integer(DataType type);
bool is_unsigned(DataType type);
inline bool is_8_bit(DataType type) { return type == DataType::Int8 || type == DataType::UInt8; }
inline bool is_quantized(const TensorInfo& info) { return !info.quantization.empty(); }

struct IntegerRange {
  int64_t low = 0;
  int64_t high = 0;
};
/// The values of an integer type or Bool. UInt64's are cut to those of Int64.
IntegerRange range_of(DataType type);

/// The bytes in a tensor of a static shape. Throws rather than overflow.
int64_t byte_count(DataType type, const Shape& shape);
inline int64_t byte_count(const TensorInfo& info) { return byte_count(info.type, info.shape); }

/// The product of a static shape's dimensions from `first` up to, but without, `last`.
int64_t product(const Shape& shape, int first, int last);

/// Whether one tensor could have both shapes.
bool compatible(const Shape& left, const Shape& right);

/// The most that is known of a tensor that has one shape or the other.
Shape either(const Shape& left, const Shape& right);

/// Whether two tensors have the same type and quantisation.
inline bool same_encoding(const TensorInfo& left, const TensorInfo& right) {
  return left.type == right.type && left.quantization == right.quantization;
}

/// Throws unless the scales are positive and finite, and suit the type, the zero points and shape.
void validate_quantization(const TensorInfo& info);

/// Conversions to 16 bits round ties to even.
float from_float16(uint16_t bits);
uint16_t to_float16(double value);
float from_bfloat16(uint16_t bits);
uint16_t to_bfloat16(double value);

}  // namespace dunnock
