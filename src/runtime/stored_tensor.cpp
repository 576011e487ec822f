#include "runtime/stored_tensor.hpp"

#include <algorithm>
#include <cstring>

#include "core/types.hpp"
#include "dunnock/error.hpp"

namespace dunnock::runtime {
namespace {

/// A tensor as a stack of matrices, whose rows lie along one of its axes.
struct Matrices {
  Matrices(DataType type, const Shape& shape, int axis)
      : count(product(shape, 0, axis)),
        row_bytes(checked_multiply(product(shape, axis + 1, shape.rank()),
                                   static_cast<int64_t>(size_of(type)))) {}
  Matrices(DataType type, const Shape& shape) : Matrices(type, shape, shape.rank() - 2) {}

  [[nodiscard]] int64_t bytes(int64_t capacity) const {
    return checked_multiply(checked_multiply(count, capacity), row_bytes);
  }

  /// Copies the first rows of each. They may move down within the same memory.
  void copy(int64_t rows, void* to, int64_t to_capacity, const void* from,
            int64_t from_capacity) const noexcept {
    for (int64_t matrix = 0; matrix < count && rows * row_bytes > 0; ++matrix) {
      std::memmove(static_cast<std::byte*>(to) + matrix * to_capacity * row_bytes,
                   static_cast<const std::byte*>(from) + matrix * from_capacity * row_bytes,
                   rows * row_bytes);
    }
  }

  int64_t count;
  int64_t row_bytes;
};

/// Whether there was the memory for the buffer to hold so many bytes.
bool try_to_reserve(Buffer& buffer, int64_t bytes) {
  try {
    buffer.reserve(bytes);
    return true;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Limit) throw;
    return false;
  }
}

}  // namespace

void copy_elements(void* to, DataType type, const Slot& value) {
  if (value.growing == nullptr) return copy_bytes(to, value.data, byte_count(type, value.shape));
  const int64_t rows = value.shape[-2];
  Matrices(type, value.shape)
      .copy(rows, to, rows, value.growing->data(), value.growing->capacity());
}

Tensor copy_of(DataType type, const Slot& value) {
  Tensor copy = uninitialized_tensor(type, value.shape);
  copy_elements(copy.mutable_bytes().data(), type, value);
  return copy;
}

int64_t room_to_grow(int64_t before, int64_t bytes) {
  constexpr int64_t kPage = 4096;
  constexpr int64_t kSteps = 64;
  const int64_t growth = bytes - before;
  if (before == 0 || growth <= 0 || growth > bytes / 8 + kPage) return bytes;
  return checked_add(bytes, std::min(growth, (bytes / 2 + kPage) / kSteps) * kSteps);
}

void reserve_to_grow(Buffer& buffer, int64_t bytes) {
  const int64_t room = room_to_grow(buffer.size(), bytes);
  if (room == bytes || !try_to_reserve(buffer, room)) buffer.reserve(bytes);
}

void StoredTensor::assign(DataType type, const Slot& value) {
  reserve_to_grow(buffer, byte_count(type, value.shape));
  shape = value.shape;
  copy_elements(buffer.data(), type, value);
}

TiedTensor::TiedTensor(Tensor initial, bool grows)
    : type_(initial.type()),
      grows_(grows && initial.shape().rank() >= 2),
      initial_(std::move(initial)) {
  reset();
}

void TiedTensor::assign(const TensorView& value) {
  stage({value.shape(), value.bytes().data()});
  commit();
}

void TiedTensor::set_grows(bool grows) {
  stage({shape(), copy_of(type_, slot()).bytes().data()});
  grows_ = grows;
  copy.reset();
  commit();
}

void TiedTensor::truncate(int axis, int64_t length) {
  Shape& shape = present_.shape;
  copied_rows = axis == shape.rank() - 2 ? std::min(copied_rows, length) : 0;
  if (!grows_) {
    Matrices(type_, shape, axis).copy(length, data(), length, data(), shape[axis]);
  } else if (axis != shape.rank() - 2) {
    Matrices(type_, shape).copy(shape[-2], data(), shape[-2], data(), capacity_);
    capacity_ = shape[-2];
    Matrices(type_, shape, axis).copy(length, data(), length, data(), shape[axis]);
  }
  shape[axis] = length;
}

int64_t TiedTensor::make_room(int64_t rows) {
  if (rows <= capacity_ && capacity_ > 0) return capacity_;
  const Matrices matrices(type_, shape());
  // An odd number, since matrices that are a power of two apart compete for the same cache sets.
  int64_t capacity =
      (expected_rows_ >= rows ? expected_rows_ : checked_add(rows, rows / 2 + 64)) | 1;
  Buffer larger;
  if (!try_to_reserve(larger, matrices.bytes(capacity))) {
    capacity = std::max<int64_t>(rows, 1);
    larger.reserve(matrices.bytes(capacity));
  }
  matrices.copy(shape()[-2], larger.data(), capacity, data(), capacity_);
  present_.buffer = std::move(larger);
  next_ = {};
  return capacity_ = capacity;
}

void TiedTensor::save_rows(int64_t first, int64_t end) {
  const Matrices matrices(type_, shape());
  saved_.reserve(matrices.bytes(end - first));
  matrices.copy(end - first, saved_.data(), end - first, data() + first * matrices.row_bytes,
                capacity_);
  first_saved_ = first;
  copied_rows = std::min(copied_rows, first);
  saved_rows_ = end - first;
}

void TiedTensor::stage(const Slot& value) {
  staged_rows_ = value.growing == this ? value.shape[-2] : -1;
  if (staged_rows_ < 0) next_.assign(type_, value);
}

void TiedTensor::commit() noexcept {
  saved_rows_ = 0;
  if (staged_rows_ >= 0) {
    present_.shape[-2] = staged_rows_;
    return;
  }
  std::swap(present_, next_);
  copied_rows = 0;
  grows_ = grows_ && shape().rank() >= 2;
  if (!grows_) return;
  capacity_ = shape()[-2];
  next_ = {};
}

void TiedTensor::roll_back() noexcept {
  if (grows_) copied_rows = std::min(copied_rows, saved_rows_ > 0 ? first_saved_ : shape()[-2]);
  if (saved_rows_ == 0) return;
  const Matrices matrices(type_, shape());
  matrices.copy(saved_rows_, data() + first_saved_ * matrices.row_bytes, capacity_, saved_.data(),
                saved_rows_);
  saved_rows_ = 0;
}

}  // namespace dunnock::runtime
