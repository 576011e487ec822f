#include "ops/reduction.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/elements.hpp"
#include "ops/inference.hpp"

namespace dunnock::ops {
namespace {

Shape reduced_shape(const Shape& input, uint32_t mask, bool keep) {
  Shape shape;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (!has_bit(mask, axis)) {
      shape.push_back(input[axis]);
    } else if (keep) {
      shape.push_back(1);
    }
  }
  return shape;
}

Shape reduced_shape(const op::Reduce& op, const Operands& inputs) {
  const Shape& input = inputs[0]->shape;
  const IntegerList axes = inputs[1] ? read_list(inputs[1], "the list of axes") : IntegerList{};
  if (!input.has_rank()) {
    const bool all = !inputs[1] || (axes.length == 0 && op.empty_axes_mean_all);
    return all && !op.keep_dimensions ? Shape{} : input;
  }
  if (!inputs[1] || axes.values) {
    return reduced_shape(input, reduced_axes(op, inputs), op.keep_dimensions);
  }
  if (input.rank() == 0) return input;
  // Axes may repeat, so only a list of one says how many go.
  if (!op.keep_dimensions) return dynamic_shape(axes.length == 1 ? input.rank() - 1 : kDynamic);
  Shape shape = input;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] != 1) shape[axis] = kDynamic;
  }
  return shape;
}

void check_axis(int64_t axis, const TensorInfo& x) {
  if (x.shape.has_rank()) normalize_axis(axis, x.shape.rank());
}

void require_real(const TensorInfo& x) {
  require(is_float(x.type) || is_quantized(x), x, "the input", "float or quantised");
}

double response_operations(const CountedNode& node) {
  const auto& op = node.as<op::LocalResponseNormalization>();
  return node.written * static_cast<double>(2 * (op.before + op.after + 1) + 4);
}

/// A length's factors of two are cheap, and what is left is summed by the definition.
double fourier_operations(const CountedNode& node) {
  const TensorView* given = node.inputs[1].values;
  const int64_t whole = node.inputs[0]->shape[node.as<op::Fourier>().axis];
  const uint64_t length =
      std::max<int64_t>(given != nullptr ? read_integers(*given).front() : whole, 1);
  const int halvings = std::countr_zero(length);
  return node.written * (2.5 * halvings + 4 * static_cast<double>(length >> halvings));
}

double determinant_operations(const CountedNode& node) {
  return 2 * node.read * static_cast<double>(node.inputs[0]->shape[-1]) / 3;
}

}  // namespace

uint32_t reduced_axes(const op::Reduce& op, const Operands& inputs) {
  const int rank = inputs[0]->shape.rank();
  const uint32_t all = (1U << rank) - 1;
  if (!inputs[1]) return all;
  const std::vector<int64_t> axes = *read_list(inputs[1], "the list of axes").values;
  uint32_t mask = axes.empty() && op.empty_axes_mean_all ? all : 0;
  // A scalar may be reduced along axis 0 or -1, as in NumPy.
  for (const int64_t axis : axes) mask |= 1U << normalize_axis(axis, std::max(rank, 1));
  return mask & all;
}

const Traits kReduceTraits{
    .inputs = {data("x"), optional(sizing("axes"))},
    .operations = for_each_read<1>,
};

Outputs outputs_of(const op::Reduce& op, const Call& call) {
  require_enum(op.kind, op::ReduceKind::Product, "the kind");
  const bool picks = op.kind == op::ReduceKind::Max || op.kind == op::ReduceKind::Min;
  require(picks || call[0].type != DataType::Bool, call[0], "the input", "a number");
  return {computed(call[0], call.result, reduced_shape(op, call.inputs))};
}

const Traits kArgReduceTraits{
    .inputs = {data("x")},
    .jumps = true,
    .operations = for_each_read<1>,
};

Outputs outputs_of(const op::ArgReduce& op, const Call& call) {
  const Shape& input = call[0].shape;
  require_one_scale(call[0], "the input");
  if (!input.has_rank()) return {{DataType::Int64, input}};
  const int axis = normalize_axis(op.axis, input.rank());
  const Shape shape = reduced_shape(input, 1U << axis, op.keep_dimensions);
  if (input[axis] == 0 && shape.element_count() > 0) {
    invalid("axis {} of {} is empty, so it has no extreme", axis, to_string(input));
  }
  return {{DataType::Int64, shape}};
}

const Traits kCumulativeSumTraits{
    .inputs = {data("x"), sizing("axis")},
    .operations = for_each_read<1>,
};

Outputs outputs_of(const op::CumulativeSum&, const Call& call) {
  require(call[0].type != DataType::Bool, call[0], "the input", "a number");
  check_axis(read_integer(call.inputs[1], "the axis").value_or(0), call[0]);
  return {computed(call[0], call.result, call[0].shape)};
}

