#pragma once

// Tensors for an input, from arrays.

#include "dunnock/network.hpp"

namespace dunnock::cli {

/// `array` in the port's type, and with the batch dimension if it lacks only that. Throws if that
/// would change a value by more than rounding or clipping.
Tensor array_input(const Tensor& array, const Port& port);

/// `element`, repeated.
Tensor filled_input(const Tensor& element, const Shape& shape);

}  // namespace dunnock::cli
