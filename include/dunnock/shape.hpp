#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

#include "dunnock/export.hpp"

namespace dunnock {

/// A dimension that is known only at run time.
inline constexpr std::int64_t kDynamic = -1;
inline constexpr int kMaxRank = 8;

/// The dimensions of a tensor, outermost first. The default is a scalar. It never allocates.
class DUNNOCK_API Shape {
 public:
  Shape() = default;
  Shape(std::initializer_list<std::int64_t> dimensions);
  explicit Shape(std::span<const std::int64_t> dimensions);

  /// A shape of which not even the rank is known.
  static Shape unranked();
  /// A shape of `rank` dimensions, all kDynamic.
  static Shape dynamic(int rank);

  [[nodiscard]] bool has_rank() const { return has_rank_; }
  /// 0 if the rank isn't known.
  [[nodiscard]] int rank() const { return rank_; }
  /// Whether the rank and every dimension are known.
  [[nodiscard]] bool is_static() const;
  /// kDynamic unless the shape is static. Throws if the count doesn't fit in 63 bits.
  [[nodiscard]] std::int64_t element_count() const;

  /// A negative axis counts from the end. The axis must be in range.
  std::int64_t operator[](int axis) const { return begin()[axis < 0 ? axis + rank_ : axis]; }
  std::int64_t& operator[](int axis) { return dimensions_.data()[axis < 0 ? axis + rank_ : axis]; }
  [[nodiscard]] const std::int64_t* begin() const { return dimensions_.data(); }
  [[nodiscard]] const std::int64_t* end() const { return begin() + rank_; }

  /// Adds an innermost dimension. Throws past kMaxRank.
  void push_back(std::int64_t dimension);

  bool operator==(const Shape& other) const = default;

 private:
  std::array<std::int64_t, kMaxRank> dimensions_{};
  int rank_ = 0;
  bool has_rank_ = true;
};

/// Such as "[1, ?, 3]", or "[...]" without a rank.
DUNNOCK_API std::string to_string(const Shape& shape);

}  // namespace dunnock
