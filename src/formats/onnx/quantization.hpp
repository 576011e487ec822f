#pragma once

// Moves between ONNX's quantisation, which is in operators, and the graph's, which is in values.

#include "formats/onnx/layer.hpp"

namespace dunnock::onnx {

/// A scale and a zero point, as QuantizeLinear and DequantizeLinear take them.
struct ScaleAndZero {
  Term scale;
  Term zero_point;  ///< May be left out.
  int axis = 1;
  int64_t block = 0;
};

/// The encoding as a graph holds it, if it is constant, and valid for a tensor like `stored`.
std::optional<Quantization> fixed_quantization(const ScaleAndZero& encoding, TensorInfo stored);

/// The encoding that the float tensor of this name is quantised to on every path, with nothing on
/// the way but operators that give the same result if it is quantised first.
std::optional<TensorInfo> quantized_destination(const Scope& scope, std::string_view name);

/// DequantizeLinear. With a fixed encoding it computes nothing.
Symbol dequantize(SourceLayer& layer, const Symbol& stored, const ScaleAndZero& encoding);
/// QuantizeLinear, to `type`, saturating to `range` or else to the type's own.
Symbol quantize(SourceLayer& layer, const Symbol& real, const ScaleAndZero& encoding, DataType type,
                std::optional<IntegerRange> range = std::nullopt);
/// A float32 or dequantised tensor in the encoding of `target`.
Term quantize(SourceLayer& layer, const Symbol& real, const TensorInfo& target);

struct DynamicallyQuantized {
  Term stored;
  Term scale;
  Term zero_point;
};
/// DynamicQuantizeLinear, in plain arithmetic.
DynamicallyQuantized quantize_dynamically(Term x);

/// Has a product of inputs 0 and 1 run on integers, if it can: that is, if its operands and result
/// are quantised, the weights have scales on no axis but `output_axis`, and any bias, input 2, is a
/// constant that fits. Gives that bias as int32, which may be left out.
std::optional<Term> use_integer_product(SourceLayer& layer, int output_axis);

}  // namespace dunnock::onnx
