#pragma once

#include <cstring>
#include <functional>
#include <new>
#include <type_traits>
#include <utility>

#include "armnn/Exceptions.hpp"

namespace armnn {

struct EmptyOptional {};

struct ConstructInPlace {
  explicit ConstructInPlace() = default;
};
#define CONSTRUCT_IN_PLACE armnn::ConstructInPlace()

/// As std::optional, but T may be a reference.
template <typename T>
class Optional {
 public:
  Optional() noexcept : nothing_() {}
  // NOLINTNEXTLINE(google-explicit-constructor)
  Optional(EmptyOptional) noexcept : nothing_() {}
  // NOLINTNEXTLINE(google-explicit-constructor)
  Optional(const T& value) : held_(value), has_value_(true) {}
  template <typename... Arguments>
  explicit Optional(ConstructInPlace, Arguments&&... arguments)
      : held_(std::forward<Arguments>(arguments)...), has_value_(true) {}
  Optional(const Optional& other) : nothing_() { *this = other; }
  Optional& operator=(const Optional& other) {
    if (this == &other) return *this;
    reset();
    if (other.has_value_) new (&held_) Held(other.held_);
    has_value_ = other.has_value_;
    return *this;
  }
  ~Optional() { reset(); }

  bool has_value() const noexcept { return has_value_; }
  explicit operator bool() const noexcept { return has_value_; }
  void reset() {
    if (has_value_) held_.~Held();
    has_value_ = false;
  }

  const T& value() const {
    if (!has_value_) throw BadOptionalAccessException("the Optional is empty");
    return held_;
  }
  T& value() { return const_cast<T&>(static_cast<const Optional&>(*this).value()); }

  bool operator==(const Optional& other) const {
    return has_value_ == other.has_value_ && (!has_value_ || value() == other.value());
  }

 private:
  using Held = std::conditional_t<std::is_reference<T>::value,
                                  std::reference_wrapper<std::remove_reference_t<T>>,
                                  std::remove_const_t<T>>;

  union {
    // Filling it all keeps compilers from warning of the copy of an empty one.
    char nothing_[sizeof(Held)];
    Held held_;
  };
  bool has_value_ = false;
};

template <typename T, typename... Arguments>
Optional<T> MakeOptional(Arguments&&... arguments) {
  return Optional<T>(ConstructInPlace(), std::forward<Arguments>(arguments)...);
}

}  // namespace armnn
