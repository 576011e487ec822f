#pragma once

// Which inputs each output of a Resize reads, and with what weights. See docs/numbers.md.

#include <vector>

#include "ops/conversion.hpp"
#include "ops/definition.hpp"

namespace dunnock::ops {

/// Along one axis, output i is the sum over t of weights[i * taps + t] times the input at
/// indices[i * taps + t].
struct ResizeAxis {
  int axis = 0;
  /// 1 for Nearest. Without antialiasing, 2 for Linear and 4 for Cubic.
  int64_t taps = 1;
  std::vector<int64_t> indices{};  ///< All within the input.
  std::vector<double> weights{};   ///< Each output's add up to 1.
  /// For Coordinates::Region, and otherwise empty: the outputs that take the extrapolation value.
  std::vector<bool> outside{};
};

/// The cubic convolution kernel, for a distance that is not negative.
double cubic_weight(double distance, double coefficient);

/// The axes that change, ascending, for static shapes that have passed `infer` and an output that
/// isn't empty.
std::vector<ResizeAxis> resize_axes(const op::Resize& op, const Operands& inputs,
                                    const Shape& output);

/// A quantised Resize that is Linear, without antialiasing or a region, over at most two changing
/// axes of an 8-bit input, works in fixed point. Nearest rescales; the rest follow the general
/// rule.
bool resizes_in_fixed_point(const op::Resize& op, const TensorInfo& input, size_t changing_axes);

/// In fixed point, each axis's weights add up to 2^kResizeBits, so the sum fits in 32 bits:
///   result = requantize(sum of (x - zero point) * each axis's weight, resize_scale)
inline constexpr int kResizeBits = 11;

/// Laid out as `axis.weights`. The second of each pair is rounded, and the first is what is left.
std::vector<int32_t> fixed_point_weights(const ResizeAxis& axis);

/// scale_ratio / 2^(kResizeBits * axes). An axis that doesn't change may be counted too, with a
/// weight of 2^kResizeBits, and the result is the same.
float resize_scale(const Encoding& input, const Encoding& output, size_t axes);

/// The inputs that one output reads along one axis, without antialiasing.
inline int taps_per_axis(op::Interpolation interpolation) {
  if (interpolation == op::Interpolation::Nearest) return 1;
  return interpolation == op::Interpolation::Linear ? 2 : 4;
}

}  // namespace dunnock::ops
