#pragma once

#include <string_view>

#include "dunnock/session.hpp"

namespace dunnock::cli {

/// Whether the bytes begin as a TensorProto does, with a dimension or an element type.
bool is_onnx_tensor(std::string_view bytes);

/// The tensor in a .pb file, such as those of ONNX's test data.
NamedTensor decode_onnx_tensor(std::string_view bytes);

}  // namespace dunnock::cli
