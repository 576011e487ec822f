// Operators that work along axes.

#include "formats/onnx/families.hpp"

namespace dunnock::onnx {
namespace {

using op::ReduceKind;
using op::UnaryKind;

/// A Reduce operator's axes and flags.
class Reduction {
 public:
  explicit Reduction(SourceLayer& layer)
      : axes_(layer.list_input(1, "axes")),
        keep_(layer.flag("keepdims", true)),
        empty_means_all_(!layer.flag("noop_with_empty_axes")) {
    if (axes_ && axes_.shape() == Shape{}) axes_ = axes_.reshape({1});
    if (axes_ && axes_.shape().element_count() == 0) axes_ = layer.none();
  }

  Term operator()(ReduceKind kind, Term x, const TensorInfo* result = nullptr) const {
    return apply(kind, x, keep_, result);
  }
  [[nodiscard]] Term apply(ReduceKind kind, Term x, bool keep, const TensorInfo* result) const {
    if (!axes_ && !empty_means_all_) return x;
    return x.apply(op::Reduce{kind, keep, !axes_.constant() && empty_means_all_}, {axes_}, result);
  }

 private:
  Term axes_;
  bool keep_;
  bool empty_means_all_;
};

template <ReduceKind kKind>
void reduce(SourceLayer& layer) {
  if (kKind == ReduceKind::Mean) layer.use_integers({0});
  const bool picks = kKind == ReduceKind::Max || kKind == ReduceKind::Min;
  layer.output(
      Reduction(layer)(kKind, picks ? layer.moved_input() : layer.input(0), layer.result()));
}

void reduce_l1(SourceLayer& layer) {
  const Term x = layer.input(0);
  layer.output(Reduction(layer)(ReduceKind::Sum, x.unary(UnaryKind::Abs)));
}

void reduce_sum_square(SourceLayer& layer) {
  layer.output(Reduction(layer)(ReduceKind::Sum, layer.input(0) * layer.input(0)));
}

/// The input in a float type whose sums don't overflow early.
Term wide_input(SourceLayer& layer) {
  const Term x = layer.input(0);
  return x.cast(is_float(x.type()) && x.type() != DataType::Float64 ? DataType::Float32
                                                                    : DataType::Float64);
}

void reduce_l2(SourceLayer& layer) {
  const Term sum = Reduction(layer)(ReduceKind::Sum, wide_input(layer).unary(UnaryKind::Square));
  layer.output(sum.unary(UnaryKind::Sqrt).cast(layer.input(0).type()));
}

void reduce_log_sum(SourceLayer& layer) {
  const Term sum = Reduction(layer)(ReduceKind::Sum, wide_input(layer));
  layer.output(sum.unary(UnaryKind::Log).cast(layer.input(0).type()));
}

void reduce_log_sum_exp(SourceLayer& layer) {
  const Reduction reduction(layer);
  const Term x = wide_input(layer);
  const Term largest = reduction.apply(ReduceKind::Max, x, true, nullptr);
  const Term shift = largest.unary(UnaryKind::Abs)
                         .compare(op::CompareKind::Less, kInfinity)
                         .select(largest, x.scalar(0));
  const Term sum = reduction(ReduceKind::Sum, (x - shift).unary(UnaryKind::Exp));
  layer.output(
      (sum.unary(UnaryKind::Log) + reduction(ReduceKind::Max, shift)).cast(layer.input(0).type()));
}

template <bool kLargest>
void arg_reduce(SourceLayer& layer) {
  layer.output(layer.moved_input().apply(op::ArgReduce{
      layer.axis(0), kLargest, layer.flag("keepdims", true), layer.flag("select_last_index")}));
}

void top_k(SourceLayer& layer) {
  layer.accept("sorted");  // Sorted results suit either value.
  const Term count = layer.has("k") ? layer.list({layer.integer("k")}) : layer.input(1);
  layer.outputs(layer.emitter().add_all(op::TopK{layer.axis(-1), layer.flag("largest", true)},
                                        {layer.input(0), count.reshape({})}));
}

/// Before opset 13, Softmax and its kin work on all the axes from theirs on, as if those were one.
void along_softmax_axis(SourceLayer& layer, const std::function<Term(Term, int)>& work) {
  // QLinearSoftmax has its opset as an attribute.
  const bool flattens = layer.integer("opset", layer.opset()) < 13;
  const int axis = layer.axis(flattens && !layer.has("opset") ? 1 : -1);
  const Term x = layer.input(0);
  bool alone = !flattens || axis == -1;
  if (!alone && x.shape().has_rank()) {
    alone = true;
    for (int later = ops::normalize_axis(axis, x.rank()) + 1; later < x.rank(); ++later) {
      alone &= x.size(later) == 1;
    }
  }
  layer.output(alone ? work(x, axis) : work(x.flatten(axis), -1).reshape_to(x.dimensions()));
}

template <bool kLogarithm>
void softmax(SourceLayer& layer) {
  if (!kLogarithm) layer.use_integers({0});
  along_softmax_axis(layer, [&](Term x, int axis) {
    return x.apply(op::Softmax{.axis = axis, .logarithm = kLogarithm}, {}, layer.result());
  });
}

void hardmax(SourceLayer& layer) {
  along_softmax_axis(layer, [](Term x, int axis) {
    const Term first = x.apply(op::ArgReduce{.axis = axis, .keep_dimensions = true});
    return x.scalar(0)
        .broadcast_to(x.dimensions())
        .apply(op::ScatterElements{axis}, {first, x.scalar(1).broadcast_to(first.dimensions())});
  });
}

constexpr Lowering kReductionLowerings[] = {
    {"ArgMax", arg_reduce<true>, "ArgReduce"},
    {"ArgMin", arg_reduce<false>, "ArgReduce"},
    {"Hardmax", hardmax, "ArgReduce, ScatterElements"},
    {"LogSoftmax", softmax<true>, "Softmax"},
    {"ReduceL1", reduce_l1, "Unary, Reduce"},
    {"ReduceL2", reduce_l2, "Unary, Reduce"},
    {"ReduceLogSum", reduce_log_sum, "Reduce, Unary"},
    {"ReduceLogSumExp", reduce_log_sum_exp, "Unary, Reduce"},
    {"ReduceMax", reduce<ReduceKind::Max>, "Reduce"},
    {"ReduceMean", reduce<ReduceKind::Mean>, "Reduce"},
    {"ReduceMin", reduce<ReduceKind::Min>, "Reduce"},
    {"ReduceProd", reduce<ReduceKind::Product>, "Reduce"},
    {"ReduceSum", reduce<ReduceKind::Sum>, "Reduce"},
    {"ReduceSumSquare", reduce_sum_square, "Binary, Reduce"},
    {"Softmax", softmax<false>, "Softmax"},
    {"TopK", top_k, "TopK"},
};

}  // namespace

Family reduction_family() { return kReductionLowerings; }

}  // namespace dunnock::onnx
