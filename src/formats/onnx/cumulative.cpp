// Running totals along an axis.

#include "formats/onnx/families.hpp"

namespace dunnock::onnx {
namespace {

using op::BinaryKind;

void cumulative_sum(SourceLayer& layer) {
  layer.output(
      layer.input(0).apply(op::CumulativeSum{layer.flag("exclusive"), layer.flag("reverse")},
                           {layer.input(1).reshape({})}));
}

struct Accumulation {
  double first = 0;  ///< The total of nothing.
  bool exclusive = false;
  bool reverse = false;
};

Term running(Term x, Term axis, const Accumulation& run, Term (*combine)(Term, Term)) {
  const Term order = x.swap_with_first(axis);
  const Term slices = x.apply(op::Transpose{}, {order});
  const Term first = x.scalar(run.first).broadcast_to(slices.dimensions(1));
  const auto step = [&](const Trip& trip) {
    const Term before = x.with(trip.carried[0]);
    const Term after = combine(before, x.with(trip.slices[0]));
    return TripResult{{after}, {run.exclusive ? before : after}};
  };
  const LoopInputs loop{.carried = {first}, .scanned = {slices}, .reverse = run.reverse};
  return x.with(x.emitter().add_loop(loop, step)[1])
      .shaped_like(slices)
      .apply(op::Transpose{}, {order})
      .with_sizes(x.shape());
}

void cumulative_product(SourceLayer& layer) {
  const Term x = layer.input(0);
  const Accumulation run{1, layer.flag("exclusive"), layer.flag("reverse")};
  const auto multiply = [](Term left, Term right) { return left * right; };
  layer.output(running(x.widened(), layer.input(1), run, multiply).cast(x.type()));
}

Term log_add_exp(Term left, Term right) {
  const Term high = left.binary(BinaryKind::Maximum, right);
  const Term low = left.binary(BinaryKind::Minimum, right);
  // Equal infinities have no difference.
  const Term gap = low.compare(op::CompareKind::Equal, high).select(low.scalar(0), low - high);
  return high + gap.unary(op::UnaryKind::Softplus);
}

/// In double precision, as each step adds less and less to a logarithm.
void log_cumulative_sum_exp(SourceLayer& layer) {
  const Term x = layer.input(0);
  const Term axis = layer.list({layer.axis(0)});
  layer.output(running(x.cast(DataType::Float64), axis, {-kInfinity}, log_add_exp).cast(x.type()));
}

constexpr Lowering kCumulativeLowerings[] = {
    {"CumProd", cumulative_product, "Loop, Multiply"},
    {"CumSum", cumulative_sum, "CumulativeSum"},
    {"LogCumSumExp", log_cumulative_sum_exp, "Loop, Unary, Binary"},
};

}  // namespace

Family cumulative_family() { return kCumulativeLowerings; }

}  // namespace dunnock::onnx
