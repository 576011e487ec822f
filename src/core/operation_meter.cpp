#include "core/operation_meter.hpp"

#include <utility>

#include "core/errors.hpp"

namespace dunnock {
namespace {

thread_local OperationMeter* current_meter = nullptr;

}  // namespace

OperationMeter::OperationMeter(int64_t limit)
    : outer_(std::exchange(current_meter, this)), limit_(limit) {}

OperationMeter::~OperationMeter() { current_meter = outer_; }

void charge_operations(int64_t count) {
  OperationMeter* meter = current_meter;
  if (meter == nullptr) return;
  const int64_t total = checked_add(meter->count_, count);
  check_operations(total, meter->limit_);
  meter->count_ = total;
}

void check_operations(int64_t count, int64_t limit) {
  if (count > limit) fail(ErrorKind::Limit, "the run would pass the limit of {} operations", limit);
}

}  // namespace dunnock
