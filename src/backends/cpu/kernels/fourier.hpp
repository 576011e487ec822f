#pragma once

// The steps of Fourier transforms, in double. They work on a batch of lines at once, whose numbers
// at one position are adjacent, so that lanes are lines and nothing is shuffled.

#include "core/arithmetic.hpp"

namespace dunnock::cpu {

struct ComplexPlanes {
  double* real = nullptr;
  double* imaginary = nullptr;
};

/// The largest prime that a pass takes. A pass's time grows with it, and about here passes that of
/// a convolution by chirps, which is an estimate.
inline constexpr int64_t kLargestRadix = 61;

/// One pass of Stockham's transform, which splits `done` transforms of radix * rest points into
/// done * radix of `rest` points. After the last, the frequencies are in order.
struct FourierPass {
  int64_t radix = 0;  ///< 4, or a prime.
  int64_t done = 0;
  int64_t rest = 0;
  int64_t batch = 0;
  ComplexPlanes roots{};  ///< exp(-2 pi i k / length), for each k below the whole length.
  ComplexPlanes from{};
  ComplexPlanes to{};
};

struct FourierKernels {
  int64_t lanes;
  void (*pass)(const FourierPass& pass);
  /// Multiplies each position by its factor, in place.
  void (*multiply)(ComplexPlanes lines, ComplexPlanes factors, int64_t length, int64_t batch);
  /// From the transform of `half` pairs of real samples, each taken as a complex one, gives twice
  /// the first half + 1 frequencies of the samples. `roots` are those of 2 * half.
  void (*untangle)(ComplexPlanes from, ComplexPlanes roots, ComplexPlanes to, int64_t half,
                   int64_t batch);
};

}  // namespace dunnock::cpu
