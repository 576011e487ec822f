#pragma once

// The checks of a comparison that need no trusted run, and the words for its results.

#include "explain/recording.hpp"

namespace dunnock::explain {

inline constexpr double kLargestHalf = 65504;

/// Such as "a relative error of 0.031 (up to 0.5 in an element)".
std::string describe(const Difference& difference);

/// Such as `workload 3, "conv1" (cpu, direct)`.
std::string describe(const RecordedWorkload& step);

/// A node that gave NaN or infinity in a trusted run, where no fusion hides it.
struct Maker {
  int node = 0;
  std::string description{};
  Extremes extremes{};
};

/// The first NaN and the first infinity, among the inputs or else the samples. The makers are in
/// the order that they ran.
void find_non_finite(const Recording& recording, const std::vector<Maker>& makers,
                     const std::vector<Port>& ports, std::span<const Input> inputs,
                     Comparison& comparison);

/// Checks the outputs of the first run.
void check_expected(const Recording& recording, const std::vector<Port>& ports,
                    const Tensors& expected, double tolerance, Comparison& comparison);

}  // namespace dunnock::explain
