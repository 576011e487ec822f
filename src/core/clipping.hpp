#pragma once

#include "dunnock/tensor.hpp"

namespace dunnock {

/// How many of the `real` values were too far out for the integers `stored`, made of them.
std::int64_t count_clipped(const TensorView& real, const TensorView& stored,
                           const Quantization& quantization);

}  // namespace dunnock
