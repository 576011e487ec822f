// The vector forms of functions, against their definitions in double, on every instruction set.

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "backends/cpu/isa.hpp"
#include "backends/cpu/kernels/unary.hpp"
#include "core/float_mode.hpp"
#include "ops/definition.hpp"
#include "ops/real_functions.hpp"

namespace dunnock::cpu {
namespace {

using enum op::UnaryKind;

constexpr float kInfinity = std::numeric_limits<float>::infinity();

std::vector<float> apply(Isa isa, const op::Unary& op, std::vector<float> values) {
  const FloatMode mode;
  kernels<UnaryKernels>(isa).floats(op, values.data(), values.data(), std::ssize(values));
  return values;
}

/// Evenly spaced where activations bend, and then through every binade.
std::vector<float> arguments() {
  std::vector<float> values;
  for (int step = -4000; step <= 4000; ++step) values.push_back(static_cast<float>(step) / 401);
  for (uint32_t bits = 0x01000000; bits < 0x7F800000; bits += 0x7FFFF) {
    values.push_back(std::bit_cast<float>(bits));
    values.push_back(-values.back());
  }
  values.insert(values.end(), {88.5F, 88.72F, 88.73F, -87.0F, 0.49999997F, 8388609, 2.5F, -0.5F});
  return values;
}

struct Bound {
  op::UnaryKind kind;
  double relative;
  /// For the tails, where a result is as sensitive as an exponential to its argument's last bit.
  double absolute = 1e-37;
};

TEST(Accuracy, FunctionsAreWithinTheirBounds) {
  const std::vector<float> values = arguments();
  for (const Bound bound : {Bound{Exp, 1e-6},
                            {Log, 5e-7},
                            {Tanh, 1e-6},
                            {Erf, 1e-6},
                            {Sigmoid, 1e-6},
                            {Silu, 1e-6, 1e-35},
                            {Gelu, 1e-6, 2e-7},
                            {GeluTanh, 1e-6, 1e-7},
                            {Softplus, 1e-6},
                            {Elu, 1e-6},
                            {HardSwish, 3e-7, 1e-7},
                            {Rsqrt, 2e-7},
                            {Round, 0},
                            {Floor, 0},
                            {Ceil, 0},
                            {Sign, 0}}) {
    const op::Unary op{bound.kind, 1.5F};
    for (const Isa isa : supported_isas()) {
      SCOPED_TRACE(ops::name_of(op) + " on " + std::string(cpu::to_string(isa)));
      const std::vector<float> found = apply(isa, op, values);
      for (size_t i = 0; i < values.size(); ++i) {
        const double exact = ops::real_unary(op, values[i]);
        if (std::isnan(exact)) {
          ASSERT_TRUE(std::isnan(found[i])) << "at " << values[i];
        } else if (std::isinf(static_cast<float>(exact))) {
          ASSERT_EQ(found[i], static_cast<float>(exact)) << "at " << values[i];
        } else {
          ASSERT_NEAR(found[i], exact, bound.relative * std::abs(exact) + bound.absolute)
              << "at " << values[i];
        }
      }
    }
  }
}

TEST(Accuracy, InfinitiesGiveTheLimitsAndNanStays) {
  const std::vector<float> values{std::nanf(""), kInfinity, -kInfinity, 0};
  for (int kind = 0; kind <= static_cast<int>(Softplus); ++kind) {
    const op::Unary op{static_cast<op::UnaryKind>(kind), 0.25F, 0.5F};
    for (const Isa isa : supported_isas()) {
      SCOPED_TRACE(ops::name_of(op) + " on " + std::string(cpu::to_string(isa)));
      const std::vector<float> found = apply(isa, op, values);
      EXPECT_TRUE(std::isnan(found[0]));
      for (size_t i = 1; i < values.size(); ++i) {
        const double exact = ops::real_unary(op, values[i]);
        // Where the formula is infinity times zero, its limit is as good an answer.
        EXPECT_TRUE(std::isnan(exact) ? std::isnan(found[i]) || std::abs(found[i]) < 1e-30
                                      : found[i] == exact || std::abs(found[i] - exact) < 2e-7)
            << found[i] << " at " << values[i];
      }
    }
  }
}

TEST(Accuracy, ResultsDontDependOnWhereASpanStarts) {
  std::vector<float> values = arguments();
  values = {values.begin() + 3950, values.begin() + 4050};
  for (const Isa isa : supported_isas()) {
    for (const op::UnaryKind kind : {Exp, Silu, Gelu, Tanh, HardSwish, Softplus}) {
      const std::vector<float> whole = apply(isa, {kind}, values);
      for (int start = 1; start < 20; ++start) {
        const std::vector<float> part = apply(isa, {kind}, {values.begin() + start, values.end()});
        EXPECT_TRUE(std::equal(part.begin(), part.end(), whole.begin() + start)) << start;
      }
    }
  }
}

}  // namespace
}  // namespace dunnock::cpu
