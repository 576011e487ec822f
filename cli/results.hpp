#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "dunnock/tensor.hpp"

namespace dunnock::cli {

/// The number of classes, if a tensor of this shape can be rows of scores: [classes],
/// [batch, classes], or those with further sizes of 1. Otherwise 0.
std::int64_t class_count(const Shape& shape);

/// A line for each of the `count` best classes of each row of scores. `labels` may be empty.
std::string top_classes(const TensorView& scores, const Quantization& quantization,
                        std::span<const std::string> labels, int count);

/// A line with the real values of a small tensor, or the range and mean of a larger one.
std::string summarize(const TensorView& tensor, const Quantization& quantization);

}  // namespace dunnock::cli
