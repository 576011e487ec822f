#include <algorithm>
#include <bit>
#include <cmath>

#include "core/elements.hpp"
#include "ops/definition.hpp"

namespace dunnock::ops {
namespace {

template <typename... Ops>
bool is_one_of(const Operator& op) {
  return ((std::get_if<Ops>(&op) != nullptr) || ...);
}

double size_from(const Shape& shape, int first) {
  double count = 1;
  for (int axis = first; axis < shape.rank(); ++axis) count *= static_cast<double>(shape[axis]);
  return count;
}

/// Along one axis.
double taps_of(op::Interpolation interpolation) {
  if (interpolation == op::Interpolation::Nearest) return 1;
  return interpolation == op::Interpolation::Linear ? 2 : 4;
}

/// In double, since the count for a valid node needn't fit in an integer.
double count_of(const Operator& op, const Operands& inputs, const Shape& result) {
  const Shape& x = inputs[0]->shape;
  const double read = size_from(x, 0);
  const double written = size_from(result, 0);
  if (is_one_of<op::Convolution, op::FullyConnected>(op)) {
    return 2 * written * size_from(inputs[1]->shape, 1);
  }
  if (const auto* transposed = std::get_if<op::TransposedConvolution>(&op)) {
    return 2 * read * size_from(inputs[1]->shape, 0) /
           static_cast<double>(std::max<int64_t>(inputs[1]->shape[-1] * transposed->groups, 1));
  }
  if (const auto* product = std::get_if<op::MatMul>(&op)) {
    return 2 * written * static_cast<double>(x[product->transpose_left ? -2 : -1]);
  }
  if (const auto* pool = std::get_if<op::Pool>(&op))
    return written * size_from(Shape(pool->size), 0);
  if (const auto* resize = std::get_if<op::Resize>(&op)) {
    if (resize->interpolation == op::Interpolation::Nearest) return 0;
    return 2 * written * std::pow(taps_of(resize->interpolation), resize->axes.size());
  }
  if (const auto* response = std::get_if<op::LocalResponseNormalization>(&op)) {
    return written * static_cast<double>(2 * (response->before + response->after + 1) + 4);
  }
  if (const auto* fourier = std::get_if<op::Fourier>(&op)) {
    // A length's factors of two are cheap, and what is left is summed by the definition.
    const uint64_t length = std::max<int64_t>(
        inputs[1].values != nullptr ? read_integers(*inputs[1].values).front() : x[fourier->axis],
        1);
    const int halvings = std::countr_zero(length);
    return written * (2.5 * halvings + 4 * static_cast<double>(length >> halvings));
  }
  if (is_one_of<op::Determinant>(op)) return 2 * read * static_cast<double>(x[-1]) / 3;
  if (is_one_of<op::Softmax, op::LayerNormalization>(op)) return 5 * read;
  if (const auto* grid = std::get_if<op::GridSample>(&op)) {
    return 2 * written * std::pow(taps_of(grid->interpolation), x.rank() - 2);
  }
  if (is_one_of<op::RoiAlign>(op)) return 8 * written;
  if (is_one_of<op::Reduce, op::ArgReduce, op::CumulativeSum, op::TopK>(op)) return read;
  if (is_one_of<op::Unary, op::Binary, op::Compare, op::Quantize, op::Dequantize>(op)) {
    return written;
  }
  return 0;
}

}  // namespace

int64_t operation_count(const Operator& op, const Operands& inputs,
                        std::span<const TensorInfo> outputs) {
  if (outputs.empty() || !inputs[0]) return 0;
  // Above the default limit on a run, and low enough that a quarter of a million can be added.
  constexpr double kMost = 0x1p45;
  return static_cast<int64_t>(std::clamp(count_of(op, inputs, outputs[0].shape), 0.0, kMost));
}

}  // namespace dunnock::ops
