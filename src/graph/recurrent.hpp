#pragma once

// Lowers recurrent layers to a Loop over plain operators. The products with the input are made for
// the whole sequence at once, before the loop.

#include "dunnock/recurrent.hpp"
#include "graph/emitter.hpp"

namespace dunnock::ir {

RecurrentOutputs lower(Emitter& emit, const Lstm& layer);
RecurrentOutputs lower(Emitter& emit, const Gru& layer);
RecurrentOutputs lower(Emitter& emit, const Rnn& layer);

}  // namespace dunnock::ir
