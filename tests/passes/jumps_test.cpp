// What feeds a jump keeps its rounding, and atan2's spellings are defined at the origin.

#include <cmath>
#include <limits>

#include "passes/pieces.hpp"

namespace dunnock::testing {
namespace {

using enum UnaryKind;
using enum ReduceKind;
using op::CompareKind;

Term input_of(Sample& sample, const Shape& shape, const std::vector<float>& values) {
  return {sample, sample.input_of(Tensor::of(shape, values))};
}

/// step, 2 * step, and so on, as [rows, 1].
Term multiples(Sample& sample, float step, int rows = 200) {
  std::vector<float> values(rows);
  for (int i = 0; i < rows; ++i) values[i] = step * static_cast<float>(i + 1);
  return input_of(sample, {rows, 1}, values);
}

Term compare(CompareKind kind, const Term& x, float other) {
  return {x.sample, x.sample.add(op::Compare{kind}, {x, x.sample.scalar(other)})};
}

Term cast(const Term& x, DataType type) { return {x.sample, x.sample.add(op::Cast{type}, {x})}; }

Term select(const Term& condition, Value if_true, Value if_false) {
  return {condition.sample, condition.sample.add(op::Select{}, {condition, if_true, if_false})};
}

/// The sum of each row, as a product.
Term summed(const Term& x) {
  const int64_t count = x.sample.shape_of(x)[-1];
  const Value ones =
      x.sample.builder.constant(Tensor::of({1, count}, std::vector<float>(count, 1)));
  return {x.sample, x.sample.add(op::FullyConnected{}, {x, ones})};
}

/// The passes must leave these operators, and change no bit.
void expect_exact(const std::string& operators, const std::function<Value(Sample&)>& build) {
  SCOPED_TRACE(operators);
  compare_optimized(2, operators, [&](Sample& sample) {
    sample.tolerance = 0;
    sample.output(build(sample));
  });
}

TEST(Jumps, FactorsMergeOnlyWhereThatIsExact) {
  expect_exact("Multiply Divide", [](Sample& s) { return multiples(s, 441) * 160 / 441; });
  expect_exact("Multiply Divide", [](Sample& s) { return multiples(s, 41) * 8 / 41; });
  expect_exact("Divide Multiply", [](Sample& s) { return multiples(s, 41) / 41 * 8; });
  expect_exact("Multiply Divide", [](Sample& s) { return multiples(s, 0.1F) * 3 / 3; });
  expect_exact("Multiply", [](Sample& s) { return multiples(s, 0.1F) * 160 / 256; });
  expect_exact("Multiply", [](Sample& s) { return multiples(s, 0.1F) / 4 * 0.7F; });
}

TEST(Jumps, OfEachKindKeepAScaleOutOfTheWeights) {
  const std::function<Value(const Term&)> jumps[] = {
      [](const Term& x) { return x.apply(Floor); },
      [](const Term& x) { return (x * -1).apply(Ceil); },
      [](const Term& x) { return (x + 0.5F).apply(Round); },
      [](const Term& x) { return (x + -1).apply(Sign); },
      [](const Term& x) { return cast(x.reshape({-1}).apply(Abs), DataType::Int32); },
      [](const Term& x) { return cast(x + -1, DataType::Bool); },
      [](const Term& x) { return compare(CompareKind::GreaterEqual, x, 1); },
      [](const Term& x) { return x.with(BinaryKind::Remainder, x.sample.scalar(1)); },
      [](const Term& x) { return x.with(BinaryKind::FloorDivide, x.sample.scalar(1)); },
      [](const Term& x) { return x.reduce(Min, {0}).apply(Floor); },
  };
  for (const auto& jump : jumps) {
    expect_exact("", [&](Sample& sample) { return jump(summed(multiples(sample, 41)) / 41); });
  }
}

TEST(Jumps, KeepPatternsAsTheyAreWritten) {
  expect_exact("Add Clamp Multiply Divide Floor", [](Sample& sample) {
    const Term x = multiples(sample, 0.1F);
    return (x * (x + 3).apply(Clamp, 0, 6) / 6).apply(Floor);
  });
  expect_exact("ReduceSum Multiply Floor", [](Sample& sample) {
    return (multiples(sample, 1, 41 * 5).reshape({5, 41}).reduce(Sum, {1}) * (1.0F / 41))
        .apply(Floor);
  });
  expect_exact("Square ReduceMean Sqrt Divide Floor", [](Sample& sample) {
    const Term x = input_of(sample, {1, 2}, {41, 41});
    return (x / (x * x).reduce(Mean, {1}).apply(Sqrt)).apply(Floor);
  });
  expect_exact("Power Floor", [](Sample& sample) {
    return multiples(sample, 37.7F).with(BinaryKind::Power, sample.scalar(3)).apply(Floor);
  });
  expect_exact("Add Atan2", [](Sample& sample) {
    return (input_of(sample, {1}, {-0.0F}) + 0.0F).with(BinaryKind::Atan2, sample.scalar(-1));
  });
}

TEST(Jumps, KeepEachRoundingOfHalfPrecision) {
  expect_exact("", [](Sample& sample) {
    const Term tenths = cast(multiples(sample, 0.1F), DataType::Float16);
    return (tenths * cast({sample, sample.scalar(10)}, DataType::Float16)).apply(Floor);
  });
}

TEST(Jumps, AreSeenThroughBodies) {
  const auto branch = [](Sample& sample, const std::function<Value()>& body) -> Term {
    const auto both = [&] { return std::vector{body()}; };
    const Value condition = sample.input_of(Tensor(DataType::Bool, {}));
    return {sample, sample.builder.add_if(condition, both, both)[0]};
  };
  expect_exact("FullyConnected Divide If Floor Floor", [&](Sample& sample) {
    const Term x = summed(multiples(sample, 41)) / 41;
    return branch(sample, [&] { return x.apply(Floor); });
  });
  expect_exact("If FullyConnected Divide FullyConnected Divide Floor", [&](Sample& sample) {
    const Term x = multiples(sample, 41);
    return branch(sample, [&] { return summed(x) / 41; }).apply(Floor);
  });
  expect_exact("Loop Floor Multiply FullyConnected Divide", [&](Sample& sample) {
    const Value trips = sample.builder.constant(Tensor::of<int64_t>({}, {2}));
    return sample.builder.add_loop({.most_trips = trips, .carried = {multiples(sample, 1)}},
                                   [&](const Trip& trip) -> TripResult {
                                     const Term x{sample, trip.carried[0]};
                                     return {.carried = {summed(x.apply(Floor) * 41) / 41}};
                                   })[0];
  });
}

TEST(Jumps, LeaveEarlierLayersFused) {
  expect_passes("FullyConnected Silu FullyConnected Divide Floor", [](Sample& sample) {
    const Term x = summed(floats(sample, {3, 4})) / 3;
    return (summed(x * x.apply(Sigmoid)) / 3).apply(Floor);
  });
  expect_passes("FullyConnected Equal", [](Sample& sample) {
    return compare(CompareKind::Equal, summed(floats(sample, {3, 4})) / 3,
                   std::numeric_limits<float>::infinity());
  });
}

using Correction = std::function<Value(const Term& angle, const Term& y, const Term& x)>;

Tensor angles(const Correction& correct) {
  constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
  Sample sample(1);
  const Term y = input_of(sample, {6}, {0, 0, 1, 1, -1, 0});
  const Term x = input_of(sample, {6}, {0, -1, 0, -1, 1, kNan});
  sample.output(correct((y / x).apply(Atan), y, x));
  return run(sample.builder.build(), sample.runs()[0])[0];
}

TEST(Arctangents, WithQuadrantsAreAtan2OnTheAxesToo) {
  constexpr float kPi = 3.1415927F;
  const Correction by_selection = [](const Term& angle, const Term& y, const Term& x) {
    return select(compare(CompareKind::Less, x, 0),
                  select(compare(CompareKind::Greater, y, 0), angle + kPi, angle + -kPi), angle);
  };
  const Correction by_arithmetic = [](const Term& angle, const Term& y, const Term& x) {
    const Term turn =
        cast(compare(CompareKind::Greater, y, 0), DataType::Float32) * (2 * kPi) + -kPi;
    return angle + cast(compare(CompareKind::Less, x, 0), DataType::Float32) * turn;
  };
  for (const Correction& correct : {by_selection, by_arithmetic}) {
    EXPECT_TRUE(close(angles(correct),
                      Tensor::of<float>({6}, {0, kPi, kPi / 2, 3 * kPi / 4, -kPi / 4, NAN})));
  }
}

TEST(Arctangents, WithOtherCorrectionsAreLeftAlone) {
  const Tensor whole_turn = angles([](const Term& angle, const Term&, const Term& x) {
    return select(compare(CompareKind::Less, x, 0), angle + 3.1415927F, angle);
  });
  EXPECT_TRUE(std::isnan(whole_turn.values<float>()[0]));
  const Tensor found = angles([](const Term& angle, const Term& y, const Term& x) {
    const Term turned =
        select(compare(CompareKind::Greater, y, 0), angle + 3.1415927F, angle + -3.1415927F);
    return select(compare(CompareKind::Less, x, -0.01F), turned, angle);
  });
  EXPECT_TRUE(std::isnan(found.values<float>()[0]));
}

}  // namespace
}  // namespace dunnock::testing
