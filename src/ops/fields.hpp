#pragma once

// The names of the operators, of their fields and of their enumerators, for code that treats them
// all alike. Compiled files hold these names, so none may change.

#include <array>
#include <tuple>

#include "dunnock/operators.hpp"

namespace dunnock::ops {

template <typename Owner, typename Member>
struct Field {
  using Type = Member;
  constexpr Field(const char* field_name, Member Owner::*pointer)
      : name(field_name), member(pointer) {}

  const char* name;
  Member Owner::*member;
};

template <typename... Fields>
struct Description {
  constexpr explicit Description(const char* struct_name, Fields... all)
      : name(struct_name), fields(all...) {}

  const char* name;
  std::tuple<Fields...> fields;
};

template <std::size_t Count>
struct Enumeration {
  template <typename... Names>
  constexpr explicit Enumeration(const char* enum_name, Names... all)
      : name(enum_name), enumerators{all...} {}

  const char* name;
  /// By value, from 0.
  std::array<const char*, Count> enumerators;
};
template <typename... Names>
Enumeration(const char*, Names...) -> Enumeration<sizeof...(Names)>;

/// A Description of each struct in dunnock::op.
template <typename Struct>
inline constexpr auto kDescription = nullptr;

/// An Enumeration of each enum that is the type of a field.
template <typename Enum>
inline constexpr auto kEnumeration = nullptr;

/// Calls `visit` with each Field of a struct, in the order of their declaration.
template <typename Struct, typename Visitor>
constexpr void for_each_field(const Visitor& visit) {
  std::apply([&](const auto&... field) { (visit(field), ...); }, kDescription<Struct>.fields);
}

/// Calls `visit` with a std::type_identity of each operator.
template <typename Visitor>
constexpr void for_each_operator(const Visitor& visit) {
  [&]<typename... Ops>(std::type_identity<std::variant<Ops...>>) {
    (visit(std::type_identity<Ops>()), ...);
  }(std::type_identity<Operator>());
}

#define DUNNOCK_ENUM(Enum, ...) \
  template <>                   \
  inline constexpr auto kEnumeration<Enum> = Enumeration(__VA_ARGS__);
#define DUNNOCK_STRUCT(Struct, ...)                     \
  template <>                                           \
  inline constexpr auto kDescription<op::Struct> = [] { \
    using Self [[maybe_unused]] = op::Struct;           \
    return Description(__VA_ARGS__);                    \
  }();
#define DUNNOCK_FIELD(name) Field(#name, &Self::name)
#include "ops/operator_list.inc"
#undef DUNNOCK_FIELD

}  // namespace dunnock::ops
