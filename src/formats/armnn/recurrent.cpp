// The four LSTMs. Their states are ordinary inputs and outputs.

#include "graph/recurrent.hpp"

#include <array>

#include "formats/armnn/layer.hpp"

namespace dunnock::armnn_file {
namespace {

// QuantizedLstm sums its gates in 16 bits, of which 3 are whole.
constexpr float kLargestQuantizedSum = 8;

/// Each array is for the input, forget, cell and output gates in turn.
struct Cell {
  using Tensors = std::array<const schema::Data*, 4>;

  Tensors input_weights{};
  Tensors recurrent_weights{};
  Tensors biases{};
  Tensors peepholes{};
  Tensors norms{};
  const schema::Data* projection = nullptr;
  const schema::Data* projection_bias = nullptr;
  std::array<float, 4> sum_scales{};
  bool coupled = false;
  bool has_peephole = false;
  bool has_projection = false;
  bool has_norm = false;
};

template <typename Weights>
Cell plain_cell(const Weights& all) {
  return {{all.input_to_input(), all.input_to_forget(), all.input_to_cell(), all.input_to_output()},
          {all.recurrent_to_input(), all.recurrent_to_forget(), all.recurrent_to_cell(),
           all.recurrent_to_output()},
          {all.input_bias(), all.forget_bias(), all.cell_bias(), all.output_bias()}};
}

/// A layer of floats takes its weights' real values, whatever their type.
Lstm lstm_of(const SourceLayer& layer, const Cell& cell, bool in_integers) {
  const auto read = [&](const schema::Data* data) {
    return in_integers ? layer.constant(data) : layer.real_constant(data);
  };
  Lstm lstm;
  const std::array gates{&lstm.input_gate, &lstm.forget_gate, &lstm.cell_gate, &lstm.output_gate};
  for (size_t i = cell.coupled ? 1 : 0; i < gates.size(); ++i) {
    Gate& gate = *gates[i];
    gate = {read(cell.input_weights[i]), read(cell.recurrent_weights[i]), read(cell.biases[i])};
    if (cell.has_peephole && &gate != &lstm.cell_gate) gate.peephole = read(cell.peepholes[i]);
    if (cell.has_norm) gate.normalization = read(cell.norms[i]);
    gate.sum_scale = cell.sum_scales[i];
    if (in_integers && cell.has_norm && !(gate.sum_scale > 0)) {
      unsupported("its normalisation needs the scales of the gates' sums, which aren't set");
    }
  }
  if (cell.has_projection) {
    lstm.projection_weights = read(cell.projection);
    if (cell.projection_bias != nullptr) lstm.projection_bias = read(cell.projection_bias);
  }
  return lstm;
}

template <typename Table>
Lstm full_lstm(const SourceLayer& layer, bool in_integers) {
  const auto& with = layer.settings<Table>();
  const auto& all = or_defaults(layer.as<Table>().weights());
  Cell cell = plain_cell(all);
  cell.peepholes = {all.cell_to_input(), all.cell_to_forget(), nullptr, all.cell_to_output()};
  cell.norms = {all.input_norm(), all.forget_norm(), all.cell_norm(), all.output_norm()};
  cell.projection = all.projection();
  cell.projection_bias = all.projection_bias();
  cell.sum_scales = {with.input_scale(), with.forget_scale(), with.cell_scale(),
                     with.output_scale()};
  cell.coupled = with.coupled();
  cell.has_peephole = with.has_peephole();
  cell.has_projection = with.has_projection();
  cell.has_norm = with.has_norm();
  Lstm lstm = lstm_of(layer, cell, in_integers);
  lstm.cell_clip = with.cell_clip();
  lstm.projection_clip = with.projection_clip();
  if (in_integers && cell.has_projection) {
    if (!(with.hidden_scale() > 0)) {
      unsupported("its projection needs the hidden state's scale, which isn't set");
    }
    lstm.unprojected = {{with.hidden_scale()}, {with.hidden_zero_point()}};
  }
  return lstm;
}

/// The numbers are Android's.
void set_activation(Lstm& lstm, uint32_t number) {
  op::Unary unary{UnaryKind::Clamp, 0, ir::kInfinity};
  switch (number) {
    case 0: unary.alpha = -ir::kInfinity; break;
    case 1: break;
    case 3: unary.beta = 6; break;
    case 4: unary = {UnaryKind::Tanh}; break;
    case 6: unary = {UnaryKind::Sigmoid}; break;
    default: unsupported("its activation must be 0, 1, 3, 4 or 6, but is {}", number);
  }
  lstm.cell_activation = lstm.output_activation = unary;
}

/// Gives the outputs of all the steps, and the last states, each encoded as the first was.
Terms run(const SourceLayer& layer, Lstm lstm, Term x, Term hidden, Term cell, bool in_integers) {
  const auto given = [&](Term value) {
    require_types(value.info(), in_integers ? kQuantized : kReals, "each input");
    return in_integers ? value : as_floats(value);
  };
  lstm.sequence.input = given(x);
  lstm.sequence.hidden = given(of_rank(hidden, 2, "its output state"));
  lstm.cell = given(of_rank(cell, 2, "its cell state"));
  const RecurrentOutputs results = ir::lower(layer.emit, lstm);
  Terms values = layer.emit.terms({results.outputs, results.hidden, results.cell});
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = convert(values[i], (i < 2 ? hidden : cell).info());
  }
  return values;
}

Term one_step(const SourceLayer& layer) { return of_rank(layer.x(), 2).unsqueeze({0}); }

/// Its outputs must have the types of what it gives.
Terms typed(const SourceLayer& layer, const Terms& results) {
  for (size_t i = 0; i < results.size(); ++i) {
    const std::optional<TensorInfo>& declared = layer.outputs[i].declared;
    if (results[i] && declared && declared->type != results[i].type()) {
      unsupported("output {} must be {}, but is {}", i, to_string(results[i].type()),
                  to_string(*declared));
    }
  }
  return results;
}

/// The first output is working space for Arm NN's kernel, which is left as zeros.
Terms lstm(const SourceLayer& layer) {
  const schema::LstmSettings& with = layer.settings<schema::Lstm>();
  for (const Term state : layer.inputs) require_same_type(state.info(), layer.x(), "each state");
  Lstm lstm = full_lstm<schema::Lstm>(layer, false);
  set_activation(lstm, with.activation());
  const Terms results = run(layer, lstm, one_step(layer), layer.inputs[1], layer.inputs[2], false);
  const Term gates = results[2].dimension(1) * (with.coupled() ? 3 : 4);
  const Term space =
      layer.emit.scalar(DataType::Float32, 0).fill(concatenate({layer.x().dimension(0), gates}));
  return {space, results[1], results[2], results[1]};
}

/// Arm NN doesn't check the shapes of its first two outputs, which programs often leave unread.
Terms sequence_lstm(const SourceLayer& layer) {
  const schema::LstmSettings& with = layer.settings<schema::Lstm>();
  const bool in_integers = is_quantized(layer.x().info());
  Lstm lstm = full_lstm<schema::Lstm>(layer, in_integers);
  set_activation(lstm, with.activation());
  const auto swapped = [&](Term x) { return with.time_major() ? x : x.transpose({1, 0, 2}); };
  const Terms results = run(layer, lstm, swapped(of_rank(layer.x(), 3)), layer.inputs[1],
                            layer.inputs[2], in_integers);
  return typed(layer, {layer.outputs[0].is_read ? results[1] : layer.none(),
                       layer.outputs[1].is_read ? results[2] : layer.none(), swapped(results[0])});
}

Terms q_lstm(const SourceLayer& layer) {
  const Terms results = run(layer, full_lstm<schema::QLstm>(layer, true), one_step(layer),
                            layer.inputs[1], layer.inputs[2], true);
  return typed(layer, {results[1], results[2], results[1]});
}

/// Unlike the others, it has the cell state first.
Terms quantized_lstm(const SourceLayer& layer) {
  const Cell cell = plain_cell(or_defaults(layer.as<schema::QuantizedLstm>().weights()));
  Lstm lstm = lstm_of(layer, cell, false);
  lstm.sequence.clip = kLargestQuantizedSum;
  const Terms results = run(layer, lstm, one_step(layer), layer.inputs[2], layer.inputs[1], false);
  return typed(layer, {results[2], results[1]});
}

constexpr Mapping kRecurrentMappings[] = {
    {Kind::Lstm, lstm, kReals, 3, Result::Converted, 4},
    {Kind::UnidirectionalSequenceLstm, sequence_lstm, kReals, 3, Result::Own, 3},
    {Kind::QLstm, q_lstm, kQuantized, 3, Result::Own, 3},
    {Kind::QuantizedLstm, quantized_lstm, kQuantized, 3, Result::Own, 2},
};

}  // namespace

std::span<const Mapping> recurrent_mappings() { return kRecurrentMappings; }

}  // namespace dunnock::armnn_file
