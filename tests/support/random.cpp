#include "support/random.hpp"

#include <algorithm>
#include <cmath>

#include "core/elements.hpp"
#include "core/types.hpp"

namespace dunnock::testing {

uint64_t Random::next() {  // SplitMix64
  uint64_t bits = state_ += 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

int64_t Random::integer(int64_t low, int64_t high) {
  return low + static_cast<int64_t>(next() % static_cast<uint64_t>(high - low + 1));
}

float Random::real(double low, double high) {
  return static_cast<float>(low + (high - low) * static_cast<double>(next() >> 40) * 0x1p-24);
}

std::vector<int64_t> Random::permutation(int rank) {
  std::vector<int64_t> order;
  for (int axis = 0; axis < rank; ++axis) order.insert(order.begin() + integer(0, axis), axis);
  return order;
}

int64_t Random::channels(int64_t most) {
  if (chance(0.25)) return std::min(integer(1, 3), most);
  if (chance(0.5)) return integer(1, most);
  const auto width = pick<int64_t>({4, 8, 16, 24, 32, 48, 64, 96});
  return std::min(width + pick({-1, 0, 0, 1}), most);
}

Shape Random::shape(int rank, bool may_be_empty) {
  Shape shape;
  for (int axis = 0; axis < rank; ++axis) shape.push_back(integer(1, rank > 4 ? 3 : 5));
  if (rank == 0) return shape;
  shape[chance(0.7) ? rank - 1 : axis(rank)] = channels();
  if (chance(0.04)) {
    const int64_t factor = 60'000 / shape.element_count() + 1;
    shape[axis(rank)] *= factor;
  }
  if (may_be_empty && chance(0.04)) shape[axis(rank)] = 0;
  return shape;
}

TensorInfo Random::quantized(DataType type, const Shape& shape, double reach) {
  const IntegerRange range = range_of(type);
  double scale = real(0.6, 1.6) * 2 * reach / static_cast<double>(range.high - range.low);
  if (chance(0.3)) scale = std::exp2(std::round(std::log2(scale)));
  int64_t zero_point = (range.low + range.high + 1) / 2;
  if (is_8_bit(type) && chance(0.8)) {
    zero_point = chance(0.2) ? pick({range.low, range.high}) : zero_point + integer(-50, 50);
  }
  return {type, shape, {{static_cast<float>(scale)}, {static_cast<int32_t>(zero_point)}}};
}

TensorInfo Random::info(DataType type, const Shape& shape, double reach) {
  return is_integer(type) && size_of(type) <= 2 ? quantized(type, shape, reach)
                                                : TensorInfo{type, shape};
}

Tensor Random::tensor(DataType type, const Shape& shape, double low, double high) {
  const bool is_whole = !is_float(type);
  if (is_whole && size_of(type) <= 2) {
    low = static_cast<double>(range_of(type).low);
    high = static_cast<double>(range_of(type).high);
  }
  std::vector<double> values(shape.element_count());
  for (double& value : values) {
    value = is_whole ? static_cast<double>(integer(std::llround(low), std::llround(high)))
                     : real(low, high);
  }
  Tensor result(type, shape);
  write_reals(values, result);
  return result;
}

}  // namespace dunnock::testing
