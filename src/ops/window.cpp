#include "ops/window.hpp"

#include <algorithm>
#include <tuple>

#include "ops/inference.hpp"
#include "ops/window_shapes.hpp"

namespace dunnock::ops {
namespace {

int64_t entry(const std::vector<int64_t>& list, size_t index, int64_t fallback) {
  return list.empty() ? fallback : list[index];
}

void check_list(const std::vector<int64_t>& list, size_t axes, int64_t low, int64_t high,
                std::string_view what) {
  if (!list.empty() && list.size() != axes) {
    invalid("{} is needed for each of {} spatial axes, but there are {}", what, axes, list.size());
  }
  for (const int64_t value : list) require_range(value, low, high, what);
}

void check_window(const op::Window& window, std::span<const int64_t> sizes) {
  require_enum(window.padding, op::Padding::SameLower, "the padding");
  for (const int64_t size : sizes) {
    if (size != kDynamic) require_range(size, 1, kMostSize, "a window's size");
  }
  check_list(window.strides, sizes.size(), 1, kMostSize, "a stride");
  check_list(window.dilations, sizes.size(), 1, kMostSize, "a dilation");
  const bool is_explicit = window.padding == op::Padding::Explicit;
  for (const auto* pads : {&window.pads_before, &window.pads_after}) {
    check_list(*pads, sizes.size(), 0, is_explicit ? kMostSize : 0,
               is_explicit ? "a pad" : "a pad beside Same padding");
  }
}

WindowAxis attributes_of(const op::Window& window, size_t index, int64_t input, int64_t size) {
  return {.input = input,
          .output = kDynamic,
          .size = size,
          .stride = entry(window.strides, index, 1),
          .dilation = entry(window.dilations, index, 1),
          .pad_before = entry(window.pads_before, index, 0),
          .pad_after = entry(window.pads_after, index, 0)};
}

/// What `count` windows cover, from the first tap of the first to the last tap of the last.
int64_t covered(const WindowAxis& axis, int64_t count) {
  return checked_add(checked_multiply(count - 1, axis.stride), (axis.size - 1) * axis.dilation + 1);
}

void share_padding(WindowAxis& axis, op::Padding padding, int64_t total) {
  total = std::max<int64_t>(total, 0);
  axis.pad_before = padding == op::Padding::Same ? total / 2 : total - total / 2;
  axis.pad_after = total - axis.pad_before;
}

WindowAxis forward_axis(const op::Window& window, size_t index, int64_t input, int64_t size,
                        bool ceil_mode) {
  WindowAxis axis = attributes_of(window, index, input, size);
  if (input == kDynamic) return axis;
  if (window.padding != op::Padding::Explicit) {
    axis.output = divide_up(input, axis.stride);
    if (size != kDynamic) share_padding(axis, window.padding, covered(axis, axis.output) - input);
    return axis;
  }
  if (size == kDynamic) return axis;
  const int64_t padded = checked_add(input, axis.pad_before + axis.pad_after);
  const int64_t room = checked_add(padded, ceil_mode ? axis.stride - 1 : 0) - covered(axis, 1);
  if (room < 0 && input != 0) {
    invalid("a window that spans {} doesn't fit in {}, padded to {}", covered(axis, 1), input,
            padded);
  }
  axis.output = room < 0 ? 0 : room / axis.stride + 1;
  if (ceil_mode && (axis.output - 1) * axis.stride >= input + axis.pad_before) --axis.output;
  return axis;
}

/// A window that overhangs by less than a stride is kept in ceil mode, or as the first.
WindowAxis pool_axis(const op::Pool& op, size_t index, int64_t input) {
  const WindowAxis axis = attributes_of(op.window, index, input, op.size[index]);
  const bool first_overhangs =
      op.keep_first && input > 0 && covered(axis, 1) - axis.pad_before - axis.pad_after > input;
  return forward_axis(op.window, index, input, axis.size, op.ceil_mode || first_overhangs);
}

/// `output` is kDynamic if it isn't given.
WindowAxis transposed_axis(const op::TransposedConvolution& op, size_t index, int64_t input,
                           int64_t size, int64_t output) {
  WindowAxis axis = attributes_of(op.window, index, input, size);
  const bool is_explicit = op.window.padding == op::Padding::Explicit;
  axis.output = output == kDynamic && !is_explicit ? multiply_sizes(input, axis.stride) : output;
  if (input == kDynamic || size == kDynamic) return axis;
  const int64_t full = checked_add(covered(axis, input), entry(op.output_padding, index, 0));
  if (!is_explicit) {
    share_padding(axis, op.window.padding, checked_add(full, -axis.output));
  } else if (output == kDynamic) {
    axis.output = input == 0 ? 0 : full - axis.pad_before - axis.pad_after;
    if (axis.output < 0) {
      invalid("pads of {} and {} crop more than the {} outputs", axis.pad_before, axis.pad_after,
              full);
    }
  }
  return axis;
}

/// `axis_of` takes the index of a spatial axis.
template <typename AxisOf>
WindowGeometry assemble(const Shape& input, int64_t outputs, int64_t groups, AxisOf axis_of) {
  std::array<WindowAxis, 3> axes{};
  const int count = input.rank() - 2;
  for (int index = 0; index < count; ++index) axes[3 - count + index] = axis_of(index);
  return {input[0], axes[0], axes[1], axes[2], input[-1], outputs, groups};
}

double pool_operations(const CountedNode& node) {
  return node.written * elements_from(Shape(node.as<op::Pool>().size), 0);
}

}  // namespace

Shape windowed_shape(const op::Window& window, const Shape& input, std::span<const int64_t> sizes,
                     int64_t channels) {
  check_window(window, sizes);
  Shape shape{input[0]};
  for (int i = 0; i < std::ssize(sizes); ++i) {
    shape.push_back(forward_axis(window, i, input[i + 1], sizes[i], false).output);
  }
  shape.push_back(channels);
  return shape;
}

Shape transposed_shape(const op::TransposedConvolution& op, const Shape& input,
                       std::span<const int64_t> sizes, int64_t channels, const Operand& given) {
  check_window(op.window, sizes);
  check_list(op.output_padding, sizes.size(), 0, kMostSize, "an output padding");
  const Shape wanted = given ? read_shape(given) : Shape::unranked();
  if (wanted.has_rank()) {
    merge(wanted.rank(), std::ssize(sizes), "the numbers of output sizes and of spatial axes");
  }
  Shape shape{input[0]};
  for (int i = 0; i < std::ssize(sizes); ++i) {
    const int64_t output = wanted.has_rank() ? wanted[i] : kDynamic;
    const bool unknown = given && output == kDynamic;
    shape.push_back(unknown ? kDynamic
                            : transposed_axis(op, i, input[i + 1], sizes[i], output).output);
  }
  shape.push_back(channels);
  return shape;
}

const Traits kPoolTraits{
    .inputs = {data("x")},
    .operations = pool_operations,
};

Outputs outputs_of(const op::Pool& op, const Call& call) {
  const TensorInfo& x = call[0];
  require_enum(op.kind, op::PoolKind::Average, "the kind");
  require_enum(op.rounding, op::Rounding::TiesAway, "the rounding");
  require_range(std::ssize(op.size), 1, 3, "the number of spatial axes");
  check_list(op.size, op.size.size(), 1, kMostSize, "a window's size");
  const Shape input = with_rank(x, static_cast<int>(op.size.size()) + 2, "the input");
  check_window(op.window, op.size);
  Shape shape = input;
  for (int i = 0; i < std::ssize(op.size); ++i)
    shape[i + 1] = pool_axis(op, i, input[i + 1]).output;
  std::ignore = Shape(op.size).element_count();  // Throws if an average's divisor could overflow.
  if (op.kind == op::PoolKind::Average) {
    require(is_float(x.type) || is_quantized(x), x, "the input", "float or quantised");
    if (op.indices) invalid("an average has no indices");
    return {computed(x, op.rounding == op::Rounding::TiesAway ? nullptr : call.result, shape)};
  }
  Outputs outputs{computed(x, call.result, shape)};
  if (op.indices) outputs.push_back({DataType::Int64, shape});
  return outputs;
}

WindowGeometry geometry_of(const op::Convolution& op, const Shape& input, const Shape& weights) {
  return assemble(input, weights[0], op.groups, [&](int i) {
    return forward_axis(op.window, i, input[i + 1], weights[i + 1], false);
  });
}

WindowGeometry geometry_of(const op::TransposedConvolution& op, const Shape& input,
                           const Shape& weights, const Shape& output) {
  return assemble(input, weights[0], op.groups, [&](int i) {
    return transposed_axis(op, i, input[i + 1], weights[i + 1], output[i + 1]);
  });
}

WindowGeometry geometry_of(const op::Pool& op, const Shape& input) {
  return assemble(input, input[-1], 1, [&](int i) { return pool_axis(op, i, input[i + 1]); });
}

}  // namespace dunnock::ops
