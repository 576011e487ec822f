#pragma once

// What an operator's definition says of it whatever its attributes and shapes.

#include <array>

#include "ops/definition.hpp"

namespace dunnock::ops {

struct InputTraits {
  const char* name = nullptr;
  bool is_optional = false;
  bool sizes_output = false;
};

/// An input whose elements only the kernel reads.
constexpr InputTraits data(const char* name) { return {name}; }
/// An input whose elements decide the outputs' shapes, as `sizes_output` says.
constexpr InputTraits sizing(const char* name) { return {.name = name, .sizes_output = true}; }
constexpr InputTraits optional(InputTraits input) { return {input.name, true, input.sizes_output}; }

/// A node with static shapes, whose operations are to be counted. Counts are in double, since that
/// of a valid node needn't fit in an integer.
struct CountedNode {
  const Operator& op;
  const Operands& inputs;
  double read;     ///< The elements of the first input.
  double written;  ///< Those of the first output.

  template <typename Op>
  [[nodiscard]] const Op& as() const {
    return std::get<Op>(op);
  }
};

/// The elements in the axes from `first` on.
double elements_from(const Shape& shape, int first);

template <int Operations>
double for_each_read(const CountedNode& node) {
  return Operations * node.read;
}
template <int Operations>
double for_each_written(const CountedNode& node) {
  return Operations * node.written;
}

/// Each but the first is explained by its function in definition.hpp, such as `is_view`.
enum class Category { Other, Elementwise, Product, View, SizedByData, Control };

struct Traits {
  /// In order, with the optional ones last.
  std::array<InputTraits, 10> inputs{};
  /// Whether any number of further inputs may follow.
  bool is_variadic = false;
  Category category = Category::Other;
  bool has_weights = false;
  /// Whether the last bit of a float input can give another answer altogether, such as an index.
  bool jumps = false;
  /// Whether no format defines its results' last bits, as in a long sum. See graph/jumps.hpp.
  bool rounds_freely = false;
  /// For `operation_count`. Null if it does no arithmetic.
  double (*operations)(const CountedNode& node) = nullptr;
};

const Traits& traits_of(const Operator& op);

}  // namespace dunnock::ops
