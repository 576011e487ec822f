// ONNX Runtime's operators for weights of a few bits, with a scale for each block of them.

#include "graph/packed_weights.hpp"

#include <algorithm>

#include "formats/onnx/blocked_weights.hpp"
#include "formats/onnx/families.hpp"
#include "formats/onnx/quantization.hpp"

namespace dunnock::onnx {
namespace {

int read_bits(SourceLayer& layer) {
  const int bits = layer.bounded("bits", 4, 1, 8);
  if (bits == 1 || 8 % bits != 0) unsupported("{}-bit weights aren't implemented", bits);
  return bits;
}

/// Zero points for `grid`, from floats or from bytes that hold each row's codes.
Term zero_points_of(Term stored, const Shape& grid, int bits) {
  ir::Emitter& emit = stored.emitter();
  if (stored.type() != DataType::UInt8) {
    const std::optional<Tensor> known = stored.constant();
    return reshaped_in_place(known ? emit.constant(dequantize(*known)) : stored.widened(), grid);
  }
  stored = reshaped_in_place(stored, {grid[0], divide_up(grid[1] * bits, 8)});
  return ir::unpacked_codes(stored, bits, grid[1]);
}

/// Brings together the inputs that `groups` puts in each block, in x and in the weights.
void sort_into_blocks(SourceLayer& layer, Term groups, Term& x, ir::PackedWeights& weights) {
  const std::optional<Integers> blocks = groups.integers();
  if (!blocks || !weights.codes.constant()) unsupported("g_idx and its weights must be constant");
  const int64_t inputs = weights.columns;
  if (std::ssize(*blocks) < inputs) invalid("g_idx has {} of {} inputs", blocks->size(), inputs);
  Integers order = integers_from(0, inputs);
  std::ranges::stable_sort(order, {}, [&](int64_t input) { return (*blocks)[input]; });
  const int64_t block = weights.block();
  for (int64_t place = 0; place < inputs; ++place) {
    if ((*blocks)[order[place]] == place / block) continue;
    unsupported("g_idx is implemented only where it puts block_size inputs in each block");
  }
  if (std::ranges::is_sorted(order)) return;
  const Tensor codes = weights.codes.constant().value_or(Tensor());
  const Tensor sorted(DataType::UInt8, {codes.shape()[0], inputs});
  const std::span<const uint8_t> from = codes.values<uint8_t>();
  uint8_t* to = sorted.mutable_values<uint8_t>().data();
  for (int64_t row = 0; row < codes.shape()[0]; ++row) {
    for (const int64_t input : order) {
      const int64_t bit = (row * codes.shape()[1] * block + input) * weights.bits;
      *to++ = from[bit / 8] >> bit % 8;
    }
  }
  weights.codes = layer.constant(ir::pack_codes(sorted, false, weights.bits, block));
  x = ir::with_inputs(x, inputs).gather(layer.list(order), -1);
}

void matmul_n_bits(SourceLayer& layer) {
  const int inputs = layer.positive("K");
  const int outputs = layer.positive("N");
  const int64_t block = layer.positive("block_size");
  const int bits = read_bits(layer);
  if (block % 8 != 0) invalid("a block can't have {} weights", block);
  const Shape grid{outputs, divide_up(inputs, block)};
  const Shape stored{outputs, grid[1], block * bits / 8};
  ir::PackedWeights weights{reshaped_in_place(layer.input(1), stored),
                            reshaped_in_place(layer.input(2), grid), layer.none(), bits, inputs};
  if (layer.has_input(3)) weights.zero_points = zero_points_of(layer.input(3), grid, bits);
  // The least precision that the product may have, where 4 is int8.
  const bool may_quantize = layer.bounded("accuracy_level", 0, 0, 4) == 4;
  Term x = layer.input(0);
  if (layer.has_input(4)) sort_into_blocks(layer, layer.input(4), x, weights);
  layer.output(packed_product(x, weights, layer.optional_input(5), may_quantize));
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
  const Term codes = ir::unpacked_codes(layer.input(1).reshape({-1, 1}), 4, 2)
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
  const int64_t block = layer.positive("block_size", 128);
  const bool packed = layer.symbol(0).narrow_type == proto::ElementType::Undefined;
  const Term table = layer.input(0);
  const Term scales = layer.input(2);
  const int axis = ops::normalize_axis(layer.axis(0, "gather_axis"), table.rank());
  const int block_axis = ops::normalize_axis(layer.axis(1, "quantize_axis"), table.rank());
  if (block_axis <= axis) unsupported("only blocks within what is gathered are implemented");
  const auto codes_in = [&](Term bytes) {
    return checked_multiply(bytes.fixed_size(-1), 8 / bits);
  };
  std::optional<ir::PackedWeights> weights;
  if (!packed) {
    weights = packed_table(layer, {scales, layer.optional_input(3), block_axis, block});
  } else if (table.rank() == 2 && table.shape().is_static() && block % 8 == 0 &&
             codes_in(table) % block == 0) {
    const Shape grid{table.size(0), codes_in(table) / block};
    weights = {reshaped_in_place(table, {grid[0], grid[1], block * bits / 8}),
               reshaped_in_place(scales, grid),
               layer.has_input(3) ? zero_points_of(layer.input(3), grid, bits) : layer.none(), bits,
               codes_in(table)};
  }
  if (weights) return layer.output(unpacked_rows(*weights, layer.input(1)).cast(scales.type()));
  const auto rows = [&](Term all) { return all.gather(layer.input(1), axis); };
  const auto codes = [&](Term all) {
    return packed ? ir::unpacked_codes(rows(all), bits, codes_in(all)) : rows(all);
  };
  const Term middle = scales.scalar(packed ? 1 << (bits - 1) : 0);
  const Term chosen = rows(scales);
  const ScaleAndZero encoding{
      chosen, layer.has_input(3) ? codes(layer.input(3)) : middle.broadcast_to(chosen.dimensions()),
      block_axis - table.rank(), block};
  layer.output(layer.term(dequantize(layer, {codes(table)}, encoding).value).cast(scales.type()));
}

constexpr Lowering kPackedWeightLowerings[] = {
    {"com.microsoft.GatherBlockQuantized", gather_block_quantized, "Gather, Binary"},
    {"com.microsoft.MatMulBnb4", matmul_bnb4, "FullyConnected, with float weights"},
    {"com.microsoft.MatMulNBits", matmul_n_bits, "PackedFullyConnected"},
};

}  // namespace

Family packed_weight_family() { return kPackedWeightLowerings; }

}  // namespace dunnock::onnx
