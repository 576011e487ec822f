#pragma once

#include <cmath>
#include <limits>
#include <type_traits>
#include <typeinfo>

#include "armnn/Exceptions.hpp"
#include "armnn/utility/Assert.hpp"

namespace armnn {
namespace detail {

/// Whether a number is within a type's range. A long double holds any 64-bit integer.
template <typename To>
bool is_in_range(long double value) {
  using Limits = std::numeric_limits<To>;
  if (std::isnan(value)) return !std::is_integral<To>::value;
  return value >= static_cast<long double>(Limits::lowest()) &&
         value <= static_cast<long double>(Limits::max());
}

}  // namespace detail

/// A static_cast that asserts that the value fits. With ARMNN_NUMERIC_CAST_TESTABLE, it throws
/// std::bad_cast instead.
template <typename To, typename From>
To numeric_cast(From value) {
#ifdef ARMNN_NUMERIC_CAST_TESTABLE
  if (!detail::is_in_range<To>(static_cast<long double>(value))) throw std::bad_cast();
#else
  ARMNN_ASSERT(detail::is_in_range<To>(static_cast<long double>(value)));
#endif
  return static_cast<To>(value);
}

}  // namespace armnn
