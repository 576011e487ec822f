#pragma once

// Operators whose axis is an input that isn't known until the model runs. The graph's axes are
// attributes, so these work on the middle axis of a view as [before, axis, after].

#include "formats/tflite/mapper.hpp"

namespace dunnock::tflite {

Value arg_reduce_along(ir::Emitter& emit, Value x, Value axis, bool largest);
/// Without `sizes`, the parts are equal.
Values split_along(ir::Emitter& emit, Value x, Value axis, int64_t count, Value sizes);

}  // namespace dunnock::tflite
