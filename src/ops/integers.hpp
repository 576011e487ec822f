#pragma once

#include "core/arithmetic.hpp"
#include "dunnock/operators.hpp"

namespace dunnock::ops {

/// A Binary kind on plain integers or bools of this type, as read_integers gives them. The result
/// wraps once it is stored. Division by zero gives 0.
int64_t integer_binary(op::BinaryKind kind, DataType type, int64_t left, int64_t right);

}  // namespace dunnock::ops
