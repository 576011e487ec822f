#include <algorithm>
#include <cmath>

#include "core/elements.hpp"
#include "ops/inference.hpp"

namespace dunnock::ops {
namespace {

/// The elements of `x` under another shape. Its scales follow their axis, if that is still one.
TensorInfo viewed(const TensorInfo& x, const Shape& shape) {
  if (x.quantization.per_axis() && x.shape.is_static() && shape.is_static()) {
    const int from = x.quantization.axis;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (shape[axis] == x.shape[from] && product(shape, 0, axis) == product(x.shape, 0, from)) {
        return {x.type, shape, {x.quantization.scales, x.quantization.zero_points, axis}};
      }
    }
  }
  return moved(x, shape);
}

int64_t range_length(const Operands& inputs) {
  double length = 0;
  if (is_float(inputs[0]->type)) {
    const auto value = [&](size_t index) { return read_reals(*inputs[index].values).front(); };
    if (value(2) == 0) invalid("the step is 0");
    length = (value(1) - value(0)) / value(2);
    // A quotient such as 0.3F / 0.1F is meant to be whole, and is in the inputs' own precision.
    if (inputs[0]->type != DataType::Float64) length = static_cast<float>(length);
    if (length < 0x1p62) return static_cast<int64_t>(std::max(std::ceil(length), 0.0));
  } else {
    const auto value = [&](size_t index) { return read_integers(*inputs[index].values).front(); };
    const int64_t step = value(2);
    if (step == 0) invalid("the step is 0");
    const int64_t low = value(step > 0 ? 0 : 1);
    const int64_t high = value(step > 0 ? 1 : 0);
    if (high <= low) return 0;
    const uint64_t stride = step > 0 ? step : 0 - static_cast<uint64_t>(step);
    const uint64_t count = (static_cast<uint64_t>(high) - low - 1) / stride + 1;
    if (count < uint64_t{1} << 62) return static_cast<int64_t>(count);
    length = static_cast<double>(count);
  }
  fail(ErrorKind::Limit, "a range of {} elements is too long", length);
}

int64_t positive_product(const Shape& shape) {
  int64_t product = 1;
  for (const int64_t size : shape) product = size > 0 ? checked_multiply(product, size) : product;
  return product;
}

Shape reshaped(const op::Reshape& op, const Shape& input, const std::vector<int64_t>& sizes) {
  const auto refuse = [&] {
    invalid("{} can't be reshaped to {}", to_string(input), list_text(sizes));
  };
  // Kept dimensions are left out of both counts, so that they may be unknown.
  Shape rest = input;
  Shape shape;
  int64_t count = 1;
  std::optional<int> open_axis;
  for (const int64_t size : sizes) {
    const int axis = shape.rank();
    if (size == 0 && op.zero_keeps_dimension) {
      if (input.has_rank() && axis >= input.rank()) refuse();
      shape.push_back(input.has_rank() ? input[axis] : kDynamic);
      if (input.has_rank()) rest[axis] = 1;
      continue;
    }
    if (size < -1 || (size == -1 && open_axis)) refuse();
    shape.push_back(size);
    if (size == -1) {
      open_axis = axis;
    } else {
      count = checked_multiply(count, size);
    }
  }
  if (open_axis && rest.is_static()) {
    // Beside a 0, any size would do. This one keeps an empty batch's other dimensions.
    shape[*open_axis] = count == 0 ? positive_product(rest) / positive_product(shape)
                                   : rest.element_count() / count;
  }
  if (input.is_static() && shape.element_count() != input.element_count()) refuse();
  return shape;
}

Shape squeezed(const Shape& input, const Operand& listed) {
  const IntegerList axes = listed ? read_list(listed, "the list of axes") : IntegerList{};
  if (!input.has_rank() || (listed ? axes.length == kDynamic : !input.is_static())) {
    return Shape::unranked();
  }
  if (listed) require_range(axes.length, 0, input.rank(), "the number of axes");
  if (listed && !axes.values) return dynamic_shape(input.rank() - axes.length);
  const uint32_t mask = listed ? axis_mask(*axes.values, input.rank()) : 0;
  Shape shape;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (listed ? !has_bit(mask, axis) : input[axis] != 1) {
      shape.push_back(input[axis]);
    } else if (input[axis] != 1 && input[axis] != kDynamic) {
      invalid("axis {} of {} must have size 1 to be removed", axis, to_string(input));
    }
  }
  return shape;
}

}  // namespace

const Traits kShapeOfTraits{.inputs = {data("x")}};

Outputs outputs_of(const op::ShapeOf&, const Call& call) {
  return {{DataType::Int64, {call[0].shape.has_rank() ? call[0].shape.rank() : kDynamic}}};
}

const Traits kRangeTraits{
    .inputs = {sizing("start"), sizing("limit"), sizing("step")},
    .jumps = true,
};

Outputs outputs_of(const op::Range&, const Call& call) {
  const TensorInfo& start = call[0];
  require(start.type != DataType::Bool && !is_quantized(start), start, "the start",
          "a plain number");
  bool known = true;
  for (const Operand& input : call.inputs) {
    require_same_encoding(*input.info, start, "each input");
    require_single(*input.info, "each input");
    known = known && input.values != nullptr;
  }
  return {{start.type, {known ? range_length(call.inputs) : kDynamic}}};
}

const Traits kRandomTraits{.inputs = {sizing("shape"), data("counter")}};

Outputs outputs_of(const op::Random& op, const Call& call) {
  require_enum(op.distribution, op::Distribution::Normal, "the distribution");
  read_integer(call.inputs[1], "the counter");
  return {{DataType::Float32, read_shape(call.inputs[0])}};
}

const Traits kReshapeTraits{
    .inputs = {data("x"), sizing("shape")},
    .category = Category::View,
};

Outputs outputs_of(const op::Reshape& op, const Call& call) {
  const IntegerList sizes = read_list(call.inputs[1], "the shape");
  if (sizes.values) return {viewed(call[0], reshaped(op, call[0].shape, *sizes.values))};
  if (sizes.length == 1) return {viewed(call[0], {call[0].shape.element_count()})};
  return {moved(call[0], dynamic_shape(sizes.length))};
}

const Traits kSqueezeTraits{
    .inputs = {data("x"), optional(sizing("axes"))},
    .category = Category::View,
};

Outputs outputs_of(const op::Squeeze&, const Call& call) {
  return {viewed(call[0], squeezed(call[0].shape, call.inputs[1]))};
}

const Traits kUnsqueezeTraits{
    .inputs = {data("x"), sizing("axes")},
    .category = Category::View,
};

Outputs outputs_of(const op::Unsqueeze&, const Call& call) {
  const Shape& input = call[0].shape;
  const IntegerList axes = read_list(call.inputs[1], "the list of axes");
  Shape shape = dynamic_shape(input.has_rank() ? add_sizes(input.rank(), axes.length) : kDynamic);
  if (shape.has_rank() && axes.values) {
    const uint32_t mask = axis_mask(*axes.values, shape.rank());
    for (int axis = 0, next = 0; axis < shape.rank(); ++axis) {
      shape[axis] = has_bit(mask, axis) ? 1 : input[next++];
    }
  }
  return {viewed(call[0], shape)};
}

}  // namespace dunnock::ops
