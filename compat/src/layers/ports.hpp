#pragma once

// Dunnock's ports and shapes in Arm NN's terms, and back.

#include <vector>

#include "armnn/Tensor.hpp"
#include "dunnock/network.hpp"

namespace armnn::detail {

dunnock::DataType native_type(DataType type);
dunnock::Shape native_shape(const TensorShape& shape);
/// A scalar becomes a vector of one, which a program can index.
TensorShape shape_of(const dunnock::Shape& native);
/// Throws ParseException if a TensorInfo can't describe the port.
TensorInfo info_of(const dunnock::Port& port, bool is_input);

/// The network's outputs. Where static inputs decide a size that only a run works out, such as that
/// of a loop's result, a run on zeros finds it.
std::vector<dunnock::Port> sized_outputs(const dunnock::Network& network);

}  // namespace armnn::detail
