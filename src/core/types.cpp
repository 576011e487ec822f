#include "core/types.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "core/errors.hpp"
#include "core/halves.hpp"

namespace dunnock {
namespace {

struct TypeFacts {
  std::string_view name;
  size_t bytes;
};

// In DataType's order.
constexpr std::array<TypeFacts, 13> kTypes{{{"float32", 4},
                                            {"float16", 2},
                                            {"bfloat16", 2},
                                            {"float64", 8},
                                            {"int8", 1},
                                            {"uint8", 1},
                                            {"int16", 2},
                                            {"uint16", 2},
                                            {"int32", 4},
                                            {"uint32", 4},
                                            {"int64", 8},
                                            {"uint64", 8},
                                            {"bool", 1}}};

const TypeFacts& facts(DataType type) {
  const auto number = static_cast<size_t>(type);
  if (number >= kTypes.size()) fail(ErrorKind::InvalidArgument, "there is no type {}", number);
  return kTypes[number];
}

/// Rounds to a 16-bit IEEE format with this many fraction bits.
uint16_t narrow(double value, int fraction_bits) {
  const int bias = (1 << (14 - fraction_bits)) - 1;
  const int infinity = (2 * bias + 1) << fraction_bits;
  const int sign = std::signbit(value) ? 0x8000 : 0;
  if (std::isnan(value)) return static_cast<uint16_t>(sign | infinity | 1 << (fraction_bits - 1));
  if (std::isinf(value)) return static_cast<uint16_t>(sign | infinity);
  const int exponent = std::max(std::ilogb(value), 1 - bias);
  const auto steps =
      static_cast<int>(std::nearbyint(std::ldexp(std::abs(value), fraction_bits - exponent)));
  // The leading one in `steps`, and any carry from rounding, add to the exponent's field.
  const int bits = ((exponent + bias - 1) << fraction_bits) + steps;
  return static_cast<uint16_t>(sign | std::min(bits, infinity));
}

}  // namespace

size_t size_of(DataType type) { return facts(type).bytes; }

std::string_view to_string(DataType type) { return facts(type).name; }

std::string to_string(const TensorInfo& info) {
  return std::string(to_string(info.type)) + to_string(info.shape);
}

bool is_float(DataType type) { return type <= DataType::Float64; }

bool is_integer(DataType type) { return type >= DataType::Int8 && type <= DataType::UInt64; }

bool is_unsigned(DataType type) { return to_string(type).front() == 'u'; }

IntegerRange range_of(DataType type) {
  if (type == DataType::Bool) return {0, 1};
  const size_t bits = 8 * size_of(type);
  const int64_t high = std::numeric_limits<int64_t>::max() >> (64 - bits);
  if (!is_unsigned(type)) return {-high - 1, high};
  return {0, bits == 64 ? high : 2 * high + 1};
}

int64_t byte_count(DataType type, const Shape& shape) {
  return checked_multiply(shape.element_count(), static_cast<int64_t>(size_of(type)));
}

int64_t product(const Shape& shape, int first, int last) {
  int64_t count = 1;
  for (int axis = first; axis < last; ++axis) count = checked_multiply(count, shape[axis]);
  return count;
}

bool compatible(const Shape& left, const Shape& right) {
  if (!left.has_rank() || !right.has_rank()) return true;
  return std::equal(left.begin(), left.end(), right.begin(), right.end(),
                    [](int64_t a, int64_t b) { return a == b || a == kDynamic || b == kDynamic; });
}

Shape either(const Shape& left, const Shape& right) {
  if (!left.has_rank() || !right.has_rank() || left.rank() != right.rank()) {
    return Shape::unranked();
  }
  Shape shape = left;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (left[axis] != right[axis]) shape[axis] = kDynamic;
  }
  return shape;
}

void validate_quantization(const TensorInfo& info) {
  const auto& [scales, zero_points, axis] = info.quantization;
  if (scales.size() != zero_points.size()) {
    invalid("there are {} scales but {} zero points", scales.size(), zero_points.size());
  }
  if (scales.empty()) return;
  if (!is_integer(info.type)) invalid("a {} tensor can't be quantised", to_string(info.type));
  for (const float scale : scales) {
    if (!(scale > 0) || std::isinf(scale)) invalid("a scale must be positive, but is {}", scale);
  }
  const IntegerRange range = range_of(info.type);
  for (const int32_t zero_point : zero_points) {
    if (zero_point < range.low || zero_point > range.high) {
      invalid("zero point {} is outside the range of {}", zero_point, to_string(info.type));
    }
  }
  if (scales.size() == 1 || !info.shape.has_rank()) return;
  if (axis < 0 || axis >= info.shape.rank() ||
      (info.shape[axis] != kDynamic && info.shape[axis] != std::ssize(scales))) {
    invalid("{} scales don't fit axis {} of {}", scales.size(), axis, to_string(info));
  }
}

float from_float16(uint16_t bits) {
  const uint32_t sign = (bits & 0x8000U) << 16;
  const uint32_t rest = bits & 0x7FFFU;
  // There are no branches, so that a loop over this is vectorised.
  const uint32_t normal = (rest << 13) + (rest >= 0x7C00 ? 224U << 23 : 112U << 23);
  const float subnormal = static_cast<float>(static_cast<int32_t>(rest)) * 0x1p-24F;
  return std::bit_cast<float>(sign |
                              (rest >= 0x0400 ? normal : std::bit_cast<uint32_t>(subnormal)));
}

void widen_float16(std::span<const uint16_t> bits, float* values) {
  for (size_t i = 0; i < bits.size(); ++i) values[i] = from_float16(bits[i]);
}

uint16_t to_float16(double value) { return narrow(value, 10); }

void narrow_to_float16(std::span<const float> values, uint16_t* bits) {
  for (size_t i = 0; i < values.size(); ++i) {
    const auto whole = std::bit_cast<uint32_t>(values[i]);
    const uint32_t size = whole & 0x7FFFFFFFU;
    const uint32_t normal = (size - (112U << 23) + 0xFFF + (size >> 13 & 1)) >> 13;
    // The last place of 0.5 is 2^-24, so this sum rounds to whole steps of a subnormal.
    const uint32_t subnormal = std::bit_cast<uint32_t>(std::abs(values[i]) + 0.5F) & 0x7FFU;
    const uint32_t rest = size < 113U << 23 ? subnormal : std::min(normal, 0x7C00U);
    bits[i] =
        static_cast<uint16_t>((whole >> 16 & 0x8000U) | (size > 0x7F800000U ? 0x7E00U : rest));
  }
}

float from_bfloat16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

uint16_t to_bfloat16(double value) { return narrow(value, 7); }

}  // namespace dunnock
