// ONNX Runtime's mixtures of experts. Each token meets only the experts that are chosen for it.

#include "formats/onnx/families.hpp"
#include "graph/packed_weights.hpp"
#include "ops/packed.hpp"

namespace dunnock::onnx {
namespace {

using op::UnaryKind;

/// Both are [tokens, the experts of each].
struct Routing {
  Term choices;
  Term weights;
};

/// `shares` take the place of the softmax of the logits, unless they are left out.
Routing route(SourceLayer& layer, Term shares) {
  if (layer.flag("use_sparse_mixer")) unsupported("the sparse mixer isn't implemented");
  const Term logits = layer.input(1).with_rank(2).widened();
  const std::vector<Term> top = layer.emitter().terms(
      layer.emitter().add_all(op::TopK{}, {logits, layer.list({layer.positive("k", 1)})}));
  const bool normalizes = layer.flag("normalize_routing_weights");
  if (normalizes && !shares) return {top[1], top[0].apply(op::Softmax{})};
  const Term all = shares ? shares.with_rank(2).widened() : logits.apply(op::Softmax{});
  const Term chosen = all.apply(op::Gather{1, 1}, {top[1]});
  if (!normalizes) return {top[1], chosen};
  const Term sum = chosen.reduce(op::ReduceKind::Sum, {1});
  return {top[1], sum.compare(op::CompareKind::Equal, 0).select(sum, chosen / sum)};
}

/// From [experts, outputs, ...] to [experts * outputs, the rest], sharing a constant's elements.
Term experts_joined(Term stacked, const Shape& rest) {
  if (!stacked) return stacked;
  Shape shape{checked_multiply(stacked.fixed_size(0), stacked.fixed_size(1))};
  for (const int64_t size : rest) shape.push_back(size);
  return ir::reshaped_in_place(stacked, shape);
}

Term expert_bias(SourceLayer& layer, size_t index) {
  return layer.has_input(index) ? experts_joined(layer.input(index).widened(), {}) : layer.none();
}

/// Multiplies rows by their experts' first, second or third matrix, counting from 0.
using ExpertProduct = Term (*)(SourceLayer& layer, size_t matrix, Term x, Term choices);

Term float_product(SourceLayer& layer, size_t matrix, Term x, Term choices) {
  const Term weights = layer.input(2 + 2 * matrix).with_rank(3);
  return x.apply(op::PackedFullyConnected{.experts = weights.fixed_size(0)},
                 {experts_joined(weights, {weights.fixed_size(2)}), Value::None, Value::None,
                  expert_bias(layer, 3 + 2 * matrix), choices});
}

int expert_bits(SourceLayer& layer, size_t matrix) {
  const int common = layer.bounded("expert_weight_bits", 4, 1, 8);
  const int bits = layer.bounded(text("fc{}_expert_weight_bits", matrix + 1), common, 1, 8);
  if (bits == 1 || 8 % bits != 0) unsupported("{}-bit experts aren't implemented", bits);
  return bits;
}

/// Scales are [experts, outputs, blocks], or [experts, outputs] if a row is one block.
Term quantized_product(SourceLayer& layer, size_t matrix, Term x, Term choices) {
  const int bits = expert_bits(layer, matrix);
  const Term codes = layer.input(2 + 3 * matrix).with_rank(3);
  const Term scales = layer.ranked_input(3 + 3 * matrix);
  const bool has_blocks = scales.rank() == 3;
  const int64_t blocks = has_blocks ? scales.fixed_size(2) : 1;
  const int64_t inputs = checked_multiply(codes.fixed_size(2), 8 / bits);
  const int64_t stated = layer.integer("block_size", 0);
  if (blocks == 0 || inputs % blocks != 0 ||
      (blocks > 1 && stated > 0 && stated != inputs / blocks)) {
    invalid("scales of {} don't suit rows of {} weights", to_string(scales.shape()), inputs);
  }
  const int64_t block = inputs / blocks;
  if (block % 8 != 0) unsupported("blocks of {} weights aren't implemented", block);
  Term zero_points = layer.optional_input(11 + matrix);
  if (zero_points) {
    const int64_t count = zero_points.rank() == 3 ? blocks : codes.fixed_size(1);
    zero_points = experts_joined(ir::unpacked_codes(zero_points, bits, count), {blocks});
  }
  // The least precision that the products may have, where 4 is int8.
  const bool may_quantize = layer.integer("accuracy_level", 0) == 4;
  const op::PackedFullyConnected product{bits, may_quantize && block % ops::kRoundedInputs == 0,
                                         codes.fixed_size(0)};
  return ir::with_inputs(x, inputs).apply(
      product, {experts_joined(codes, {blocks, block * bits / 8}), experts_joined(scales, {blocks}),
                zero_points, expert_bias(layer, 4 + 3 * matrix), choices});
}

Term limited_swiglu(SourceLayer& layer, Term gate, Term linear) {
  const float limit = layer.real("swiglu_limit", kInfinity);
  const float alpha = layer.real("activation_alpha", 1);
  const bool limits_last = layer.flag("swiglu_limit_after_activation");
  const auto limited = [&](Term x, float least) {
    return limit == kInfinity ? x : x.unary(UnaryKind::Clamp, least, limit);
  };
  if (!limits_last) gate = limited(gate, -kInfinity);
  gate = alpha == 1 ? gate.unary(UnaryKind::Silu) : gate * (gate * alpha).unary(UnaryKind::Sigmoid);
  if (limits_last) gate = limited(gate, -kInfinity);
  return gate * (limited(linear, -limit) + layer.real("activation_beta", 0));
}

/// The activation of the first product, times any third. A gate's two operands may share the first.
Term activate_experts(SourceLayer& layer, Term first, Term third) {
  enum : size_t { kRelu, kGelu, kSilu, kIdentity, kSquaredRelu, kSwiglu, kGeglu };
  const size_t kind = layer.choice(
      "activation_type", {"relu", "gelu", "silu", "identity", "relu2", "swiglu", "geglu"});
  const int fusion = layer.bounded("swiglu_fusion", 0, 0, 2);
  if (kind >= kSwiglu) {
    if (static_cast<bool>(third) != (fusion == 0)) {
      invalid("a gate needs either swiglu_fusion or a third matrix");
    }
    if (!third) {
      const int axis = fusion == 2 ? 2 : 3;
      const int64_t half = first.fixed_size(2) / 2;
      const Term both =
          first.reshape(axis == 2 ? Integers{0, 0, 2, half} : Integers{0, 0, half, 2});
      first = both.at(0, axis);
      third = both.at(1, axis);
    }
    if (kind == kSwiglu) return limited_swiglu(layer, first, third);
  }
  if (layer.flag("swiglu_limit_after_activation")) invalid("only SwiGLU has a limit");
  // Only SwiGLU has a use for these.
  for (const char* name : {"activation_alpha", "activation_beta", "swiglu_limit"})
    layer.accept(name);
  if (kind == kRelu || kind == kSquaredRelu) first = first.unary(UnaryKind::Clamp, 0, kInfinity);
  if (kind == kSquaredRelu) first = first.unary(UnaryKind::Square);
  if (kind == kGelu || kind == kGeglu) first = first.unary(UnaryKind::GeluTanh);
  if (kind == kSilu) first = first.unary(UnaryKind::Silu);
  return third ? first * third : first;
}

void mix_experts(SourceLayer& layer, ExpertProduct product, bool has_third, Term shares) {
  const Term given = layer.ranked_input(0);
  const int64_t experts = layer.input(2).fixed_size(0);
  if (!compatible({layer.input(1).size(1)}, {experts})) {
    invalid("the router's {} doesn't suit {} experts", to_string(layer.input(1).shape()), experts);
  }
  const auto [choices, weights] = route(layer, shares);
  const Term x =
      given.widened().flatten(-1).unsqueeze({1}).broadcast_to(layer.list({choices.size(1), 1}));
  const Term first = product(layer, 0, x, choices);
  const Term third = has_third ? product(layer, 2, x, choices) : layer.none();
  const Term each = product(layer, 1, activate_experts(layer, first, third), choices);
  const Term y = (each * weights.unsqueeze({2})).reduce(op::ReduceKind::Sum, {1}, false);
  layer.output(layer.token_axes().kept(y.shaped_like(given).cast(given.type()), given));
}

void float_experts(SourceLayer& layer) {
  mix_experts(layer, float_product, layer.has_input(6), layer.none());
}

void quantized_experts(SourceLayer& layer) {
  std::ignore = layer.choice("quant_type", {"int"});
  if (layer.integer("weights_prepacked", -1) > 0) {
    unsupported("weights in a GPU's own layout aren't implemented; export the model for the CPU");
  }
  const Term shares = layer.optional_input(14);
  if (!shares && !layer.flag("normalize_routing_weights") && !layer.flag("use_sparse_mixer")) {
    unsupported(
        "ONNX Runtime's kernels disagree on routing weights that aren't normalised; set "
        "normalize_routing_weights for its CPU's result, or give router_weights");
  }
  if (!layer.has_input(8)) layer.accept("fc3_expert_weight_bits");
  mix_experts(layer, quantized_product, layer.has_input(8), shares);
}

/// Adds a shared expert's result, under its gate.
void gated_add(SourceLayer& layer) {
  layer.output(layer.input(0) + layer.input(1) * layer.input(2));
}

constexpr Lowering kExpertLowerings[] = {
    {"com.microsoft.GatedAdd", gated_add, "Multiply, Add"},
    {"com.microsoft.MoE", float_experts, "TopK, PackedFullyConnected"},
    {"com.microsoft.QMoE", quantized_experts, "TopK, PackedFullyConnected"},
};

}  // namespace

Family expert_family() { return kExpertLowerings; }

}  // namespace dunnock::onnx
