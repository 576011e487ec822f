#include "dunnock/shape.hpp"

#include <algorithm>

#include "core/arithmetic.hpp"
#include "core/errors.hpp"

namespace dunnock {

Shape::Shape(std::initializer_list<int64_t> dimensions) : Shape(std::span(dimensions)) {}

Shape::Shape(std::span<const int64_t> dimensions) {
  for (const int64_t dimension : dimensions) push_back(dimension);
}

Shape Shape::unranked() {
  Shape shape;
  shape.has_rank_ = false;
  return shape;
}

Shape Shape::dynamic(int rank) {
  Shape shape;
  for (int axis = 0; axis < rank; ++axis) shape.push_back(kDynamic);
  return shape;
}

bool Shape::is_static() const {
  return has_rank_ && std::all_of(begin(), end(), [](int64_t size) { return size >= 0; });
}

int64_t Shape::element_count() const {
  if (!is_static()) return kDynamic;
  // Zeros are left out of the check, so that no product of some of the dimensions can overflow.
  int64_t count = 1;
  for (const int64_t size : *this) count = checked_multiply(count, std::max<int64_t>(size, 1));
  return std::find(begin(), end(), 0) == end() ? count : 0;
}

void Shape::push_back(int64_t dimension) {
  if (rank_ == kMaxRank) unsupported("a tensor has more than {} dimensions", kMaxRank);
  if (dimension < kDynamic) invalid("a dimension is {}", dimension);
  has_rank_ = true;
  dimensions_[rank_++] = dimension;
}

std::string to_string(const Shape& shape) {
  if (!shape.has_rank()) return "[...]";
  std::string result;
  for (const int64_t size : shape) {
    if (!result.empty()) result += ", ";
    result += size == kDynamic ? "?" : std::to_string(size);
  }
  return "[" + result + "]";
}

}  // namespace dunnock
