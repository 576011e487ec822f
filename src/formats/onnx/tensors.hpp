#pragma once

// ONNX's element types, and the tensors that a file holds.

#include <filesystem>
#include <optional>

#include "core/file.hpp"
#include "core/types.hpp"
#include "dunnock/options.hpp"
#include "formats/onnx/proto.hpp"

namespace dunnock::onnx {

/// The type that holds these elements. Integers of 2 and 4 bits are held in 8, and floats of 4 to
/// 8 bits in float32. Throws ErrorKind::Unsupported for strings and complex numbers.
DataType holding_type(proto::ElementType type);
bool has_holding_type(proto::ElementType type);
/// As holding_type, but refuses a type that would be widened.
DataType exact_type(proto::ElementType type);
bool is_widened(proto::ElementType type);
/// The width of an element in the file.
int bits_of(proto::ElementType type);
/// The value of each code of a type that is held widened, in its holding type.
Tensor values_of_codes(proto::ElementType type);
/// The values of an integer type that is held widened.
IntegerRange integer_range(proto::ElementType type);

class TensorReader {
 public:
  TensorReader(const FileBytes& file, std::optional<std::filesystem::path> model_path,
               const Limits& limits)
      : file_(file), model_path_(std::move(model_path)), limits_(limits) {}

  /// The elements, densely, in their holding type.
  [[nodiscard]] Tensor read(const proto::Tensor& tensor) const;

 private:
  [[nodiscard]] Shape checked_shape(DataType type, const std::vector<int64_t>& dimensions) const;
  [[nodiscard]] Tensor read_stored(const proto::Tensor& tensor, DataType type,
                                   const Shape& shape) const;
  [[nodiscard]] FileBytes read_external(const proto::Tensor& tensor, int64_t size) const;
  [[nodiscard]] Tensor densify(const proto::Tensor& tensor, const Tensor& values) const;

  const FileBytes& file_;
  std::optional<std::filesystem::path> model_path_;
  Limits limits_;
};

/// Widens `shape`'s worth of fields of 2 to 8 bits, lowest first, into their holding type.
Tensor widen(std::span<const std::byte> packed, proto::ElementType type, const Shape& shape);

}  // namespace dunnock::onnx
