#pragma once

#include "core/arithmetic.hpp"

namespace dunnock {

/// While it lives, it counts what this thread gives to `charge_operations`.
class OperationMeter {
 public:
  explicit OperationMeter(int64_t limit);
  OperationMeter(const OperationMeter&) = delete;
  OperationMeter& operator=(const OperationMeter&) = delete;
  ~OperationMeter();

  [[nodiscard]] int64_t count() const { return count_; }

 private:
  friend void charge_operations(int64_t count);

  OperationMeter* outer_;
  int64_t limit_;
  int64_t count_ = 0;
};

/// Announces work that is about to be done. Throws ErrorKind::Limit if it would pass the limit of
/// the thread's latest meter. A kernel calls it only for work that its shapes don't foretell.
void charge_operations(int64_t count);

/// Throws the same error if `count` is over `limit`.
void check_operations(int64_t count, int64_t limit);

}  // namespace dunnock