const Traits kTopKTraits{
    .inputs = {data("x"), sizing("count")},
    .jumps = true,
    .operations = for_each_read<1>,
};

Outputs outputs_of(const op::TopK& op, const Call& call) {
  const std::optional<int64_t> count = read_integer(call.inputs[1], "the count");
  Shape shape = call[0].shape;
  if (shape.has_rank()) {
    int64_t& size = shape[normalize_axis(op.axis, shape.rank())];
    if (count) require_range(*count, 0, size == kDynamic ? INT64_MAX : size, "the count");
    size = count.value_or(kDynamic);
  }
  return {moved(call[0], shape), {DataType::Int64, shape}};
}

const Traits kSoftmaxTraits{
    .inputs = {data("x")},
    .rounds_freely = true,
    .operations = for_each_read<5>,
};

Outputs outputs_of(const op::Softmax& op, const Call& call) {
  const TensorInfo& x = call[0];
  require_real(x);
  check_axis(op.axis, x);
  if (!std::isfinite(op.beta)) invalid("beta must be finite, but is {}", op.beta);
  if (is_quantized(x) && (op.beta < 0 || size_of(x.type) > 2)) {
    unsupported("a quantised softmax needs up to 16 bits and a beta from 0 up, but has {} and {}",
                to_string(x.type), op.beta);
  }
  return {computed(x, call.result, x.shape)};
}

const Traits kLayerNormalizationTraits{
    .inputs = {data("x"), optional(data("scale")), optional(data("bias"))},
    .rounds_freely = true,
    .operations = for_each_read<5>,
};

Outputs outputs_of(const op::LayerNormalization& op, const Call& call) {
  const TensorInfo& x = call[0];
  require_real(x);
  check_axis(op.axis, x);
  for (size_t i = 1; i < call.inputs.size(); ++i) {
    if (!call.inputs[i]) continue;
    const std::string_view what = i == 1 ? "the scale" : "the bias";
    if (is_quantized(x)) {
      require(is_float(call[i].type) || is_quantized(call[i]), call[i], what, "float or quantised");
      require_one_scale(call[i], what);
    } else {
      require_same_encoding(call[i], x, what);
    }
    if (!compatible(broadcast(x.shape, call[i].shape), x.shape)) {
      invalid("{}, {}, doesn't broadcast to {}", what, to_string(call[i]), to_string(x.shape));
    }
  }
  return {computed(x, call.result, x.shape)};
}

const Traits kLocalResponseNormalizationTraits{
    .inputs = {data("x")},
    .rounds_freely = true,
    .operations = response_operations,
};

Outputs outputs_of(const op::LocalResponseNormalization& op, const Call& call) {
  require_real(call[0]);
  require_least_rank(call[0], 1, "the input");
  require_range(op.before, 0, kMostSize, "the number of channels before");
  require_range(op.after, 0, kMostSize, "the number of channels after");
  return {computed(call[0], call.result, call[0].shape)};
}

const Traits kFourierTraits{
    .inputs = {data("x"), optional(sizing("length"))},
    .rounds_freely = true,
    .operations = fourier_operations,
};

Outputs outputs_of(const op::Fourier& op, const Call& call) {
  require_float(call[0], "the input");
  require_least_rank(call[0], 2, "the input");
  int64_t length = kDynamic;
  if (call.inputs[1]) {
    if (const std::optional<int64_t> given = read_integer(call.inputs[1], "the length")) {
      require_range(*given, 1, kMostSize, "the length");
      length = *given;
    }
  }
  Shape shape = call[0].shape;
  if (!shape.has_rank()) return {moved(call[0], shape)};
  const int axis = normalize_axis(op.axis, shape.rank());
  if (axis == shape.rank() - 1) invalid("the last axis holds parts, and can't be transformed");
  if (shape[-1] != kDynamic) require_range(shape[-1], 1, 2, "the last dimension");
  if (!call.inputs[1]) length = shape[axis];
  shape[axis] = op.one_sided && length > 0 ? length / 2 + 1 : length;
  shape[-1] = 2;
  return {moved(call[0], shape)};
}

const Traits kDeterminantTraits{
    .inputs = {data("x")},
    .rounds_freely = true,
    .operations = determinant_operations,
};

Outputs outputs_of(const op::Determinant&, const Call& call) {
  const Shape& input = call[0].shape;
  require_float(call[0], "the input");
  require_least_rank(call[0], 2, "the input");
  if (!input.has_rank()) return {call[0]};
  merge(input[-2], input[-1], "the numbers of rows and of columns");
  return {moved(call[0], Shape(std::span(input.begin(), input.end() - 2)))};
}

}  // namespace dunnock::ops
