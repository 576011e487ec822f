#pragma once

// What the recurrent layers share: products for several gates at once, and the loop over time.

#include <functional>
#include <vector>

#include "dunnock/recurrent.hpp"
#include "graph/emitter.hpp"

namespace dunnock::ir {

/// One dimension of a weight matrix. Throws unless it is a matrix, and that dimension is known.
int64_t matrix_size(const Emitter& emit, Value weights, int axis);

/// Throws unless the input has rank 3, and each gate's weights and bias suit the first gate's.
void check_gates(const Emitter& emit, const Sequence& sequence, const std::vector<Gate>& gates);

/// Whether `stack_gates` can take them: they are float, or else constant and symmetric int8.
bool can_stack(const Emitter& emit, const std::vector<Gate>& gates);

/// One gate whose weights and bias are those of all the gates, one after another.
Gate stack_gates(Emitter& emit, const std::vector<Gate>& gates);

/// weights * x + bias, with the sequence's dynamic quantisation where that applies.
Value gate_product(Emitter& emit, const Sequence& sequence, Value x, Value weights,
                   Value bias = Value::None, const TensorInfo* result = nullptr);

/// Clamps to within `limit`, if that is positive.
Value clip(Emitter& emit, Value x, float limit);

/// Cuts the last axis into parts of these sizes.
std::vector<Value> split_gates(Emitter& emit, Value x, const std::vector<int64_t>& sizes);

/// `given`, or else float zeros of [batch, size].
Value first_state(Emitter& emit, const Sequence& sequence, Value given, int64_t size);

/// Loops over the first axis of `scanned`, for each row as far as its length. The first state is
/// the hidden one, and the second, if any, the cell's. `step` gives the next states.
RecurrentOutputs loop_over_time(Emitter& emit, const Sequence& sequence,
                                const std::vector<Value>& states, std::vector<Value> scanned,
                                const std::function<std::vector<Value>(const Trip&)>& step);

}  // namespace dunnock::ir
