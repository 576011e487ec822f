// A plan that has been revised must do just what a new one would.

#include "runtime/allocations.hpp"
#include "runtime/models.hpp"
#include "support/tensors.hpp"

namespace dunnock::testing {
namespace {

/// Its shape arithmetic reaches a range, a view's offset, a reshape and an empty tensor.
Network sized_by_its_input() {
  Builder builder;
  const auto list = [&](std::int64_t value) { return builder.integers({value}); };
  const auto scalar = [&](std::int64_t value) {
    return builder.constant(Tensor::of<std::int64_t>({}, {value}));
  };
  const Value x = builder.input("x", {DataType::Float32, {kDynamic, 8}});
  const Value rows = builder.add(op::Gather{}, {builder.add(op::ShapeOf{}, {x}), scalar(0)});
  const Value places = builder.add(op::Cast{DataType::Float32},
                                   {builder.add(op::Range{}, {scalar(0), rows, scalar(1)})});
  const Value y = builder.add(
      op::Binary{}, {builder.add(op::FullyConnected{}, {x, builder.constant(wave({8, 8}))}),
                     builder.add(op::Unsqueeze{}, {places, list(1)})});
  const Value last = builder.add(op::Slice{}, {y, list(-1), list(1 << 30)});
  const Value rest = builder.add(op::Slice{}, {y, list(3), list(1 << 30)});
  builder.output("last", builder.add(op::Unary{op::UnaryKind::Tanh}, {last}));
  builder.output("rest", builder.add(op::Softmax{-1}, {rest}));
  builder.output("view", builder.add(op::Slice{}, {y, list(0), list(2)}));
  builder.output("column", builder.add(op::Transpose{}, {y}));
  return builder.build();
}

TEST(Revision, GivesWhatANewPlanDoesAsShapesGrowShrinkAndJump) {
  const Model model(sized_by_its_input(), {.threads = 2});
  Session session = model.session();
  std::vector<std::int64_t> lengths;
  for (std::int64_t length = 0; length < 150; ++length) lengths.push_back(length);
  for (std::int64_t step = 0; step < 60; ++step)
    lengths.push_back(step * step * 37 % (step % 2 == 0 ? 5 : 3000));
  for (const std::int64_t length : lengths) {
    const Tensor x = wave({length, 8});
    const Tensors found = session.run({x});
    for (const NamedTensor& expected : model.session().run({x})) {
      ASSERT_TRUE(identical(found[expected.name], expected.tensor)) << expected.name << length;
    }
  }
}

TEST(Revision, LeavesAPlanForEachOfAFewShapes) {
  Session session = Model(convolutions(), {.threads = 1}).session();
  for (std::int64_t width = 1; width < 20; ++width) session.run({wave({1, 2, width, 16})});
  std::vector<std::pair<Tensor, Tensor>> cases;
  for (const std::int64_t width : {20, 21, 22, 23}) {
    cases.emplace_back(wave({1, 2, width, 16}), wave({1, 2, width, 8}));
    session.run_into({cases.back().first}, {cases.back().second});
  }
  const std::int64_t before = allocation_count();
  for (const auto& [image, features] : cases) session.run_into({image}, {features});
  EXPECT_EQ(allocation_count(), before);
}

TEST(Revision, MeetsTheLimitsWhereANewPlanDoes) {
  for (const Limits& limits : {Limits{.tensor_bytes = 2000}, Limits{.operations = 12'000}}) {
    const Model model(sized_by_its_input(), {.threads = 1, .limits = limits});
    Session session = model.session();
    int refusals = 0;
    for (std::int64_t step = 0; step < 120; ++step) {
      const Tensor x = wave({step % 3 == 2 ? step / 3 : step, 8});
      const std::string expected = error_of([&] { model.session().run({x}); });
      ASSERT_EQ(error_of([&] { session.run({x}); }), expected) << step;
      refusals += expected != "no error" ? 1 : 0;
    }
    EXPECT_GT(refusals, 10);
    EXPECT_LT(refusals, 60);
  }
}

TEST(Revision, IsSafeWhereverItRunsOutOfMemory) {
  const Model model(sized_by_its_input(), {.threads = 1});
  const Tensor x = wave({40, 8});
  const Tensor expected = model.session().run({x})["rest"];
  for (std::int64_t allowed = 0;; allowed += 3) {
    Session session = model.session();
    for (std::int64_t length = 1; length <= 8; ++length) session.run({wave({length, 8})});
    fail_allocation(allowed);
    error_of([&] { session.run({x}); });
    if (!fail_allocation(-1)) break;
    ASSERT_TRUE(identical(session.run({x})["rest"], expected)) << allowed;
  }
}

}  // namespace
}  // namespace dunnock::testing
