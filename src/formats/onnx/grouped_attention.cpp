// ONNX Runtime's GroupQueryAttention, in which its builder writes every decoder.

#include "formats/onnx/families.hpp"
#include "formats/onnx/heads.hpp"

namespace dunnock::onnx {
namespace {

class GroupedAttention {
 public:
  explicit GroupedAttention(SourceLayer& layer)
      : layer_(layer),
        heads_(layer.positive("num_heads")),
        key_heads_(layer.positive("kv_num_heads")),
        type_(layer.input(0).type()),
        tokens_(tokens_of(kQuery)),
        lengths_(layer.input(kLastPositions).cast(DataType::Int64).reshape({-1}) + 1) {}

  void lower() {
    require_plain_cache();
    read_attributes();
    read_heads();
    normalize();
    read_extents();
    rotate();
    read_past();
    read_sinks();
    const int shown = layer_.bounded("qk_output", 0, 0, 2);
    call_.shows_scores = shown != 0 && layer_.wants(3);

    const ir::AttentionSteps steps =
        layer_.flag("sliding_window_cache") ? attend_in_window() : attend_in_whole();
    layer_.outputs({without_heads(term(steps.result)).cast(type_), steps.keys, steps.values});
    if (!call_.shows_scores) return;
    const Term scores = term(shown == 1 ? steps.masked : steps.weights);
    const Term hidden = term(steps.masked).compare(op::CompareKind::Equal, -kInfinity);
    layer_.output(3,
                  with_last_size(hidden.select(scores.scalar(0), scores), total(), 0).cast(type_));
  }

 private:
  enum : size_t {
    kQuery,
    kKey,
    kValue,
    kPastKey,
    kPastValue,
    kLastPositions,
    kTotal,
    kCosines,
    kSines,
    kPositions,
    kBias,
    kSinks,
    kKeyScale,
    kValueScale,
    kQueryNorm,
    kKeyNorm,
    kQueryCounts,
  };

  [[nodiscard]] Term term(Value value) const { return layer_.term(value); }
  [[nodiscard]] Term total() const {
    return layer_.input(kTotal).cast(DataType::Int64).reshape({1});
  }
  [[nodiscard]] Term tokens_of(size_t index) const {
    return layer_.token_axes().count(layer_.input(index));
  }

  void require_plain_cache() {
    if (layer_.string("k_quant_type", "NONE") != "NONE" ||
        layer_.string("v_quant_type", "NONE") != "NONE" ||
        layer_.integer("kv_cache_bit_width", 0) != 0 || layer_.has_input(kKeyScale) ||
        layer_.has_input(kValueScale)) {
      unsupported("a quantised cache isn't implemented; export the model with a cache of floats");
    }
  }

  void read_attributes() {
    call_.op.scale = layer_.real("scale", 0);
    call_.op.cap = layer_.real("softcap", 0);
    const bool is_causal = layer_.bounded("causal", 1, 0, 1) == 1;
    call_.op.after = is_causal ? 0 : -1;
    // The window counts the query's own key.
    const int window = layer_.bounded("local_window_size", -1, -1, std::numeric_limits<int>::max());
    if (window == 0 || (window > 0 && !is_causal)) {
      invalid("a local window must hold a key, and needs causal attention");
    }
    if (window > 0) call_.op.before = window - 1;
  }

  void read_heads() {
    if (layer_.has_input(kKey) || layer_.has_input(kValue)) {
      call_.queries = as_heads(layer_.input(kQuery), heads_);
      call_.keys = as_heads(layer_.input(kKey), key_heads_);
      call_.values = as_heads(layer_.input(kValue), key_heads_);
      return;
    }
    call_.queries = as_heads(layer_.input(kQuery), heads_ + 2 * key_heads_);
    call_.op.packed_key_heads = key_heads_;
  }

