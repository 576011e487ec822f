#pragma once

// The arithmetic of comparing tensors.

#include "dunnock/compare.hpp"

namespace dunnock::explain {

/// Element by element, so shapes may differ if the counts don't. NaNs match NaNs, and infinities
/// those of the same sign. Each tensor's quantisation may be empty.
Difference difference_of(const TensorView& found, const Quantization& found_steps,
                         const TensorView& trusted, const Quantization& trusted_steps);

/// Makes `worst` the greater of the two.
void keep_worst(std::optional<Difference>& worst, const std::optional<Difference>& other);

struct Extremes {
  /// Of the finite values.
  double largest = 0;
  bool has_nan = false;
  bool has_infinity = false;
};

/// Nothing for a tensor that isn't of floats.
Extremes extremes_of(const TensorView& tensor);

/// Multiplies each float by 1 + noise * u, where u follows from its place and `seed`, and is
/// between 1/2 and 1 in size. Opposite noises move each value in opposite ways.
void jitter(const MutableTensorView& tensor, double noise, uint32_t seed);

}  // namespace dunnock::explain
