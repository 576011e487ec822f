#include "graph/composites.hpp"

#include <array>
#include <cmath>

#include "core/errors.hpp"
#include "ops/attention.hpp"
#include "ops/packed.hpp"

namespace dunnock::ir {
namespace {

using op::BinaryKind;
using op::CompareKind;

/// An index or a position that is beyond any tensor, yet safe to add a size to.
constexpr double kFarPosition = 0x1p62;

Term nth_input(Emitter& emit, const std::vector<Value>& inputs, size_t index) {
  return emit.term(index < inputs.size() ? inputs[index] : Value::None);
}

class PlainAttention {
 public:
  PlainAttention(Emitter& emit, const op::Attention& op, const std::vector<Value>& inputs)
      : emit_(emit), op_(op), inputs_(inputs) {}

  [[nodiscard]] AttentionSteps write(const SoftmaxChanges& softmax) const {
    using namespace ops::attention_input;
    const Term queries = given(kQueries);
    const Term new_keys = given(kKeys);
    const Term keys = after_past(input(kPastKeys), new_keys);
    const Term values = after_past(input(kPastValues), given(kValues));

    const Term size = queries.dimension(3).cast(DataType::Float32).reshape({});
    const Term scale =
        op_.scale != 0 ? size.scalar(op_.scale) : size.scalar(1) / size.unary(op::UnaryKind::Sqrt);
    const Term scores = grouped_product(queries * scale.cast(queries.type()), keys, true);
    const Term capped =
        op_.cap > 0 ? (scores / op_.cap).unary(op::UnaryKind::Tanh) * op_.cap : scores;

    const Term places = keys.dimension(2).iota();
    const Term within = within_lengths(places, new_keys);
    const Term masked = hide(capped, seen(places, queries.dimension(2), within));
    const Term weights = weigh(masked, softmax);
    const Term read =
        within ? within.transpose({0, 1, 3, 2}).select(values, values.scalar(0)) : values;
    const Term result = grouped_product(weights, read, false);
    return {result.transpose({0, 2, 1, 3}), keys, values, scores, capped, masked, weights};
  }

 private:
  [[nodiscard]] Term input(size_t index) const { return nth_input(emit_, inputs_, index); }

  /// The queries, the new keys or the new values, as [batch, heads, tokens, size].
  [[nodiscard]] Term given(size_t index) const {
    const int64_t packed = op_.packed_key_heads;
    Term x = input(packed > 0 ? 0 : index).with_rank(4);
    if (packed > 0) {
      const std::array<int64_t, 4> bounds{0, -2 * packed, -packed, kEnd};
      x = x.slice(2, bounds[index], bounds[index + 1]);
    }
    return index > 0 && op_.keys_by_head ? x : x.transpose({0, 2, 1, 3});
  }

  /// Each sequence's, as [batch or 1, 1, 1, 1].
  [[nodiscard]] Term offsets() const {
    using namespace ops::attention_input;
    if (!input(kOffsets)) {
      const Term past = input(kPastKeys);
      return (past ? past.dimension(2) : past.list({0})).on_axis(0, 4);
    }
    const Term all = input(kOffsets).with_rank(1).cast(DataType::Int64);
    return all.clamp(all.scalar(-kFarPosition), all.scalar(kFarPosition)).on_axis(0, 4);
  }

  [[nodiscard]] bool only_appends() const {
    return !input(ops::attention_input::kOffsets) && !input(ops::attention_input::kTotal);
  }

  [[nodiscard]] Term after_past(Term past, Term fresh) const {
    if (!past) return fresh;
    fresh = fresh.cast(past.type());
    past = past.with_rank(4).with_sizes({fresh.size(0), fresh.size(1), kDynamic, fresh.size(3)});
    if (only_appends()) return concatenate({past, fresh}, 2);
    Term more = fresh.dimension(2);
    if (const Term total = input(ops::attention_input::kTotal)) {
      more = (total.cast(DataType::Int64).reshape({1}) - past.dimension(2))
                 .binary(BinaryKind::Maximum, 0);
    }
    const Term zeros = with_dimensions(
        past.scalar(0).broadcast_to(concatenate({past.dimensions(0, 2), more, past.dimension(3)})),
        {past.dimension(0), past.dimension(1), more, past.dimension(3)});
    const Term places = from_start_only(offsets() + fresh.dimension(2).iota().unsqueeze({1}));
    return concatenate({past, zeros}, 2)
        .apply(op::ScatterElements{2}, {places.broadcast_to(fresh.dimensions()), fresh});
  }

