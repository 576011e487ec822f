#pragma once

// Random choices that several families of operators make.

#include "support/differential.hpp"

namespace dunnock::testing {

/// Float32, or an integer type that Random::info quantises.
DataType real_type(Sample& sample);
DataType byte_type(Sample& sample);

/// A shape that broadcasts to this one.
Shape stretchable(Sample& sample, const Shape& shape);

/// A window that suits these sizes. Each spatial dimension of `input` grows until the window fits.
op::Window window_for(Sample& sample, const std::vector<int64_t>& sizes, Shape& input);

/// Adds an activation of the kind that follows a convolution.
Value add_activation(Sample& sample, Value x);

/// Adds a Convolution of an image, with square weights and Same padding.
Value add_convolution(Sample& sample, Value x, int64_t outputs, int64_t size, int64_t stride = 1,
                      int64_t groups = 1);

/// The kernels that one run takes on `cpu`, each up to the first of these characters.
std::string kernels_of(Sample& sample, std::string_view ends = "_.");

/// Tensors of one long axis, which is either the height or the width.
class LongAxis {
 public:
  explicit LongAxis(Sample& sample) : sample_(sample), is_height_(sample.chance(0.5)) {}

  /// Adds an input of floats or bytes.
  [[nodiscard]] Value input(int64_t length, int64_t channels) const;
  /// These add a node whose window lies along the axis, with any stride, dilation and padding.
  [[nodiscard]] Value convolution(Value x, int64_t outputs, int64_t size, int64_t groups = 1) const;
  [[nodiscard]] Value pool(Value x, int64_t size) const;

 private:
  [[nodiscard]] std::vector<int64_t> pair(int64_t along, int64_t across) const;
  [[nodiscard]] op::Window window(int64_t size) const;

  Sample& sample_;
  bool is_height_;
};

}  // namespace dunnock::testing
