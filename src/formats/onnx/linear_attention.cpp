// Layers whose state has a fixed size: linear attention, its gates, and causal convolution.

#include "formats/onnx/families.hpp"
#include "formats/onnx/heads.hpp"

namespace dunnock::onnx {
namespace {

using op::CompareKind;
using op::UnaryKind;

/// The tokens of a prompt that one trip of a loop takes, as a power of two. Its products with the
/// state cost the same for each token, whatever this is, while those among its tokens grow with it.
constexpr int64_t kChunk = 32;

/// Some tokens' operands, as [batch, the state's heads, the heads that share one, tokens, size].
/// The state is [batch, heads, 1, key size, value size].
struct Stretch {
  Term queries;
  Term keys;
  Term values;
  /// These may be left out. Decays are logarithms.
  Term decays;
  Term rates;

  template <typename Change>
  [[nodiscard]] Stretch map(const Change& change) const {
    const auto changed = [&](Term x) { return x ? change(x) : x; };
    return {changed(queries), changed(keys), changed(values), changed(decays), changed(rates)};
  }
};

struct Advance {
  Term outputs;
  Term state;
};

Term times(Term left, Term right, op::MatMul form = {}) { return left.apply(form, {right}); }
Term flipped(Term x) { return x.transpose({0, 1, 2, 4, 3}); }

/// The operator's definition.
Advance take_token(const Stretch& token, Term state) {
  if (token.decays) state = state * flipped(token.decays.unary(UnaryKind::Exp));
  const Term update =
      token.rates ? token.rates * (token.values - times(token.keys, state)) : token.values;
  state = state + flipped(token.keys) * update;
  return {times(token.queries, state), state};
}

/// The inverse of 1 + the part of `x` below its diagonal. Blocks along the diagonal are inverted,
/// and then joined in pairs. The shorter series of powers cancels badly where keys are alike.
Term unit_lower_inverse(Term x, Term rows, Term columns) {
  const auto joining = [&](double size) {
    const Term is_joint = (rows / size ^ columns / size).compare(CompareKind::Equal, 1) &
                          rows.compare(CompareKind::Greater, columns);
    return is_joint.select(x, x.scalar(0));
  };
  Term inverse = rows.compare(CompareKind::Equal, columns).cast(x.type()) - joining(1);
  for (int64_t size = 2; size < kChunk; size *= 2) {
    inverse = inverse - times(inverse, times(joining(static_cast<double>(size)), inverse));
  }
  return inverse;
}

/// The same as a token at a time, where a head has one decay. Each token's update depends on those
/// before it through a triangular system.
Advance take_chunk(const Stretch& chunk, Term state) {
  const Term columns = state.list({kChunk}).iota();
  const Term rows = columns.unsqueeze({1});
  const Term is_reached = rows.compare(CompareKind::GreaterEqual, columns);
  // What is left at each token of the state before the chunk, and of each token's update.
  Term of_state = state.with(Value::None);
  Term of_updates = of_state;
  if (chunk.decays) {
    // The sums below would make NaN of an infinity.
    const Term decays = chunk.decays.unary(UnaryKind::Clamp, -1e30F, kInfinity);
    const auto left_after = [&](Term terms) {
      return times(is_reached.cast(state.type()), terms).unary(UnaryKind::Exp);
    };
    of_state = left_after(decays);
    // Differences of running sums would lose a small decay that follows a large one.
    of_updates =
        left_after(rows.compare(CompareKind::Greater, columns).select(decays, state.scalar(0)));
  }
  const auto faded = [](Term x, Term left) { return left ? x * left : x; };
  const auto with_keys = [&](Term x) {
    return faded(times(x, chunk.keys, {.transpose_right = true}), of_updates);
  };
  const auto with_state = [&](Term x) { return faded(times(x, state), of_state); };

  Term updates = chunk.values;
  if (chunk.rates) {
    updates = times(unit_lower_inverse(chunk.rates * with_keys(chunk.keys), rows, columns),
                    chunk.rates * (updates - with_state(chunk.keys)));
  }
  const Term scores = is_reached.select(with_keys(chunk.queries), state.scalar(0));
  const Term outputs = with_state(chunk.queries) + times(scores, updates);
  if (chunk.decays) {
    state = state * of_state.slice(3, -1, kEnd);
    updates = updates * flipped(of_updates.slice(3, -1, kEnd));
  }
  return {outputs, state + times(chunk.keys, updates, {.transpose_left = true})};
}

/// Runs the recurrence on operands of [batch, tokens, heads, size].
class StateWalk {
 public:
  StateWalk(const Stretch& all, Term state, int64_t heads)
      : all_(all), state_(state), heads_(heads) {}

