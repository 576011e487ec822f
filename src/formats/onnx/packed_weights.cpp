// ONNX Runtime's operators for weights of a few bits, with a scale for each block of them.

#include "formats/onnx/families.hpp"
#include "formats/onnx/quantization.hpp"

namespace dunnock::onnx {
namespace {

int read_bits(SourceLayer& layer) {
  const int bits = layer.bounded("bits", 4, 1, 8);
  if (bits == 1 || 8 % bits != 0) unsupported("{}-bit weights aren't implemented", bits);
  return bits;
}

/// The unsigned fields of `bits` that are packed along the last axis, lowest first.
Term unpacked(SourceLayer& layer, Term packed, int bits) {
  const std::optional<Tensor> bytes = packed.constant();
  if (!bytes || packed.type() != DataType::UInt8 || packed.rank() == 0) {
    unsupported("packed weights must be constant bytes");
  }
  if (bits == 8) return packed;
  Shape shape = packed.shape();
  shape[-1] = checked_multiply(shape[-1], 8 / bits);
  const auto type = bits == 4 ? proto::ElementType::UInt4 : proto::ElementType::UInt2;
  return layer.constant(widen(bytes->bytes(), type, shape));
}

void matmul_n_bits(SourceLayer& layer) {
  const int inputs = layer.positive("K");
  const int outputs = layer.positive("N");
  const int block = layer.positive("block_size");
  const int bits = read_bits(layer);
  if (layer.has_input(4)) unsupported("g_idx isn't implemented");
  layer.accept("accuracy_level");  // The least precision that the product may have.
  const int64_t blocks = divide_up(inputs, block);
  const Term scales = layer.input(2).reshape({outputs, blocks, 1});
  Term zero_points = scales.scalar(1 << (bits - 1));
  if (layer.has_input(3)) {
    zero_points = layer.input(3);
    if (zero_points.type() == DataType::UInt8) {
      zero_points = unpacked(layer, zero_points, bits).reshape({outputs, -1}).slice(1, 0, blocks);
    }
    zero_points = zero_points.cast(scales.type()).reshape({outputs, blocks, 1});
  }
  const Term stored = unpacked(layer, layer.input(1), bits).reshape({outputs, blocks, block});
  const Term weights = ((stored.cast(scales.type()) - zero_points) * scales)
                           .reshape({outputs, -1})
                           .slice(1, 0, inputs);
  layer.output(layer.input(0).apply(op::FullyConnected{}, {weights, layer.optional_input(5)}));
}

/// What each 4-bit code of bitsandbytes stands for, as a fraction of its block's largest value.
std::vector<float> bnb4_levels(bool normal) {
  if (normal) {
    return {-1.0F,        -0.6961928F, -0.52507305F, -0.3949175F, -0.28444138F, -0.18477343F,
            -0.09105004F, 0.0F,        0.0795803F,   0.1609302F,  0.2461123F,   0.33791524F,
            0.44070983F,  0.562617F,   0.72295684F,  1.0F};
  }
  std::vector<float> levels;
  for (const float sign : {1.0F, -1.0F}) {
    for (const float level : {0.0F, 0.0625F, 8.0F, 12.0F, 4.0F, 6.0F, 2.0F, 3.0F}) {
      levels.push_back(sign * level / 12);
    }
  }
  return levels;
}

void matmul_bnb4(SourceLayer& layer) {
  const int64_t inputs = layer.positive("K");
  const int64_t outputs = layer.positive("N");
  if (!layer.flag("transB", true)) unsupported("untransposed weights aren't implemented");
  layer.accept("training_mode");
  const Term x = layer.input(0);
  const bool normal = layer.bounded("quant_type", std::nullopt, 0, 1) == 1;
  const Term levels = layer.constant(Tensor::of({16}, bnb4_levels(normal))).cast(x.type());
  // Here the high half of a byte comes first.
  const Term codes = unpacked(layer, layer.input(1), 4)
                         .reshape({-1, 2})
                         .slice(1, -1, -kEnd, -1)
                         .reshape({-1})
                         .slice(0, 0, inputs * outputs);
  const Term scales = layer.input(2)
                          .reshape({-1, 1})
                          .broadcast_to(layer.list({layer.positive("block_size")}))
                          .reshape({-1})
                          .slice(0, 0, inputs * outputs);
  const Term weights = levels.gather(codes.cast(DataType::Int32)) * scales;
  layer.output(x.apply(op::FullyConnected{}, {weights.reshape({outputs, inputs})}));
}

/// Gathers first, so that the table stays in its stored form.
void gather_block_quantized(SourceLayer& layer) {
  const int bits = read_bits(layer);
  const bool packed = layer.symbol(0).narrow_type == proto::ElementType::Undefined;
  const auto stored = [&](size_t index) {
    return packed ? unpacked(layer, layer.input(index), bits) : layer.input(index);
  };
  const Term table = stored(0);
  const int axis = ops::normalize_axis(layer.axis(0, "gather_axis"), table.rank());
  const int block_axis = ops::normalize_axis(layer.axis(1, "quantize_axis"), table.rank());
  if (block_axis <= axis) unsupported("only blocks within what is gathered are implemented");
  const auto rows = [&](Term all) { return all.gather(layer.input(1), axis); };
  const Term scales = layer.input(2);
  Term zero_points = scales.scalar(packed ? 1 << (bits - 1) : 0).broadcast_to(scales.dimensions());
  if (layer.has_input(3)) zero_points = stored(3);
  const ScaleAndZero encoding{rows(scales), rows(zero_points), block_axis - table.rank(),
                              layer.positive("block_size", 128)};
  layer.output(layer.term(dequantize(layer, {rows(table)}, encoding).value).cast(scales.type()));
}

constexpr Lowering kPackedWeightLowerings[] = {
    {"com.microsoft.GatherBlockQuantized", gather_block_quantized, "Gather, Binary"},
    {"com.microsoft.MatMulBnb4", matmul_bnb4, "FullyConnected, with float weights"},
    {"com.microsoft.MatMulNBits", matmul_n_bits, "FullyConnected, with float weights"},
};

}  // namespace

Family packed_weight_family() { return kPackedWeightLowerings; }

}  // namespace dunnock::onnx
