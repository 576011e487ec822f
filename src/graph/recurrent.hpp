#pragma once

// Lowers recurrent layers to a Loop over plain operators. The products with the input are made for
// the whole sequence at once, before the loop.

#include "dunnock/recurrent.hpp"
#include "graph/emitter.hpp"

namespace dunnock::ir {

/// Emits a float layer's activation, in place of the one that its fields give. `index` counts those
/// fields. It is for activations that no single Unary can state.
using Activations = std::function<Value(size_t index, Value x)>;

RecurrentOutputs lower(Emitter& emit, const Lstm& layer, const Activations& activations = {});
RecurrentOutputs lower(Emitter& emit, const Gru& layer, const Activations& activations = {});
RecurrentOutputs lower(Emitter& emit, const Rnn& layer, const Activations& activations = {});

}  // namespace dunnock::ir
