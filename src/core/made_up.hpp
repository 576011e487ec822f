#pragma once

// Tensors for an input that is given none.

#include <random>

#include "dunnock/network.hpp"

namespace dunnock {

/// The port's shape, with the sizes that the model suggests, or else 1 for the batch, and if
/// `any_axis`, for the rest. It may still be dynamic.
Shape made_up_shape(const Port& port, bool any_axis);

/// Seeded noise. Plain integers may be indices, for which only zero is always in range.
Tensor made_up_input(const Port& port, const Shape& shape, std::mt19937& generator);

}  // namespace dunnock
