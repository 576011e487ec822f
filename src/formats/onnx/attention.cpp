// ONNX's own attention.

#include <array>

#include "formats/onnx/families.hpp"
#include "formats/onnx/heads.hpp"
#include "ops/checks.hpp"

namespace dunnock::onnx {
namespace {

/// From inputs 0 to 2, which are [batch, heads, tokens, size].
Attending attending_by_head(SourceLayer& layer) {
  return {.op = {.keys_by_head = true},
          .queries = swap_heads(layer.input(0).widened()),
          .keys = layer.input(1).with_rank(4),
          .values = layer.input(2).with_rank(4)};
}

Term attention_mask(SourceLayer& layer, bool is_flat) {
  Term mask = layer.input(3);
  if (mask.type() != DataType::Bool && !is_float(mask.type())) mask = mask.cast(DataType::Float32);
  if (layer.opset() < 24) return mask;
  // A mask that is too short hides the remaining keys.
  Term keys = layer.input(1).dimension(is_flat ? 1 : 2);
  if (layer.has_input(4)) keys = keys + layer.input(4).dimension(2);
  return with_last_size(mask, keys.binary(op::BinaryKind::Maximum, mask.dimension(-1)),
                        mask.type() == DataType::Bool ? 0 : -kInfinity);
}

void attention(SourceLayer& layer) {
  const Term queries = layer.ranked_input(0);
  const bool is_flat = queries.rank() == 3;
  const auto heads = [&](size_t index, std::string_view attribute) {
    return as_heads(layer.input(index), layer.positive(attribute));
  };
  layer.accept("q_num_heads");
  layer.accept("kv_num_heads");
  Attending call = is_flat ? Attending{.queries = heads(0, "q_num_heads"),
                                       .keys = heads(1, "kv_num_heads"),
                                       .values = heads(2, "kv_num_heads")}
                           : attending_by_head(layer);
  call.op.scale = layer.real("scale", 0);
  call.op.cap = layer.real("softcap", 0);
  const auto window = [&](std::string_view side) {
    const int64_t size = layer.integer(side, -1);
    if (size < -1) invalid("attribute \"{}\" must be -1 or more, but is {}", side, size);
    return std::min(size, ops::kMostSize);
  };
  call.op.before = window("left_window_size");
  call.op.after = window("right_window_size");
  if (layer.flag("is_causal")) call.op.after = 0;
  if (layer.has_input(3)) call.mask = attention_mask(layer, is_flat);
  call.past_keys = layer.optional_input(4);
  call.past_values = layer.optional_input(5);
  if (layer.has_input(6)) {
    if (layer.has_input(4)) invalid("nonpad_kv_seqlen can't be given with past keys");
    // The queries are the last of a padded cache's.
    const Term lengths = layer.input(6).cast(DataType::Int64).reshape({-1});
    call.lengths = lengths;
    call.offsets = lengths - layer.token_axes().count(layer.term(call.queries));
  }
  call.shows_keys = layer.wants(1) || layer.wants(2);
  call.shows_scores = layer.wants(3);
  if (layer.has("softmax_precision")) {
    call.softmax.type = layer.data_type("softmax_precision", DataType::Float32);
  }
  const int stage = layer.bounded("qk_matmul_output_mode", 0, 0, 3);

  const ir::AttentionSteps steps = attend(layer, call);
  const Term y = layer.term(steps.result);
  layer.output((is_flat ? without_heads(y) : swap_heads(y)).cast(queries.type()));
  if (call.shows_keys) {
    layer.output(1, layer.term(steps.keys).cast(layer.input(1).type()));
    layer.output(2, layer.term(steps.values).cast(layer.input(2).type()));
  }
  if (call.shows_scores) {
    const std::array stages{steps.scores, steps.capped, steps.masked, steps.weights};
    layer.output(3, layer.term(stages[stage]).cast(queries.type()));
  }
}

/// Subgraphs may change the scores and the weights.
void flex_attention(SourceLayer& layer) {
  Attending call = attending_by_head(layer);
  call.op.scale = layer.real("scale", 0);
  call.op.zero_if_blind = false;
  call.softmax.type = layer.data_type("softmax_precision", layer.term(call.queries).type());
  const auto change = [&layer](std::string_view name) -> std::function<Term(Term)> {
    if (!layer.has(name)) return {};
    return [&layer, name](Term x) {
      const std::vector<Symbol> made = layer.scope().lower_body(layer.graph(name), {Symbol{x}});
      layer.emitter().set_layer(std::string(layer.name()));
      if (made.size() != 1) invalid("{} must give one output, but gives {}", name, made.size());
      return layer.scope().plain(made[0]).cast(x.type()).shaped_like(x);
    };
  };
  call.softmax.before = change("score_mod");
  call.softmax.after = change("prob_mod");
  layer.output(swap_heads(layer.term(attend(layer, call).result)).cast(layer.input(2).type()));
}

constexpr Lowering kAttentionLowerings[] = {
    {"Attention", attention, "Attention"},
    {"ai.onnx.preview.FlexAttention", flex_attention,
     "Attention, or MatMul and Softmax around subgraphs"},
};

}  // namespace

Family attention_family() { return kAttentionLowerings; }

}  // namespace dunnock::onnx
