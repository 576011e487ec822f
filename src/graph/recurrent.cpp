#include "graph/recurrent.hpp"

#include "core/errors.hpp"
#include "core/types.hpp"
#include "graph/recurrence.hpp"

namespace dunnock::ir {
namespace {

void check_plain_gates(const Emitter& emit, const Sequence& sequence,
                       const std::vector<Gate>& gates) {
  check_gates(emit, sequence, gates);
  if (!is_float(emit.type(sequence.input))) {
    unsupported("a GRU or an RNN needs a float input, but has {}",
                to_string(emit.info(sequence.input)));
  }
  for (const Gate& gate : gates) {
    if (gate.peephole != Value::None || gate.normalization != Value::None) {
      unsupported("only an LSTM's gates can have peepholes or normalisation");
    }
  }
}

/// The gates as one, if their weights allow.
std::vector<Gate> stacked_if_possible(Emitter& emit, const std::vector<Gate>& gates) {
  return can_stack(emit, gates) ? std::vector{stack_gates(emit, gates)} : gates;
}

/// All the gates' products with x, side by side.
Value products(Emitter& emit, const Sequence& sequence, const std::vector<Gate>& gates, Value x,
               Value Gate::*weights) {
  std::vector<Value> parts;
  parts.reserve(gates.size());
  for (const Gate& gate : gates) {
    const Value bias = weights == &Gate::input_weights ? gate.bias : Value::None;
    parts.push_back(gate_product(emit, sequence, x, gate.*weights, bias));
  }
  return concatenate(emit.terms(parts), -1);
}

}  // namespace

RecurrentOutputs lower(Emitter& emit, const Gru& layer, const Activations& activations) {
  const Sequence& sequence = layer.sequence;
  const Gate& candidate = layer.candidate_gate;
  check_plain_gates(emit, sequence, {layer.update_gate, layer.reset_gate, candidate});
  const int64_t size = matrix_size(emit, candidate.input_weights, 0);
  // The candidate keeps products of its own, since the reset gate comes between them and its sum.
  const std::vector<Gate> gates = stacked_if_possible(emit, {layer.update_gate, layer.reset_gate});
  const auto activate = [&](size_t index, Value from_input, Value from_hidden) {
    const Value sum = clip(emit, emit.term(from_hidden) + emit.term(from_input), sequence.clip);
    if (activations) return emit.term(activations(index, sum));
    return emit.add(index == 0 ? layer.gate_activation : layer.candidate_activation, {sum});
  };
  const auto step = [&](const Trip& trip) {
    const Term hidden = emit.term(trip.carried[0]);
    const Value sums = products(emit, sequence, gates, hidden, &Gate::recurrent_weights);
    const std::vector<Term> opened =
        emit.terms(split_gates(emit, activate(0, trip.slices[0], sums), {size, size}));
    const auto reset = [&](Term x) { return opened[1] * x; };
    const Term recalled =
        emit.term(gate_product(emit, sequence, layer.reset_after_product ? hidden : reset(hidden),
                               candidate.recurrent_weights, layer.candidate_recurrent_bias));
    const Term fresh =
        activate(1, trip.slices[1], layer.reset_after_product ? reset(recalled) : recalled);
    // (1 - update) * fresh + update * hidden, in one node fewer.
    return std::vector<Value>{fresh + opened[0] * (hidden - fresh)};
  };
  const std::vector<Value> scanned{
      products(emit, sequence, gates, sequence.input, &Gate::input_weights),
      products(emit, sequence, {candidate}, sequence.input, &Gate::input_weights)};
  return loop_over_time(emit, sequence, {first_state(emit, sequence, sequence.hidden, size)},
                        scanned, step);
}

RecurrentOutputs lower(Emitter& emit, const Rnn& layer, const Activations& activations) {
  const Sequence& sequence = layer.sequence;
  const Gate& gate = layer.gate;
  check_plain_gates(emit, sequence, {gate});
  const auto step = [&](const Trip& trip) {
    const Value recalled = gate_product(emit, sequence, trip.carried[0], gate.recurrent_weights);
    const Value sum = clip(emit, emit.term(recalled) + emit.term(trip.slices[0]), sequence.clip);
    return std::vector{activations ? activations(0, sum) : emit.add(layer.activation, {sum})};
  };
  const Value hidden =
      first_state(emit, sequence, sequence.hidden, matrix_size(emit, gate.input_weights, 0));
  const Value sums = gate_product(emit, sequence, sequence.input, gate.input_weights, gate.bias);
  return loop_over_time(emit, sequence, {hidden}, {sums}, step);
}

}  // namespace dunnock::ir
