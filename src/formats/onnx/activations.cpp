// Activations that are formulas over the graph's own, and those that attributes name.

#include <algorithm>

#include "formats/onnx/families.hpp"

namespace dunnock::onnx {
namespace {

using op::CompareKind;
using op::UnaryKind;

/// Lowers the operator that has an activation's name.
void activate(SourceLayer& layer, float alpha, float beta = 0) {
  layer.output(activated(layer.input(0), layer.op(), alpha, beta));
}

void with_both_parameters(SourceLayer& layer) {
  if (!layer.has("alpha") || !layer.has("beta")) invalid("it needs both alpha and beta");
  activate(layer, layer.real("alpha", 0), layer.real("beta", 0));
}

/// As tanh(x / 2) * (exp(x) + 1), in which nothing cancels.
void exp_minus_one(SourceLayer& layer) {
  const Term x = layer.input(0).widened();
  const Term y = (x * 0.5).unary(UnaryKind::Tanh) * (x.unary(UnaryKind::Exp) + 1);
  layer.output(y.cast(layer.input(0).type()));
}

/// Near 0, where 1 + x would lose most of x, as 2 * atanh(x / (2 + x)).
void log_of_one_plus(SourceLayer& layer) {
  const Term x = layer.input(0).widened();
  const Term y =
      x.unary(UnaryKind::Abs)
          .compare(CompareKind::Less, 0.5)
          .select((x / (x + 2)).unary(UnaryKind::Atanh) * 2, (x + 1).unary(UnaryKind::Log));
  layer.output(y.cast(layer.input(0).type()));
}

void apply_gate(SourceLayer& layer, Term gate) {
  const Term x = layer.input(1);
  if (!compatible(gate.shape(), x.shape())) {
    invalid("its inputs must have one shape, but are {} and {}", to_string(gate.shape()),
            to_string(x.shape()));
  }
  layer.output((gate * x.widened()).cast(x.type()));
}

void gelu_gate(SourceLayer& layer) {
  const bool exact = layer.choice("approximate", {"none", "tanh"}) == 0;
  apply_gate(layer, layer.input(0).widened().unary(exact ? UnaryKind::Gelu : UnaryKind::GeluTanh));
}

void swish_gate(SourceLayer& layer) {
  const Term x = layer.input(0).widened();
  apply_gate(layer, x * (x * layer.real("alpha", 1)).unary(UnaryKind::Sigmoid));
}

constexpr Lowering kActivationLowerings[] = {
    {"Affine",
     [](SourceLayer& layer) { activate(layer, layer.real("alpha", 1), layer.real("beta", 0)); },
     "Binary"},
    {"Expm1", exp_minus_one, "Unary, Binary"},
    {"GeGLU", gelu_gate, "Unary, Binary"},
    {"Log1p", log_of_one_plus, "Unary, Binary, Select"},
    {"ParametricSoftplus", with_both_parameters, "Unary, Binary"},
    {"ScaledTanh", with_both_parameters, "Unary, Binary"},
    {"Selu",
     [](SourceLayer& layer) {
       activate(layer, layer.real("alpha", 1.67326319F), layer.real("gamma", 1.05070102F));
     },
     "Unary, Binary"},
    {"Softsign", [](SourceLayer& layer) { activate(layer, 0); }, "Unary, Binary"},
    {"SwiGLU", swish_gate, "Unary, Binary"},
    {"ThresholdedRelu", [](SourceLayer& layer) { activate(layer, layer.real("alpha", 1)); },
     "Compare, Select"},
};

}  // namespace

bool names_activation(std::string_view name, std::string_view known) {
  constexpr char kLowerCase = 'a' - 'A';
  return std::ranges::equal(name, known,
                            [](char given, char letter) { return (given | kLowerCase) == letter; });
}

op::Unary named_activation(std::string_view name, float alpha, float beta) {
  const auto is = [name](std::string_view known) { return names_activation(name, known); };
  if (is("relu")) return {UnaryKind::Clamp, 0, kInfinity};
  if (is("clip")) return {UnaryKind::Clamp, alpha, beta};
  if (is("tanh")) return {UnaryKind::Tanh};
  if (is("sigmoid")) return {UnaryKind::Sigmoid};
  if (is("softplus")) return {UnaryKind::Softplus};
  if (is("leakyrelu")) return {UnaryKind::LeakyRelu, alpha};
  if (is("elu")) return {UnaryKind::Elu, alpha};
  if (is("hardsigmoid")) return {UnaryKind::HardSigmoid, alpha, beta};
  if (is("hardswish")) return {UnaryKind::HardSwish};
  unsupported("activation \"{}\" isn't implemented", name);
}

Term activated(Term x, std::string_view name, float alpha, float beta) {
  const auto is = [name](std::string_view known) { return names_activation(name, known); };
  if (is("affine")) return x * alpha + beta;
  if (is("selu")) return x.unary(UnaryKind::Elu, alpha) * beta;
  if (is("scaledtanh")) return (x * beta).unary(UnaryKind::Tanh) * alpha;
  if (is("parametricsoftplus")) return (x * beta).unary(UnaryKind::Softplus) * alpha;
  if (is("softsign")) return x / (x.unary(UnaryKind::Abs) + 1);
  if (is("thresholdedrelu")) return x.compare(CompareKind::Greater, alpha).select(x, x.scalar(0));
  return x.apply(named_activation(name, alpha, beta));
}

Family activation_family() { return kActivationLowerings; }

}  // namespace dunnock::onnx
