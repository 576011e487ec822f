// Attention, and the embeddings that go before it.

#include <utility>

#include "formats/onnx/arrange.hpp"
#include "formats/onnx/families.hpp"
#include "formats/onnx/quantization.hpp"

namespace dunnock::onnx {
namespace {

using op::CompareKind;
using op::UnaryKind;

/// From [batch, sequence, heads * size] to [batch, heads, sequence, size].
Term split_heads(Term x, int64_t heads) {
  x = x.with_rank(3);
  const int64_t size = x.size(2) > 0 ? x.size(2) / heads : -1;
  return x.reshape({0, 0, heads, size}).transpose({0, 2, 1, 3});
}

Term join_heads(Term x) {
  const std::optional<Integers> width = (x.dimension(1) * x.dimension(3)).integers();
  return x.transpose({0, 2, 1, 3}).reshape({0, 0, width ? width->front() : -1});
}

/// Repeats each head of keys or values for all the query heads that share it.
Term shared_heads(Term x, Term queries) {
  if (x.size(1) == 1 || (x.size(1) != kDynamic && x.size(1) == queries.size(1))) return x;
  const Term heads = queries.dimension(1);
  return x.gather(heads.iota() / (heads / x.dimension(1)), 1);
}

Term scaled_scores(SourceLayer& layer, Term queries, Term keys) {
  const float given = layer.real("scale", 0);
  const Term size = queries.dimension(3).cast(DataType::Float32).reshape({});
  const Term scale = given != 0 ? size.scalar(given) : size.unary(UnaryKind::Rsqrt);
  return (queries * scale.cast(queries.type()))
      .apply(op::MatMul{.transpose_right = true}, {shared_heads(keys, queries)});
}

/// What to add to scores: nothing where `allowed`, and `penalty` elsewhere.
Term penalties(Term allowed, Term scores, float penalty = -kInfinity) {
  return allowed.select(scores.scalar(0), scores.scalar(penalty));
}

/// Whether each query may see each of `keys`, when `past` of them come before the first query's
/// own.
Term causal(Term queries, Term keys, Term past) {
  return keys.iota().compare(CompareKind::LessEqual, queries.iota().unsqueeze({1}) + past);
}

Term for_each_sequence(Term lengths) {
  return lengths.cast(DataType::Int64).reshape({-1, 1, 1, 1});
}

/// Whether each key lies within its sequence's length.
Term within(Term lengths, Term scores) {
  return scores.dimension(3).iota().compare(CompareKind::Less, for_each_sequence(lengths));
}

Term attention_mask(SourceLayer& layer, Term scores) {
  Term mask = layer.input(3);
  mask = mask.type() == DataType::Bool ? penalties(mask, scores) : mask.cast(scores.type());
  if (layer.opset() < 24 || (mask.size(-1) != kDynamic && mask.size(-1) == scores.size(3))) {
    return mask;
  }
  // A mask that is too short hides the remaining keys.
  const Term pads = concatenate({layer.list({0}), scores.dimension(3) - mask.dimension(-1)});
  return pad_axes(mask, layer.list({-1}), pads.unsqueeze({0}), op::PadMode::Constant,
                  mask.scalar(-kInfinity));
}

/// All that Attention adds to its scores, which may be nothing.
Term attention_bias(SourceLayer& layer, Term scores) {
  Term bias = layer.has_input(3) ? attention_mask(layer, scores) : layer.none();
  const auto show_only = [&](Term allowed) {
    bias = bias ? bias + penalties(allowed, scores) : penalties(allowed, scores);
  };
  const Term lengths = layer.optional_input(6);
  if (lengths) show_only(within(lengths, scores));
  if (layer.flag("is_causal")) {
    // The queries follow the past keys, or else are the last of a padded cache's.
    Term past = lengths ? for_each_sequence(lengths) - scores.dimension(2) : layer.list({0});
    if (layer.has_input(4)) past = layer.input(4).dimension(2);
    show_only(causal(scores.dimension(2), scores.dimension(3), past));
  }
  return bias;
}

void attention(SourceLayer& layer) {
  const bool flat = layer.ranked_input(0).rank() == 3;
  const auto by_head = [&](size_t index, std::string_view heads) {
    layer.accept(heads);
    return flat ? split_heads(layer.input(index), layer.positive(heads))
                : layer.input(index).with_rank(4);
  };
  const Term queries = by_head(0, "q_num_heads");
  Term keys = by_head(1, "kv_num_heads");
  Term values = by_head(2, "kv_num_heads");
  if (layer.has_input(4)) keys = concatenate({layer.input(4), keys}, 2);
  if (layer.has_input(5)) values = concatenate({layer.input(5), values}, 2);

  const Term scores = scaled_scores(layer, queries, keys);
  const Term bias = attention_bias(layer, scores);
  const float cap = layer.real("softcap", 0);
  const int stage = layer.bounded("qk_matmul_output_mode", 0, 0, 3);
  if (cap > 0 && bias && layer.wants(3) && (stage == 1 || stage == 2)) {
    unsupported("ONNX's releases disagree on output 3 where there is both a softcap and a mask");
  }
  const Term capped = cap > 0 ? (scores / cap).unary(UnaryKind::Tanh) * cap : scores;
  const Term masked = bias ? capped + bias : capped;
  Term weights = masked.cast(layer.data_type("softmax_precision", scores.type()))
                     .apply(op::Softmax{})
                     .cast(scores.type());
  Term y = weights.apply(op::MatMul{}, {shared_heads(values, queries).cast(scores.type())});
  if (layer.has_input(3) || layer.has_input(6)) {
    // A query that may see no key gets zeros.
    const Term blind =
        bias.reduce(op::ReduceKind::Max, {-1}).compare(CompareKind::Equal, -kInfinity);
    y = blind.select(y.scalar(0), y);
    if (layer.wants(3)) weights = blind.select(weights.scalar(0), weights);
  }
  const std::array stages{scores, masked, masked, weights};
  layer.outputs({flat ? join_heads(y) : y, keys, values, stages[stage]});
}

void rotary_embedding(SourceLayer& layer) {
  const Term given = layer.ranked_input(0);
  layer.accept("num_heads");
  const bool flat = given.rank() == 3;
  const Term x = flat ? split_heads(given, layer.positive("num_heads")) : given.with_rank(4);
  const auto table = [&](size_t index) {
    const Term rows = layer.input(index);
    return (layer.has_input(3) ? rows.gather(layer.input(3)) : rows).unsqueeze({1});
  };
  const Term cosines = table(1);
  const Term sines = table(2);
  const int64_t turned =
      layer.bounded("rotary_embedding_dim", 0, 0, std::numeric_limits<int>::max());
  const Term part = turned == 0 ? x : x.slice(3, 0, turned);
  const bool interleaved = layer.flag("interleaved");
  const int pair_axis = interleaved ? 4 : 3;
  const Term pairs =
      part.reshape(interleaved ? Integers{0, 0, 0, -1, 2} : Integers{0, 0, 0, 2, -1});
  const Term real = pairs.at(0, pair_axis);
  const Term imaginary = pairs.at(1, pair_axis);
  Term y =
      stack({real * cosines - imaginary * sines, real * sines + imaginary * cosines}, pair_axis)
          .reshape_to(part.dimensions());
  if (turned != 0) y = concatenate({y, x.slice(3, turned, kEnd)}, 3);
  layer.output(flat ? join_heads(y) : y);
}

// ONNX Runtime's fused forms.

/// Attends with operands that are split by head. A mask has lengths, or is 0 for a hidden key.
Term attend_plainly(SourceLayer& layer, const std::vector<Term>& operands, Term mask, Term bias) {
  const Term scores = scaled_scores(layer, operands[0], operands[1]);
  const float penalty = layer.real("mask_filter_value", -10000);
  Term masked = bias ? scores + bias : scores;
  if (mask && mask.rank() == 1) {
    // Longer lists have starts as well, and fail this Reshape.
    const Term lengths = mask.reshape_to(scores.dimension(0));
    masked = masked + penalties(within(lengths, scores), scores, penalty);
  } else if (mask) {
    if (mask.rank() > 3) unsupported("a mask of rank {} isn't implemented", mask.rank());
    const Term shown = mask.compare(CompareKind::Greater, 0);
    masked =
        masked + penalties(shown.unsqueeze(integers_from(1, 5 - mask.rank())), scores, penalty);
  }
  if (layer.flag("unidirectional")) {
    // This square fails to broadcast where several queries have another number of keys.
    const Term length = scores.dimension(2);
    masked = masked + penalties(causal(length, length, layer.list({0})), scores);
  }
  return join_heads(masked.apply(op::Softmax{}).apply(op::MatMul{}, {operands[2]}));
}

/// Attends with queries, keys and values that lie side by side in `projected`.
void self_attention(SourceLayer& layer, Term projected, Term mask, Term bias) {
  if (layer.flag("do_rotary") || layer.flag("past_present_share_buffer")) {
    unsupported("rotary embeddings and shared buffers aren't implemented");
  }
  std::vector<Value> inputs{projected};
  if (layer.has("qkv_hidden_sizes"))
    inputs.push_back(layer.list(layer.integers("qkv_hidden_sizes")));
  std::vector<Term> operands;
  for (const Value part : layer.emitter().add_all(op::Split{2, 3}, inputs)) {
    operands.push_back(split_heads(layer.term(part), layer.positive("num_heads")));
  }
  layer.output(attend_plainly(layer, operands, mask, bias));
}

void fused_attention(SourceLayer& layer) {
  if (layer.has_input(4)) unsupported("past keys and values aren't implemented");
  Term projected = layer.input(0).apply(op::MatMul{}, {layer.input(1)});
  if (layer.has_input(2)) projected = projected + layer.input(2);
  self_attention(layer, projected, layer.optional_input(3), layer.optional_input(5));
}

void quantized_attention(SourceLayer& layer) {
  const Symbol projected =
      layer.delegate("com.microsoft.MatMulIntegerToFloat", {layer.symbol(0),
                                                            layer.symbol(1),
                                                            layer.symbol(3),
                                                            layer.symbol(4),
                                                            {layer.optional_input(6)},
                                                            {layer.optional_input(7)},
                                                            layer.symbol(2)});
  self_attention(layer, layer.term(projected.value), layer.optional_input(5), layer.none());
}

/// QAttention with the DynamicQuantizeLinear before it.
void dynamic_attention(SourceLayer& layer) {
  const Symbol projected =
      layer.delegate("com.microsoft.DynamicQuantizeMatMul", {layer.symbol(0),
                                                             layer.symbol(1),
                                                             layer.symbol(2),
                                                             {layer.optional_input(3)},
                                                             layer.symbol(4)});
  self_attention(layer, layer.term(projected.value), layer.optional_input(5), layer.none());
}

void multi_head_attention(SourceLayer& layer) {
  std::vector<Term> operands;
  int64_t start = 0;
  for (size_t index = 0; index < 3; ++index) {
    if (!layer.has_input(index) || layer.ranked_input(index).rank() != 3) {
      unsupported("only separate queries, keys and values of rank 3 are implemented");
    }
    Term x = layer.input(index);
    if (layer.has_input(3)) {
      const int64_t end = checked_add(start, x.fixed_size(2));
      x = x + layer.input(3).slice(0, std::exchange(start, end), end);
    }
    operands.push_back(split_heads(x, layer.positive("num_heads")));
  }
  layer.output(attend_plainly(layer, operands, layer.optional_input(4), layer.optional_input(5)));
}

/// Inputs 2 to 6 are the word, position and token-type tables, the scale and the bias. In the
/// quantised form, inputs 8 to 12 are their scales, and 13 to 17 their zero points.
template <bool kQuantized>
void embed_layer_normalization(SourceLayer& layer) {
  const auto parameter = [&](size_t index, Term rows) {
    Symbol table = layer.symbol(index);
    if (kQuantized)
      table = dequantize(layer, table, {layer.input(index + 6), layer.input(index + 11)});
    if (rows) table.value = layer.term(table.value).gather(rows);
    return layer.scope().plain(table);
  };
  const Term words = layer.input(0).with_rank(2);
  const Term positions =
      !kQuantized && layer.has_input(8) ? layer.input(8) : words.dimension(1).iota();
  Term sum = parameter(2, words) + parameter(3, positions);
  if (layer.has_input(1)) sum = sum + parameter(4, layer.input(1));
  const Term y = sum.apply(op::LayerNormalization{-1, layer.real("epsilon", 1e-12F)},
                           {parameter(5, layer.none()), parameter(6, layer.none())});
  layer.accept("mask_index_type");  // Whether the second output is used.
  const Term lengths = layer.has_input(7)
                           ? layer.input(7).reduce(op::ReduceKind::Sum, {1}, false)
                           : layer.scalar(DataType::Int32, 0).broadcast_to(words.dimension(0));
  layer.outputs({y, lengths, sum});
}

constexpr Lowering kAttentionLowerings[] = {
    {"Attention", attention, "MatMul, Softmax"},
    {"RotaryEmbedding", rotary_embedding, "Gather, Binary"},
    {"com.microsoft.Attention", fused_attention, "MatMul, Softmax"},
    {"com.microsoft.EmbedLayerNormalization", embed_layer_normalization<false>,
     "Gather, LayerNormalization"},
    {"com.microsoft.MultiHeadAttention", multi_head_attention, "MatMul, Softmax"},
    {"com.microsoft.QAttention", quantized_attention, "dynamic FullyConnected, MatMul, Softmax"},
    {"com.microsoft.QEmbedLayerNormalization", embed_layer_normalization<true>,
     "Gather, LayerNormalization"},
    {kDynamicAttention, dynamic_attention},
};

}  // namespace

Family attention_family() { return kAttentionLowerings; }

}  // namespace dunnock::onnx
