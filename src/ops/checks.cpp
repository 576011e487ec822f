#include "ops/checks.hpp"

#include <algorithm>

#include "core/elements.hpp"

namespace dunnock::ops {
namespace {

IntegerList with_values(const Operand& input, int64_t length) {
  if (input.values != nullptr) return {length, read_integers(*input.values)};
  if (length == 0) return {0, std::vector<int64_t>{}};
  return {length};
}

}  // namespace

void require_range(int64_t value, int64_t low, int64_t high, std::string_view what) {
  if (value < low || value > high) {
    invalid("{} must be from {} to {}, but is {}", what, low, high, value);
  }
}

std::string describe(const TensorInfo& info) {
  return (is_quantized(info) ? "quantised " : "") + to_string(info);
}

void require(bool holds, const TensorInfo& info, std::string_view what, std::string_view wanted) {
  if (!holds) invalid("{} must be {}, but is {}", what, wanted, describe(info));
}

void require_float(const TensorInfo& info, std::string_view what) {
  require(is_float(info.type), info, what, "of a float type");
}

void require_float32(const TensorInfo& info, std::string_view what) {
  require(info.type == DataType::Float32, info, what, "float32");
}

void require_indices(const TensorInfo& info, std::string_view what) {
  require(info.type == DataType::Int32 || info.type == DataType::Int64, info, what,
          "int32 or int64");
}

void require_same_encoding(const TensorInfo& info, const TensorInfo& like, std::string_view what) {
  require(info.type == like.type, info, what, to_string(like.type));
  if (info.quantization.scales != like.quantization.scales ||
      info.quantization.zero_points != like.quantization.zero_points) {
    invalid("{} must be quantised as {} is, but its scale or zero point differs", what,
            describe(like));
  }
}

void require_one_scale(const TensorInfo& info, std::string_view what) {
  if (info.quantization.per_axis()) {
    unsupported("{} must have one scale, but has {}", what, info.quantization.scales.size());
  }
}

void require_computable(const TensorInfo& info, std::string_view what) {
  require_one_scale(info, what);
  if (is_quantized(info) && size_of(info.type) > 2 && info.type != DataType::Int32) {
    unsupported("{} is {}, but quantised arithmetic goes up to int32", what, describe(info));
  }
}

TensorInfo moved(const TensorInfo& x, const Shape& shape) {
  require_one_scale(x, "the input");
  return {x.type, shape, x.quantization};
}

TensorInfo computed(const TensorInfo& x, const TensorInfo* result, const Shape& shape) {
  require_computable(x, "the input");
  if (!is_quantized(x) || result == nullptr) return moved(x, shape);
  require(is_quantized(*result), *result, "the result", "quantised, as the input is");
  require_computable(*result, "the result");
  return moved(*result, shape);
}

Shape with_rank(const TensorInfo& info, int rank, std::string_view what) {
  if (!info.shape.has_rank()) return Shape::dynamic(rank);
  if (info.shape.rank() != rank) {
    invalid("{} must have rank {}, but is {}", what, rank, to_string(info));
  }
  return info.shape;
}

void require_least_rank(const TensorInfo& info, int rank, std::string_view what) {
  if (info.shape.has_rank() && info.shape.rank() < rank) {
    invalid("{} must have rank {} or more, but is {}", what, rank, to_string(info));
  }
}

void require_single(const TensorInfo& info, std::string_view what) {
  const auto may_be_one = [](int64_t size) { return size == 1 || size == kDynamic; };
  require(std::ranges::all_of(info.shape, may_be_one), info, what, "one element");
}

int64_t merge(int64_t left, int64_t right, std::string_view what) {
  if (left == kDynamic) return right;
  if (right != kDynamic && right != left) {
    invalid("{} must match, but are {} and {}", what, left, right);
  }
  return left;
}

int64_t add_sizes(int64_t left, int64_t right) {
  return left == kDynamic || right == kDynamic ? kDynamic : checked_add(left, right);
}

int64_t multiply_sizes(int64_t left, int64_t right) {
  return left == kDynamic || right == kDynamic ? kDynamic : checked_multiply(left, right);
}

int64_t divide_size(int64_t size, int64_t divisor, std::string_view what) {
  if (size == kDynamic) return kDynamic;
  if (size % divisor != 0) invalid("{} must be a multiple of {}, but is {}", what, divisor, size);
  return size / divisor;
}

Shape dynamic_shape(int64_t rank) {
  if (rank == kDynamic) return Shape::unranked();
  return Shape::dynamic(static_cast<int>(std::min<int64_t>(rank, kMaxRank + 1)));
}

void append(Shape& shape, const Shape& from, int first, int last) {
  for (int axis = first; axis < last; ++axis) shape.push_back(from[axis]);
}

IntegerList read_list(const Operand& input, std::string_view what) {
  require_indices(*input.info, what);
  require(input->shape.rank() <= 1, *input.info, what, "a list");
  return with_values(input, input->shape.element_count());
}

IntegerList read_pairs(const Operand& input, std::string_view what) {
  require_indices(*input.info, what);
  const Shape shape = with_rank(*input.info, 2, what);
  require(shape[1] == 2 || shape[1] == kDynamic, *input.info, what, "pairs");
  return with_values(input, shape[0]);
}

std::optional<int64_t> read_integer(const Operand& input, std::string_view what) {
  require_indices(*input.info, what);
  require_single(*input.info, what);
  if (input.values == nullptr) return std::nullopt;
  return read_integers(*input.values).front();
}

Shape read_shape(const Operand& input) {
  const IntegerList list = read_list(input, "the shape");
  if (!list.values) return dynamic_shape(list.length);
  if (std::ranges::any_of(*list.values, [](int64_t size) { return size < 0; })) {
    invalid("the shape {} has a negative size", list_text(*list.values));
  }
  return Shape(*list.values);
}

uint32_t axis_mask(std::span<const int64_t> axes, int rank) {
  uint32_t mask = 0;
  for (const int64_t given : axes) {
    const int axis = normalize_axis(given, rank);
    if (has_bit(mask, axis)) invalid("axis {} is listed twice in {}", axis, list_text(axes));
    mask |= 1U << axis;
  }
  return mask;
}

std::string list_text(std::span<const int64_t> values) {
  constexpr size_t kMostShown = 16;
  std::string result;
  for (const int64_t value : values.first(std::min(values.size(), kMostShown))) {
    result += text("{}{}", result.empty() ? "" : ", ", value);
  }
  return text("[{}{}]", result, values.size() > kMostShown ? ", ..." : "");
}

}  // namespace dunnock::ops
