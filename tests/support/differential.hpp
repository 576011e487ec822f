#pragma once

// Compares back ends and passes with unoptimised `ref`, on seeded random networks.
//
//   DUNNOCK_TEST_SCALE  multiplies the number of cases; at 0, each test runs one
//   DUNNOCK_TEST_SEED   is the first case's seed; a failure says how to run its case alone
//   DUNNOCK_TEST_OPENCL if set, compares `opencl` in place of `cpu`

#include <functional>
#include <string>

#include "support/sample.hpp"
#include "support/tensors.hpp"

namespace dunnock::testing {

/// Builds a network, outputs included.
using Generator = std::function<void(Sample&)>;

/// Every back end, at each instruction set and thread count, must take each case, and give the bits
/// of `ref` for integers. Floats must be close to its, and the same at every thread count.
void compare_backends(int cases, const Generator& generate);

/// The optimised graph must be valid, and give the results of the original, both on `ref`.
/// `operators`, unless it is empty, is what that graph must hold, such as "Convolution Clamp".
/// Views aren't listed, and a body's nodes follow their owner.
void compare_optimized(int cases, const std::string& operators, const Generator& generate);

}  // namespace dunnock::testing
