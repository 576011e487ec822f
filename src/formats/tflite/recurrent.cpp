// The LSTM and RNN forms, and SVDF. Their states are inputs that are variable tensors.

#include "graph/recurrent.hpp"

#include <limits>

#include "formats/tflite/layer.hpp"

namespace dunnock::tflite {
namespace {

/// Where the inputs of one direction of a layer are.
struct Positions {
  size_t weights = 0;  ///< The first of its weights and biases.
  size_t state = 0;    ///< The hidden state, which an LSTM's cell state follows.
  size_t auxiliary_weights = std::numeric_limits<int>::max();
  size_t normalization = std::numeric_limits<int>::max();
};

/// Converters sometimes give an empty tensor for one that is left out.
Term given(const SourceLayer& layer, size_t index) {
  const Term value = layer.optional(index);
  return value && value.shape().element_count() == 0 ? layer.none() : value;
}

op::Unary activation_of(const SourceLayer& layer) {
  return unary_of(layer.attributes.cell_activation)
      .value_or(op::Unary{UnaryKind::Clamp, -ir::kInfinity, ir::kInfinity});
}

/// A state as [batch, size], since only its number of elements has to be right.
Term load_state(const SourceLayer& layer, size_t index, int64_t size) {
  const Term state = layer.input(index);
  const Shape shape = state.shape();
  return shape.rank() == 2 && shape[1] == size ? state : state.reshape_to({-1, size});
}

void store_state(const SourceLayer& layer, size_t index, Value state) {
  const TensorEntry& tensor = layer.declared_input(index);
  if (!tensor.is_variable) return;
  const Shape& shape = tensor.default_shape;
  Term value = layer.emit.term(state);
  if (value.shape() != shape) value = value.reshape_to({shape.begin(), shape.end()});
  layer.mapper.write(layer.mapper.state_of(tensor), value);
}

Sequence sequence_of(const SourceLayer& layer, Term x, bool reverse) {
  return {.input = x,
          .reverse = reverse,
          .dynamic_quantization = layer.attributes.asymmetric_inputs
                                      ? op::DynamicQuantization::RowAsymmetric
                                      : op::DynamicQuantization::RowSymmetric};
}

/// Auxiliary features lie after the others, so their weights do too.
Term input_weights(const SourceLayer& layer, size_t index, size_t auxiliary_index) {
  const Term weights = weights_for(layer.input(0), given(layer, index));
  const Term auxiliary = weights_for(layer.input(0), given(layer, auxiliary_index));
  if (!auxiliary) return weights;
  return concatenate({real(weights), real(auxiliary)}, 1);
}

Term recurrent_weights(const SourceLayer& layer, size_t index) {
  Term weights = weights_for(layer.input(0), given(layer, index));
  if (!weights || !layer.attributes.diagonal_weights) return weights;
  const Term size = weights.dimension(0);
  weights = real(weights);
  return identity_mask(size, size).select(weights, scalar_like(weights, 0));
}

/// An integer LSTM's intermediates give the scales of the four gates' sums, and then of the hidden
/// state before it is projected.
void add_integer_scales(const SourceLayer& layer, Lstm& lstm) {
  const std::vector<int>& intermediates = layer.node.intermediates;
  if (intermediates.size() != 5) {
    unsupported("an integer LSTM must have 5 intermediates, but has {}", intermediates.size());
  }
  size_t next = 0;
  for (Gate* gate : {&lstm.input_gate, &lstm.forget_gate, &lstm.cell_gate, &lstm.output_gate}) {
    const Quantization& sum = tensor_at(layer.graph, intermediates[next++]).info.quantization;
    if (!sum.empty()) gate->sum_scale = sum.scales[0];
  }
  lstm.unprojected = tensor_at(layer.graph, intermediates[next]).info.quantization;
}

/// Gives [time, batch, size] for x of [time, batch, features].
Term run_lstm(const SourceLayer& layer, Term x, const Positions& at, bool reverse) {
  ir::Emitter& emit = layer.emit;
  // Each kind of input comes for the input, forget, cell and output gates in turn.
  const auto gate = [&](size_t number, Term peephole) {
    return Gate{input_weights(layer, at.weights + number, at.auxiliary_weights + number),
                recurrent_weights(layer, at.weights + 4 + number),
                given(layer, at.weights + 11 + number), weights_for(x, peephole),
                given(layer, at.normalization + number)};
  };
  Lstm lstm{.sequence = sequence_of(layer, x, reverse),
            .cell = load_state(layer, at.state + 1, layer.fixed_dimension(at.weights + 3, 0)),
            .input_gate = gate(0, given(layer, at.weights + 8)),
            .forget_gate = gate(1, given(layer, at.weights + 9)),
            .cell_gate = gate(2, layer.none()),
            .output_gate = gate(3, given(layer, at.weights + 10)),
            .projection_weights = weights_for(x, given(layer, at.weights + 15)),
            .projection_bias = given(layer, at.weights + 16),
            .cell_clip = layer.attributes.cell_clip,
            .projection_clip = layer.attributes.projection_clip};
  lstm.sequence.hidden = load_state(layer, at.state, layer.fixed_dimension(at.weights + 7, -1));
  if (is_quantized(x.info())) {
    add_integer_scales(layer, lstm);  // These always use tanh, whatever their options say.
  } else {
    lstm.cell_activation = lstm.output_activation = activation_of(layer);
  }
  const RecurrentOutputs results = ir::lower(emit, lstm);
  store_state(layer, at.state, results.hidden);
  store_state(layer, at.state + 1, results.cell);
  return layer.emit.term(results.outputs);
}

Term run_rnn(const SourceLayer& layer, Term x, const Positions& at, bool reverse) {
  Rnn rnn{sequence_of(layer, x, reverse),
          {input_weights(layer, at.weights, at.auxiliary_weights),
           recurrent_weights(layer, at.weights + 1), given(layer, at.weights + 2)},
          activation_of(layer)};
  rnn.sequence.hidden = load_state(layer, at.state, layer.fixed_dimension(at.weights, 0));
  const RecurrentOutputs results = ir::lower(layer.emit, rnn);
  store_state(layer, at.state, results.hidden);
  return layer.emit.term(results.outputs);
}

using Direction = Term (*)(const SourceLayer&, Term, const Positions&, bool);

constexpr Positions kLstm{.weights = 1, .state = 18, .normalization = 20};
constexpr Positions kRnn{.weights = 1, .state = 4};

/// Goes between the file's layout and time first, in either direction.
Term swap_unless_time_major(const SourceLayer& layer, Term x) {
  return layer.attributes.time_major ? x : x.transpose({1, 0, 2});
}

Values one_step(const SourceLayer& layer, Direction run, const Positions& at) {
  const Term x = layer.input(0);
  if (x.rank() == 3) return {run(layer, x, at, false)};
  return {run(layer, x.unsqueeze({0}), at, false).squeeze({0})};
}

Values one_way(const SourceLayer& layer, Direction run, const Positions& at) {
  const Term x = swap_unless_time_major(layer, layer.input(0));
  return {swap_unless_time_major(layer, run(layer, x, at, false))};
}

/// An auxiliary input with weights of its own feeds both directions. Without them, it is the
/// backward direction's only input.
Values both_ways(const SourceLayer& layer, Direction run, const Positions& forward,
                 const Positions& backward, size_t auxiliary_input) {
  Term x = swap_unless_time_major(layer, layer.input(0));
  Term backward_x = x;
  if (given(layer, auxiliary_input)) {
    backward_x = swap_unless_time_major(layer, layer.input(auxiliary_input));
    // The last of these weights is one that no form leaves out.
    if (given(layer, backward.auxiliary_weights - 1)) {
      x = backward_x = concatenate({x, backward_x}, 2);
    }
  }
  Terms results{run(layer, x, forward, false), run(layer, backward_x, backward, true)};
  if (layer.attributes.merge_outputs) results = {concatenate(results, 2)};
  for (Term& result : results) result = swap_unless_time_major(layer, result);
  return {results.begin(), results.end()};
}

/// The inputs are x, the hidden state, all the weights as one, the bias and the cell state. The
/// outputs are the two states, the operand of the product, and the product.
Values basic_lstm(const SourceLayer& layer) {
  ir::Emitter& emit = layer.emit;
  const Attributes& with = layer.attributes;
  if (with.cell_activation != Activation::Tanh || with.cell_clip != 0 ||
      with.projection_clip != 0) {
    unsupported("a basic LSTM must use tanh, without clipping");
  }
  const Term x = layer.input(0);
  const Term joined = concatenate({x, convert(layer.input(1), x.info())}, -1);
  const Term sums = emit.add(op::FullyConnected{}, {joined, layer.input(2), layer.input(3)},
                             &layer.declared_output(3).info);
  const Terms gates = emit.terms(emit.add_all(op::Split{-1, 4}, {real(sums)}));
  const auto gated = [&](Term sum, Term value) { return sum.unary(UnaryKind::Sigmoid) * value; };
  const Term fresh = gated(gates[0], gates[1].unary(UnaryKind::Tanh));
  const Term cell = fresh + gated(gates[2], real(layer.input(4)));
  const Term hidden = gated(gates[3], cell.unary(UnaryKind::Tanh));
  Values results = finish(layer, {hidden, cell, joined, sums});
  store_state(layer, 1, results[0]);
  store_state(layer, 4, results[1]);
  return results;
}

Values lstm(const SourceLayer& layer) {
  return layer.attributes.basic_cell ? basic_lstm(layer) : one_step(layer, run_lstm, kLstm);
}

Values sequence_lstm(const SourceLayer& layer) { return one_way(layer, run_lstm, kLstm); }

Values bidirectional_lstm(const SourceLayer& layer) {
  return both_ways(layer, run_lstm, {1, 35, 40}, {18, 37, 44}, 39);
}

Values rnn(const SourceLayer& layer) { return one_step(layer, run_rnn, kRnn); }

Values sequence_rnn(const SourceLayer& layer) { return one_way(layer, run_rnn, kRnn); }

Values bidirectional_rnn(const SourceLayer& layer) {
  return both_ways(layer, run_rnn, {1, 4, 10}, {5, 8, 11}, 9);
}

/// The stored integers less their zero point, and their scale.
std::pair<Term, float> centred(Term x) {
  const Quantization quantization = x.info().quantization;
  if (quantization.scales.size() != 1) {
    invalid("an integer SVDF's memory and its weights need one scale each");
  }
  return {x.cast(DataType::Int32).binary(BinaryKind::Subtract, quantization.zero_points[0]),
          quantization.scales[0]};
}

/// Each filter remembers its last few responses, and a unit sums those of `rank` filters, weighted
/// by age. The inputs are x, the filters, the weights by age, the bias and the memory.
Values svdf(const SourceLayer& layer) {
  ir::Emitter& emit = layer.emit;
  const Term x = layer.input(0);
  const int64_t rank = layer.attributes.count;
  const int64_t filters = layer.fixed_dimension(2, 0);
  const int64_t ages = layer.fixed_dimension(2, 1);
  if (rank < 1 || filters % rank != 0) {
    invalid("\"{}\" has {} filters, which a rank of {} doesn't divide", layer.name, filters, rank);
  }
  const Term weights = weights_for(x, layer.input(1));
  const TensorInfo stored = layer.input(4).info();
  const op::FullyConnected product{hybrid_form(x, weights, layer.attributes.asymmetric_inputs)};
  const Term newest = emit.add(product, {x, weights}, &stored).unsqueeze({2});
  const Term older = layer.input(4).reshape_to({-1, filters, ages}).slice(2, 1, ages);
  const Term memory = concatenate({older, newest}, 2);
  store_state(layer, 4, memory);
  const auto weigh = [&](Term responses, Term by_age) {
    const Term terms = (responses * by_age).reshape_to({-1, filters / rank, rank * ages});
    const Term sums = terms.reduce(ReduceKind::Sum, {2}, false);
    return given(layer, 3) ? sums + layer.input(3) : sums;
  };
  if (!is_quantized(stored)) {
    const Term sums = weigh(memory, real(weights_for(x, layer.input(2))));
    return {activate(sums, layer.attributes.cell_activation)};
  }
  // In integers, the output's range stands for the activation.
  const auto [responses, memory_scale] = centred(memory);
  const auto [by_age, weight_scale] = centred(layer.input(2));
  const Term sums = weigh(responses, by_age).cast(DataType::Float32);
  return {sums.binary(BinaryKind::Multiply, memory_scale * weight_scale)};
}

constexpr Mapping kRecurrentMappings[] = {
    {"LSTM", "FullyConnected and gates, in a Loop", lstm},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", "FullyConnected and gates, in a Loop", sequence_lstm},
    {"BIDIRECTIONAL_SEQUENCE_LSTM", "FullyConnected and gates, in two Loops", bidirectional_lstm},
    {"RNN", "FullyConnected, in a Loop", rnn},
    {"UNIDIRECTIONAL_SEQUENCE_RNN", "FullyConnected, in a Loop", sequence_rnn},
    {"BIDIRECTIONAL_SEQUENCE_RNN", "FullyConnected, in two Loops", bidirectional_rnn},
    {"SVDF", "FullyConnected, Concatenate, Multiply, Reduce", svdf},
};

}  // namespace

std::span<const Mapping> recurrent_mappings() { return kRecurrentMappings; }

}  // namespace dunnock::tflite
