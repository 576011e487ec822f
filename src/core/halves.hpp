#pragma once

#include <span>

#include "core/arithmetic.hpp"

namespace dunnock {

/// from_float16 of many values, at the speed that a model's weights need.
void widen_float16(std::span<const uint16_t> bits, float* values);
/// Likewise to_float16.
void narrow_to_float16(std::span<const float> values, uint16_t* bits);

}  // namespace dunnock
