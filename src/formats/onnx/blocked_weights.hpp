#pragma once

// Keeps narrow the weights that a DequantizeLinear gives to MatMul, Gemm or Gather. It is lowered
// as ever, for any other reader, and what none needs is dropped when the import ends.

#include "formats/onnx/quantization.hpp"

namespace dunnock::onnx {

/// Notes that `real` is input 0 dequantised, if that is a constant matrix that could be packed.
void note_blocked_weights(SourceLayer& layer, const ScaleAndZero& encoding, Value real);

/// Input 0 packed, if it is a constant matrix whose blocks lie along its rows.
std::optional<ir::PackedWeights> packed_table(SourceLayer& layer, const ScaleAndZero& encoding);

/// x, which by default is input 0, times input 1, or its transpose. Left out unless that is a
/// matrix that has been noted, and whose blocks lie along the axis that is summed over.
Term blocked_product(SourceLayer& layer, bool transposes, Value x = Value::None);

/// The rows of input 0 at the indices of input 1, on the like conditions.
Term blocked_rows(SourceLayer& layer);

/// Drops the wide forms that nothing reads.
void drop_wide_weights(const Importer& importer);

}  // namespace dunnock::onnx
