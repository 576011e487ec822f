#include "formats/tflite/chosen_axis.hpp"

namespace dunnock::tflite {
namespace {

Term first_numbers(ir::Emitter& emit, int count) {
  return emit.scalar(DataType::Int64, count).iota();
}

struct AroundAxis {
  Term shape;
  /// int64[1], counted from the start.
  Term axis;
  Term view;
};

AroundAxis view_around(Term x, Term stated_axis) {
  ir::Emitter& emit = x.emitter();
  if (x.rank() == 0) invalid("a scalar has no axis");
  const Term shape = x.dimensions();
  const Term axes = first_numbers(emit, x.rank());
  // This lookup counts a negative axis from the end, and fails the run for one out of range.
  const Term axis = axes.gather(as_list(stated_axis).reshape_to({1}));
  Terms sizes;
  for (const CompareKind side : {CompareKind::Less, CompareKind::Equal, CompareKind::Greater}) {
    const Term factors = axes.compare(side, axis).select(shape, emit.integers({1}));
    sizes.push_back(factors.reduce(ReduceKind::Product, {0}));
  }
  return {shape, axis, x.reshape_to(concatenate(sizes))};
}

}  // namespace

Term arg_reduce_along(Term x, Term axis, bool largest) {
  ir::Emitter& emit = x.emitter();
  const AroundAxis around = view_around(x, axis);
  const Term kept = first_numbers(emit, x.rank() - 1);
  const Term sources = kept.compare(CompareKind::Less, around.axis).select(kept, kept + 1);
  const Term indices = emit.add(op::ArgReduce{1, largest}, {around.view});
  return indices.reshape_to(around.shape.gather(sources));
}

Values split_along(Term x, Term axis, int64_t count, Term sizes) {
  ir::Emitter& emit = x.emitter();
  const AroundAxis around = view_around(x, axis);
  if (!sizes) {
    const Term each =
        around.view.dimension(1).binary(BinaryKind::Divide, static_cast<double>(count));
    sizes = each.fill(emit.integers({count}));
  }
  const Term is_axis = first_numbers(emit, x.rank()).compare(CompareKind::Equal, around.axis);
  Values parts = emit.add_all(op::Split{1, count}, {around.view, sizes});
  for (Value& part : parts) {
    const Term piece = emit.term(part);
    part = piece.reshape_to(is_axis.select(piece.dimension(1), around.shape));
  }
  return parts;
}

}  // namespace dunnock::tflite
