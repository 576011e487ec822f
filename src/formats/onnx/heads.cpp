#include "formats/onnx/heads.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "formats/onnx/families.hpp"

namespace dunnock::onnx {

Term as_heads(Term x, int64_t heads) {
  x = x.with_rank(3).widened();
  if (x.size(2) > 0 && x.size(2) % heads != 0) {
    invalid("a width of {} can't be divided among {} heads", x.size(2), heads);
  }
  return x.reshape({0, 0, heads, x.size(2) > 0 ? x.size(2) / heads : -1});
}

Term without_heads(Term x) {
  const bool is_known = x.size(2) > 0 && x.size(3) > 0;
  return x.reshape({0, 0, is_known ? checked_multiply(x.size(2), x.size(3)) : -1});
}

Term swap_heads(Term x) { return x.with_rank(4).transpose({0, 2, 1, 3}); }

Angles angles_of_pairs(Term cosines, Term sines, bool interleaved) {
  const auto for_both = [&](Term table) {
    table = table.with_rank(3).widened();
    return interleaved ? without_heads(stack({table, table}, 3)) : concatenate({table, table}, 2);
  };
  return {for_both(cosines), for_both(sines), interleaved};
}

Angles angles_at(SourceLayer& layer, Term cosines, Term sines, Term positions, bool interleaved,
                 bool may_be_negative) {
  const auto rows = [&](Term table) {
    // An error of the run has the node's name.
    return layer.term(layer.emitter().add_node(
        {.name = text("{}: a position's row of the rotary table", layer.name()),
         .op = op::Gather{},
         .inputs = {table.with_rank(2), positions}})[0]);
  };
  cosines = rows(cosines);
  if (may_be_negative) {
    cosines = layer.checked(cosines, positions.compare(op::CompareKind::GreaterEqual, 0),
                            "a position in the rotary table can't be negative");
  }
  return angles_of_pairs(cosines, rows(sines), interleaved);
}

Term rotated(Term x, const Angles& angles, int64_t kept_heads) {
  const op::Rotary op{angles.interleaved, kept_heads};
  const std::vector<Value> inputs{x, angles.cosines.cast(x.type()), angles.sines.cast(x.type())};
  return x.type() == DataType::Float64 ? x.with(ir::decompose(x.emitter(), op, inputs)[0])
                                       : x.emitter().add(op, inputs);
}

ir::AttentionSteps attend(SourceLayer& layer, Attending call) {
  const Term past_keys = layer.term(call.past_keys);
  const Term past_values = layer.term(call.past_values);
  if (static_cast<bool>(past_keys) != static_cast<bool>(past_values)) {
    invalid("past keys and past values must be given together");
  }
  const bool is_double = std::ranges::any_of(std::array{call.queries, call.values}, [&](Value x) {
    return x != Value::None && layer.term(x).type() == DataType::Float64;
  });
  const DataType type = is_double ? DataType::Float64 : DataType::Float32;
  const auto converted = [&](Value value, bool is_spared = false) -> Value {
    if (value == Value::None || is_spared) return value;
    const Term x = layer.term(value);
    return is_float(x.type()) ? x.cast(type) : x;
  };
  const bool has_half_past =
      past_keys && past_keys.type() == DataType::Float16 && past_values.type() == DataType::Float16;
  std::vector<Value> inputs{converted(call.queries),
                            converted(call.keys),
                            converted(call.values),
                            converted(call.mask),
                            converted(past_keys, has_half_past),
                            converted(past_values, has_half_past),
                            call.offsets,
                            call.lengths,
                            call.total,
                            converted(call.sinks)};
  while (inputs.back() == Value::None) inputs.pop_back();

  ir::AttentionSteps steps;
  if (call.shows_scores || is_double || call.softmax.type == DataType::Float64 ||
      call.softmax.before || call.softmax.after) {
    steps = ir::decompose_attention(layer.emitter(), call.op, inputs, call.softmax);
  } else {
    std::vector<Value> outputs = layer.emitter().add_all(call.op, inputs);
    outputs.resize(3, Value::None);
    steps = {outputs[0], outputs[1], outputs[2]};
  }
  if (past_keys) {
    steps.keys = layer.term(steps.keys).cast(past_keys.type());
    steps.values = layer.term(steps.values).cast(past_values.type());
  } else if (call.shows_keys) {
    unpack(layer, call);
    steps.keys = call.op.keys_by_head ? layer.term(call.keys) : swap_heads(layer.term(call.keys));
    steps.values =
        call.op.keys_by_head ? layer.term(call.values) : swap_heads(layer.term(call.values));
  }
  return steps;
}

void unpack(SourceLayer& layer, Attending& call) {
  const int64_t heads = std::exchange(call.op.packed_key_heads, 0);
  if (heads == 0) return;
  const Term all = layer.term(call.queries);
  call.queries = all.slice(2, 0, -2 * heads);
  call.keys = all.slice(2, -2 * heads, -heads);
  call.values = all.slice(2, -heads, kEnd);
}

Term with_last_size(Term x, Term size, double filler) {
  const Term more = size - x.dimension(-1);
  if (more.number() == 0) return x;
  const Term pads = concatenate({x.list({0}), more}).unsqueeze({0});
  return pad_axes(x, x.list({-1}), pads, op::PadMode::Constant, x.scalar(filler));
}

}  // namespace dunnock::onnx
