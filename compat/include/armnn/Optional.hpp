#pragma once

#include <functional>
#include <optional>
#include <type_traits>
#include <utility>

#include "armnn/Exceptions.hpp"

namespace armnn {

struct EmptyOptional {};

/// As std::optional, but T may be a reference.
template <typename T>
class Optional {
 public:
  Optional() = default;
  // NOLINTNEXTLINE(google-explicit-constructor)
  Optional(EmptyOptional) {}
  // NOLINTNEXTLINE(google-explicit-constructor)
  Optional(const T& value) : held_(value) {}

  bool has_value() const noexcept { return held_.has_value(); }
  explicit operator bool() const noexcept { return has_value(); }
  void reset() { held_.reset(); }

  const T& value() const {
    if (!held_) throw BadOptionalAccessException("the Optional is empty");
    return *held_;
  }
  T& value() { return const_cast<T&>(std::as_const(*this).value()); }

  bool operator==(const Optional& other) const {
    return has_value() == other.has_value() && (!has_value() || value() == other.value());
  }

 private:
  std::optional<std::conditional_t<std::is_reference_v<T>,
                                   std::reference_wrapper<std::remove_reference_t<T>>, T>>
      held_;
};

template <typename T, typename... Arguments>
Optional<T> MakeOptional(Arguments&&... arguments) {
  return Optional<T>(T(std::forward<Arguments>(arguments)...));
}

}  // namespace armnn
