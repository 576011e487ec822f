#pragma once

#include "formats/onnx/proto.hpp"

namespace dunnock::onnx::proto {

/// Parses a file that holds one TensorProto, and no model. Throws if the bytes are damaged.
Tensor parse_tensor(std::span<const std::byte> bytes);

}  // namespace dunnock::onnx::proto