  void normalize() {
    const float common = layer_.real("qk_norm_epsilon", 1e-6F);
    const float for_queries = layer_.real("q_norm_epsilon", common);
    const float for_keys = layer_.real("k_norm_epsilon", common);
    if (!layer_.has_input(kQueryNorm) && !layer_.has_input(kKeyNorm)) return;
    unpack(layer_, call_);
    const auto normal = [&](Value x, size_t scale, float epsilon) {
      return term(x).apply(op::LayerNormalization{-1, epsilon, false},
                           {layer_.input(scale).widened()});
    };
    call_.queries = normal(call_.queries, kQueryNorm, for_queries);
    call_.keys = normal(call_.keys, kKeyNorm, for_keys);
  }

  /// The new tokens are each sequence's last, unless they are padded at their end.
  void read_extents() {
    Term tokens = tokens_;
    if (has_other_keys()) {
      // A layer that shares another's cache has no keys of its own.
      const Term keys = tokens_of(kKey);
      tokens = layer_.checked(
          tokens,
          keys.compare(op::CompareKind::Equal, tokens) | keys.compare(op::CompareKind::Equal, 0),
          "there must be a new key for each query, or none at all");
    }
    call_.lengths = lengths_;
    call_.total = layer_.input(kTotal);
    if (!layer_.has_input(kQueryCounts)) {
      call_.offsets = (lengths_ - tokens).binary(op::BinaryKind::Maximum, 0);
      return;
    }
    const Term counts = layer_.input(kQueryCounts).cast(DataType::Int64).reshape({-1});
    call_.offsets =
        lengths_ - layer_.checked(counts,
                                  counts.compare(op::CompareKind::GreaterEqual, 0) &
                                      counts.compare(op::CompareKind::LessEqual, tokens),
                                  "query_seqlens must be from 0 to the tokens given");
  }

  /// Whether there may not be as many new keys as queries.
  [[nodiscard]] bool has_other_keys() const {
    return layer_.has_input(kKey) &&
           !layer_.token_axes().are_equal(layer_.input(kKey), layer_.input(kQuery));
  }

  [[nodiscard]] Term positions() const {
    const Term steps = tokens_.iota();
    if (!layer_.has_input(kPositions)) {
      const Term all = term(call_.offsets).unsqueeze({1}) + steps;
      if (!layer_.has_input(kQueryCounts)) return all;
      return all.binary(op::BinaryKind::Minimum, lengths_.unsqueeze({1}) - 1);
    }
    const Term given = layer_.input(kPositions)
                           .with_rank(2)
                           .cast(DataType::Int64)
                           .slice(1, layer_.list({0}), tokens_);
    if (layer_.has_input(kQueryCounts)) return given;
    // A first prompt counts on from the very first position.
    const Term counted = given.slice(0, 0, 1).slice(1, 0, 1) + steps;
    return total().compare(op::CompareKind::Equal, tokens_).select(counted, given);
  }

  void rotate() {
    const bool interleaved = layer_.flag("rotary_interleaved");
    if (!layer_.flag("do_rotary")) return;
    Angles angles =
        angles_at(layer_, layer_.input(kCosines), layer_.input(kSines), positions(), interleaved,
                  layer_.has_input(kPositions) || layer_.has_input(kQueryCounts));
    call_.queries = rotated(term(call_.queries), angles, call_.op.packed_key_heads);
    if (call_.keys == Value::None) return;
    if (has_other_keys()) {
      for (Term* table : {&angles.cosines, &angles.sines}) {
        *table = table->slice(1, layer_.list({0}), tokens_of(kKey));
      }
    }
    call_.keys = rotated(term(call_.keys), angles);
  }

  void read_past() {
    call_.past_keys = layer_.optional_input(kPastKey);
    call_.past_values = layer_.optional_input(kPastValue);
    if (call_.past_keys != Value::None || call_.past_values != Value::None) return;
    const Term queries = term(call_.queries);
    call_.past_keys = call_.past_values = layer_.scalar(type_, 0).broadcast_to(
        concatenate({queries.dimension(0), layer_.list({key_heads_, 0}), queries.dimension(3)}));
  }

