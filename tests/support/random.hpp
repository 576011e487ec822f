#pragma once

#include <initializer_list>
#include <vector>

#include "core/arithmetic.hpp"
#include "dunnock/tensor.hpp"

namespace dunnock::testing {

/// Seeded choices that are the same with every standard library.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  /// Both ends are included.
  int64_t integer(int64_t low, int64_t high);
  int axis(int rank) { return static_cast<int>(integer(0, rank - 1)); }
  /// An axis that counts from either end.
  int signed_axis(int rank) { return static_cast<int>(integer(-rank, rank - 1)); }
  float real(double low, double high);
  bool chance(double probability) { return real(0, 1) < probability; }
  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[integer(0, std::ssize(choices) - 1)];
  }
  /// One of an enumeration's values, up to `last`.
  template <typename Enum>
  Enum up_to(Enum last) {
    return static_cast<Enum>(integer(0, static_cast<int64_t>(last)));
  }
  std::vector<int64_t> permutation(int rank);

  /// Often 1 to 3 or near a vector's width, where kernels go wrong.
  int64_t channels(int64_t most = 100);
  /// Mostly small. A few are empty, if that is allowed, and a few are enough for two threads.
  Shape shape(int rank, bool may_be_empty = true);

  /// Quantised to cover real values of about -reach to reach. Scales are often powers of two,
  /// which make exact ties.
  TensorInfo quantized(DataType type, const Shape& shape, double reach = 2);
  /// As `quantized` for integers of up to 16 bits, and plain for other types.
  TensorInfo info(DataType type, const Shape& shape, double reach = 2);

  /// Floats and wide integers lie between the bounds. Narrow integers take all their values.
  Tensor tensor(DataType type, const Shape& shape, double low = -2, double high = 2);

 private:
  uint64_t next();

  uint64_t state_;
};

}  // namespace dunnock::testing
