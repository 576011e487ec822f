#include "dunnock/tensor.hpp"

#include <algorithm>
#include <cmath>

#include "core/elements.hpp"
#include "core/errors.hpp"
#include "core/float_mode.hpp"
#include "core/memory.hpp"
#include "core/types.hpp"

namespace dunnock {
namespace {

/// Replaces each of the tensor's values with map(value, scale, zero point), and stores it as
/// `type`.
template <typename Map>
Tensor map_values(const TensorView& tensor, DataType type, const Quantization& quantization,
                  Map map) {
  const FloatMode mode;
  const Shape& shape = tensor.shape();
  std::vector<double> values = read_reals(tensor);
  const size_t run =
      quantization.per_axis() ? product(shape, quantization.axis + 1, shape.rank()) : values.size();
  for (size_t start = 0; start < values.size(); start += run) {
    const size_t pair = quantization.empty() ? 0 : start / run % quantization.scales.size();
    const float scale = quantization.empty() ? 1 : quantization.scales[pair];
    const int32_t zero_point = quantization.empty() ? 0 : quantization.zero_points[pair];
    for (size_t i = start; i < start + run; ++i) values[i] = map(values[i], scale, zero_point);
  }
  Tensor result = uninitialized_tensor(type, shape);
  write_reals(values, result);
  return result;
}

}  // namespace

TensorView::TensorView(DataType type, const Shape& shape, std::span<const std::byte> bytes)
    : type_(type), shape_(shape), bytes_(bytes) {
  if (!shape.is_static() || byte_count(type, shape) != std::ssize(bytes)) {
    fail(ErrorKind::InvalidArgument, "{} bytes don't make a tensor of {}{}", bytes.size(),
         to_string(type), to_string(shape));
  }
  if (!bytes.empty() && reinterpret_cast<std::uintptr_t>(bytes.data()) % size_of(type) != 0) {
    fail(ErrorKind::InvalidArgument, "{} elements must be aligned to {} bytes", to_string(type),
         size_of(type));
  }
}

void TensorView::require_type(DataType type) const {
  if (type != type_) {
    fail(ErrorKind::InvalidArgument, "the tensor holds {}, not {}", to_string(type_),
         to_string(type));
  }
}

Tensor::Tensor(DataType type, const Shape& shape) : Tensor(uninitialized_tensor(type, shape)) {
  std::ranges::fill(mutable_bytes(), std::byte{0});
}

Tensor::Tensor(const TensorView& view) : Tensor(uninitialized_tensor(view.type(), view.shape())) {
  copy_bytes(mutable_bytes().data(), view.bytes().data(), view.bytes().size());
}

Tensor dequantize(const TensorView& tensor, const Quantization& quantization) {
  validate_quantization({tensor.type(), tensor.shape(), quantization});
  return map_values(tensor, DataType::Float32, quantization,
                    [](double value, float scale, int32_t zero_point) {
                      return static_cast<float>(value - zero_point) * scale;
                    });
}

Tensor quantize(const TensorView& tensor, DataType type, const Quantization& quantization) {
  validate_quantization({type, tensor.shape(), quantization});
  // Doubles don't hold every 64-bit integer.
  if (type == tensor.type() && quantization.empty()) return Tensor(tensor);
  const bool whole = is_integer(type);
  return map_values(
      tensor, type, quantization, [whole, type](double value, float scale, int32_t zero_point) {
        if (!whole) return value;
        if (std::isnan(value)) {
          fail(ErrorKind::InvalidInput, "a value is NaN, which {} can't hold", to_string(type));
        }
        return std::nearbyint(value / scale) + zero_point;
      });
}

}  // namespace dunnock
