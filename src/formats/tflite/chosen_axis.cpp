#include "formats/tflite/chosen_axis.hpp"

#include "formats/tflite/layer.hpp"

namespace dunnock::tflite {
namespace {

Value first_numbers(ir::Emitter& emit, int count) {
  return count_to(emit, emit.scalar(DataType::Int64, count));
}

struct AroundAxis {
  Value shape;
  /// int64[1], counted from the start.
  Value axis;
  Value view;
};

AroundAxis view_around(ir::Emitter& emit, Value x, Value stated_axis) {
  if (emit.rank(x) == 0) invalid("a scalar has no axis");
  const Value shape = emit.shape_of(x);
  const Value axes = first_numbers(emit, emit.rank(x));
  // This lookup counts a negative axis from the end, and fails the run for one out of range.
  const Value axis = emit.add(op::Gather{}, {axes, emit.reshape(as_list(emit, stated_axis), {1})});
  Values sizes;
  for (const CompareKind side : {CompareKind::Less, CompareKind::Equal, CompareKind::Greater}) {
    const Value factors = emit.select(emit.compare(side, axes, axis), shape, emit.integers({1}));
    sizes.push_back(emit.reduce(ReduceKind::Product, factors, {0}, true));
  }
  return {shape, axis, emit.reshape(x, emit.concatenate(sizes))};
}

}  // namespace

Value arg_reduce_along(ir::Emitter& emit, Value x, Value axis, bool largest) {
  const AroundAxis around = view_around(emit, x, axis);
  const Value kept = first_numbers(emit, emit.rank(x) - 1);
  const Value sources = emit.select(emit.compare(CompareKind::Less, kept, around.axis), kept,
                                    emit.binary(BinaryKind::Add, kept, 1.0));
  const Value indices = emit.add(op::ArgReduce{1, largest}, {around.view});
  return emit.reshape(indices, emit.add(op::Gather{}, {around.shape, sources}));
}

Values split_along(ir::Emitter& emit, Value x, Value axis, int64_t count, Value sizes) {
  const AroundAxis around = view_around(emit, x, axis);
  if (sizes == Value::None) {
    const Value each =
        emit.binary(BinaryKind::Divide, emit.dimension(around.view, 1), static_cast<double>(count));
    sizes = filled(emit, each, emit.integers({count}));
  }
  const Value is_axis =
      emit.compare(CompareKind::Equal, first_numbers(emit, emit.rank(x)), around.axis);
  Values parts = emit.add_all(op::Split{1, count}, {around.view, sizes});
  for (Value& part : parts) {
    part = emit.reshape(part, emit.select(is_axis, emit.dimension(part, 1), around.shape));
  }
  return parts;
}

}  // namespace dunnock::tflite
