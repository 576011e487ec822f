#pragma once

#include "dunnock/decode.hpp"

namespace dunnock::decoding {

inline constexpr int kTopClasses = 5;

/// The number of classes, if a tensor of this shape can be rows of scores: [classes],
/// [batch, classes], or those with further sizes of 1. Otherwise 0.
std::int64_t class_count(const Shape& shape);

/// The `count` best of each row of real scores. NaN is the worst. `labels` may be empty.
std::vector<Class> top_classes(const TensorView& scores, const Labels& labels, int count);

}  // namespace dunnock::decoding
