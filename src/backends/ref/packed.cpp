#include "ops/packed.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "backends/ref/kernels.hpp"
#include "core/stopping.hpp"

namespace dunnock::ref {
namespace {

void round_in_blocks(std::span<double> row) {
  for (int64_t first = 0; first < std::ssize(row); first += ops::kRoundedInputs) {
    const auto block = row.subspan(first, std::min(ops::kRoundedInputs, std::ssize(row) - first));
    float most = ops::kLeastRoundedMagnitude;
    for (const double x : block) {
      most = std::isfinite(x) ? std::max(most, std::abs(static_cast<float>(x))) : NAN;
    }
    for (double& x : block) {
      x = std::nearbyint(static_cast<float>(x) * (127 / most)) * static_cast<double>(most / 127);
    }
  }
}

/// One index of a tensor's first axis. All the weights at once would be many times their size.
Reals row_of(const TensorView& tensor, int64_t row) {
  const Shape shape(std::span(tensor.shape().begin() + 1, tensor.shape().end()));
  return read_reals(view_of(tensor.type(), shape,
                            tensor.bytes().data() + row * byte_count(tensor.type(), shape)));
}

/// The real weights of one output.
Reals unpacked_row(const op::PackedFullyConnected& op, const ops::PackedSizes& sizes,
                   const KernelCall& call, int64_t row) {
  using namespace ops::packed_input;
  if (!call.inputs[kScales]) return row_of(call.view(kWeights), row);
  const Reals scales = row_of(call.view(kScales), row);
  const Reals zeros = call.inputs[kZeroPoints] ? row_of(call.view(kZeroPoints), row)
                                               : Reals(sizes.blocks, 1 << (op.bits - 1));
  const std::span<const uint8_t> bytes = call.view(kWeights).values<uint8_t>();
  Reals weights(sizes.inputs);
  for (int64_t i = 0; i < sizes.inputs; ++i) {
    const int64_t bit = (row * sizes.blocks * sizes.block + i) * op.bits;
    const int code = bytes[bit / 8] >> bit % 8 & ((1 << op.bits) - 1);
    weights[i] = (code - zeros[i / sizes.block]) * scales[i / sizes.block];
  }
  return weights;
}

}  // namespace

void compute(const op::PackedFullyConnected& op, const KernelCall& call) {
  using namespace ops::packed_input;
  const ops::PackedSizes sizes = ops::sizes_of(op, call.inputs);
  const int64_t rows = call.count() / sizes.outputs;
  Reals x = call.reals(kX);
  Integers experts = call.inputs[kChoices] ? call.integers(kChoices) : Integers(rows);
  for (int64_t row = 0; row < rows; ++row) {
    experts[row] = ops::chosen_expert(op, experts[row]);
    if (op.quantize_input) round_in_blocks(std::span(x).subspan(row * sizes.inputs, sizes.inputs));
  }
  const Reals bias = call.inputs[kBias] ? call.reals(kBias) : Reals(op.experts * sizes.outputs);
  Reals sums(call.count());
  for (int64_t output = 0; output < std::ssize(bias); ++output) {
    stop_if_asked();
    Reals weights;
    for (int64_t row = 0; row < rows; ++row) {
      if (experts[row] != output / sizes.outputs) continue;
      if (weights.empty()) weights = unpacked_row(op, sizes, call, output);
      sums[row * sizes.outputs + output % sizes.outputs] = std::inner_product(
          weights.begin(), weights.end(), x.begin() + row * sizes.inputs, bias[output]);
    }
  }
  call.store(std::move(sums));
}

}  // namespace dunnock::ref
