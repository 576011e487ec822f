// The attention that ONNX Runtime's optimiser writes, in which each head has its own keys.

#include <utility>

#include "formats/onnx/arrange.hpp"
#include "formats/onnx/families.hpp"
#include "formats/onnx/heads.hpp"

namespace dunnock::onnx {
namespace {

using op::CompareKind;

/// Completes an Attention that has its queries, its keys and values, and any past.
class FusedAttention {
 public:
  /// With `past_length`, the past is a buffer that holds so many keys, and has room for more.
  FusedAttention(SourceLayer& layer, Attending call, Term past_length)
      : layer_(layer), call_(std::move(call)), past_length_(past_length) {
    call_.op.scale = layer.real("scale", 0);
    if (!past_length) return;
    if (!has_past()) invalid("past_sequence_length needs a past");
    past_length_ = past_length.cast(DataType::Int64).reshape({1});
    call_.offsets = past_length_.broadcast_to(queries().dimension(0));
    call_.total = layer.list({0});
  }

  /// GPT-NeoX's embedding.
  void rotate(int64_t width) {
    constexpr double kBase = 10000;
    const Term pairs = (width > 0 ? layer_.list({width}) : queries().dimension(3)) / 2;
    const Term exponents = pairs.iota().cast(DataType::Float32) / pairs.cast(DataType::Float32);
    const Term periods = exponents.scalar(kBase).binary(op::BinaryKind::Power, exponents);
    const Term turns = (past() + tokens().iota()).cast(DataType::Float32).on_axis(1, 3) / periods;
    const Angles angles =
        angles_of_pairs(turns.unary(op::UnaryKind::Cos), turns.unary(op::UnaryKind::Sin), false);
    if (call_.keys != Value::None) call_.keys = rotated(layer_.term(call_.keys), angles);
    call_.queries = rotated(queries(), angles, call_.op.packed_key_heads);
  }

  ir::AttentionSteps write(Term mask, Term bias) {
    const float penalty = layer_.real("mask_filter_value", -10000);
    // A mask of one column treats all keys alike.
    if (mask && (mask.rank() != 2 || mask.size(1) != 1)) {
      const Term terms = shown_by(mask).select(queries().scalar(0), queries().scalar(penalty));
      add_to_scores(terms);
    }
    if (bias) add_to_scores(bias.cast(queries().type()));
    if (layer_.flag("unidirectional")) make_causal();
    return attend(layer_, call_);
  }

  /// The number of keys, with the new ones.
  [[nodiscard]] Term total() const { return past() + new_keys(); }

 private:
  [[nodiscard]] Term queries() const { return layer_.term(call_.queries); }
  [[nodiscard]] Term tokens() const { return layer_.token_axes().count(queries()); }
  [[nodiscard]] bool has_past() const { return call_.past_keys != Value::None; }
  [[nodiscard]] Term past() const {
    if (past_length_) return past_length_;
    return has_past() ? layer_.term(call_.past_keys).dimension(2) : layer_.list({0});
  }
  [[nodiscard]] Term new_keys() const {
    const Term keys = layer_.term(call_.keys);
    if (!keys) return tokens();
    return call_.op.keys_by_head ? keys.dimension(2) : layer_.token_axes().count(keys);
  }
  /// The number of columns of scores.
  [[nodiscard]] Term room() const {
    return past_length_ ? layer_.term(call_.past_keys).dimension(2) : total();
  }

  void add_to_scores(Term terms) {
    if (past_length_) {
      const Term covers = terms.dimension(-1).compare(CompareKind::GreaterEqual, total());
      terms = with_last_size(
          layer_.checked(terms, covers, "a mask or a bias must cover the total length"), room(), 0);
    }
    call_.mask = call_.mask == Value::None ? terms : layer_.term(call_.mask) + terms;
  }

  [[nodiscard]] Term shown_by(Term mask) const {
    if (mask.rank() == 1) return within_bounds(mask.cast(DataType::Int64));
    // Megatron's has a row and a column for every position.
    if (mask.rank() == 4) mask = mask.slice(2, past(), total()).slice(3, layer_.list({0}), total());
    return mask.compare(CompareKind::Greater, 0).unsqueeze(integers_from(1, 5 - mask.rank()));
  }

