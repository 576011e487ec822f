// One lowering serves float and integer LSTMs: every node is told its result's quantisation, which
// float arithmetic ignores. In integers, a gate's sum is int16 with 3 whole bits, an activation's
// result is int16 with none, and the states keep the quantisation that they start with.

#include <algorithm>

#include "core/errors.hpp"
#include "core/types.hpp"
#include "graph/recurrence.hpp"
#include "graph/recurrent.hpp"

namespace dunnock::ir {
namespace {

using op::BinaryKind;

constexpr float kSumScale = 0x1p-12F;
constexpr float kActivationScale = 0x1p-15F;
// An integer normalisation's bias has 10 more fractional bits than its weights.
constexpr double kNormalizationBiasScale = 0x1p-10;
constexpr float kNormalizationEpsilon = 1e-8F;

TensorInfo int16_of(float scale) { return {DataType::Int16, {}, {{scale}, {0}}}; }

class LstmLowering {
 public:
  LstmLowering(Emitter& emit, const Lstm& layer, const Activations& activations)
      : emit_(emit),
        layer_(layer),
        activations_(activations),
        sequence_(layer.sequence),
        is_integer_(is_quantized(emit.info(layer.sequence.input))),
        gates_{layer.cell_gate, layer.forget_gate, layer.output_gate} {
    if (layer.input_gate.input_weights != Value::None) gates_.push_back(layer.input_gate);
    check();
    size_ = matrix_size(emit, gates_[0].input_weights, 0);
  }

  RecurrentOutputs lower() {
    groups_ = gates_;
    for (Gate& gate : groups_) {
      if (gate.normalization != Value::None) gate.bias = Value::None;
    }
    if (can_stack(emit_, groups_) && !(is_integer_ && any_gate_has(&Gate::normalization))) {
      groups_ = {stack_gates(emit_, groups_)};
    }
    std::vector<Value> scanned;
    for (const Gate& group : groups_) {
      const TensorInfo sum = sum_info(group);
      scanned.push_back(gate_product(emit_, sequence_, sequence_.input, group.input_weights,
                                     group.bias, is_integer_ ? &sum : nullptr));
    }
    const int64_t hidden_size = matrix_size(emit_, gates_[0].recurrent_weights, 1);
    const std::vector<Value> states{first_state(emit_, sequence_, sequence_.hidden, hidden_size),
                                    first_state(emit_, sequence_, layer_.cell, size_)};
    return loop_over_time(emit_, sequence_, states, scanned,
                          [&](const Trip& trip) { return step(trip); });
  }

 private:
  enum Activation : size_t { kOfGates, kOfCell, kOfOutput };
  /// The order of `gates_`. Those that share an activation are neighbours.
  enum Role { kCell, kForget, kOutput, kInput };

  void check() const {
    check_gates(emit_, sequence_, gates_);
    const Shape cell{emit_.shape(sequence_.input)[1], emit_.shape(gates_[0].input_weights)[0]};
    if (layer_.cell != Value::None && !compatible(emit_.shape(layer_.cell), cell)) {
      invalid("the first cell state must be {}, but is {}", to_string(cell),
              to_string(emit_.shape(layer_.cell)));
    }
    if (layer_.cell_gate.peephole != Value::None) invalid("the cell gate can't have a peephole");
    const int64_t given = layer_.projection_weights == Value::None
                              ? cell[1]
                              : matrix_size(emit_, layer_.projection_weights, 0);
    const int64_t taken = matrix_size(emit_, gates_[0].recurrent_weights, 1);
    if (given != taken) {
      invalid("the hidden state has {} values, but the recurrent weights take {}", given, taken);
    }
    if (!is_integer_) return;
    for (const op::Unary& activation :
         {layer_.gate_activation, layer_.cell_activation, layer_.output_activation}) {
      if (activation.kind == op::UnaryKind::Sigmoid || activation.kind == op::UnaryKind::Tanh) {
        continue;
      }
      unsupported("an integer LSTM takes Sigmoid and Tanh, not {}", ops::name_of(activation));
    }
    if (layer_.projection_weights != Value::None && layer_.unprojected.empty()) {
      invalid("an integer LSTM with a projection needs the quantisation of what it projects");
    }
  }

  [[nodiscard]] bool any_gate_has(Value Gate::*member) const {
    return std::ranges::any_of(gates_,
                               [&](const Gate& gate) { return gate.*member != Value::None; });
  }

  static TensorInfo sum_info(const Gate& gate) {
    return int16_of(gate.normalization == Value::None ? kSumScale : gate.sum_scale);
  }

  Value add(const Operator& op, const std::vector<Value>& inputs, const TensorInfo& result) {
    return emit_.add(op, inputs, is_integer_ ? &result : nullptr);
  }
  Value binary(BinaryKind kind, Value left, Value right, const TensorInfo& result) {
    return add(op::Binary{kind}, {left, right}, result);
  }
  Value apply(Activation which, Value x) {
    if (activations_) return activations_(which, x);
    const std::array fields{layer_.gate_activation, layer_.cell_activation,
                            layer_.output_activation};
    return add(fields[which], {x}, int16_of(kActivationScale));
  }
  Value activate(Activation which, Value sum) {
    return apply(which, clip(emit_, sum, sequence_.clip));
  }
  Value as_float(Value value) {
    return is_quantized(emit_.info(value)) ? emit_.add(op::Dequantize{}, {value}) : value;
  }

