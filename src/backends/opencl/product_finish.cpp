// What follows a product's sums: its bias, its scales, and the operators that are fused after it.

#include <algorithm>
#include <limits>
#include <utility>

#include "backends/opencl/fused_layer.hpp"
#include "ops/conversion.hpp"
#include "ops/packed.hpp"
#include "ops/requantize.hpp"

namespace dunnock::opencl {
namespace {

/// Most float products are followed by some of these, in this order. One kernel has them all, and
/// its arguments say which to do, so that there are fewer kernels to build.
struct UsualFollowers {
  const op::Unary* activation = nullptr;
  /// It is added, or else multiplies.
  Value operand = Value::None;
  bool adds = true;
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
  Value result = Value::None;
};

std::optional<UsualFollowers> usual_followers(const FusedLayer& layer) {
  UsualFollowers usual{.result = layer.node.outputs[0]};
  int stage = 0;
  for (const ir::Node* node : layer.fused) {
    const auto* unary = node->as<op::Unary>();
    const auto* binary = node->as<op::Binary>();
    const Value before = std::exchange(usual.result, node->outputs[0]);
    if (ops::is_view(node->op)) continue;
    if (unary != nullptr && stage < 1 &&
        std::ranges::count(layer.subgraph.activations, unary->kind) > 0) {
      stage = 1;
      usual.activation = unary;
    } else if (binary != nullptr && stage < 2 &&
               (binary->kind == op::BinaryKind::Add || binary->kind == op::BinaryKind::Multiply)) {
      stage = 2;
      usual.adds = binary->kind == op::BinaryKind::Add;
      usual.operand = node->inputs[node->inputs[0] == before ? 1 : 0];
      if (!is_whole(layer, usual.operand, usual.result)) return std::nullopt;
    } else if (unary != nullptr && stage < 3 && unary->kind == op::UnaryKind::Clamp) {
      stage = 3;
      usual.low = unary->alpha;
      usual.high = unary->beta;
    } else {
      return std::nullopt;
    }
  }
  return usual;
}

void define_usual_finish(const FusedLayer& layer, KernelSource& source, const std::string& sum,
                         const UsualFollowers& usual) {
  const Array& result = layer.array_of(usual.result);
  std::string body = text("FLOATS v = {}; ", sum);
  const op::Unary activation = usual.activation != nullptr ? *usual.activation : op::Unary{};
  const std::string alpha = source.real(activation.alpha);
  const std::string beta = source.real(activation.beta);
  for (const op::UnaryKind kind : layer.subgraph.activations) {
    body += text("if ({}) v = REAL_{}(v, {}, {}); ",
                 source.integer(usual.activation != nullptr && activation.kind == kind ? 1 : 0),
                 ops::name_of(op::Unary{kind}), alpha, beta);
  }
  body += text("v = {} ? v + operands.hi : v * operands.hi; ", source.integer(usual.adds ? 1 : 0));
  const std::string low = source.real(usual.low);
  body += text("v = BOUNDED(v, {}, {}); ", low, source.real(usual.high));
  source.define("FINISH(value, index)", text("do {{ const int at = (index); {}{}; }} while (0)",
                                             body, source.store(result, "at", "v")));
}

const Array* bias_of(const FusedLayer& layer) {
  if (layer.weights != nullptr && layer.weights->biases.constant) return &layer.weights->biases;
  const size_t input =
      layer.node.as<op::PackedFullyConnected>() != nullptr ? ops::packed_input::kBias : 2;
  return layer.has_input(input) ? &layer.array(input) : nullptr;
}

/// One for each channel, so that layers with one scale share the kernel.
std::string channel_scale(const FusedLayer& layer, KernelSource& source,
                          std::vector<float> scales) {
  if (layer.weights == nullptr) return source.real(scales[0]);
  scales.resize(layer.result().shape[-1], scales[0]);
  return source.load(layer.table(scales), source.width(), "channel");
}

}  // namespace

void define_product_finish(const FusedLayer& layer, KernelSource& source,
                           const std::string& figures) {
  const Quantization& weights = layer.input(1).quantization;
  std::string sum = "(value)";
  if (layer.weights != nullptr && layer.weights->totals.constant) {
    const int flip = layer.input(0).type == DataType::UInt8 ? 128 : 0;
    const std::string zero =
        figures.empty() ? source.integer(ops::encoding_of(layer.input(0)).zero_point - flip)
                        : text("(int){}.y", figures);
    sum = text("MULTIPLY_ADD(INTS)((INTS)(-{}), {}, value)", zero,
               source.load(layer.weights->totals, source.width(),
                           "channel + group * (PADDED_OUTPUTS - OUTPUTS)"));
  }
  if (!figures.empty()) {
    sum = text("TO_FLOATS({}) * ({}.x * {})", sum, figures,
               channel_scale(layer, source, weights.scales));
  }
  if (!layer.is_float()) {
    source.define("OPERANDS(index, channel)", "(Operands)(0)");
    sum = text("ADD(INTS)({}, {})", sum,
               optional_load(source, bias_of(layer), DeviceType::Int, source.width(), "channel",
                             "(INTS)(0)"));
    const std::string scale =
        channel_scale(layer, source,
                      ops::product_scales(layer.input(0).quantization, weights,
                                          layer.result().quantization, std::ssize(weights.scales)));
    return define_finish(layer, source, requantized(layer, source, sum, scale));
  }
  const std::optional<UsualFollowers> usual = usual_followers(layer);
  std::string other = "(FLOATS)(0)";
  if (usual) {
    const Array* array = usual->operand == Value::None ? nullptr : &layer.array_of(usual->operand);
    other = optional_load(source, array, layer.array_of(usual->result).element, source.width(),
                          "index", "(FLOATS)(-0.0f)");
  }
  source.define("OPERANDS(index, channel)",
                text("(Operands)({}, {})",
                     optional_load(source, bias_of(layer), DeviceType::Float, source.width(),
                                   "channel", "(FLOATS)(0)"),
                     other));
  sum = text("({} + operands.lo)", sum);
  usual ? define_usual_finish(layer, source, sum, *usual) : define_finish(layer, source, sum);
}

}  // namespace dunnock::opencl
