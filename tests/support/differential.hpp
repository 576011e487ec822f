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

/// Every back end, at each instruction set, must take each case, and give the bits of `ref` for
/// integers. Floats must be close to its. Most cases are run again with 2, 3, 8 or 16 threads,
/// which take turns, and must give the same bits as with one.
void compare_backends(int cases, const Generator& generate);

/// For cases that are too large for `ref`. `cpu` must give the same bits with 2, 3, 8 and 16
/// threads as with one, and must really share the work. The instruction sets take turns.
void compare_threads(int cases, const Generator& generate);

/// The optimised graph must be valid, and give the results of the original, both on `ref`.
/// `operators`, unless it is empty, is what that graph must hold, such as "Convolution Clamp".
/// Views aren't listed, and a body's nodes follow their owner.
void compare_optimized(int cases, const std::string& operators, const Generator& generate);

}  // namespace dunnock::testing
