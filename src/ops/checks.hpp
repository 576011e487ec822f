#pragma once

// What the definitions share. `what` names an input or an attribute in an error, such as "the
// bias".

#include <optional>
#include <string_view>
#include <vector>

#include "core/errors.hpp"
#include "core/types.hpp"
#include "ops/definition.hpp"

namespace dunnock::ops {

/// The bound on attributes that are sizes, so that the product of two can't overflow.
inline constexpr int64_t kMostSize = (int64_t{1} << 31) - 1;

void require_range(int64_t value, int64_t low, int64_t high, std::string_view what);

template <typename Enum>
void require_enum(Enum value, Enum last, std::string_view what) {
  require_range(static_cast<int64_t>(value), 0, static_cast<int64_t>(last), what);
}

// Types

/// Such as "quantised int8[1, 4]".
std::string describe(const TensorInfo& info);

/// Throws, unless `holds`, that `what` must be `wanted`.
void require(bool holds, const TensorInfo& info, std::string_view what, std::string_view wanted);

void require_float(const TensorInfo& info, std::string_view what);
void require_float32(const TensorInfo& info, std::string_view what);
void require_indices(const TensorInfo& info, std::string_view what);
void require_same_encoding(const TensorInfo& info, const TensorInfo& like, std::string_view what);
/// Allows a tensor that isn't quantised, too.
void require_one_scale(const TensorInfo& info, std::string_view what);
/// The same, and a quantised tensor's values must also fit in an int32.
void require_computable(const TensorInfo& info, std::string_view what);

/// The output of an operator that moves the elements of `x`.
TensorInfo moved(const TensorInfo& x, const Shape& shape);
/// The output of arithmetic on `x`: encoded as `result` if `x` is quantised and that is given, and
/// otherwise as `x`.
TensorInfo computed(const TensorInfo& x, const TensorInfo* result, const Shape& shape);

// Shapes. A size may be kDynamic wherever one is taken or given.

/// The tensor's shape, which must have this rank, or none yet.
Shape with_rank(const TensorInfo& info, int rank, std::string_view what);
void require_least_rank(const TensorInfo& info, int rank, std::string_view what);
/// One element, of any rank.
void require_single(const TensorInfo& info, std::string_view what);

/// What is known of two sizes that must be equal.
int64_t merge(int64_t left, int64_t right, std::string_view what);
int64_t add_sizes(int64_t left, int64_t right);
int64_t multiply_sizes(int64_t left, int64_t right);
/// Throws unless the positive divisor goes exactly.
int64_t divide_size(int64_t size, int64_t divisor, std::string_view what);

/// Shape::dynamic of a length that may be hostile, or unknown.
Shape dynamic_shape(int64_t rank);
/// Adds the dimensions of `from`, from `first` up to, but without, `last`.
void append(Shape& shape, const Shape& from, int first, int last);

// Inputs that hold sizes or axes

struct IntegerList {
  int64_t length = kDynamic;
  std::optional<std::vector<int64_t>> values{};
};

/// A scalar counts as a list of one.
IntegerList read_list(const Operand& input, std::string_view what);
/// An input of [rows, 2], in row-major order. The length is the number of rows.
IntegerList read_pairs(const Operand& input, std::string_view what);
std::optional<int64_t> read_integer(const Operand& input, std::string_view what);
/// An input that holds a shape, with no negative size.
Shape read_shape(const Operand& input);

/// Bit i is set for axis i. Throws if one is out of range, or is listed twice.
uint32_t axis_mask(std::span<const int64_t> axes, int rank);
inline bool has_bit(uint32_t mask, int64_t bit) { return (mask >> bit & 1) != 0; }

/// Such as "[2, -1]".
std::string list_text(std::span<const int64_t> values);

}  // namespace dunnock::ops
