#pragma once

#include <memory>

#include "core/arithmetic.hpp"
#include "dunnock/tensor.hpp"

namespace dunnock {

/// A cache line, and the widest vector.
inline constexpr int64_t kAlignment = 64;

class MemoryAccount;

/// While it lives, the Buffers that this thread makes, and those of the tasks that it hands to a
/// Team, come from `account`. Outside any scope they come from the system's allocator.
class MemoryScope {
 public:
  explicit MemoryScope(MemoryAccount* account);
  MemoryScope(const MemoryScope&) = delete;
  MemoryScope& operator=(const MemoryScope&) = delete;
  ~MemoryScope();

  [[nodiscard]] static MemoryAccount* current();

 private:
  MemoryAccount* outer_;
};

/// Uninitialised bytes, aligned to kAlignment.
class Buffer {
 public:
  Buffer() = default;
  /// Throws ErrorKind::Limit if there isn't the memory.
  explicit Buffer(int64_t size);
  /// Aligned bytes that stay valid while `data` is held, such as a part of a mapped file.
  Buffer(std::shared_ptr<std::byte> data, int64_t size) : data_(std::move(data)), size_(size) {}
  Buffer(Buffer&&) = default;
  Buffer& operator=(Buffer&&) = default;
  ~Buffer() = default;

  /// Makes room for `size` bytes, and loses the contents if it has to grow.
  void reserve(int64_t size) {
    if (size <= size_ && data_ != nullptr) return;
    data_.reset();
    *this = Buffer(size);
  }

  [[nodiscard]] std::byte* data() const { return data_.get(); }
  template <typename T>
  [[nodiscard]] T* as() const {
    return reinterpret_cast<T*>(data_.get());
  }
  [[nodiscard]] int64_t size() const { return size_; }
  /// What keeps the bytes alive.
  [[nodiscard]] const std::shared_ptr<std::byte>& owner() const { return data_; }

 private:
  std::shared_ptr<std::byte> data_;
  int64_t size_ = 0;
};

/// A tensor whose elements are yet to be written.
Tensor uninitialized_tensor(DataType type, const Shape& shape);

/// A tensor of real zeros: each element is its zero point.
Tensor zero_tensor(const TensorInfo& info);

/// Views of memory that is known to be large enough.
TensorView view_of(DataType type, const Shape& shape, const void* data);
MutableTensorView mutable_view_of(DataType type, const Shape& shape, void* data);

/// memcpy, which allows null pointers when there is nothing to copy.
void copy_bytes(void* to, const void* from, size_t count);

}  // namespace dunnock
