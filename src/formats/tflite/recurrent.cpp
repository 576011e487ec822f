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
Value given(const Layer& layer, size_t index) {
  const Value value = layer.optional(index);
  return value != Value::None && layer.emit.shape(value).element_count() == 0 ? Value::None : value;
}

op::Unary activation_of(const Layer& layer) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  return unary_of(layer.attributes.cell_activation)
      .value_or(op::Unary{UnaryKind::Clamp, -kInfinity, kInfinity});
}

/// A state as [batch, size], since only its number of elements has to be right.
Value load_state(const Layer& layer, size_t index, int64_t size) {
  const Value state = layer.input(index);
  const Shape shape = layer.emit.shape(state);
  return shape.rank() == 2 && shape[1] == size ? state : layer.emit.reshape(state, {-1, size});
}

void store_state(const Layer& layer, size_t index, Value value) {
  const TensorEntry& tensor = layer.declared_input(index);
  if (!tensor.is_variable) return;
  const Shape& shape = tensor.default_shape;
  if (layer.emit.shape(value) != shape)
    value = layer.emit.reshape(value, {shape.begin(), shape.end()});
  layer.mapper.write(layer.mapper.state_of(tensor), value);
}

Sequence sequence_of(const Layer& layer, Value x, bool reverse) {
  return {.input = x,
          .reverse = reverse,
          .dynamic_quantization = layer.attributes.asymmetric_inputs
                                      ? op::DynamicQuantization::RowAsymmetric
                                      : op::DynamicQuantization::RowSymmetric};
}

/// Auxiliary features lie after the others, so their weights do too.
Value input_weights(const Layer& layer, size_t index, size_t auxiliary_index) {
  ir::Emitter& emit = layer.emit;
  const Value weights = weights_for(emit, layer.input(0), given(layer, index));
  const Value auxiliary = weights_for(emit, layer.input(0), given(layer, auxiliary_index));
  if (auxiliary == Value::None) return weights;
  return emit.concatenate({real(emit, weights), real(emit, auxiliary)}, 1);
}

Value recurrent_weights(const Layer& layer, size_t index) {
  ir::Emitter& emit = layer.emit;
  Value weights = weights_for(emit, layer.input(0), given(layer, index));
  if (weights == Value::None || !layer.attributes.diagonal_weights) return weights;
  const Value size = emit.dimension(weights, 0);
  weights = real(emit, weights);
  return emit.select(identity_mask(emit, size, size), weights, scalar_like(emit, weights, 0));
}

