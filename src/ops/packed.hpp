#pragma once

// The sizes and the rounding of a PackedFullyConnected, that back ends share.

#include "ops/definition.hpp"

namespace dunnock::ops {

/// The places of its inputs.
namespace packed_input {
enum : size_t { kX, kWeights, kScales, kZeroPoints, kBias, kChoices };
}  // namespace packed_input

/// The inputs that `quantize_input` rounds together.
inline constexpr int64_t kRoundedInputs = 32;

/// With m as their largest magnitude, or this if it is more, each becomes the integer nearest to
/// x * (127 / m), times m / 127, all in float32. If m isn't finite, they become NaN.
inline constexpr float kLeastRoundedMagnitude = 1e-30F;

/// Each is kDynamic until it is known.
struct PackedSizes {
  int64_t inputs = kDynamic;
  /// Of one expert.
  int64_t outputs = kDynamic;
  /// Both are 0 for weights that are floats.
  int64_t blocks = 0;
  int64_t block = 0;
};

/// Validates the node too.
PackedSizes sizes_of(const op::PackedFullyConnected& op, const Operands& inputs);

/// A row's expert. Throws ErrorKind::InvalidInput if there is no such one.
int64_t chosen_expert(const op::PackedFullyConnected& op, int64_t choice);

}  // namespace dunnock::ops
