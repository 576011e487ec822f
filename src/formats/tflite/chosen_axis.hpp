#pragma once

// Operators whose axis is an input that isn't known until the model runs. The graph's axes are
// attributes, so these work on the middle axis of a view as [before, axis, after].

#include "formats/tflite/layer.hpp"

namespace dunnock::tflite {

Term arg_reduce_along(Term x, Term axis, bool largest);
/// Without `sizes`, the parts are equal.
Values split_along(Term x, Term axis, int64_t count, Term sizes);

}  // namespace dunnock::tflite
