#include "dunnock/builder.hpp"

#include "support/tensors.hpp"

namespace dunnock::testing {
namespace {

using enum DataType;

Tensor flag(bool value) { return quantize(Tensor::of<float>({}, {value ? 1.0F : 0.0F}), Bool); }
Tensor number(float value) { return Tensor::of<float>({}, {value}); }

#define EXPECT_ERROR(statement, words) \
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, words, error_of([&] { std::ignore = statement; }))

/// The example in docs/builder.md.
TEST(Builder, BuildsADenseLayer) {
  Builder builder;
  const Value x = builder.input("x", {DataType::Float32, {kDynamic, 2}});
  const Value weights = builder.constant(Tensor::of<float>({2, 2}, {1, 2, -3, 1}));
  const Value sums = builder.add(op::FullyConnected{}, {x, weights}, {.name = "dense"});
  builder.output("y", builder.add(op::Unary{op::UnaryKind::Clamp, 0, 6}, {sums}));

  Session session = Model(builder.build()).session();
  const Tensors outputs = session.run({{"x", Tensor::of<float>({1, 2}, {1, 2})}});
  EXPECT_TRUE(identical(outputs["y"], Tensor::of<float>({1, 2}, {5, 0})));
}

TEST(Builder, KeepsVariablesBetweenRuns) {
  Builder builder;
  const int total = builder.variable("total", number(10));
  const Value sum = builder.add(op::Binary{}, {builder.read(total), builder.input("x", {})});
  builder.write(total, sum);
  builder.output("sum", sum);
  Session session = Model(builder.build()).session();
  EXPECT_TRUE(identical(run(session, {number(1)})[0], number(11)));
  EXPECT_TRUE(identical(run(session, {number(2)})[0], number(13)));
}

TEST(Builder, SaysWhatIsWrong) {
  Builder builder;
  EXPECT_ERROR(builder.build(), "at least one output");
  const Value x = builder.input("x", {Float32, {2}});
  const Value y = builder.input("y", {Float32, {3}});
  EXPECT_ERROR(builder.input("x", {}), "already an input named \"x\"");
  EXPECT_ERROR(builder.add(op::Binary{}, {x, y}, {.name = "sum"}), "Add \"sum\"");
  EXPECT_ERROR(builder.add(op::Unary{}, {Value{99}}), "value 99 isn't in this graph");
  EXPECT_ERROR(builder.add(op::If{}, {x}), "add_if");
  EXPECT_ERROR(builder.add(op::Custom{"Mystery"}, {x}), "result's type and shape");
  EXPECT_ERROR(builder.read(0), "no variable 0");
  const int variable = builder.variable("v", number(0));
  EXPECT_ERROR((builder.write(variable, x), 0), "holds float32[]");

  Value inner = Value::None;
  const auto branch = [&] { return std::vector{inner = builder.add(op::Unary{}, {x})}; };
  builder.add_if(builder.input("condition", {Bool}), branch, branch);
  builder.output("leak", inner);
  EXPECT_ERROR(builder.build(), "outside the branch");
}

class Switch : public ::testing::Test {
 protected:
  Value plus(Value value, float amount) {
    return builder.add(op::Binary{}, {value, builder.constant(number(amount))},
                       {.name = "plus " + std::to_string(static_cast<int>(amount))});
  }

  /// The outputs for x = 0, and the names of the layers that ran.
  std::string outcome(bool first, bool second) {
    Session session = Model(builder.build(), {.backends = {"ref"}}).session();
    std::string story;
    session.observe([&](const WorkloadEvent& event) {
      if (event.name.starts_with("plus")) story += std::string(event.name) + ", ";
    });
    for (const NamedTensor& output : run(session, {number(0), flag(first), flag(second)})) {
      story += "=" + std::to_string(static_cast<int>(output.tensor.values<float>()[0]));
    }
    return story;
  }

