#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

#include "dunnock/dunnock.hpp"

namespace dunnock::testing {

/// Whether two tensors have the same type, shape and bits.
::testing::AssertionResult identical(const TensorView& found, const TensorView& expected);

/// The same, except that each float may be off by `tolerance` times the sum of its own size and a
/// typical element's. Infinities and NaNs must be in the same places.
::testing::AssertionResult close(const TensorView& found, const TensorView& expected,
                                 double tolerance = 1e-4);

/// Runs the network once, on inputs in its order.
Tensors run(const Network& network, const std::vector<Tensor>& inputs, const Options& options = {});
Tensors run(Session& session, const std::vector<Tensor>& inputs);

/// Holds a model on `opencl` from now on, so that each later one needn't open the device again.
void keep_device_open();

/// The message of the Error that `action` throws, or "no error".
std::string error_of(const std::function<void()>& action);

}  // namespace dunnock::testing
