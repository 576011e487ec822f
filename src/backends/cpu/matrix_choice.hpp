#pragma once

// Chooses from the list of matrix kernels, kernels/dot/matrix_kernels.cpp.

#include <functional>
#include <vector>

#include "backends/cpu/kernels/matrix.hpp"

namespace dunnock::cpu {

/// The kernels that `isa` can run, from the highest rate down. Of equals, the later row is first.
std::vector<const MatrixKernel*> matrix_kernels(Isa isa);

/// The first of those that `suits`. There must be one.
const MatrixKernel& fastest_matrix_kernel(Isa isa,
                                          const std::function<bool(const MatrixKernel&)>& suits);

/// The first with these weights. Every instruction set has one for Float32 and one for Int16.
const MatrixKernel& fastest_matrix_kernel(Isa isa, WeightFormat weights);

/// Whether the first for floats takes float16 weights, so that allowing those makes a difference.
bool has_half_weights(Isa isa);

}  // namespace dunnock::cpu