  /// Gives the outputs, the last state and, if asked, the state after each token.
  [[nodiscard]] std::vector<Value> run(bool shows_states) const {
    if (shows_states) return in_trips(1, true);
    const bool has_one_decay = !all_.decays || all_.decays.size(3) == 1;
    return state_.emitter().add_if(
        tokens().compare(CompareKind::Equal, 1), [&] { return at_once(); },
        [&] { return in_trips(has_one_decay ? kChunk : 1, false); });
  }

 private:
  [[nodiscard]] Term number(int64_t value) const { return state_.list({value}); }
  // Each branch reads these for itself, so that its plan knows them.
  [[nodiscard]] Term batch() const { return all_.queries.dimension(0); }
  [[nodiscard]] Term tokens() const { return all_.queries.dimension(1); }
  [[nodiscard]] Term sharers(Term x) const { return x.dimension(2) / number(heads_); }
  [[nodiscard]] Term as_outputs(Term x, Term count) const {
    return ir::with_dimensions(
        x, {batch(), count, all_.queries.dimension(2) * all_.values.dimension(3)});
  }

  [[nodiscard]] std::vector<Value> at_once() const {
    const Stretch token = all_.map([&](Term x) {
      return ir::with_dimensions(x,
                                 {batch(), number(heads_), sharers(x), number(1), x.dimension(3)});
    });
    const Advance next = take_token(token, state_);
    return {as_outputs(next.outputs, tokens()), next.state};
  }

  /// Tokens of zeros fill the last trip, and change nothing.
  [[nodiscard]] std::vector<Value> in_trips(int64_t length, bool shows_states) const {
    const Term trips = (tokens() + number(length - 1)) / number(length);
    const Term filled = trips * number(length);
    const Term pads = state_.list({0, 0, 0, 1, 0, 0, 0, 0}).reshape({4, 2}) * (filled - tokens());
    LoopInputs inputs{.carried = {state_}};
    std::ignore = all_.map([&](Term x) {
      const Term whole = x.apply(op::Pad{}, {pads});
      inputs.scanned.push_back(
          ir::with_dimensions(
              whole, {batch(), trips, number(length), number(heads_), sharers(x), x.dimension(3)})
              .transpose({1, 0, 3, 4, 2, 5}));
      return x;
    });
    std::vector<Value> results = state_.emitter().add_loop(inputs, [&](const Trip& trip) {
      size_t index = 0;
      const Stretch part = all_.map([&](Term x) { return x.with(trip.slices[index++]); });
      const Advance next =
          (length == 1 ? take_token : take_chunk)(part, state_.with(trip.carried[0]));
      TripResult result{{next.state}, {next.outputs}};
      if (shows_states) result.collected.push_back(next.state);
      return result;
    });
    std::swap(results[0], results[1]);
    results[0] = as_outputs(state_.with(results[0]).transpose({1, 0, 4, 2, 3, 5}), filled)
                     .slice(1, number(0), tokens());
    if (shows_states) results[2] = state_.with(results[2]).squeeze({3}).move_axis(0, 1);
    return results;
  }

