#pragma once

// Tensors for an input, from arrays or from nothing.

#include <random>

#include "dunnock/network.hpp"

namespace dunnock::cli {

/// `array` in the port's type, and with the batch dimension if it lacks only that.
Tensor array_input(const Tensor& array, const Port& port);

/// The port's shape, with the sizes that the model suggests. Other dynamic sizes are 1: the batch
/// alone, or if `any_axis`, all of them.
Shape made_up_shape(const Port& port, bool any_axis);

/// `element`, which has the port's type, repeated.
Tensor filled_input(const Port& port, const Tensor& element);

/// Seeded noise. Plain integers may be indices, for which only zero is always in range.
Tensor made_up_input(const Port& port, std::mt19937& generator);

}  // namespace dunnock::cli
