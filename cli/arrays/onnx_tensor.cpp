#include "arrays/onnx_tensor.hpp"

#include "formats/onnx/tensor_proto.hpp"
#include "formats/onnx/tensors.hpp"
#include "io/console.hpp"

namespace dunnock::cli {

bool is_onnx_tensor(std::string_view bytes) {
  return bytes.starts_with('\x08') || bytes.starts_with('\x10');
}

NamedTensor decode_onnx_tensor(std::string_view bytes) {
  const FileBytes file(std::as_bytes(std::span(bytes)));
  const onnx::proto::Tensor tensor = onnx::proto::parse_tensor(file.bytes());
  if (tensor.type == onnx::proto::ElementType::Undefined) {
    fail(ErrorKind::InvalidInput, "expected an ONNX tensor, found no element type");
  }
  // No element takes less than 2 bits of the file, or more than 8 bytes of memory.
  const Limits limits{.tensor_bytes = std::min(64 * std::ssize(bytes), Limits{}.tensor_bytes)};
  try {
    return {std::string(tensor.name), onnx::TensorReader(file, std::nullopt, limits).read(tensor)};
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Limit) throw;
    fail(ErrorKind::InvalidInput, "the ONNX tensor is truncated or too large: {}", error.what());
  }
}

}  // namespace dunnock::cli
