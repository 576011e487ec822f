#include <cmath>
#include <numbers>

#include "backends/ref/kernels.hpp"

namespace dunnock::ref {
namespace {

/// SplitMix64's output for a state that has advanced `steps` + 1 times.
uint64_t mix(uint64_t state, uint64_t steps) {
  uint64_t bits = state + (steps + 1) * 0x9E3779B97F4A7C15U;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
  return bits ^ bits >> 31;
}

/// From 0 up to 1, in steps that float32 holds exactly.
double fraction(uint64_t bits) { return static_cast<double>(bits & 0xFFFFFF) * 0x1p-24; }

}  // namespace

void compute(const op::ShapeOf&, const KernelCall& call) {
  call.store(Integers(call.shape(0).begin(), call.shape(0).end()));
}

void compute(const op::Range&, const KernelCall& call) {
  if (is_float(call.info(0).type)) {
    const double start = call.reals(0).front();
    const double step = call.reals(2).front();
    Reals values(call.count());
    for (size_t i = 0; i < values.size(); ++i) values[i] = start + static_cast<double>(i) * step;
    return call.store(std::move(values));
  }
  const uint64_t start = call.integers(0).front();
  const uint64_t step = call.integers(2).front();
  Integers values(call.count());
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<int64_t>(start + i * step);
  call.store(values);
}

void compute(const op::Random& op, const KernelCall& call) {
  const uint64_t stream = mix(mix(op.seed, 0), call.integers(1).front());
  Reals values(call.count());
  for (size_t i = 0; i < values.size(); ++i) {
    const uint64_t bits = mix(stream, i);
    values[i] = fraction(bits);
    if (op.distribution == op::Distribution::Normal) {  // The Box-Muller transform
      values[i] = std::sqrt(-2 * std::log(1 - values[i])) *
                  std::cos(2 * std::numbers::pi * fraction(bits >> 32));
    }
  }
  call.store(std::move(values));
}

}  // namespace dunnock::ref