  /// The heads that share a key head are multiplied as one, so that it needn't be repeated.
  [[nodiscard]] static Term grouped_product(Term rows, Term shared, bool transposed) {
    const op::MatMul product{.transpose_right = transposed};
    shared = shared.cast(rows.type());
    if (rows.size(1) != kDynamic && rows.size(1) == shared.size(1)) {
      return rows.apply(product, {shared});
    }
    const Term groups = shared.dimension(1);
    const Term together = rows.dimension(1) / groups * rows.dimension(2);
    const Term joined =
        with_dimensions(rows, {rows.dimension(0), groups, together, rows.dimension(3)})
            .apply(product, {shared});
    return with_dimensions(
        joined, {rows.dimension(0), rows.dimension(1), rows.dimension(2), joined.dimension(3)});
  }

  /// Whether each key lies within its sequence, as [batch or 1, 1, 1, keys], or nothing if all do.
  [[nodiscard]] Term within_lengths(Term places, Term new_keys) const {
    using namespace ops::attention_input;
    if (const Term lengths = input(kLengths)) {
      return places.compare(CompareKind::Less,
                            lengths.with_rank(1).cast(DataType::Int64).on_axis(0, 4));
    }
    if (!input(kPastKeys) || only_appends()) return places.with(Value::None);
    return places.compare(CompareKind::Less, offsets() + new_keys.dimension(2));
  }

  /// Whether each query sees each key, or nothing if all do.
  [[nodiscard]] Term seen(Term places, Term tokens, Term within) const {
    Term shown = within;
    const auto show_only = [&](Term allowed) { shown = shown ? shown & allowed : allowed; };
    if (op_.before >= 0 || op_.after >= 0) {
      const Term positions = offsets() + tokens.iota().unsqueeze({1});
      if (op_.before >= 0) {
        show_only(
            places.compare(CompareKind::GreaterEqual, positions - static_cast<double>(op_.before)));
      }
      if (op_.after >= 0) {
        show_only(
            places.compare(CompareKind::LessEqual, positions + static_cast<double>(op_.after)));
      }
    }
    if (const Term mask = input(ops::attention_input::kMask)) {
      show_only(mask.type() == DataType::Bool ? mask
                                              : mask.compare(CompareKind::NotEqual, -kInfinity));
    }
    return shown;
  }

  [[nodiscard]] Term hide(Term scores, Term shown) const {
    const Term mask = input(ops::attention_input::kMask);
    const Term sums = mask && mask.type() != DataType::Bool ? scores + mask : scores;
    return shown ? shown.select(sums, sums.scalar(-kInfinity)).with_sizes(scores.shape()) : sums;
  }

  /// Otherwise each query sees the first key, and the scores needn't be searched.
  [[nodiscard]] bool may_hide_all() const {
    using namespace ops::attention_input;
    return op_.before >= 0 || input(kMask) || input(kLengths) || input(kOffsets);
  }

  [[nodiscard]] Term weigh(Term scores, const SoftmaxChanges& softmax) const {
    const Term sinks = input(ops::attention_input::kSinks);
    Term all = scores;
    if (sinks) {
      const Term column = concatenate({scores.dimensions(0, 3), scores.list({1})});
      all = concatenate({scores, sinks.with_rank(1).on_axis(1, 4).broadcast_to(column)}, 3);
    }
    all = all.cast(softmax.type.value_or(all.type()));
    if (softmax.before) all = softmax.before(all);
    Term weights = all.apply(op::Softmax{});
    if (softmax.after) weights = softmax.after(weights);
    weights = weights.cast(scores.type());
    if (op_.zero_if_blind && may_hide_all()) {
      const Term blind =
          all.reduce(op::ReduceKind::Max, {-1}).compare(CompareKind::Equal, -kInfinity);
      weights = blind.select(weights.scalar(0), weights);
    }
    return sinks ? weights.slice(3, 0, -1) : weights;
  }

