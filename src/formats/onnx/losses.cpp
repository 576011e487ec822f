// The losses that a model keeps if it is exported with its criterion.

#include "formats/onnx/families.hpp"

namespace dunnock::onnx {
namespace {

using op::ReduceKind;

/// The loss of [batch, classes, ...] logarithms of probabilities.
Term loss_of(SourceLayer& layer, Term logarithms) {
  const Term given = layer.input(1).cast(DataType::Int64);
  const Term ignored =
      layer.has("ignore_index")
          ? given.compare(op::CompareKind::Equal, layer.list({layer.integer("ignore_index")}))
          : layer.scalar(DataType::Bool, 0).broadcast_to(given.dimensions());
  Term classes = ignored.select(given.scalar(0), given);
  classes = layer.checked(classes, classes.compare(op::CompareKind::GreaterEqual, 0),
                          "a class can't be negative");
  const Term zero = logarithms.scalar(0);
  const Term weights = ignored.select(
      zero, layer.has_input(2) ? layer.input(2).widened().gather(classes) : zero.scalar(1));
  const Term picked =
      logarithms.apply(op::GatherElements{1}, {classes.unsqueeze({1})}).squeeze({1});
  const Term losses = ignored.select(zero, picked.unary(op::UnaryKind::Negate) * weights);
  const size_t reduction = layer.choice("reduction", {"mean", "sum", "none"});
  if (reduction == 2) return losses;
  const Term sum = losses.apply(op::Reduce{ReduceKind::Sum});
  return reduction == 1 ? sum : sum / weights.apply(op::Reduce{ReduceKind::Sum});
}

void negative_log_likelihood(SourceLayer& layer) {
  const Term x = layer.input(0);
  layer.output(loss_of(layer, x.widened()).cast(x.type()));
}

void softmax_cross_entropy(SourceLayer& layer) {
  const Term x = layer.input(0);
  const Term logarithms = x.widened().apply(op::Softmax{.axis = 1, .logarithm = true});
  layer.output(loss_of(layer, logarithms).cast(x.type()));
  layer.output(1, logarithms.cast(x.type()));
}

constexpr Lowering kLossLowerings[] = {
    {"NegativeLogLikelihoodLoss", negative_log_likelihood, "GatherElements, Reduce"},
    {"SoftmaxCrossEntropyLoss", softmax_cross_entropy, "Softmax, GatherElements, Reduce"},
};

}  // namespace

Family loss_family() { return kLossLowerings; }

}  // namespace dunnock::onnx