  Stretch all_;
  Term state_;
  int64_t heads_;
};

/// Repeats each head, until there are so many.
Term spread_heads(Term x, int64_t heads) {
  const int64_t given = x.fixed_size(2);
  if (given == heads) return x;
  if (given == 0 || heads % given != 0) invalid("{} heads can't serve {}", given, heads);
  return x.gather(x.list({heads}).iota() / x.list({heads / given}), 2);
}

void require_no_window(SourceLayer& layer) {
  if (layer.integer("state_window", 0) == 0) return;
  unsupported("state_window isn't implemented; export the model without speculative decoding");
}

void linear_attention(SourceLayer& layer) {
  require_no_window(layer);
  layer.accept("chunk_size");  // A hint, with no effect on the result.
  const size_t rule = layer.choice("update_rule", {"gated_delta", "gated", "delta", "linear"});
  const bool decays = rule <= 1;
  const bool corrects = rule % 2 == 0;
  if (layer.has_input(4) != decays || layer.has_input(5) != corrects) {
    invalid("the gated rules take a decay, the delta rules take a beta, and no other does");
  }
  const int64_t query_heads = layer.positive("q_num_heads");
  int64_t key_heads = layer.positive("kv_num_heads");
  const int64_t value_heads = layer.bounded("v_num_heads", 0, 0, std::numeric_limits<int>::max());
  const int64_t heads = value_heads > 0 ? value_heads : key_heads;
  if (query_heads > heads && query_heads % heads != 0) {
    invalid("{} heads can't serve {}", heads, query_heads);
  }
  const Term queries = as_heads(layer.input(0), query_heads);
  if (layer.op() != "LinearAttention" && queries.size(3) > 0 && layer.input(1).size(2) > 0) {
    // ONNX Runtime's keys may have fewer heads than its values.
    key_heads = std::max<int64_t>(layer.input(1).size(2) / queries.size(3), 1);
  }
  const DataType type = queries.type();
  Stretch all{spread_heads(queries, std::max(query_heads, heads)),
              spread_heads(as_heads(layer.input(1), key_heads), heads),
              as_heads(layer.input(2), heads), layer.none(), layer.none()};
  if (decays) all.decays = as_heads(layer.input(4), heads).cast(type);
  if (corrects) {
    all.rates =
        layer.input(5).with_rank(3).cast(type).unsqueeze({3}).broadcast_to(layer.list({heads, 1}));
  }
  const Term size = queries.dimension(3);
  const std::vector<Term> sizes{queries.dimension(0), layer.list({heads}), layer.list({1}), size,
                                all.values.dimension(3)};
  const Term past = layer.optional_input(3);
  const Term state = past ? past.cast(type) : queries.scalar(0).broadcast_to(concatenate(sizes));

  const std::vector<Term> results = layer.emitter().terms(
      StateWalk(all, ir::with_dimensions(state, sizes), heads).run(layer.wants(2)));
  const float scale = layer.real("scale", 0);
  const Term y =
      scale != 0 ? results[0] * scale : results[0] / size.cast(type).unary(UnaryKind::Sqrt);
  const DataType given_type = layer.input(0).type();
  const Shape known{queries.size(0), queries.size(1),
                    all.values.size(3) > 0
                        ? checked_multiply(all.queries.size(2), all.values.size(3))
                        : kDynamic};
  layer.output(layer.token_axes().kept(y.with_sizes(known).cast(given_type), queries));
  const DataType state_type = past ? past.type() : given_type;
  layer.output(1, results[1].squeeze({2}).cast(state_type));
  if (layer.wants(2)) layer.output(2, results[2].cast(state_type));
}

void linear_attention_gate(SourceLayer& layer) {
  const Term x = layer.input(0);
  const Term rate = (x.widened() + layer.input(1)).unary(UnaryKind::Softplus);
  layer.output((rate * layer.input(2)).cast(x.type()));
  if (layer.has_input(3)) layer.output(1, layer.input(3).unary(UnaryKind::Sigmoid));
}

/// Each run of the last axis that is as long as the scale is normalised apart.
void gated_rms_norm(SourceLayer& layer) {
  const Term x = layer.ranked_input(0);
  const Term scale = layer.input(1).with_rank(1).widened();
  const auto ending_in = [&](Term y, const Integers& last) {
    Integers shape(std::max(x.rank() - 1, 0), 0);
    shape.insert(shape.end(), last.begin(), last.end());
    return y.reshape(shape);
  };
  const Term normal =
      ending_in(x.widened(), {-1, scale.fixed_size(0)})
          .apply(op::LayerNormalization{-1, layer.real("epsilon", 1e-5F), false}, {scale});
  const bool is_sigmoid = layer.choice("activation", {"silu", "swish", "sigmoid"}) == 2;
  const Term gate =
      layer.input(2).widened().unary(is_sigmoid ? UnaryKind::Sigmoid : UnaryKind::Silu);
  layer.output((ending_in(normal, {x.size(-1) > 0 ? x.size(-1) : -1}) * gate).cast(x.type()));
}

/// A depthwise convolution that looks only back, into the inputs that its state holds.
void causal_convolution(SourceLayer& layer) {
  require_no_window(layer);
  if (layer.integer("ndim", 1) != 1) unsupported("only one spatial axis is implemented");
  const bool is_last = layer.flag("channels_last");
  const auto turned = [&](Term x) {
    return is_last ? x.with_rank(3) : x.with_rank(3).transpose({0, 2, 1});
  };
  const Term x = turned(layer.input(0));
  const Term weights = layer.input(1).with_rank(3);
  const int64_t dilation = layer.integer("dilation", 1);
  if (dilation < 1 || weights.size(2) == 0) invalid("the kernel and the dilation must be positive");
  const Term held = (weights.dimension(2) - 1) * layer.list({dilation});
  const std::vector<Term> sizes{x.dimension(0), held, weights.dimension(0)};
  Term past =
      layer.has_input(3) ? turned(layer.input(3)) : x.scalar(0).broadcast_to(concatenate(sizes));
  past = layer.checked(past, past.dimension(1).compare(CompareKind::Equal, held),
                       "the state must hold all the earlier inputs that the kernel reaches");
  const Term all = concatenate({past, x}, 1);
  const bool has_silu = layer.choice("activation", {"none", "silu", "swish"}) != 0;
  const Term bias = layer.optional_input(2);
  const op::Convolution convolution{.window = {.dilations = {dilation}},
                                    .groups = weights.fixed_size(0)};
  const Term y = x.size(1) == 0 ? x : all.apply(convolution, {weights.channels_last(), bias});
  const Term last = all.slice(1, x.dimension(1), layer.list({kEnd}));
  const Shape known{x.size(0), past.size(1), weights.size(0)};
  layer.outputs({turned(has_silu ? y.unary(UnaryKind::Silu) : y), turned(last.with_sizes(known))});
}

constexpr std::string_view kLinearForm = "MatMul, with a Loop over chunks for several tokens";

constexpr Lowering kLinearAttentionLowerings[] = {
    {"CausalConvWithState", causal_convolution, "Concatenate, Convolution"},
    {"LinearAttention", linear_attention, kLinearForm},
    {"com.microsoft.CausalConvWithState", causal_convolution, "Concatenate, Convolution"},
    {"com.microsoft.GatedRMSNorm", gated_rms_norm, "LayerNormalization, Unary, Multiply"},
    {"com.microsoft.LinearAttention", linear_attention, kLinearForm},
    {"com.microsoft.LinearAttentionGate", linear_attention_gate, "Unary, Binary"},
};

}  // namespace

Family linear_attention_family() { return kLinearAttentionLowerings; }

}  // namespace dunnock::onnx