  Builder builder;
  Value x = builder.input("x", {});
  Value p = builder.input("p", {Bool});
  Value q = builder.input("q", {Bool});
};

TEST_F(Switch, RunsOnlyTheTakenBranch) {
  const Branches branches = builder.add_switch(plus(x, 1), p);
  builder.output("y", builder.add_merge(plus(branches.if_false, 10), plus(branches.if_true, 20)));
  EXPECT_EQ(outcome(false, false), "plus 1, plus 10, =11");
  EXPECT_EQ(outcome(true, false), "plus 1, plus 20, =21");
}

TEST_F(Switch, Nests) {
  const Branches outer = builder.add_switch(x, p);
  const Branches inner = builder.add_switch(plus(outer.if_true, 1), q);
  const Value merged = builder.add_merge(plus(inner.if_true, 10), inner.if_false);
  builder.output("y", builder.add_merge(merged, plus(outer.if_false, 100)));
  EXPECT_EQ(outcome(true, true), "plus 1, plus 10, =11");
  EXPECT_EQ(outcome(true, false), "plus 1, =1");
  EXPECT_EQ(outcome(false, true), "plus 100, =100");
}

TEST_F(Switch, SharesAPredicateAndTheNodesOfABranch) {
  const Branches first = builder.add_switch(x, p);
  const Value shared = plus(first.if_true, 1);
  builder.output("y", builder.add_merge(shared, first.if_false));
  const Branches second = builder.add_switch(plus(x, 5), p);
  const Value both = builder.add(op::Binary{}, {shared, second.if_true});
  builder.output("z", builder.add_merge(second.if_false, both));
  EXPECT_EQ(outcome(true, false), "plus 5, plus 1, =1=6");
  EXPECT_EQ(outcome(false, false), "plus 5, =0=5");
}

TEST_F(Switch, MayFollowAMergeOfItsOwnPredicate) {
  const Branches first = builder.add_switch(x, p);
  const Branches second =
      builder.add_switch(builder.add_merge(plus(first.if_true, 1), first.if_false), p);
  builder.output("y", builder.add_merge(second.if_true, plus(second.if_false, 10)));
  EXPECT_EQ(outcome(true, false), "plus 1, =1");
  EXPECT_EQ(outcome(false, false), "plus 10, =10");
}

TEST_F(Switch, WorksWithinABody) {
  const auto inner = [&] {
    const Branches branches = builder.add_switch(x, q);
    return std::vector{builder.add_merge(plus(branches.if_true, 1), branches.if_false)};
  };
  builder.output("y", builder.add_if(p, inner, [&] { return std::vector{plus(x, 7)}; })[0]);
  EXPECT_EQ(outcome(true, true), "plus 1, =1");
  EXPECT_EQ(outcome(false, true), "plus 7, =7");
}

TEST_F(Switch, ChecksItsOperands) {
  EXPECT_ERROR(builder.add_switch(x, x), "one bool");
  EXPECT_ERROR(builder.add_merge(x, p), "one type, shape and quantisation");
  EXPECT_ERROR(builder.add_merge(x, builder.input("wide", {Float32, {2}})), "float32[2]");
}

TEST_F(Switch, NeedsAMergeBeforeAnOutput) {
  builder.output("y", builder.add_switch(x, p).if_true);
  EXPECT_ERROR(builder.build(), "needs a Merge");
}

TEST_F(Switch, NeedsOppositeBranchesToMerge) {
  builder.output(
      "y", builder.add_merge(builder.add_switch(x, p).if_true, builder.add_switch(x, q).if_false));
  EXPECT_ERROR(builder.build(), "opposite branches");
}

TEST_F(Switch, RefusesANodeThatReadsBothBranches) {
  const Branches branches = builder.add_switch(x, p);
  builder.output("y", builder.add(op::Binary{}, {branches.if_true, branches.if_false}));
  EXPECT_ERROR(builder.build(), "would never run");
}

TEST_F(Switch, RefusesAWriteWithinABranch) {
  builder.write(builder.variable("v", number(0)), builder.add_switch(x, p).if_true);
  builder.output("y", x);
  EXPECT_ERROR(builder.build(), "touches a variable");
}

}  // namespace
}  // namespace dunnock::testing
