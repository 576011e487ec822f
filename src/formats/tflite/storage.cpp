#include "formats/tflite/storage.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "core/memory.hpp"
#include "core/types.hpp"

namespace dunnock::tflite {
namespace {

/// The first element of a byte is in its low bits.
Tensor unpack(std::span<const std::byte> bytes, int bits, DataType type, const Shape& shape) {
  const int64_t count = shape.element_count();
  Tensor tensor = uninitialized_tensor(type, shape);
  const unsigned mask = (1U << bits) - 1;
  const unsigned sign = type == DataType::Int8 ? 1U << (bits - 1) : 0;
  std::byte* to = tensor.mutable_bytes().data();
  for (int64_t i = 0, bit = 0; i < count; ++i, bit += bits) {
    const unsigned field = static_cast<unsigned>(bytes[bit >> 3]) >> (bit & 7) & mask;
    to[i] = static_cast<std::byte>((field ^ sign) - sign);
  }
  return tensor;
}

}  // namespace

Tensor decode(const Storage& storage, std::span<const std::byte> bytes, const Share& share) {
  const DataType type = storage.type;
  const int packed = storage.packed_bits;
  const int64_t bits = packed != 0 ? packed : 8 * static_cast<int64_t>(size_of(type));
  Shape stored = storage.shape;
  if (storage.sparsity) stored = {std::min(std::ssize(bytes) * 8 / bits, stored.element_count())};
  const int64_t needed =
      packed != 0 ? divide_up(stored.element_count(), 8 / packed) : byte_count(type, stored);
  if (std::ssize(bytes) < needed) {
    invalid("{} bytes of data don't make {} elements of {} bits", bytes.size(),
            stored.element_count(), bits);
  }
  Tensor elements =
      packed != 0 ? unpack(bytes, packed, type, stored) : share(type, stored, bytes.first(needed));
  if (type == DataType::Bool) {
    elements = Tensor(static_cast<const TensorView&>(elements));
    for (std::byte& flag : elements.mutable_bytes()) flag = std::byte{flag != std::byte{0}};
  }
  return storage.sparsity ? densify(*storage.sparsity, storage.shape, elements) : elements;
}

}  // namespace dunnock::tflite
