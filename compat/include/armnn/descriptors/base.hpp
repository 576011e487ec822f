#pragma once

#include <cstdint>
#include <iterator>
#include <tuple>
#include <utility>
#include <vector>

#include "armnn/Tensor.hpp"
#include "armnn/Types.hpp"

namespace armnn {

struct BaseDescriptor {
  virtual ~BaseDescriptor() = default;
  virtual bool IsNull() const { return false; }
};

/// What a layer without settings has.
struct NullDescriptor : BaseDescriptor {
  bool IsNull() const override { return true; }
};

namespace detail {

/// For each axis, what comes before and what comes after.
using Margins = std::vector<std::pair<unsigned int, unsigned int>>;

struct Tie {
  template <typename... Fields>
  std::tuple<const Fields&...> operator()(const Fields&... fields) const {
    return std::tie(fields...);
  }
};

}  // namespace detail
}  // namespace armnn

// These are templates so that a program compiles only the comparisons that it makes.
#define DUNNOCK_ARMNN_COMPARE(Descriptor, ...)     \
  template <typename Tie>                          \
  auto fields(Tie tie) const {                     \
    return tie(__VA_ARGS__);                       \
  }                                                \
  template <typename Tie = detail::Tie>            \
  bool operator==(const Descriptor& other) const { \
    return fields(Tie()) == other.fields(Tie());   \
  }
