#pragma once

// The arithmetic of comparing tensors.

#include <vector>

#include "dunnock/compare.hpp"

namespace dunnock::explain {

/// Element by element, so shapes may differ if the counts don't. NaNs match NaNs, and infinities
/// those of the same sign. Each tensor's quantisation may be empty.
Difference difference_of(const TensorView& found, const Quantization& found_steps,
                         const TensorView& trusted, const Quantization& trusted_steps);

/// Makes `worst` the greater of the two.
void keep_worst(std::optional<Difference>& worst, const std::optional<Difference>& other);

/// A few kilobytes that stand for a tensor of any size, in measuring how far another is from it.
/// Each element is added to one of some sums, with a sign, and both follow from its place.
class Sketch {
 public:
  Sketch(const TensorView& tensor, const Quantization& steps);

  /// As Difference::relative: exactly for a small tensor, and otherwise within a few per cent.
  [[nodiscard]] double distance_from(const Sketch& trusted) const;

 private:
  std::vector<double> sums_;
  double squares_ = 0;
  /// A hash of the number of elements, and of where the NaNs and infinities are.
  uint64_t form_ = 0;
};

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
