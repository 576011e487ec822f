#pragma once

// Python's values to the engine's, and back. `read` raises a TypeError that names `what`. Text that
// isn't UTF-8 keeps its bytes as lone surrogates, as file names do.

#include <chrono>
#include <concepts>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "calls.hpp"
#include "dunnock/network.hpp"
#include "dunnock/operators.hpp"

namespace dunnock::python {

void import_numpy();

/// The elements of a NumPy array that the engine can use in place.
std::optional<TensorView> find_view(nb::handle source);
/// Whether it is of no subclass, such as a masked array, whose elements may not be all it means.
bool is_plain(nb::handle array);
bool is_writable(nb::handle array);
/// An array of the viewed elements, which keeps the tensor alive.
nb::object to_python(const Tensor& tensor);

[[noreturn]] void refuse(nb::handle source, const char* what, const char* expected);
std::int64_t read_integer(nb::handle source, const char* what, std::int64_t least,
                          std::int64_t most);
/// Which of the CamelCase `names` the source is, in snake_case.
int read_choice(nb::handle source, const char* what, std::span<const char* const> names);
/// Anything iterable but text and bytes.
nb::list read_items(nb::handle source, const char* what);
std::string read_path(nb::handle source);
std::vector<std::string> read_paths(nb::handle source);

void read(nb::handle source, const char* what, bool& value);
void read(nb::handle source, const char* what, double& value);
void read(nb::handle source, const char* what, float& value);
void read(nb::handle source, const char* what, std::uint64_t& value);
void read(nb::handle source, const char* what, std::string& value);
void read(nb::handle source, const char* what, std::vector<std::byte>& value);
void read(nb::handle source, const char* what, DataType& value);
void read(nb::handle source, const char* what, Shape& value);
void read(nb::handle source, const char* what, Quantization& value);
void read(nb::handle source, const char* what, TensorInfo& value);
void read(nb::handle source, const char* what, Value& value);
void read(nb::handle source, const char* what, Options& value);
/// Valid while the source lives.
void read(nb::handle source, const char* what, TensorView& value);

template <std::integral Integer>
void read(nb::handle source, const char* what, Integer& value) {
  using Range = std::numeric_limits<Integer>;
  value = static_cast<Integer>(read_integer(source, what, Range::min(), Range::max()));
}

template <typename T>
void read(nb::handle source, const char* what, std::optional<T>& value) {
  if (!source.is_none()) read(source, what, value.emplace());
}

template <typename T>
void read(nb::handle source, const char* what, std::vector<T>& values) {
  values.clear();
  for (const nb::handle item : read_items(source, what)) read(item, what, values.emplace_back());
}

template <typename T>
T read_as(nb::handle source, const char* what) {
  T value{};
  read(source, what, value);
  return value;
}

/// A dict's entries, or a dataclass's fields. One that is absent or None leaves the default.
class Fields {
 public:
  Fields(nb::handle source, const char* what);

  /// Null if the default is to stay.
  [[nodiscard]] nb::handle find(const char* name) const;

  template <typename T>
  const Fields& operator()(const char* name, T& value) const {
    if (const nb::handle found = find(name)) read(found, name, value);
    return *this;
  }

 private:
  nb::object entries_;
};

nb::object to_python(std::string_view text);
nb::object to_python(std::span<const std::byte> bytes);
nb::object to_python(DataType type);
nb::object to_python(const Shape& shape);
nb::object to_python(const Quantization& quantization);
nb::object to_python(const TensorInfo& info);
nb::object to_python(const Port& port);
nb::object to_python(const Metadata& metadata);
nb::object to_python(const NodeInfo& node);
/// In seconds.
nb::object to_python(std::chrono::nanoseconds duration);
nb::object to_python(Value value);

template <typename Number>
requires std::is_arithmetic_v<Number> nb::object to_python(Number number) {
  return nb::cast(number);
}

/// A tuple of each item's `convert`.
template <typename Range, typename Convert>
nb::object tuple_of(const Range& items, const Convert& convert) {
  nb::list list;
  for (const auto& item : items) list.append(convert(item));
  return nb::tuple(list);
}

template <typename T>
nb::object to_python(const std::vector<T>& items) {
  return tuple_of(items, [](const T& item) { return to_python(item); });
}

inline const nb::object& to_python(const nb::object& object) { return object; }

/// One of the package's public names.
nb::object package_attribute(const char* name);
/// One of the functions in dunnock._arrays.
nb::object array_function(const char* name);

/// An instance of one of the package's dataclasses, from its fields in order.
template <typename... Members>
nb::object make(const char* name, const Members&... members) {
  return call(package_attribute(name), to_python(members)...);
}

}  // namespace dunnock::python