  Emitter& emit_;
  const op::Attention& op_;
  const std::vector<Value>& inputs_;
};

Term plain_rotary(const op::Rotary& op, Term x, Term cosines, Term sines) {
  x = x.with_rank(4);
  const Term width = cosines.with_rank(3).dimension(2);
  const Term places = width.iota();
  const Term half = width / 2;
  const Term partners = op.interleaved ? places ^ 1 : (places + half) % width;
  const Term signs = places.compare(CompareKind::Less, partners).select(x.scalar(-1), x.scalar(1));

  const Term heads = op.kept_heads > 0 ? x.slice(2, 0, -op.kept_heads) : x;
  const bool is_whole = x.size(3) != kDynamic && x.size(3) == cosines.size(2);
  const Term part = is_whole ? heads : heads.slice(3, x.list({0}), width);
  Term y =
      part * cosines.unsqueeze({2}) + heads.gather(partners, 3) * (sines * signs).unsqueeze({2});
  if (!is_whole) y = concatenate({y, heads.slice(3, width, x.list({kEnd}))}, 3);
  if (op.kept_heads > 0) y = concatenate({y, x.slice(2, -op.kept_heads, kEnd)}, 2);
  return y.with_sizes(x.shape());
}

/// As [outputs, inputs], of the type of `x`.
Term real_weights(Emitter& emit, const op::PackedFullyConnected& op,
                  const std::vector<Value>& inputs) {
  using namespace ops::packed_input;
  const Term x = nth_input(emit, inputs, kX);
  const Term stored = nth_input(emit, inputs, kWeights);
  const Term scales = nth_input(emit, inputs, kScales);
  if (!scales) return stored.cast(x.type());
  Integers shifts;
  for (int shift = 0; shift < 8; shift += op.bits) shifts.push_back(shift);
  const Term codes = (stored.unsqueeze({3}) >> x.list(shifts).cast(DataType::UInt8)) &
                     static_cast<double>((1 << op.bits) - 1);
  const auto per_block = [&](Term table) { return table.cast(x.type()).unsqueeze({2, 3}); };
  const Term zeros = nth_input(emit, inputs, kZeroPoints);
  const Term centred =
      codes.cast(x.type()) - (zeros ? per_block(zeros) : x.scalar(1 << (op.bits - 1)));
  return (centred * per_block(scales)).flatten(1).slice(1, x.list({0}), x.dimension(-1));
}

/// Every expert is computed, which takes less memory than a copy of the weights for each row.
Term plain_packed(Emitter& emit, const op::PackedFullyConnected& op,
                  const std::vector<Value>& inputs) {
  using namespace ops::packed_input;
  const Term x = nth_input(emit, inputs, kX);
  const Term weights = real_weights(emit, op, inputs);
  const Term all = x.apply(op::FullyConnected{}, {weights, nth_input(emit, inputs, kBias)});
  const Term choices = nth_input(emit, inputs, kChoices);
  if (!choices) return all;
  const Term rows = x.count(0, -1);
  const Term outputs = weights.dimension(0) / static_cast<double>(op.experts);
  const Term chosen = with_dimensions(all, {rows, x.list({op.experts}), outputs})
                          .apply(op::Gather{1, 1}, {from_start_only(choices.reshape_to(rows))});
  Shape known = x.shape();
  if (known.has_rank()) known[-1] = chosen.size(1);
  return chosen.reshape_to(concatenate({x.dimensions(0, -1), outputs})).with_sizes(known);
}

}  // namespace

bool is_composite(const Operator& op) {
  return std::holds_alternative<op::Attention>(op) || std::holds_alternative<op::Rotary>(op) ||
         std::holds_alternative<op::PackedFullyConnected>(op);
}

std::vector<Value> decompose(Emitter& emit, const Operator& op, const std::vector<Value>& inputs) {
  const auto input = [&](size_t index) { return nth_input(emit, inputs, index); };
  if (const auto* attention = std::get_if<op::Attention>(&op)) {
    const AttentionSteps steps = decompose_attention(emit, *attention, inputs);
    if (!input(ops::attention_input::kPastKeys)) return {steps.result};
    return {steps.result, steps.keys, steps.values};
  }
  if (const auto* rotary = std::get_if<op::Rotary>(&op)) {
    return {plain_rotary(*rotary, input(0), input(1), input(2))};
  }
  if (const auto* packed = std::get_if<op::PackedFullyConnected>(&op)) {
    return {plain_packed(emit, *packed, inputs)};
  }
  fail(ErrorKind::InvalidArgument, "{} isn't made of other operators", ops::name_of(op));
}

AttentionSteps decompose_attention(Emitter& emit, const op::Attention& op,
                                   const std::vector<Value>& inputs,
                                   const SoftmaxChanges& softmax) {
  return PlainAttention(emit, op, inputs).write(softmax);
}

Term with_dimensions(Term x, const std::vector<Term>& sizes) {
  Shape known;
  for (const Term size : sizes) {
    const std::optional<Integers> number = size.integers();
    known.push_back(number ? number->front() : kDynamic);
  }
  return x.reshape_to(concatenate(sizes)).with_sizes(known);
}

Term from_start_only(Term indices) {
  const Term wide = indices.cast(DataType::Int64);
  return wide.compare(CompareKind::Less, 0).select(wide - kFarPosition, wide);
}

}  // namespace dunnock::ir
