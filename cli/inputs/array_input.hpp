#pragma once

// Tensors for an input, from arrays or from nothing.

#include <random>

#include "dunnock/network.hpp"

namespace dunnock::cli {

/// `array` in the port's type, and with the batch dimension if it lacks only that. Throws if that
/// would change a value by more than rounding or clipping.
Tensor array_input(const Tensor& array, const Port& port);

/// The port's shape, with the sizes that the model suggests, or else 1 for the batch, and if
/// `any_axis`, for the rest. It may still be dynamic.
Shape made_up_shape(const Port& port, bool any_axis);

/// `element`, repeated.
Tensor filled_input(const Tensor& element, const Shape& shape);

/// Seeded noise. Plain integers may be indices, for which only zero is always in range.
Tensor made_up_input(const Port& port, const Shape& shape, std::mt19937& generator);

}  // namespace dunnock::cli
