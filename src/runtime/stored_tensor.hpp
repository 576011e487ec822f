#pragma once

// The tensors that a session keeps from run to run.

#include <vector>

#include "backends/backend.hpp"
#include "core/memory.hpp"

namespace dunnock::runtime {

class TiedTensor;

/// The present shape and place of a value that crosses between segments.
struct Slot {
  Shape shape;
  const void* data = nullptr;
  /// In place of `data`, for either end of a Growth that is in place: what holds its rows.
  TiedTensor* growing = nullptr;
};

/// Copies the value's elements to dense memory.
void copy_elements(void* to, DataType type, const Slot& value);
/// A dense copy.
Tensor copy_of(DataType type, const Slot& value);

/// The bytes to set aside for what has just changed its size. What has grown a little is likely to
/// go on so.
int64_t room_to_grow(int64_t before, int64_t bytes);
/// Buffer::reserve, with room to grow if there is the memory.
void reserve_to_grow(Buffer& buffer, int64_t bytes);

/// A tensor whose memory is used again for each new value.
struct StoredTensor {
  Shape shape;
  Buffer buffer;

  [[nodiscard]] bool has_value() const { return buffer.data() != nullptr; }
  [[nodiscard]] Slot slot() const { return {shape, buffer.data()}; }
  void assign(DataType type, const Slot& value);
};

/// The value of a tied input. One that grows is a stack of matrices, each with room for `capacity`
/// rows. A run writes beyond their committed length, and is committed by setting that.
class TiedTensor final : public GrowingTensor {
 public:
  TiedTensor(Tensor initial, bool grows);

  [[nodiscard]] const Shape& shape() const { return present_.shape; }
  [[nodiscard]] std::byte* data() const { return present_.buffer.data(); }
  [[nodiscard]] int64_t capacity() const { return capacity_; }
  /// Valid while this stays where it is.
  [[nodiscard]] Slot slot() { return grows_ ? Slot{shape(), nullptr, this} : present_.slot(); }

  void assign(const TensorView& value);
  void reset() { assign(initial_); }
  /// Keeps its value, for a program that may or may not grow it in place.
  void set_grows(bool grows);
  /// Keeps only the start of one axis.
  void truncate(int axis, int64_t length);
  /// When it next needs more room, it takes enough for so many rows.
  void expect_rows(int64_t rows) { expected_rows_ = rows; }

  // A run calls these three, and then either `commit` or `roll_back`.

  /// Gives a capacity of at least `rows`. The data may move.
  int64_t make_room(int64_t rows);
  void save_rows(int64_t first, int64_t end) override;
  /// Takes the next value. That may be another tied input's memory, so all are staged before any
  /// is committed.
  void stage(const Slot& value);
  void commit() noexcept;
  void roll_back() noexcept;

 private:
  DataType type_;
  bool grows_;
  /// The length that the run has reached in place, or -1 if its value is in `next_`.
  int64_t staged_rows_ = -1;
  int64_t capacity_ = 0;
  int64_t saved_rows_ = 0;
  StoredTensor present_;
  StoredTensor next_;
  int64_t expected_rows_ = 0;
  int64_t first_saved_ = 0;
  Buffer saved_;
  Tensor initial_;
};

}  // namespace dunnock::runtime
