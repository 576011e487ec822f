#pragma once

#include <cmath>

namespace dunnock::ops {

/// A transform in double leaves rounding errors of less than this times the sum of its samples'
/// sizes.
inline constexpr double kFourierNoise = 0x1p-46;

/// A real or imaginary part that is to be narrowed. One that is no more than `noise` becomes +0, as
/// the sign of an error would turn a phase of pi into -pi. If a sample isn't finite, all are NaN.
inline double without_noise(double part, double noise) {
  const double checked = part + 0 * noise;
  return std::abs(checked) <= noise ? 0 : checked;
}

}  // namespace dunnock::ops
