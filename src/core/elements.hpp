#pragma once

// Reads and writes the elements of a tensor of any type, for code that needn't be fast.

#include <span>
#include <vector>

#include "core/arithmetic.hpp"
#include "dunnock/tensor.hpp"

namespace dunnock {

/// The stored values.
std::vector<double> read_reals(const TensorView& tensor);
/// The stored values of an integer or bool tensor. A uint64 keeps its bits.
std::vector<int64_t> read_integers(const TensorView& tensor);

/// Floats round to nearest. Integers truncate and saturate, with NaN as 0.
void write_reals(std::span<const double> values, const MutableTensorView& tensor);
/// Integers wrap, and floats round to nearest.
void write_integers(std::span<const int64_t> values, const MutableTensorView& tensor);

}  // namespace dunnock
