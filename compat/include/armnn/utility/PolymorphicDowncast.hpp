#pragma once

#include <memory>
#include <type_traits>
#include <typeinfo>

#include "armnn/Exceptions.hpp"
#include "armnn/utility/Assert.hpp"

namespace armnn {

/// A static_cast of a pointer that asserts that the object has that type. With
/// ARMNN_POLYMORPHIC_CAST_TESTABLE, it throws std::bad_cast instead.
template <typename Pointer, typename Base>
Pointer PolymorphicDowncast(Base* object) {
#ifdef ARMNN_POLYMORPHIC_CAST_TESTABLE
  if (dynamic_cast<Pointer>(object) != object) throw std::bad_cast();
#else
  ARMNN_ASSERT(dynamic_cast<Pointer>(object) == object);
#endif
  return static_cast<Pointer>(object);
}

template <typename Derived, typename Base>
Derived* PolymorphicPointerDowncast(Base* object) {
  return PolymorphicDowncast<Derived*>(object);
}

template <typename Derived, typename Base>
std::shared_ptr<Derived> PolymorphicPointerDowncast(const std::shared_ptr<Base>& object) {
  return {object, PolymorphicDowncast<Derived*>(object.get())};
}

}  // namespace armnn
