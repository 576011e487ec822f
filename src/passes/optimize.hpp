#pragma once

#include "backends/ref/ref.hpp"
#include "graph/emitter.hpp"
#include "graph/module.hpp"
#include "passes/decomposition.hpp"

namespace dunnock::passes {

/// Runs every pass, on subgraphs too. The inputs and outputs keep their order, types and shapes,
/// and quantised results keep their bits. Values that nothing uses are dropped.
///
/// `transpose` is given each constant Transpose, with its inferred result. Most weights of an ONNX
/// model pass through one, and the reference kernel is too slow for a load.
///
/// With `keeps_halves`, products with large float16 or bfloat16 weights become
/// PackedFullyConnected. No Attention or Rotary is made for which `decomposes` holds.
void optimize(ir::Module& module, const Limits& limits, ir::Evaluator transpose = ref::evaluate,
              bool keeps_halves = true, const Decomposes& decomposes = {});

}  // namespace dunnock::passes