  Value normalize(const Gate& gate, Value sum) {
    const op::LayerNormalization normalization{.epsilon = kNormalizationEpsilon};
    if (!is_integer_) {
      return emit_.add(normalization, {sum, as_float(gate.normalization), gate.bias});
    }
    const Quantization weights = emit_.info(gate.normalization).quantization;
    if (weights.scales.size() != 1) {
      invalid("an integer LSTM's normalisation weights need one scale, but have {}",
              weights.scales.size());
    }
    // Float64 has only the one kernel, so the bits are the same whatever the back ends.
    const auto wide = [&](Value value) { return emit_.term(value).cast(DataType::Float64); };
    const Value bias = gate.bias == Value::None
                           ? Value::None
                           : wide(gate.bias).binary(BinaryKind::Multiply,
                                                    weights.scales[0] * kNormalizationBiasScale);
    const Value normalized =
        emit_.add(normalization, {wide(as_float(sum)), wide(as_float(gate.normalization)), bias});
    return add(op::Quantize{}, {emit_.term(normalized).cast(DataType::Float32)},
               int16_of(kSumScale));
  }

  /// A gate's value, from the sum of its products.
  Value open(Role role, Value sum, Value cell) {
    const Gate& gate = gates_[role];
    if (gate.peephole != Value::None) {
      const Value weights = is_integer_ ? gate.peephole : as_float(gate.peephole);
      const Value seen = binary(BinaryKind::Multiply, cell, weights, sum_info(gate));
      sum = binary(BinaryKind::Add, sum, seen, sum_info(gate));
    }
    if (gate.normalization != Value::None) sum = normalize(gate, sum);
    return activate(role == kCell ? kOfCell : kOfGates, sum);
  }

  Value complement(Value gate) {
    if (!is_integer_) {
      return emit_.scalar(emit_.type(gate), 1) - emit_.term(gate);
    }
    const TensorInfo info = int16_of(kActivationScale);
    const Value one = emit_.constant(Tensor::of<int16_t>({}, {32767}), info.quantization);
    return binary(BinaryKind::Subtract, one, gate, info);
  }

  std::vector<Value> step(const Trip& trip) {
    const Value hidden = trip.carried[0];
    const Value cell = trip.carried[1];
    std::vector<Value> sums;
    for (size_t i = 0; i < groups_.size(); ++i) {
      const TensorInfo sum = sum_info(groups_[i]);
      const Value recalled = gate_product(emit_, sequence_, hidden, groups_[i].recurrent_weights,
                                          Value::None, is_integer_ ? &sum : nullptr);
      sums.push_back(binary(BinaryKind::Add, recalled, trip.slices[i], sum));
    }

    const auto count = std::ssize(gates_);
    std::vector<Value> opened;
    if (sums.size() == 1 && !any_gate_has(&Gate::peephole) && !any_gate_has(&Gate::normalization)) {
      sums = split_gates(emit_, sums[0], {size_, (count - 1) * size_});
      opened =
          split_gates(emit_, activate(kOfGates, sums[1]), std::vector<int64_t>(count - 1, size_));
      opened.insert(opened.begin(), activate(kOfCell, sums[0]));
    } else if (sums.size() == 1) {
      sums = split_gates(emit_, sums[0], std::vector<int64_t>(count, size_));
    }
    const auto gate = [&](Role role, Value seen) {
      return opened.empty() ? open(role, sums[role], seen) : opened[role];
    };

    const TensorInfo cell_info = emit_.info(cell);
    const Value forget = gate(kForget, cell);
    const Value input = count > kInput ? gate(kInput, cell) : complement(forget);
    const Value fresh = binary(BinaryKind::Multiply, input, gate(kCell, cell), cell_info);
    const Value kept = binary(BinaryKind::Multiply, forget, cell, cell_info);
    const Value next =
        clip(emit_, binary(BinaryKind::Add, kept, fresh, cell_info), layer_.cell_clip);
    return {next_hidden(gate(kOutput, next), next, emit_.info(hidden)), next};
  }

  Value next_hidden(Value output_gate, Value cell, const TensorInfo& info) {
    const Value squashed = apply(kOfOutput, cell);
    if (layer_.projection_weights == Value::None) {
      return binary(BinaryKind::Multiply, output_gate, squashed, info);
    }
    const Value unprojected = binary(BinaryKind::Multiply, output_gate, squashed,
                                     {DataType::Int8, {}, layer_.unprojected});
    const Value projected = gate_product(emit_, sequence_, unprojected, layer_.projection_weights,
                                         layer_.projection_bias, is_integer_ ? &info : nullptr);
    return clip(emit_, projected, layer_.projection_clip);
  }

  Emitter& emit_;
  const Lstm& layer_;
  const Activations& activations_;
  const Sequence& sequence_;
  bool is_integer_;
  std::vector<Gate> gates_;
  /// What each pair of products is for: all the gates as one, or else each of them.
  std::vector<Gate> groups_;
  int64_t size_ = 0;
};

}  // namespace

RecurrentOutputs lower(Emitter& emit, const Lstm& layer, const Activations& activations) {
  return LstmLowering(emit, layer, activations).lower();
}

}  // namespace dunnock::ir
