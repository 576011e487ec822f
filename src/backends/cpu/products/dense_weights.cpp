#include "backends/cpu/products/dense_weights.hpp"

#include <algorithm>
#include <numeric>

#include "backends/cpu/matrix_choice.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/products/line_winograd.hpp"
#include "core/types.hpp"

namespace dunnock::cpu {
namespace {

/// The parts of the packed form. A kernel has those that it needs.
enum PackedPiece : size_t { kPanels, kSums, kSurplus };

/// Tells apart the kernels that a layer might have on one instruction set.
int64_t form_of(const MatrixKernel& kernel) {
  constexpr int64_t kHalfArithmetic = 16;
  return kernel.activations == ActivationFormat::Float16 ? kHalfArithmetic
                                                         : static_cast<int64_t>(kernel.weights);
}

/// What is taken from a weight to make it a signed byte.
int32_t signed_offset(const ProductOperands& operands) {
  return operands.weights.type() == DataType::UInt8 ? 128 : 0;
}

bool is_symmetric(const ProductOperands& operands) {
  return std::ranges::all_of(operands.weight_quantization.zero_points,
                             [&](int32_t zero) { return zero == signed_offset(operands); });
}

/// Adding pairs of bytes is a third faster than widening them, less the further steps, and less a
/// vector of columns for the pixels' sums if the weights have a zero point. A single pixel takes as
/// long as its weights take to read, and bytes halve that. So the extra work may be
/// up to 1/3 and 1; the limits of 0.2 and 0.6, and the sums' cost of 1.5 vectors, are empirical.
bool pairs_pay(const ProductOperands& operands, const MatrixKernel& kernel,
               const PackedWeights* packed) {
  if (operands.groups != 1) return false;
  if (packed != nullptr) return packed->form == form_of(kernel);
  const Shape& output = operands.output.shape;
  const bool one_pixel =
      output.rank() > 1 &&
      std::all_of(output.begin() + 1, output.end() - 1, [](int64_t size) { return size == 1; }) &&
      output[0] <= 1;
  const double sums =
      is_symmetric(operands) ? 0 : 1.5 * kernel.lanes / static_cast<double>(operands.outputs());
  return sums + expected_surplus(operands, kernel) < (one_pixel ? 0.6 : 0.2);
}

/// Weights that are widened in the tile halve the time of a few pixels, which wait for memory. With
/// more they gain nothing, and the tile's extra work shows unless the sums are long. The limits are
/// empirical. A batch of unknown size is taken to be 1.
bool widening_pays(const ProductOperands& operands) {
  Shape output = operands.output.shape;
  if (output.rank() > 1 && output[0] == kDynamic) output[0] = 1;
  if (!output.is_static()) return false;
  const int64_t pixels = product(output, 0, output.rank() - 1);
  return (pixels <= 2 && operands.depth() >= 128) || (pixels <= 16 && operands.depth() >= 512);
}

/// Bytes keep their zero points, and a kernel can take one product of terms from its sums. A
/// dynamic convolution would also need a padding byte for each image.
bool suits_bytes(const ProductOperands& operands) {
  return operands.is_dynamic()
             ? is_symmetric(operands) && operands.weights.shape().rank() == 2
             : is_8_bit(operands.input.type) && (is_symmetric(operands) || operands.groups == 1);
}

const MatrixKernel& choose_kernel(const ProductOperands& operands, Isa isa, bool half,
                                  const PackedWeights* packed) {
  return fastest_matrix_kernel(isa, [&](const MatrixKernel& kernel) {
    switch (kernel.weights) {
      case WeightFormat::Float32: return operands.is_float();
      case WeightFormat::Float16:
        return operands.is_float() && half &&
               (kernel.activations == ActivationFormat::Float16 || widening_pays(operands));
      case WeightFormat::Int16: return !operands.is_float();
      case WeightFormat::Int8:
        return !operands.is_float() && suits_bytes(operands) &&
               (!kernel.adds_pairs || pairs_pay(operands, kernel, packed));
    }
    return false;
  });
}

/// With a and w as bytes, and za and zw their zero points as bytes,
///   sum((a - za) * (w - zw)) = sum(a * w) - sum(a) * zw - za * sum(w - zw).
void account_for_zero_points(const ProductOperands& operands, DenseWeights& weights) {
  const MatrixKernel& kernel = *weights.layout.kernel;
  if (!operands.is_dynamic()) {
    const bool is_unsigned = operands.input.type == DataType::UInt8;
    const bool wants_unsigned = kernel.activations == ActivationFormat::UInt8;
    weights.operand.zero =
        operands.input.quantization.zero_points[0] + 128 * (int{wants_unsigned} - int{is_unsigned});
  }
  const bool symmetric = is_symmetric(operands);
  if (operands.is_dynamic() || !symmetric)
    weights.columns.terms.resize(weights.columns.bias.size());
  for (int64_t output = 0; output < operands.outputs(); ++output) {
    const uint32_t sum = weights.sums.as<uint32_t>()[output];
    int32_t& bias = weights.columns.bias[output];
    bias = static_cast<int32_t>(bias - sum * weights.operand.zero);
    if (operands.is_dynamic()) {
      weights.columns.terms[output] = static_cast<int32_t>(sum);
    } else if (!symmetric) {
      weights.columns.terms[output] = operands.weight_zero_point(output) - signed_offset(operands);
    }
  }
  if (symmetric) return;
  weights.ones_layout = {kernel, 1, weights.layout.strips, weights.layout.length};
  weights.ones = Buffer(weights.ones_layout.bytes());
  const int8_t one = 1;
  weights.ones_layout.pack({&one, DataType::Int8, 0, 0}, 0, weights.ones.data());
}

Buffer sums_of(const ProductOperands& operands) {
  Buffer sums(4 * operands.outputs());
  std::vector<int16_t> centred(operands.depth());
  for (int64_t output = 0; output < operands.outputs(); ++output) {
    operands.centred_weights(output, centred);
    sums.as<uint32_t>()[output] = std::accumulate(centred.begin(), centred.end(), uint32_t{0});
  }
  return sums;
}

/// Makes the parts that depend on the weights' elements.
void pack_parts(const ProductOperands& operands, Team& team, DenseWeights& weights) {
  const PanelLayout& layout = weights.layout;
  const MatrixKernel& kernel = *layout.kernel;
  const int64_t depth = operands.depth();
  Tensor source = operands.weights;
  if (kernel.narrow != nullptr && !operands.is_half()) {
    source = uninitialized_tensor(DataType::Float16, source.shape());
    kernel.narrow(operands.weights.values<float>().data(), source.mutable_bytes().data(),
                  source.shape().element_count());
  }

  weights.panels = Buffer(checked_multiply(operands.groups, layout.bytes()));
  const int32_t byte_offset = signed_offset(operands);
  const std::span<const int32_t> offsets =
      kernel.weights == WeightFormat::Int8 ? std::span(&byte_offset, 1)
                                           : std::span(operands.weight_quantization.zero_points);
  const auto group_bytes = layout.columns * depth * size_of(source.type());
  // Packing is taken to write 8 bytes a cycle, which is an estimate.
  const Split split(operands.groups * layout.panels(),
                    static_cast<double>(layout.panel_bytes()) / 8, team.threads());
  split.run(team, [&](int64_t first, int64_t end, int) {
    for (int64_t index = first; index < end; ++index) {
      const int64_t group = index / layout.panels();
      layout.pack(
          {source.bytes().data() + group * group_bytes, source.type(), depth, 1,
           offsets.size() > 1 ? offsets.subspan(group * layout.columns, layout.columns) : offsets},
          index % layout.panels(), weights.panels.data() + index * layout.panel_bytes());
    }
  });
  if (kernel.adds_pairs) weights.surplus = {layout, weights.panels.data()};
  if (kernel.weights == WeightFormat::Int8) weights.sums = sums_of(operands);
}

void take_parts(const PackedWeights& packed, DenseWeights& weights) {
  const MatrixKernel& kernel = *weights.layout.kernel;
  packed.require_form(form_of(kernel));
  weights.panels = packed.part(kPanels, checked_multiply(weights.groups, weights.layout.bytes()));
  if (kernel.weights == WeightFormat::Int8)
    weights.sums = packed.part(kSums, 4 * weights.outputs());
  if (kernel.adds_pairs) weights.surplus = {weights.layout, packed, kSurplus};
}

}  // namespace

std::shared_ptr<const DenseWeights> pack_dense(const ProductOperands& operands, Isa isa, bool half,
                                               Team& team, const PackedWeights* packed) {
  const Shape& shape = operands.weights.shape();
  const int64_t depth = operands.depth();
  // A row of the window is one strip wherever it is contiguous in the input.
  const bool whole_rows = shape.rank() > 2 && operands.groups == 1 && operands.adjacent_taps;
  const int64_t length = whole_rows ? shape[-2] * shape[-1] : shape[-1];

  // x86's kernels read whole pairs of halves, and one past a strip might be a NaN. On Arm, an odd
  // strip is mostly an image's few channels, which aren't worth narrowing for one layer.
  half = operands.is_half() || (half && length % 2 == 0);
  const MatrixKernel& kernel = choose_kernel(operands, isa, half, packed);
  auto weights = std::make_shared<DenseWeights>();
  weights->layout = {kernel, operands.outputs() / operands.groups, depth / length, length};
  weights->groups = operands.groups;
  weights->columns = columns_of(operands);
  weights->operand = operands.is_float() ? activation_encoding(operands.input)
                                         : ActivationEncoding{storage_of(kernel.activations)};
  if (operands.is_dynamic()) weights->dynamic = operands.dynamic;
  if (packed != nullptr) {
    take_parts(*packed, *weights);
  } else {
    pack_parts(operands, team, *weights);
  }
  weights->pairs_fit = weights->layout.pairs_fit(weights->panels.data(), weights->panels.size());
  if (kernel.weights == WeightFormat::Int8) account_for_zero_points(operands, *weights);
  if (operands.is_line && kernel.weights == WeightFormat::Float32) {
    weights->line = transform_line_weights(*weights, depth / shape[-1]);
  }
  return weights;
}

PackedWeights packed_form(const DenseWeights& weights) {
  const MatrixKernel& kernel = *weights.layout.kernel;
  PackedWeights packed{form_of(kernel)};
  packed.parts.push_back(shared(weights.panels));
  if (kernel.weights == WeightFormat::Int8) packed.parts.push_back(shared(weights.sums));
  if (kernel.adds_pairs) weights.surplus.store(packed);
  return packed;
}

}  // namespace dunnock::cpu