  /// The list has each sequence's end. Their starts may follow, or else running sums of lengths.
  [[nodiscard]] Term within_bounds(Term bounds) const {
    const Term count = bounds.dimension(0);
    Term batch = queries().dimension(0);
    const Term has_starts = count.compare(CompareKind::Equal, batch * 2);
    batch = layer_.checked(batch,
                           count.compare(CompareKind::Equal, batch) | has_starts |
                               count.compare(CompareKind::Equal, batch * 3 + 2),
                           "a mask of rank 1 must have the ends of the sequences");
    const Term places = room().iota();
    const Term ends = bounds.slice(0, layer_.list({0}), batch);
    const Term shown = places.compare(CompareKind::Less, ends.on_axis(0, 4));
    if (has_starts.number() == 0) return shown;
    const Term starts = has_starts.select(bounds.slice(0, count - batch, count), bounds.scalar(0));
    return shown & places.compare(CompareKind::GreaterEqual, starts.on_axis(0, 4));
  }

  /// A lone query sees all the keys, however many are new.
  void make_causal() {
    call_.op.after = 0;
    const Term keys = layer_.term(call_.keys);
    if (!keys || (!call_.op.keys_by_head && layer_.token_axes().are_equal(keys, queries()))) return;
    const Term is_lone = tokens().compare(CompareKind::Equal, 1);
    if (!has_past()) {
      call_.offsets =
          is_lone.select(new_keys(), layer_.list({0})).broadcast_to(queries().dimension(0));
      return;
    }
    if (is_lone.number() == 1) {
      call_.op.after = -1;
      return;
    }
    const Term is_plain =
        is_lone.unary(op::UnaryKind::Not) | new_keys().compare(CompareKind::LessEqual, 1);
    call_.queries =
        layer_.checked(queries(), is_plain,
                       "one query with several new keys and a past needs a shape fixed at load");
  }

