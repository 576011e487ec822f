#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "dunnock/export.hpp"
#include "dunnock/shape.hpp"

namespace dunnock {

/// Later releases may add types. A Bool is one byte, 0 or 1.
enum class DataType : std::uint8_t {
  Float32,
  Float16,
  BFloat16,
  Float64,
  Int8,
  UInt8,
  Int16,
  UInt16,
  Int32,
  UInt32,
  Int64,
  UInt64,
  Bool,
};

/// Bytes in one element.
DUNNOCK_API std::size_t size_of(DataType type);
/// NumPy's name for the type, such as "float32".
DUNNOCK_API std::string_view to_string(DataType type);

/// The DataType of a C++ number type.
template <typename T>
constexpr DataType data_type_of() {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8);
  constexpr bool is_signed = std::is_signed_v<T>;
  if constexpr (std::is_same_v<std::remove_cv_t<T>, bool>) {
    return DataType::Bool;
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? DataType::Float32 : DataType::Float64;
  } else if constexpr (sizeof(T) == 1) {
    return is_signed ? DataType::Int8 : DataType::UInt8;
  } else if constexpr (sizeof(T) == 2) {
    return is_signed ? DataType::Int16 : DataType::UInt16;
  } else if constexpr (sizeof(T) == 4) {
    return is_signed ? DataType::Int32 : DataType::UInt32;
  } else {
    return is_signed ? DataType::Int64 : DataType::UInt64;
  }
}

/// real = scale * (stored - zero_point), with one pair for the tensor, or one for each index
/// along `axis`. A tensor with no scales isn't quantised.
struct Quantization {
  std::vector<float> scales{};
  std::vector<std::int32_t> zero_points{};  ///< As many as there are scales.
  int axis = 0;

  [[nodiscard]] bool empty() const { return scales.empty(); }
  [[nodiscard]] bool per_axis() const { return scales.size() > 1; }
  bool operator==(const Quantization& other) const = default;
};

/// All that a graph knows of a tensor, short of its values.
struct TensorInfo {
  DataType type = DataType::Float32;
  Shape shape{};
  Quantization quantization{};

  bool operator==(const TensorInfo& other) const = default;
};

/// Such as "int8[1, 224, 224, 3]".
DUNNOCK_API std::string to_string(const TensorInfo& info);

/// Someone else's dense, row-major elements, to be read. They must be aligned to their own size.
class DUNNOCK_API TensorView {
 public:
  TensorView() = default;
  /// Throws unless the shape is static and needs exactly these bytes.
  TensorView(DataType type, const Shape& shape, std::span<const std::byte> bytes);
  /// Views a contiguous container, such as a vector, an array or a span.
  template <typename Container>
  TensorView(const Shape& shape, const Container& values)
      : TensorView(data_type_of<std::remove_pointer_t<decltype(std::data(values))>>(), shape,
                   std::as_bytes(std::span(std::data(values), std::size(values)))) {}

  [[nodiscard]] DataType type() const { return type_; }
  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] std::span<const std::byte> bytes() const { return bytes_; }
  /// Throws unless T is the tensor's type.
  template <typename T>
  [[nodiscard]] std::span<const T> values() const {
    require_type(data_type_of<T>());
    return {reinterpret_cast<const T*>(bytes_.data()), bytes_.size() / sizeof(T)};
  }

 private:
  void require_type(DataType type) const;

  DataType type_ = DataType::Float32;
  Shape shape_{0};
  std::span<const std::byte> bytes_;
};

/// Someone else's elements, to be written.
class DUNNOCK_API MutableTensorView : public TensorView {
 public:
  MutableTensorView() = default;
  MutableTensorView(DataType type, const Shape& shape, std::span<std::byte> bytes)
      : TensorView(type, shape, bytes) {}
  template <typename Container>
  requires(!std::is_const_v<std::remove_pointer_t<decltype(std::data(std::declval<Container&>()))>>)
      MutableTensorView(const Shape& shape, Container& values)
      : TensorView(shape, values) {}

  [[nodiscard]] std::span<std::byte> mutable_bytes() const {
    return {const_cast<std::byte*>(bytes().data()), bytes().size()};
  }
  template <typename T>
  [[nodiscard]] std::span<T> mutable_values() const {
    const std::span<const T> found = values<T>();
    return {const_cast<T*>(found.data()), found.size()};
  }
};

/// A view that keeps its elements alive. Copies of a Tensor share those elements.
class DUNNOCK_API Tensor : public MutableTensorView {
 public:
  Tensor() = default;
  /// Filled with zero bytes.
  Tensor(DataType type, const Shape& shape);
  /// A copy of the viewed elements.
  explicit Tensor(const TensorView& view);
  /// The viewed elements themselves, which stay valid for as long as `owner` lives.
  Tensor(const MutableTensorView& view, std::shared_ptr<void> owner)
      : MutableTensorView(view), owner_(std::move(owner)) {}

  /// A copy of `values`.
  template <typename T>
  static Tensor of(const Shape& shape, const std::vector<T>& values) {
    return Tensor(TensorView(shape, values));
  }

  /// The same elements, under another shape with the same count.
  [[nodiscard]] Tensor reshaped(const Shape& shape) const {
    return {{type(), shape, mutable_bytes()}, owner_};
  }

 private:
  std::shared_ptr<void> owner_;
};

/// A float32 copy of any tensor: its real values if `quantization` isn't empty.
DUNNOCK_API Tensor dequantize(const TensorView& tensor, const Quantization& quantization = {});
/// A copy of any tensor's values as `type`, quantised if `quantization` isn't empty. Ties round to
/// even, and integers saturate. NaN has no integer, and is an error.
DUNNOCK_API Tensor quantize(const TensorView& tensor, DataType type,
                            const Quantization& quantization = {});

}  // namespace dunnock
