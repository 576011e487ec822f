#include "core/arithmetic.hpp"

#include "core/errors.hpp"

namespace dunnock {

int64_t checked_add(int64_t left, int64_t right) {
  int64_t sum = 0;
  if (__builtin_add_overflow(left, right, &sum)) {
    fail(ErrorKind::Limit, "a size of {} + {} is too large", left, right);
  }
  return sum;
}

int64_t checked_multiply(int64_t left, int64_t right) {
  int64_t product = 0;
  if (__builtin_mul_overflow(left, right, &product)) {
    fail(ErrorKind::Limit, "a size of {} x {} is too large", left, right);
  }
  return product;
}

}  // namespace dunnock