  SourceLayer& layer_;
  Attending call_;
  Term past_length_;
};

Term optional_mask(SourceLayer& layer, size_t index) {
  return layer.has_input(index) ? layer.ranked_input(index) : layer.none();
}

/// Attends with queries, keys and values that lie side by side in `projected`. The past has the
/// keys and then the values along its first axis.
void self_attention(SourceLayer& layer, Term projected, Term mask, Term past, Term bias,
                    Term past_length) {
  const int64_t heads = layer.positive("num_heads");
  const Integers sizes = layer.integers("qkv_hidden_sizes");
  Attending call{.shows_keys = layer.wants(1)};
  if (sizes.empty() || (sizes == Integers(3, projected.size(-1) / 3) && sizes[0] > 0)) {
    call.queries = as_heads(projected, 3 * heads);
    call.op.packed_key_heads = heads;
  } else {
    const std::vector<Term> parts = layer.emitter().terms(
        layer.emitter().add_all(op::Split{2, 3}, {projected, layer.list(sizes)}));
    call.queries = as_heads(parts[0], heads);
    call.keys = as_heads(parts[1], heads);
    call.values = as_heads(parts[2], heads);
  }
  if (past) {
    past = past.with_rank(5).with_sizes({2, kDynamic, kDynamic, kDynamic, kDynamic});
    call.past_keys = past.at(0);
    call.past_values = past.at(1);
  }
  const bool is_shared = layer.flag("past_present_share_buffer") && past;
  if (is_shared && !past_length) invalid("a shared buffer needs past_sequence_length");
  FusedAttention fused(layer, call, is_shared ? past_length : layer.none());
  const int width = layer.bounded("rotary_embedding_dim", 0, 0, std::numeric_limits<int>::max());
  if (layer.flag("do_rotary")) fused.rotate(width);

  const ir::AttentionSteps steps = fused.write(mask, bias);
  layer.output(without_heads(layer.term(steps.result)).cast(projected.type()));
  if (!call.shows_keys) return;
  layer.output(1, stack({layer.term(steps.keys), layer.term(steps.values)}).cast(projected.type()));
}

void fused_attention(SourceLayer& layer) {
  Term projected = layer.input(0).apply(op::MatMul{}, {layer.input(1)});
  if (layer.has_input(2)) projected = projected + layer.input(2);
  self_attention(layer, projected, optional_mask(layer, 3), layer.optional_input(4),
                 layer.optional_input(5), layer.optional_input(6));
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
  self_attention(layer, layer.term(projected.value), optional_mask(layer, 5),
                 layer.optional_input(8), layer.none(), layer.none());
}

/// QAttention with the DynamicQuantizeLinear before it.
void dynamic_attention(SourceLayer& layer) {
  const Symbol projected =
      layer.delegate("com.microsoft.DynamicQuantizeMatMul", {layer.symbol(0),
                                                             layer.symbol(1),
                                                             layer.symbol(2),
                                                             {layer.optional_input(3)},
                                                             layer.symbol(4)});
  self_attention(layer, layer.term(projected.value), optional_mask(layer, 5),
                 layer.optional_input(6), layer.none(), layer.none());
}

/// MultiHeadAttention's operands as [batch, tokens, heads * size], with their biases. Keys and
/// values that are split by head stay so, and had theirs added when they were made.
std::vector<Term> multi_head_operands(SourceLayer& layer) {
  std::vector<Term> operands;
  for (size_t index = 0; operands.size() < 3; ++index) {
    const Term given = layer.ranked_input(index);
    if (given.rank() != 5) {
      operands.push_back(given);
      continue;
    }
    // The rest are packed together.
    const auto count = static_cast<int64_t>(3 - index);
    const Term packed = given.with_sizes({kDynamic, kDynamic, kDynamic, count, kDynamic});
    if (packed.size(3) != count) invalid("input {} must pack {} tensors", index, count);
    if (index < 2 && (layer.has_input(index + 1) || layer.has_input(2))) {
      invalid("keys or values that are packed can't be given apart too");
    }
    for (int64_t part = 0; part < count; ++part) {
      operands.push_back(without_heads(packed.at(part, 3)));
    }
  }
  if (!layer.has_input(3)) return operands;
  Term start = layer.list({0});
  for (Term& x : operands) {
    if (x.rank() != 3) break;
    const Term end = start + x.dimension(2);
    x = (x + layer.input(3).slice(0, std::exchange(start, end), end)).with_sizes(x.shape());
  }
  return operands;
}

void multi_head_attention(SourceLayer& layer) {
  const int64_t heads = layer.positive("num_heads");
  const std::vector<Term> operands = multi_head_operands(layer);
  const DataType type = operands[0].type();
  const bool by_head = operands[1].rank() == 4;
  Attending call{.op = {.keys_by_head = by_head},
                 .queries = as_heads(operands[0], heads),
                 .keys = by_head ? operands[1] : as_heads(operands[1], heads),
                 .values = by_head ? operands[2] : as_heads(operands[2], heads),
                 .past_keys = layer.optional_input(6),
                 .past_values = layer.optional_input(7),
                 .shows_scores = layer.wants(3),
                 .shows_keys = layer.wants(1) || layer.wants(2)};
  if (by_head && layer.has_input(6)) invalid("keys that are split by head can't follow a past");
  Term past_length = layer.has_input(6) ? layer.optional_input(8) : layer.none();
  if (layer.has_input(9) && past_length) {
    past_length =
        layer.checked(past_length, layer.input(9).dimension(1).compare(CompareKind::Equal, 1),
                      "cache_indirection is implemented for only one beam");
  }
  FusedAttention fused(layer, call, past_length);
  const ir::AttentionSteps steps = fused.write(optional_mask(layer, 4), layer.optional_input(5));
  layer.output(without_heads(layer.term(steps.result)).cast(type));
  if (call.shows_keys) {
    layer.output(1, layer.term(steps.keys).cast(type));
    layer.output(2, layer.term(steps.values).cast(type));
  }
  if (!call.shows_scores) return;
  // A key that comes after its query has the lowest finite score.
  const Term scores = layer.term(steps.masked).slice(3, layer.list({0}), fused.total());
  layer.output(
      3, scores.binary(op::BinaryKind::Maximum, std::numeric_limits<float>::lowest()).cast(type));
}

constexpr Lowering kFusedAttentionLowerings[] = {
    {"com.microsoft.Attention", fused_attention, "MatMul, Attention"},
    {"com.microsoft.MultiHeadAttention", multi_head_attention, "Attention"},
    {"com.microsoft.QAttention", quantized_attention, "dynamic FullyConnected, Attention"},
    {kDynamicAttention, dynamic_attention},
};

}  // namespace

Family fused_attention_family() { return kFusedAttentionLowerings; }

}  // namespace dunnock::onnx