  void read_sinks() {
    if (layer_.integer("smooth_softmax", 0) == 1) {
      call_.sinks = layer_.scalar(type_, 0).broadcast_to(layer_.list({heads_}));
    }
    if (layer_.has_input(kSinks)) call_.sinks = layer_.input(kSinks);
  }

  /// With a column for each position, and maybe more.
  [[nodiscard]] Term bias() const {
    const Term given = layer_.input(kBias).with_rank(4);
    return layer_.checked(given, given.dimension(3).compare(op::CompareKind::GreaterEqual, total()),
                          "the bias must cover the total length");
  }

  ir::AttentionSteps attend_in_whole() {
    if (layer_.has_input(kBias)) {
      // A shared buffer has room for more keys than the bias speaks of.
      const Term room = term(call_.past_keys).dimension(2).binary(op::BinaryKind::Maximum, total());
      call_.mask = with_last_size(bias(), room, 0);
    }
    return attend(layer_, call_);
  }

  /// The cache has a fixed number of rows, and holds the latest positions from its first row on. It
  /// is given room for the new keys, and then loses its oldest. One that is shorter than the window
  /// grows to that as it fills, so that a caller may start with an empty one.
  ir::AttentionSteps attend_in_window() {
    if (call_.op.before < 0) invalid("sliding_window_cache needs a local window");
    if (call_.shows_scores) unsupported("the scores aren't implemented with sliding_window_cache");
    const Term given_rows = term(call_.past_keys).dimension(2);
    const Term before = layer_.list({call_.op.before});
    const Term rows = total().clamp(layer_.none(), before + 1).clamp(given_rows, layer_.none());
    // When it is full, it drops all that the next query can't see.
    const auto dropped = [&](Term length) {
      const Term at_once = (rows - before).binary(op::BinaryKind::Maximum, 1);
      return (length - before - 1).binary(op::BinaryKind::Maximum, 0) / at_once * at_once;
    };
    const Term first = dropped(term(call_.offsets));
    const Term held = term(call_.offsets) - first;
    call_.offsets = layer_.checked(held, held.compare(op::CompareKind::LessEqual, given_rows),
                                   "the cache is too short for the positions that it must hold");
    call_.lengths = lengths_ - first;
    const Term room = rows + tokens_;
    call_.total = room;
    // So many places on from each sequence's start, of which those past the end are never seen.
    const auto places = [](Term starts, Term count, Term end) {
      return (starts.unsqueeze({1}) + count.iota()).binary(op::BinaryKind::Minimum, end - 1);
    };
    if (layer_.has_input(kBias)) {
      const Term all =
          bias().broadcast_to(concatenate({first.dimension(0), layer_.list({1, 1, 1})}));
      call_.mask = all.apply(op::Gather{3, 1}, {places(first, room, all.dimension(3))});
    }
    ir::AttentionSteps steps = attend(layer_, call_);
    const Term kept = places(dropped(lengths_) - first, rows, room);
    steps.keys = term(steps.keys).apply(op::Gather{2, 1}, {kept});
    steps.values = term(steps.values).apply(op::Gather{2, 1}, {kept});
    return steps;
  }

  SourceLayer& layer_;
  int64_t heads_;
  int64_t key_heads_;
  DataType type_;
  Term tokens_;
  /// Of each sequence, with its new tokens.
  Term lengths_;
  Attending call_;
};

constexpr Lowering kGroupedAttentionLowerings[] = {
    {"com.microsoft.GroupQueryAttention",
     [](SourceLayer& layer) { GroupedAttention(layer).lower(); }, "Rotary, Attention"},
};

}  // namespace

Family grouped_attention_family() { return kGroupedAttentionLowerings; }

}  // namespace dunnock::onnx
