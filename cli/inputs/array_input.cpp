#include "inputs/array_input.hpp"

#include <algorithm>
#include <cmath>

#include "core/elements.hpp"
#include "core/types.hpp"
#include "io/console.hpp"

namespace dunnock::cli {
namespace {

/// Adds the batch dimension to an array that lacks only that.
Tensor with_batch(const Tensor& array, const Shape& wanted) {
  if (wanted.rank() != array.shape().rank() + 1) return array;
  Shape batched{1};
  for (const std::int64_t size : array.shape()) batched.push_back(size);
  const bool fits = std::equal(
      wanted.begin(), wanted.end(), batched.begin(),
      [](std::int64_t size, std::int64_t found) { return size == kDynamic || size == found; });
  return fits ? array.reshaped(batched) : array;
}

/// Floats may be rounded, but not to infinity. Integers must be the same.
bool keeps_values(const Tensor& array, const Tensor& converted) {
  if (is_float(array.type())) {
    const auto infinities = [](const Tensor& tensor) {
      return std::ranges::count_if(read_reals(tensor), [](double x) { return std::isinf(x); });
    };
    return infinities(converted) == infinities(array);
  }
  // Doubles would hide a change to a large integer, and saturation one to the largest.
  return read_reals(converted) == read_reals(array) &&
         std::ranges::equal(quantize(converted, array.type()).bytes(), array.bytes());
}

}  // namespace

Tensor array_input(const Tensor& array, const Port& port) {
  const TensorInfo& wanted = port.info;
  Tensor batched = with_batch(array, wanted.shape);
  if (array.type() == wanted.type) return batched;
  if (is_float(array.type()) && is_quantized(wanted)) {
    return quantize(batched, wanted.type, wanted.quantization);
  }
  // NumPy makes int64 of a list of whole numbers, and float64 of any other.
  const bool converts =
      is_float(array.type())
          ? is_float(wanted.type)
          : is_integer(array.type()) && (is_float(wanted.type) || is_integer(wanted.type));
  if (converts && !is_quantized(wanted)) {
    Tensor converted = quantize(batched, wanted.type);
    if (keeps_values(array, converted)) return converted;
    fail(ErrorKind::InvalidInput, "wrong type for input '{}': some of the {} values don't fit {}{}",
         port.name, to_string(array.type()), to_string(wanted.type),
         is_float(wanted.type) && is_integer(array.type())
             ? " exactly; save them as that, to have them rounded"
             : "");
  }
  fail(ErrorKind::InvalidInput, "wrong type for input '{}': expected {}{}, found {}", port.name,
       to_string(wanted), is_quantized(wanted) ? " or floats" : "",
       to_string(TensorInfo{array.type(), array.shape()}));
}

Tensor filled_input(const Tensor& element, const Shape& shape) {
  Tensor tensor(element.type(), shape);
  const std::span<std::byte> bytes = tensor.mutable_bytes();
  for (std::size_t at = 0; at < bytes.size(); at += element.bytes().size()) {
    std::ranges::copy(element.bytes(), &bytes[at]);
  }
  return tensor;
}

}  // namespace dunnock::cli