/// An integer LSTM's intermediates give the scales of the four gates' sums, and then of the hidden
/// state before it is projected.
void add_integer_scales(const Layer& layer, Lstm& lstm) {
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
Value run_lstm(const Layer& layer, Value x, const Positions& at, bool reverse) {
  ir::Emitter& emit = layer.emit;
  // Each kind of input comes for the input, forget, cell and output gates in turn.
  const auto gate = [&](size_t number, Value peephole) {
    return Gate{input_weights(layer, at.weights + number, at.auxiliary_weights + number),
                recurrent_weights(layer, at.weights + 4 + number),
                given(layer, at.weights + 11 + number), weights_for(emit, x, peephole),
                given(layer, at.normalization + number)};
  };
  Lstm lstm{.sequence = sequence_of(layer, x, reverse),
            .cell = load_state(layer, at.state + 1, layer.fixed_dimension(at.weights + 3, 0)),
            .input_gate = gate(0, given(layer, at.weights + 8)),
            .forget_gate = gate(1, given(layer, at.weights + 9)),
            .cell_gate = gate(2, Value::None),
            .output_gate = gate(3, given(layer, at.weights + 10)),
            .projection_weights = weights_for(emit, x, given(layer, at.weights + 15)),
            .projection_bias = given(layer, at.weights + 16),
            .cell_clip = layer.attributes.cell_clip,
            .projection_clip = layer.attributes.projection_clip};
  lstm.sequence.hidden = load_state(layer, at.state, layer.fixed_dimension(at.weights + 7, -1));
  if (is_quantized(emit.info(x))) {
    add_integer_scales(layer, lstm);  // These always use tanh, whatever their options say.
  } else {
    lstm.cell_activation = lstm.output_activation = activation_of(layer);
  }
  const RecurrentOutputs results = ir::lower(emit, lstm);
  store_state(layer, at.state, results.hidden);
  store_state(layer, at.state + 1, results.cell);
  return results.outputs;
}

Value run_rnn(const Layer& layer, Value x, const Positions& at, bool reverse) {
  Rnn rnn{sequence_of(layer, x, reverse),
          {input_weights(layer, at.weights, at.auxiliary_weights),
           recurrent_weights(layer, at.weights + 1), given(layer, at.weights + 2)},
          activation_of(layer)};
  rnn.sequence.hidden = load_state(layer, at.state, layer.fixed_dimension(at.weights, 0));
  const RecurrentOutputs results = ir::lower(layer.emit, rnn);
  store_state(layer, at.state, results.hidden);
  return results.outputs;
}

using Run = Value (*)(const Layer&, Value, const Positions&, bool);

constexpr Positions kLstm{.weights = 1, .state = 18, .normalization = 20};
constexpr Positions kRnn{.weights = 1, .state = 4};

/// Goes between the file's layout and time first, in either direction.
Value swap_unless_time_major(const Layer& layer, Value x) {
  return layer.attributes.time_major ? x : layer.emit.transpose(x, {1, 0, 2});
}

Values one_step(const Layer& layer, Run run, const Positions& at) {
  const Value x = layer.input(0);
  if (layer.emit.rank(x) == 3) return {run(layer, x, at, false)};
  return {layer.emit.squeeze(run(layer, layer.emit.unsqueeze(x, {0}), at, false), {0})};
}

Values one_way(const Layer& layer, Run run, const Positions& at) {
  const Value x = swap_unless_time_major(layer, layer.input(0));
  return {swap_unless_time_major(layer, run(layer, x, at, false))};
}

/// An auxiliary input with weights of its own feeds both directions. Without them, it is the
/// backward direction's only input.
Values both_ways(const Layer& layer, Run run, const Positions& forward, const Positions& backward,
                 size_t auxiliary_input) {
  ir::Emitter& emit = layer.emit;
  Value x = swap_unless_time_major(layer, layer.input(0));
  Value backward_x = x;
  if (given(layer, auxiliary_input) != Value::None) {
    backward_x = swap_unless_time_major(layer, layer.input(auxiliary_input));
    // The last of these weights is one that no form leaves out.
    if (given(layer, backward.auxiliary_weights - 1) != Value::None) {
      x = backward_x = emit.concatenate({x, backward_x}, 2);
    }
  }
  Values results{run(layer, x, forward, false), run(layer, backward_x, backward, true)};
  if (layer.attributes.merge_outputs) results = {emit.concatenate(results, 2)};
  for (Value& result : results) result = swap_unless_time_major(layer, result);
  return results;
}

/// The inputs are x, the hidden state, all the weights as one, the bias and the cell state. The
/// outputs are the two states, the operand of the product, and the product.
Values basic_lstm(const Layer& layer) {
  ir::Emitter& emit = layer.emit;
  const Attributes& with = layer.attributes;
  if (with.cell_activation != Activation::Tanh || with.cell_clip != 0 ||
      with.projection_clip != 0) {
    unsupported("a basic LSTM must use tanh, without clipping");
  }
  const Value x = layer.input(0);
  const Value joined = emit.concatenate({x, convert(emit, layer.input(1), emit.info(x))}, -1);
  const Value sums = emit.add(op::FullyConnected{}, {joined, layer.input(2), layer.input(3)},
                              &layer.declared_output(3).info);
  const Values gates = emit.add_all(op::Split{-1, 4}, {real(emit, sums)});
  const auto gated = [&](Value sum, Value value) {
    return emit.binary(BinaryKind::Multiply, emit.unary(UnaryKind::Sigmoid, sum), value);
  };
  const Value fresh = gated(gates[0], emit.unary(UnaryKind::Tanh, gates[1]));
  const Value cell =
      emit.binary(BinaryKind::Add, fresh, gated(gates[2], real(emit, layer.input(4))));
  const Value hidden = gated(gates[3], emit.unary(UnaryKind::Tanh, cell));
  Values results = finish(layer, {hidden, cell, joined, sums});
  store_state(layer, 1, results[0]);
  store_state(layer, 4, results[1]);
  return results;
}

Values lstm(const Layer& layer) {
  return layer.attributes.basic_cell ? basic_lstm(layer) : one_step(layer, run_lstm, kLstm);
}

Values sequence_lstm(const Layer& layer) { return one_way(layer, run_lstm, kLstm); }

Values bidirectional_lstm(const Layer& layer) {
  return both_ways(layer, run_lstm, {1, 35, 40}, {18, 37, 44}, 39);
}

Values rnn(const Layer& layer) { return one_step(layer, run_rnn, kRnn); }

Values sequence_rnn(const Layer& layer) { return one_way(layer, run_rnn, kRnn); }

Values bidirectional_rnn(const Layer& layer) {
  return both_ways(layer, run_rnn, {1, 4, 10}, {5, 8, 11}, 9);
}

/// The stored integers less their zero point, and their scale.
std::pair<Value, float> centred(ir::Emitter& emit, Value x) {
  const Quantization quantization = emit.info(x).quantization;
  if (quantization.scales.size() != 1) {
    invalid("an integer SVDF's memory and its weights need one scale each");
  }
  return {
      emit.binary(BinaryKind::Subtract, emit.cast(x, DataType::Int32), quantization.zero_points[0]),
      quantization.scales[0]};
}

/// Each filter remembers its last few responses, and a unit sums those of `rank` filters, weighted
/// by age. The inputs are x, the filters, the weights by age, the bias and the memory.
Values svdf(const Layer& layer) {
  ir::Emitter& emit = layer.emit;
  const Value x = layer.input(0);
  const int64_t rank = layer.attributes.count;
  const int64_t filters = layer.fixed_dimension(2, 0);
  const int64_t ages = layer.fixed_dimension(2, 1);
  if (rank < 1 || filters % rank != 0) {
    invalid("\"{}\" has {} filters, which a rank of {} doesn't divide", layer.name, filters, rank);
  }
  const Value weights = weights_for(emit, x, layer.input(1));
  const TensorInfo stored = emit.info(layer.input(4));
  const op::FullyConnected product{
      hybrid_form(emit, x, weights, layer.attributes.asymmetric_inputs)};
  const Value newest = emit.unsqueeze(emit.add(product, {x, weights}, &stored), {2});
  const Value older = emit.slice(emit.reshape(layer.input(4), {-1, filters, ages}), 2, 1, ages);
  const Value memory = emit.concatenate({older, newest}, 2);
  store_state(layer, 4, memory);
  const auto weigh = [&](Value responses, Value by_age) {
    const Value terms = emit.reshape(emit.binary(BinaryKind::Multiply, responses, by_age),
                                     {-1, filters / rank, rank * ages});
    const Value sums = emit.reduce(ReduceKind::Sum, terms, {2}, false);
    return given(layer, 3) == Value::None ? sums
                                          : emit.binary(BinaryKind::Add, sums, layer.input(3));
  };
  if (!is_quantized(stored)) {
    const Value sums = weigh(memory, real(emit, weights_for(emit, x, layer.input(2))));
    return {activate(emit, sums, layer.attributes.cell_activation)};
  }
  // In integers, the output's range stands for the activation.
  const auto [responses, memory_scale] = centred(emit, memory);
  const auto [by_age, weight_scale] = centred(emit, layer.input(2));
  const Value sums = emit.cast(weigh(responses, by_age), DataType::Float32);
  return {emit.binary(BinaryKind::Multiply, sums, memory_scale * weight_scale)};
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
