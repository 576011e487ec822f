#pragma once

#include <cstddef>
#include <cstdint>

namespace dunnock {

using std::int16_t;
using std::int32_t;
using std::int64_t;
using std::int8_t;
using std::size_t;
using std::uint16_t;
using std::uint32_t;
using std::uint64_t;
using std::uint8_t;

/// For sizes that come from a model. Both throw ErrorKind::Limit rather than overflow.
int64_t checked_add(int64_t left, int64_t right);
int64_t checked_multiply(int64_t left, int64_t right);

/// For a non-negative value and a positive divisor.
constexpr int64_t divide_up(int64_t value, int64_t divisor) {
  return value / divisor + (value % divisor != 0 ? 1 : 0);
}

constexpr int64_t round_up(int64_t value, int64_t multiple) {
  return divide_up(value, multiple) * multiple;
}

}  // namespace dunnock
