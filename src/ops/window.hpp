#pragma once

// The geometry of convolutions and pools, for static shapes that have passed `infer`.

#include <array>

#include "ops/definition.hpp"

namespace dunnock::ops {

/// Tap k of output i reads input i * stride + k * dilation - pad_before. In a transposed
/// convolution, inputs and outputs swap places in that rule.
struct WindowAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;
};

/// With fewer than three spatial axes, the outer ones keep their defaults.
struct WindowGeometry {
  int64_t batch = 1;
  WindowAxis depth;
  WindowAxis height;
  WindowAxis width;
  int64_t input_channels = 1;
  int64_t output_channels = 1;
  int64_t groups = 1;
};

WindowGeometry geometry_of(const op::Convolution& op, const Shape& input, const Shape& weights);
WindowGeometry geometry_of(const op::TransposedConvolution& op, const Shape& input,
                           const Shape& weights, const Shape& output);
WindowGeometry geometry_of(const op::Pool& op, const Shape& input);

}  // namespace dunnock::ops
