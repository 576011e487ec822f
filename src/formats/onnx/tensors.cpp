#include "formats/onnx/tensors.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

#include "core/elements.hpp"
#include "core/errors.hpp"
#include "formats/external.hpp"

namespace dunnock::onnx {
namespace {

using proto::ElementType;

struct ElementFormat {
  std::string_view name{};
  std::optional<DataType> holder{};
  /// In the file, if that is fewer than the holder has.
  int bits = 0;
};

/// In the order of ElementType.
constexpr std::array<ElementFormat, 29> kElements{{
    {"undefined"},
    {"float", DataType::Float32},
    {"uint8", DataType::UInt8},
    {"int8", DataType::Int8},
    {"uint16", DataType::UInt16},
    {"int16", DataType::Int16},
    {"int32", DataType::Int32},
    {"int64", DataType::Int64},
    {"string"},
    {"bool", DataType::Bool},
    {"float16", DataType::Float16},
    {"double", DataType::Float64},
    {"uint32", DataType::UInt32},
    {"uint64", DataType::UInt64},
    {"complex64"},
    {"complex128"},
    {"bfloat16", DataType::BFloat16},
    {"float8e4m3fn", DataType::Float32, 8},
    {"float8e4m3fnuz", DataType::Float32, 8},
    {"float8e5m2", DataType::Float32, 8},
    {"float8e5m2fnuz", DataType::Float32, 8},
    {"uint4", DataType::UInt8, 4},
    {"int4", DataType::Int8, 4},
    {"float4e2m1", DataType::Float32, 4},
    {"float8e8m0", DataType::Float32, 8},
    {"uint2", DataType::UInt8, 2},
    {"int2", DataType::Int8, 2},
    {"float6e2m3", DataType::Float32, 6},
    {"float6e3m2", DataType::Float32, 6},
}};

const ElementFormat& element_of(ElementType type) {
  const auto index = static_cast<size_t>(type);
  if (index >= kElements.size()) unsupported("element type {} isn't known", static_cast<int>(type));
  return kElements[index];
}

float from_fields(int code, int exponent_bits, int fraction_bits, int bias) {
  const int fraction = code & ((1 << fraction_bits) - 1);
  const int exponent = (code >> fraction_bits) & ((1 << exponent_bits) - 1);
  const int significand = exponent == 0 ? fraction : fraction + (1 << fraction_bits);
  const float magnitude =
      std::ldexp(static_cast<float>(significand), std::max(exponent, 1) - bias - fraction_bits);
  return code >> (exponent_bits + fraction_bits) != 0 ? -magnitude : magnitude;
}

float small_float(ElementType type, int code) {
  constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
  switch (type) {
    case ElementType::Float8E4M3Fn:
      return (code & 0x7F) == 0x7F ? kNan : from_fields(code, 4, 3, 7);
    case ElementType::Float8E4M3FnUz: return code == 0x80 ? kNan : from_fields(code, 4, 3, 8);
    case ElementType::Float8E5M2: return from_float16(static_cast<uint16_t>(code << 8));
    case ElementType::Float8E5M2FnUz: return code == 0x80 ? kNan : from_fields(code, 5, 2, 16);
    case ElementType::Float8E8M0: return code == 0xFF ? kNan : std::ldexp(1.0F, code - 127);
    case ElementType::Float6E2M3: return from_fields(code, 2, 3, 1);
    case ElementType::Float6E3M2: return from_fields(code, 3, 2, 3);
    default: return from_fields(code, 2, 1, 1);
  }
}

/// A field starts every `pitch` bits.
Tensor widen_fields(std::span<const std::byte> packed, ElementType type, const Shape& shape,
                    int pitch) {
  const int bits = is_widened(type) ? element_of(type).bits : 8;
  const int64_t count = shape.element_count();
  if (divide_up(checked_multiply(count, pitch), 8) != std::ssize(packed)) {
    invalid("{} bytes of data don't make a tensor of {}{}", packed.size(), element_of(type).name,
            to_string(shape));
  }
  const auto field = [&](int64_t index) {
    const int64_t first = index * pitch;
    const int pair = static_cast<int>(packed[first / 8]) |
                     (static_cast<int>(packed[(first + bits - 1) / 8]) << 8);
    return (pair >> (first % 8)) & ((1 << bits) - 1);
  };
  Tensor wide = uninitialized_tensor(holding_type(type), shape);
  if (is_float(wide.type())) {
    const std::span<float> values = wide.mutable_values<float>();
    for (int64_t i = 0; i < count; ++i) values[i] = small_float(type, field(i));
  } else {
    const int sign = is_unsigned(wide.type()) ? 0 : 1 << (bits - 1);
    const std::span<std::byte> values = wide.mutable_bytes();
    const int mask = (1 << bits) - 1;
    // An integer never lies across two bytes.
    for (int64_t i = 0, bit = 0; i < count; ++i, bit += pitch) {
      const int code = static_cast<int>(packed[bit >> 3]) >> (bit & 7) & mask;
      values[i] = static_cast<std::byte>((code ^ sign) - sign);
    }
  }
  return wide;
}

std::span<const std::byte> as_bytes(std::string_view view) {
  return std::as_bytes(std::span(view));
}

std::optional<int64_t> external_number(const proto::Tensor& tensor, std::string_view key) {
  const auto found = tensor.external.find(key);
  if (found == tensor.external.end()) return std::nullopt;
  const std::string_view digits = found->second;
  int64_t number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  if (error != std::errc() || end != digits.end() || number < 0) {
    invalid("its external {} must be a count of bytes, but is \"{}\"", key, digits);
  }
  return number;
}

}  // namespace

DataType holding_type(ElementType type) {
  const ElementFormat& element = element_of(type);
  if (!element.holder) unsupported("{} tensors aren't implemented", element.name);
  return *element.holder;
}

bool has_holding_type(ElementType type) {
  return static_cast<size_t>(type) < kElements.size() && element_of(type).holder;
}

DataType exact_type(ElementType type) {
  if (is_widened(type)) unsupported("{} is implemented only for weights", element_of(type).name);
  return holding_type(type);
}

bool is_widened(ElementType type) { return element_of(type).bits != 0; }

IntegerRange integer_range(ElementType type) {
  const int64_t count = int64_t{1} << element_of(type).bits;
  const int64_t low = is_unsigned(holding_type(type)) ? 0 : -count / 2;
  return {low, low + count - 1};
}

int bits_of(ElementType type) {
  return is_widened(type) ? element_of(type).bits
                          : 8 * static_cast<int>(size_of(holding_type(type)));
}

Tensor widen(std::span<const std::byte> packed, ElementType type, const Shape& shape) {
  return widen_fields(packed, type, shape, is_widened(type) ? bits_of(type) : 8);
}

Tensor values_of_codes(ElementType type) {
  std::vector<std::byte> codes(size_t{1} << bits_of(type));
  for (size_t code = 0; code < codes.size(); ++code) codes[code] = static_cast<std::byte>(code);
  return widen_fields(codes, type, {std::ssize(codes)}, 8);
}

Tensor TensorReader::read(const proto::Tensor& tensor) const {
  try {
    const DataType type = holding_type(tensor.type);
    const Shape shape = checked_shape(type, tensor.dimensions);
    Tensor values;
    if (is_widened(tensor.type)) {
      // An entry of int32_data holds a whole number of fields.
      const int bits = bits_of(tensor.type);
      const int pitch = tensor.integers.empty() ? bits : 8 / (8 / bits);
      const int64_t size = divide_up(checked_multiply(shape.element_count(), pitch), 8);
      const Tensor stored = read_stored(tensor, DataType::UInt8, {size});
      values = widen_fields(stored.bytes(), tensor.type, shape, pitch);
    } else if (type == DataType::Bool) {
      values = uninitialized_tensor(type, shape);
      const Tensor stored = read_stored(tensor, DataType::UInt8, shape);
      std::ranges::transform(stored.bytes(), values.mutable_bytes().begin(),
                             [](std::byte value) { return std::min(value, std::byte{1}); });
    } else {
      values = read_stored(tensor, type, shape);
    }
    return tensor.sparse_indices ? densify(tensor, values) : values;
  } catch (const Error& error) {
    rethrow_within(text("tensor \"{}\"", tensor.name), error);
  }
}

Shape TensorReader::checked_shape(DataType type, const std::vector<int64_t>& dimensions) const {
  for (const int64_t size : dimensions) {
    if (size < 0) invalid("it has a dimension of {}", size);
  }
  const Shape shape(dimensions);
  if (byte_count(type, shape) > limits_.tensor_bytes) {
    fail(ErrorKind::Limit, "{}{} is over the limit of {} bytes", to_string(type), to_string(shape),
         limits_.tensor_bytes);
  }
  return shape;
}

Tensor TensorReader::read_stored(const proto::Tensor& tensor, DataType type,
                                 const Shape& shape) const {
  if (tensor.is_external) {
    const FileBytes external = read_external(tensor, byte_count(type, shape));
    return external.tensor(type, shape, external.bytes());
  }
  if (tensor.integers.empty() && tensor.bytes.size() == 1) {
    return file_.tensor(type, shape, as_bytes(tensor.bytes[0]));
  }
  std::string joined;
  for (const std::string_view run : tensor.bytes) {
    joined.resize(joined.size() + run.size());
    file_.copy(as_bytes(run), joined.data() + joined.size() - run.size());
  }
  // An integer's low bytes are the element, or the bits of a 16-bit float.
  for (const int64_t& value : tensor.integers) {
    joined.append(reinterpret_cast<const char*>(&value), size_of(type));
  }
  return FileBytes::borrowing(as_bytes(joined)).tensor(type, shape, as_bytes(joined));
}

FileBytes TensorReader::read_external(const proto::Tensor& tensor, int64_t size) const {
  const auto location = tensor.external.find("location");
  if (location == tensor.external.end()) invalid("its data is external, but has no location");
  const std::filesystem::path path = formats::external_path(model_path_, location->second);
  const int64_t length = external_number(tensor, "length").value_or(size);
  if (length != size) invalid("it needs {} bytes, but its external length is {}", size, length);
  return FileBytes(path, external_number(tensor, "offset").value_or(0), size);
}

Tensor TensorReader::densify(const proto::Tensor& tensor, const Tensor& values) const {
  const Shape shape = checked_shape(values.type(), tensor.dense_dimensions);
  const Tensor indices = read(*tensor.sparse_indices);
  const int64_t count = values.shape().element_count();
  // An index is either flat, or has a coordinate for each axis.
  const Shape bounds = indices.shape().rank() == 1 ? Shape{shape.element_count()} : shape;
  if (indices.type() != DataType::Int64 ||
      indices.shape().element_count() != count * bounds.rank()) {
    invalid("{}{} can't index {} sparse values", to_string(indices.type()),
            to_string(indices.shape()), count);
  }
  Tensor dense(values.type(), shape);
  const size_t size = size_of(values.type());
  const int64_t* coordinate = indices.values<int64_t>().data();
  for (int64_t i = 0; i < count; ++i) {
    int64_t position = 0;
    for (const int64_t bound : bounds) {
      if (*coordinate < 0 || *coordinate >= bound) {
        invalid("sparse index {} is outside a size of {}", *coordinate, bound);
      }
      position = position * bound + *coordinate++;
    }
    copy_bytes(&dense.mutable_bytes()[position * size], &values.bytes()[i * size], size);
  }
  return dense;
}

}  // namespace dunnock::onnx
