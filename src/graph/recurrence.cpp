#include "graph/recurrence.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "core/memory.hpp"
#include "core/types.hpp"

namespace dunnock::ir {
namespace {

bool is_symmetric_constant(const Emitter& emit, Value weights) {
  const TensorInfo info = emit.info(weights);
  const Quantization& quantization = info.quantization;
  return emit.graph().constant(weights) != nullptr && info.type == DataType::Int8 &&
         info.shape.element_count() > 0 && is_quantized(info) &&
         (!quantization.per_axis() || quantization.axis == 0) &&
         std::ranges::all_of(quantization.zero_points, [](int32_t zero) { return zero == 0; });
}

/// Quantised matrices each have a scale of their own, so the stack has one for each row.
Value stack_weights(Emitter& emit, const std::vector<Gate>& gates, Value Gate::*member) {
  std::vector<Value> parts(gates.size());
  std::ranges::transform(gates, parts.begin(), [&](const Gate& gate) { return gate.*member; });
  if (parts.size() == 1 || is_float(emit.type(parts[0]))) return concatenate(emit.terms(parts));
  const Shape shape = emit.shape(parts[0]);
  const Tensor stack =
      uninitialized_tensor(DataType::Int8, {shape[0] * std::ssize(parts), shape[1]});
  std::byte* next = stack.mutable_bytes().data();
  Quantization rows;
  for (const Value part : parts) {
    next = std::ranges::copy(emit.graph().constant(part)->bytes(), next).out;
    std::vector<float> scales = emit.info(part).quantization.scales;
    scales.resize(shape[0], float{scales[0]});
    rows.scales.insert(rows.scales.end(), scales.begin(), scales.end());
  }
  rows.zero_points.resize(rows.scales.size());
  return emit.constant(stack, rows);
}

Value stack_biases(Emitter& emit, const std::vector<Gate>& gates) {
  const auto given =
      std::ranges::find_if(gates, [](const Gate& gate) { return gate.bias != Value::None; });
  if (given == gates.end()) return Value::None;
  const DataType type = emit.type(given->bias);
  const int64_t size = matrix_size(emit, given->input_weights, 0);
  std::vector<Value> parts(gates.size());
  std::ranges::transform(gates, parts.begin(), [&](const Gate& gate) {
    if (gate.bias != Value::None) return emit.term(gate.bias).cast(type);
    return emit.add(op::Broadcast{}, {emit.scalar(type, 0), emit.integers({size})});
  });
  return concatenate(emit.terms(parts));
}

/// Bool [time, batch, 1]: whether each step lies within its row's length.
Value steps_within_lengths(Emitter& emit, const Sequence& sequence) {
  const int64_t known = emit.shape(sequence.input)[0];
  const Value time = known != kDynamic ? emit.scalar(DataType::Int64, static_cast<double>(known))
                                       : emit.term(sequence.input).dimension(0).squeeze({0});
  const Term steps = emit.add(
      op::Range{}, {emit.scalar(DataType::Int64, 0), time, emit.scalar(DataType::Int64, 1)});
  return steps.unsqueeze({1, 2}).compare(
      op::CompareKind::Less, emit.term(sequence.lengths).cast(DataType::Int64).unsqueeze({1}));
}

}  // namespace

int64_t matrix_size(const Emitter& emit, Value weights, int axis) {
  const Shape shape = emit.shape(weights);
  if (shape.has_rank() && shape.rank() != 2) {
    invalid("recurrent weights must be a matrix, but are {}", to_string(shape));
  }
  if (!shape.has_rank() || shape[axis] == kDynamic) {
    unsupported("the size of recurrent weights {} isn't known until the run", to_string(shape));
  }
  return shape[axis];
}

void check_gates(const Emitter& emit, const Sequence& sequence, const std::vector<Gate>& gates) {
  if (emit.rank(sequence.input) != 3) {
    invalid("a sequence must be [time, batch, features], but is {}",
            to_string(emit.shape(sequence.input)));
  }
  const auto require = [&](Value value, const Shape& wanted, std::string_view what) {
    if (value == Value::None || compatible(emit.shape(value), wanted)) return;
    invalid("{} must be {}, but is {}", what, to_string(wanted), to_string(emit.shape(value)));
  };
  const int64_t size = matrix_size(emit, gates[0].input_weights, 0);
  const int64_t hidden = matrix_size(emit, gates[0].recurrent_weights, 1);
  const int64_t batch = emit.shape(sequence.input)[1];
  require(sequence.hidden, {batch, hidden}, "the first hidden state");
  require(sequence.lengths, {batch}, "the list of lengths");
  for (const Gate& gate : gates) {
    if (gate.input_weights == Value::None || gate.recurrent_weights == Value::None) {
      invalid("a gate needs both input weights and recurrent weights");
    }
    require(gate.input_weights, {size, emit.shape(gates[0].input_weights)[1]},
            "a gate's input weight matrix");
    require(gate.recurrent_weights, {size, hidden}, "a gate's recurrent weight matrix");
    require(gate.bias, {size}, "a gate's bias");
    require(gate.peephole, {size}, "a gate's peephole");
    require(gate.normalization, {size}, "a gate's normalisation");
  }
}

bool can_stack(const Emitter& emit, const std::vector<Gate>& gates) {
  const auto stacks = [&](Value Gate::*member) {
    const bool floats = is_float(emit.type(gates[0].*member));
    return std::ranges::all_of(gates, [&](const Gate& gate) {
      return floats ? is_float(emit.type(gate.*member)) : is_symmetric_constant(emit, gate.*member);
    });
  };
  return stacks(&Gate::input_weights) && stacks(&Gate::recurrent_weights);
}

Gate stack_gates(Emitter& emit, const std::vector<Gate>& gates) {
  return {.input_weights = stack_weights(emit, gates, &Gate::input_weights),
          .recurrent_weights = stack_weights(emit, gates, &Gate::recurrent_weights),
          .bias = stack_biases(emit, gates)};
}

Value gate_product(Emitter& emit, const Sequence& sequence, Value x, Value weights, Value bias,
                   const TensorInfo* result) {
  op::FullyConnected product;
  if (is_float(emit.type(x)) && is_quantized(emit.info(weights))) {
    product.dynamic_quantization = sequence.dynamic_quantization;
    if (product.dynamic_quantization == op::DynamicQuantization::None) {
      invalid("a float sequence with quantised weights needs a kind of dynamic quantisation");
    }
  }
  return emit.add(product, {x, weights, bias}, result);
}

Value clip(Emitter& emit, Value x, float limit) {
  return limit > 0 ? emit.term(x).unary(op::UnaryKind::Clamp, -limit, limit) : x;
}

std::vector<Value> split_gates(Emitter& emit, Value x, const std::vector<int64_t>& sizes) {
  if (sizes.size() == 1) return {x};
  return emit.add_all(op::Split{-1, std::ssize(sizes)}, {x, emit.integers(sizes)});
}

Value first_state(Emitter& emit, const Sequence& sequence, Value given, int64_t size) {
  if (given != Value::None) return given;
  if (!is_float(emit.type(sequence.input))) {
    invalid("a quantised recurrent layer needs its first states, for their quantisation");
  }
  const int64_t batch = emit.shape(sequence.input)[1];
  if (batch != kDynamic) {
    return emit.add(op::Broadcast{},
                    {emit.scalar(emit.type(sequence.input), 0), emit.integers({batch, size})});
  }
  // Broadcasting a row, rather than a scalar, leaves the size known.
  const Value row = emit.add(op::Broadcast{},
                             {emit.scalar(emit.type(sequence.input), 0), emit.integers({1, size})});
  const Value column = concatenate({emit.term(sequence.input).dimension(1), emit.integers({1})});
  return emit.add(op::Broadcast{}, {row, column});
}

RecurrentOutputs loop_over_time(Emitter& emit, const Sequence& sequence,
                                const std::vector<Value>& states, std::vector<Value> scanned,
                                const std::function<std::vector<Value>(const Trip&)>& step) {
  const bool has_lengths = sequence.lengths != Value::None;
  if (has_lengths) scanned.push_back(steps_within_lengths(emit, sequence));
  const auto body = [&](const Trip& trip) {
    TripResult result{.carried = step(trip)};
    Value output = result.carried[0];
    if (has_lengths) {
      const Term is_within = emit.term(trip.slices.back());
      for (size_t i = 0; i < states.size(); ++i) {
        result.carried[i] =
            is_within.select(emit.term(result.carried[i]), emit.term(trip.carried[i]));
      }
      const TensorInfo zero{emit.type(output), {}, emit.info(output).quantization};
      output =
          is_within.select(emit.term(output), emit.constant(zero_tensor(zero), zero.quantization));
    }
    result.collected = {output};
    return result;
  };
  const std::vector<Value> results =
      emit.add_loop({.carried = states, .scanned = scanned, .reverse = sequence.reverse}, body);
  return {results.back(), results[0], states.size() > 1 ? results[1] : Value::None};
}

}  // namespace dunnock::ir
