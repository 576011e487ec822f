// Runs that choose their outputs.

#include <random>

#include "runtime/allocations.hpp"
#include "runtime/models.hpp"
#include "support/tensors.hpp"

namespace dunnock::testing {
namespace {

using LayerNames = std::vector<std::string>;

Value add_dense(Builder& builder, Value x, const std::string& name) {
  return builder.add(op::FullyConnected{}, {x, builder.constant(wave({8, 8}))}, {name});
}

/// Two heads on one trunk, and an output that only the second input's size allows.
Network two_heads() {
  Builder builder;
  const Value trunk =
      add_dense(builder, builder.input("x", {DataType::Float32, {kDynamic, 8}}), "trunk");
  const Value other = builder.input("other", {DataType::Float32, {kDynamic}});
  builder.output("left", add_dense(builder, trunk, "left"));
  builder.output("right", builder.add(op::Softmax{}, {trunk}, {"right"}));
  builder.output("pairs", builder.add(op::Reshape{}, {other, builder.integers({-1, 2})}));
  return builder.build();
}

/// The workloads that `run` makes the session run.
LayerNames layers_of(Session& session, const std::function<void()>& run) {
  LayerNames names;
  session.observe([&](const WorkloadEvent& event) { names.emplace_back(event.name); });
  run();
  session.observe({});
  return names;
}

TEST(ChosenOutputs, ComeInOrderAndSkipTheRest) {
  Session session = Model(two_heads()).session();
  const Tensor x = wave({3, 8});
  const Tensor even = wave({4});
  const Tensors all = session.run({x, even});
  Tensors some;
  const auto choose = [&](const LayerNames& outputs) {
    return layers_of(session, [&] { some = session.run({x, even}, {.outputs = outputs}); });
  };
  EXPECT_EQ(choose({"right"}), (LayerNames{"trunk", "right"}));
  ASSERT_EQ(some.size(), 1);
  EXPECT_TRUE(identical(some["right"], all["right"]));
  EXPECT_EQ(choose({"pairs"}), LayerNames{});
  EXPECT_EQ(choose({"pairs", "left", "pairs"}), (LayerNames{"trunk", "left"}));
  ASSERT_EQ(some.size(), 3);
  EXPECT_TRUE(identical(some[0], all["pairs"]) && identical(some[2], all["pairs"]));
  EXPECT_TRUE(identical(some[1], all["left"]));
  EXPECT_TRUE(identical(session.run_async({x, even}, {.outputs = {"left"}}).get()[0], all[0]));
}

TEST(ChosenOutputs, DoNotFailForWhatIsSkipped) {
  Session session = Model(two_heads()).session();
  const Tensor x = wave({3, 8});
  const Tensor odd = wave({3});
  EXPECT_NE(error_of([&] { session.run({x, odd}); }), "no error");
  EXPECT_EQ(session.run({x, odd}, {.outputs = {"left"}})[0].shape(), (Shape{3, 8}));
  EXPECT_EQ(error_of([&] {
              session.run({x, odd}, {.outputs = {"trunk"}});
            }),
            "the model has no output \"trunk\"; it has \"left\", \"right\", \"pairs\"");
  EXPECT_NE(error_of([&] {
              session.run_into({x, odd}, {}, {.outputs = {"left"}});
            }).find("leave RunOptions::outputs empty"),
            std::string::npos);
}

TEST(ChosenOutputs, AreTheBuffersOfARunIntoWhichStillAllocatesNothing) {
  Session session = Model(two_heads()).session();
  const Tensor x = wave({3, 8});
  const Tensor even = wave({4});
  const Tensor buffer = wave({3, 8});
  const auto fill = [&](const char* name) { session.run_into({x, even}, {{name, buffer}}); };
  EXPECT_EQ(layers_of(session, [&] { fill("right"); }), (LayerNames{"trunk", "right"}));
  fill("left");
  const std::int64_t before = allocation_count();
  fill("right");
  fill("left");
  EXPECT_EQ(allocation_count(), before);
  EXPECT_TRUE(identical(buffer, session.run({x, even})["left"]));
}

TEST(ChosenOutputs, KeepVariablesAndTiesGoing) {
  Builder builder;
  const Value x = builder.input("x", {DataType::Float32, {1}});
  const Value state = builder.input("state", {DataType::Float32, {1}});
  const int total = builder.variable("total", Tensor::of<float>({1}, {10}));
  const Value before = builder.read(total);
  builder.write(total, builder.add(op::Binary{}, {before, x}));
  builder.output("before", before);
  builder.output("next", builder.add(op::Binary{}, {state, x}));
  builder.output("negated", builder.add(op::Unary{op::UnaryKind::Negate}, {x}));
  Session session = Model(builder.build()).session();
  const Tensor one = Tensor::of<float>({1}, {1});
  const RunOptions negated{.outputs = {"negated"}};
  session.run({one, one}, negated);
  session.tie("next", "state");
  session.run({one}, negated);
  EXPECT_EQ(floats(session.run({one}, negated)[0]), std::vector<float>{-1});
  const Tensors all = session.run({one});
  EXPECT_EQ(floats(all["before"]), std::vector<float>{13});
  EXPECT_EQ(floats(all["next"]), std::vector<float>{3});
}

TEST(ChosenOutputs, ReachIntoBranches) {
  Builder builder;
  const Value x = builder.input("x", {DataType::Float32, {2, 8}});
  const Value flag = builder.input("flag", {DataType::Bool, {}});
  const Value outer = add_dense(builder, x, "outer");
  const auto branch = [&] {
    return std::vector{builder.add(op::Softmax{}, {x}, {"first"}),
                       add_dense(builder, outer, "second")};
  };
  const std::vector<Value> results = builder.add_if(flag, branch, branch);
  builder.output("first", results[0]);
  builder.output("second", results[1]);
  Session session = Model(builder.build()).session();
  const Tensor rows = wave({2, 8});
  const Tensor no(DataType::Bool, {});
  const auto choose = [&](const char* name) {
    return layers_of(session, [&] { session.run({rows, no}, {.outputs = {name}}); });
  };
  EXPECT_EQ(choose("first"), LayerNames{"first"});
  EXPECT_EQ(choose("second"), (LayerNames{"outer", "second"}));
}

/// Layers, fusions, shape arithmetic and loops, each on any earlier values.
Network tangle(std::mt19937& random, int outputs) {
  Builder builder;
  std::vector<Value> values{builder.input("x", {DataType::Float32, {kDynamic, 8}})};
  const auto any = [&] { return values[random() % values.size()]; };
  const auto add = [&](Value x, Value y) -> Value {
    switch (random() % 6) {
      case 0: return add_dense(builder, x, "");
      case 1: return builder.add(op::Binary{}, {x, y});
      case 2: return builder.add(op::Unary{op::UnaryKind::Tanh}, {x});
      case 3: return builder.add(op::Reshape{}, {x, builder.add(op::ShapeOf{}, {y})});
      case 4: {
        const auto body = [&](const Trip& trip) {
          return TripResult{{builder.add(op::Binary{}, {trip.carried[0], y})}};
        };
        const Value trips = builder.constant(Tensor::of<int64_t>({}, {2}));
        return builder.add_loop({.most_trips = trips, .carried = {x}}, body)[0];
      }
      default: return builder.add(op::Softmax{}, {x});
    }
  };
  while (values.size() < 16) {
    const Value x = any();
    values.push_back(add(x, any()));
  }
  for (int output = 0; output < outputs; ++output) builder.output(std::to_string(output), any());
  return builder.build();
}

TEST(ChosenOutputs, HaveTheBitsOfAWholeRun) {
  constexpr int kOutputs = 5;
  std::mt19937 random;
  for (int graph = 0; graph < 20; ++graph) {
    const Model model(tangle(random, kOutputs), {.threads = 1});
    Session session = model.session();
    for (int choice = 1; choice < 1 << kOutputs; ++choice) {
      const Tensor x = wave({1 + choice % 3, 8});
      RunOptions options;
      for (int output = 0; output < kOutputs; ++output) {
        if ((choice >> output & 1) != 0) options.outputs.push_back(std::to_string(output));
      }
      const Tensors some = session.run({x}, options);
      const Tensors all = session.run({x});
      for (const std::string& name : options.outputs) {
        ASSERT_TRUE(identical(some[name], all[name])) << graph << ", " << choice;
      }
    }
  }
}

}  // namespace
}  // namespace dunnock::testing
