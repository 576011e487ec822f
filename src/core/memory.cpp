#include "core/memory.hpp"

#include <cstring>
#include <utility>

#include "core/errors.hpp"
#include "core/memory_account.hpp"
#include "core/types.hpp"

namespace dunnock {
namespace {

thread_local MemoryAccount* scope_account = nullptr;

}  // namespace

MemoryScope::MemoryScope(MemoryAccount* account) : outer_(std::exchange(scope_account, account)) {}

MemoryScope::~MemoryScope() { scope_account = outer_; }

MemoryAccount* MemoryScope::current() { return scope_account; }

Buffer::Buffer(int64_t size) : size_(size) {
  auto account = current_account();
  auto* data = static_cast<std::byte*>(account->allocate(size));
  data_.reset(data, [account = std::move(account), size](std::byte* held) {
    account->release(held, size);
  });
}

Tensor uninitialized_tensor(DataType type, const Shape& shape) {
  if (!shape.is_static()) {
    fail(ErrorKind::InvalidArgument, "a tensor can't have the shape {}", to_string(shape));
  }
  const Buffer buffer(byte_count(type, shape));
  return {mutable_view_of(type, shape, buffer.data()), buffer.owner()};
}

Tensor zero_tensor(const TensorInfo& info) {
  Tensor zeros(info.type, info.shape);
  return is_quantized(info) ? quantize(zeros, info.type, info.quantization) : zeros;
}

TensorView view_of(DataType type, const Shape& shape, const void* data) {
  return {type, shape, std::span(static_cast<const std::byte*>(data), byte_count(type, shape))};
}

MutableTensorView mutable_view_of(DataType type, const Shape& shape, void* data) {
  return {type, shape, std::span(static_cast<std::byte*>(data), byte_count(type, shape))};
}

void copy_bytes(void* to, const void* from, size_t count) {
  if (count != 0) std::memcpy(to, from, count);
}

}  // namespace dunnock
