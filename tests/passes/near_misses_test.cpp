#include <numbers>

#include "dunnock/inspect.hpp"
#include "passes/pieces.hpp"

namespace dunnock::testing {
namespace {

/// A line for each near miss of a network whose input is float32[3, 5, 8].
std::string near_misses(const std::function<Value(const Term&)>& build,
                        const Options& options = {}) {
  Sample sample(1);
  sample.output(build(floats(sample, {3, 5, 8})));
  const Inspection inspection = inspect(sample.builder.build(), options);
  std::string lines;
  for (const NearMiss& miss : inspection.near_misses) {
    lines += miss.pattern + " at " + inspection.nodes.at(miss.node).op + ": " + miss.reason + "\n";
  }
  return lines;
}

Term silu_of(const Term& x) { return x * x.apply(UnaryKind::Sigmoid); }

Term mean_square_of(const Term& x, int64_t axis) {
  return x.apply(UnaryKind::Square).reduce(ReduceKind::Mean, {axis});
}

TEST(NearMisses, NoneForWhatIsFusedOrIsSomethingElse) {
  EXPECT_EQ(near_misses(silu_of), "");
  EXPECT_EQ(near_misses([](const Term& x) { return (x + 1).apply(UnaryKind::Clamp, 0, 6); }), "");
  EXPECT_EQ(near_misses([](const Term& x) { return x * x.apply(UnaryKind::Tanh); }), "");
  EXPECT_EQ(near_misses([](const Term& x) {
              return x * x.reduce(ReduceKind::Mean, {1}).apply(UnaryKind::Sigmoid);
            }),
            "");
}

TEST(NearMisses, AConstantIsAnother) {
  EXPECT_EQ(near_misses([](const Term& x) { return x * (x * 1.702F).apply(UnaryKind::Sigmoid); }),
            "Silu at Multiply: its gate takes 1.702 x, and not 1 x\n");
  EXPECT_EQ(near_misses([](const Term& x) { return x * ((x / 2).apply(UnaryKind::Erf) + 1); }),
            "Gelu at Multiply: its gate takes 0.5 x, and not 0.7071068 x\n");
  EXPECT_EQ(
      near_misses([](const Term& x) { return x * ((x / 1.4142135F).apply(UnaryKind::Erf) + 2); }),
      "Gelu at Multiply: its Erf is offset by 2, and not by 1\n");
  EXPECT_EQ(near_misses([](const Term& x) { return x * (x + 2).apply(UnaryKind::Clamp, 0, 6); }),
            "HardSwish at Multiply: its gate takes 2 + 1 x, and not 3 + 1 x\n");
  EXPECT_EQ(
      near_misses([](const Term& x) { return x * x.apply(UnaryKind::HardSigmoid, 0.2F, 0.5F); }),
      "HardSwish at Multiply: its HardSigmoid has the parameters 0.2 and 0.5, and not "
      "0.1666667 and 0.5\n");
}

TEST(NearMisses, AnIntermediateIsShared) {
  EXPECT_EQ(near_misses([](const Term& x) {
              const Term gate = x.apply(UnaryKind::Sigmoid);
              return x * gate + gate;
            }),
            "Silu at Multiply: the result of its Sigmoid is also used elsewhere\n");
}

TEST(NearMisses, ThePassesLeaveItAlone) {
  EXPECT_EQ(near_misses([](const Term& x) { return silu_of(x).apply(UnaryKind::Floor); }),
            "Silu at Multiply: it feeds a jump, such as Floor or a comparison, and so has to be "
            "rounded as the model says\n");
  Options options;
  options.optimize = false;
  EXPECT_EQ(near_misses(silu_of, options),
            "Silu at Multiply: the passes are off, or brought its nodes together too late\n");
}

TEST(NearMisses, Normalizations) {
  EXPECT_EQ(
      near_misses([](const Term& x) { return x * mean_square_of(x, 1).apply(UnaryKind::Rsqrt); }),
      "RMS normalisation at Multiply: it isn't over the last axes\n");
  EXPECT_EQ(near_misses([](const Term& x) {
              return x * (mean_square_of(x, 2).apply(UnaryKind::Rsqrt) * floats(x.sample, {8}));
            }),
            "RMS normalisation at Multiply: its scale isn't a constant\n");
  EXPECT_EQ(near_misses([](const Term& x) {
              const Term deviation = x - x.reduce(ReduceKind::Mean, {2});
              return deviation /
                     (mean_square_of(deviation, 2) * 1.25F + 0.1F).apply(UnaryKind::Sqrt);
            }),
            "LayerNormalization at Divide: its ReduceMean is scaled by 1.25\n");
  EXPECT_EQ(near_misses([](const Term& x) {
              const Term powers = x.apply(UnaryKind::Exp);
              return powers / powers.reduce(ReduceKind::Sum, {0, 2});
            }),
            "Softmax at Divide: it is over more than one axis\n");
}

TEST(NearMisses, AnArctangentIsWrongOnAnAxis) {
  // Where x is 0, this adds a quarter turn to an angle that is right already.
  const auto corrected = [](const Term& y) {
    const Term x = floats(y.sample, {8});
    const Term half_turns = (x.apply(UnaryKind::Sign) * -1 + 1) * y.apply(UnaryKind::Sign);
    return (y / x).apply(UnaryKind::Atan) + half_turns * (std::numbers::pi_v<float> / 2);
  };
  EXPECT_EQ(near_misses(corrected),
            "Atan2 at Add: at y = -3 and x = 0 it gives -3.142, and not -1.571\n");
}

}  // namespace
}  // namespace dunnock::testing
