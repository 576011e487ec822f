#pragma once

// The sizes that windows give, for the definitions of convolutions and pools.

#include "ops/checks.hpp"

namespace dunnock::ops {

/// Validates the window, and gives [batch, spatial..., channels] for a window of these sizes.
Shape windowed_shape(const op::Window& window, const Shape& input, std::span<const int64_t> sizes,
                     int64_t channels);

/// The same for a transposed convolution, where `given` is its optional input of output sizes.
Shape transposed_shape(const op::TransposedConvolution& op, const Shape& input,
                       std::span<const int64_t> sizes, int64_t channels, const Operand& given);

/// The dimensions between the first and the last.
inline std::span<const int64_t> spatial_sizes(const Shape& shape) {
  return {shape.begin() + 1, shape.end() - 1};
}

}  // namespace dunnock::ops
