#pragma once

// Recurrent layers. A builder lowers each to a Loop over plain operators. Weights are
// [outputs, inputs], and any Value but the weights may be left out.

#include "dunnock/operators.hpp"

namespace dunnock {

/// What every recurrent layer takes.
struct Sequence {
  Value input = Value::None;    ///< [time, batch, features]
  Value hidden = Value::None;   ///< The first hidden state, [batch, size]. The default is zero.
  Value lengths = Value::None;  ///< [batch]. Past its length, a state stays and the output is 0.
  bool reverse = false;
  /// If positive, what goes into each gate's activation is clamped to within this.
  float clip = 0;
  /// For float inputs with quantised weights.
  op::DynamicQuantization dynamic_quantization = op::DynamicQuantization::None;
};

/// activation(input_weights * x + recurrent_weights * hidden + bias)
struct Gate {
  Value input_weights = Value::None;
  Value recurrent_weights = Value::None;
  Value bias = Value::None;
  Value peephole = Value::None;  ///< LSTM: multiplies the cell state, and adds to the sum.
  /// LSTM: if given, the sum is normalised and scaled by this before the bias is added.
  Value normalization = Value::None;
  /// Quantised LSTM with normalisation: the scale of the int16 sum.
  float sum_scale = 0;
};

/// With a quantised input it runs in integers, and needs both first states, for their quantisation.
struct Lstm {
  Sequence sequence{};
  Value cell = Value::None;  ///< The first cell state.
  Gate input_gate{};         ///< Without weights, it is 1 minus the forget gate.
  Gate forget_gate{};
  Gate cell_gate{};
  Gate output_gate{};
  Value projection_weights = Value::None;
  Value projection_bias = Value::None;
  op::Unary gate_activation{op::UnaryKind::Sigmoid};
  op::Unary cell_activation{op::UnaryKind::Tanh};
  op::Unary output_activation{op::UnaryKind::Tanh};
  float cell_clip = 0;  ///< 0 for none.
  float projection_clip = 0;
  /// Quantised LSTM with projection: the quantisation of the int8 values that are projected.
  Quantization unprojected{};
};

struct Gru {
  Sequence sequence{};
  Gate update_gate{};
  Gate reset_gate{};
  Gate candidate_gate{};
  Value candidate_recurrent_bias = Value::None;
  /// Whether the reset gate scales the candidate's recurrent product and bias, or its operand.
  bool reset_after_product = false;
  op::Unary gate_activation{op::UnaryKind::Sigmoid};
  op::Unary candidate_activation{op::UnaryKind::Tanh};
};

struct Rnn {
  Sequence sequence{};
  Gate gate{};
  op::Unary activation{op::UnaryKind::Tanh};
};

struct RecurrentOutputs {
  Value outputs = Value::None;  ///< [time, batch, size]
  Value hidden = Value::None;   ///< The last hidden state.
  Value cell = Value::None;     ///< An LSTM's last cell state.
};

}  // namespace dunnock
