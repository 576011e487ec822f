// Custom operators and in-process back ends. Files and shared libraries are in test_extending.py.

#include <algorithm>

#include "core/internals.hpp"
#include "dunnock/builder.hpp"
#include "dunnock/custom.hpp"
#include "dunnock/plugin.hpp"
#include "formats/tflite/mapper.hpp"
#include "support/tensors.hpp"

namespace dunnock::testing {
namespace {

using enum DataType;
using Infos = std::vector<TensorInfo>;
using Workloads = std::vector<plugin::Workload>;

#define EXPECT_SAYS(message, words) EXPECT_PRED_FORMAT2(::testing::IsSubstring, words, message)

const TensorInfo kList{Float32, {kDynamic}};

Tensor list(const std::vector<float>& values) { return Tensor::of({std::ssize(values)}, values); }

/// Gives each element `times` over, and how many there were.
struct Repeat : CustomOperator {
  Repeat() : CustomOperator("Repeat", "test") {}

  [[nodiscard]] Infos infer(const CustomNode& node) const override {
    const int64_t size = node.inputs[0].shape[0];
    const int64_t total = size == kDynamic ? size : size * node.attribute<int64_t>("times", 1);
    Infos outputs{{Float32, {total}}, {Int64, {}}};
    if (spoil) spoil(outputs);
    return outputs;
  }

  void run(const CustomNode& node, std::span<const TensorView> inputs,
           std::span<const MutableTensorView> outputs) const override {
    const std::span<const float> x = inputs[0].values<float>();
    if (!x.empty() && x[0] < 0) throw std::domain_error("it is negative");
    const std::span<float> y = outputs[0].mutable_values<float>();
    for (size_t i = 0; i < y.size(); ++i) y[i] = x[i / node.attribute<int64_t>("times", 1)];
    outputs[1].mutable_values<int64_t>()[0] = std::ssize(x);
  }

  std::function<void(Infos&)> spoil{};
};

class Custom : public ::testing::Test {
 protected:
  std::vector<Value> twice(Value x) {
    return builder.add_all(
        op::Custom{.name = "Repeat", .domain = "test", .attributes = {{"times", int64_t{2}}}}, {x},
        {.name = "twice", .results = {kList, {Int64, {}}}});
  }

  Network negated() {
    const std::vector<Value> results = twice(builder.input("x", kList));
    builder.output("y", builder.add(op::Unary{op::UnaryKind::Negate}, {results[0]}));
    builder.output("count", results[1]);
    return builder.build();
  }

  Builder builder;
  std::shared_ptr<Repeat> repeat = std::make_shared<Repeat>();
  Options options{.custom_operators = {repeat}};
};

TEST_F(Custom, RunsWithChangingShapesAndIsObserved) {
  const Model model(negated(), options);
  EXPECT_EQ(model.nodes()[0].backend, "custom");
  Session session = model.session();
  EXPECT_TRUE(identical(run(session, {list({1, 2})})[0], list({-1, -1, -2, -2})));
  EXPECT_TRUE(identical(run(session, {list({})})[1], Tensor::of<int64_t>({}, {0})));

  std::vector<std::string> seen;
  session.observe([&](const WorkloadEvent& event) {
    if (event.backend != "custom") return;
    seen = {std::string(event.name), std::string(event.kernel)};
    EXPECT_TRUE(identical(event.outputs[0].tensor, list({7, 7})));
  });
  const Tensor y(Float32, {2});
  const Tensor count(Int64, {});
  session.run_into({list({7})}, {y, count});
  EXPECT_TRUE(identical(y, list({-7, -7})));
  EXPECT_EQ(count.values<int64_t>()[0], 1);
  EXPECT_EQ(seen, (std::vector<std::string>{"twice", "test.Repeat"}));
}

TEST_F(Custom, RunsInALoopAndOnConstants) {
  const LoopInputs inputs{.most_trips = builder.constant(Tensor::of<int64_t>({}, {2})),
                          .carried = {twice(builder.constant(list({3})))[0]}};
  const auto body = [&](const Trip& trip) { return TripResult{{twice(trip.carried[0])[0]}}; };
  builder.output("y", builder.add_loop(inputs, body)[0]);
  EXPECT_TRUE(identical(run(builder.build(), {}, options)[0], list(std::vector<float>(8, 3))));
}

TEST_F(Custom, IsRegisteredAgainAfterARoundTrip) {
  const std::vector<std::byte> bytes = negated().to_bytes();
  EXPECT_TRUE(identical(run(Network::load(bytes), {list({4})}, options)[0], list({-4, -4})));
  EXPECT_SAYS(error_of([&] { Model::load(bytes); }), "test.Repeat \"twice\": this ONNX operator");
  EXPECT_SAYS(error_of([&] { Model::load(bytes); }), "Options::custom_operators");
}

/// Adds the first byte of its options.
struct Offset : CustomOperator {
  Offset() : CustomOperator("Offset") {}

  [[nodiscard]] Infos infer(const CustomNode& node) const override {
    return {{Int8, node.inputs[0].shape}};
  }
  void run(const CustomNode& node, std::span<const TensorView> inputs,
           std::span<const MutableTensorView> outputs) const override {
    EXPECT_TRUE(inputs[1].bytes().empty());
    std::ranges::transform(inputs[0].values<int8_t>(), outputs[0].mutable_values<int8_t>().begin(),
                           [&](int8_t x) { return x + static_cast<int8_t>(node.op.options[0]); });
  }
};

TEST_F(Custom, TakesTfliteOptionsAndQuantisationWheneverItIsRegistered) {
  const std::array bytes{std::byte{3}};
  const tflite::ModelView file{
      {{{{"x", {Int8, {2}, {{1}, {0}}}}, {"sum", {Int8, {2}, {{0.5}, {0}}}}, {"y", {Float32, {2}}}},
        {{"Offset", true, 1, {0, tflite::kAbsent}, {1}, {}, {}, bytes},
         {"DEQUANTIZE", false, 1, {1}, {2}}},
        {0},
        {2}}}};
  options.custom_operators = {std::make_shared<Offset>()};
  for (const Options& at_import : {options, Options{}}) {
    const auto network = Internals::wrap<Network>(
        std::make_shared<const ir::Module>(tflite::map_model(file, {}, at_import)));
    EXPECT_TRUE(
        identical(run(network, {Tensor::of<int8_t>({2}, {1, 2})}, options)[0], list({2, 2.5})));
    EXPECT_SAYS(error_of([&] { run(network, {}); }), "this custom operator isn't implemented");
  }
}

TEST_F(Custom, WhatItInfersIsChecked) {
  const Network network = negated();
  const auto error_with = [&](std::function<void(Infos&)> spoil) {
    repeat->spoil = std::move(spoil);
    return error_of([&] { run(network, {list({1})}, options); });
  };
  EXPECT_SAYS(error_with([](Infos& all) { all.pop_back(); }),
              "gives 1 outputs, but the node has 2");
  EXPECT_SAYS(error_with([](Infos& all) { all[1].type = Int32; }), "the model has int64[]");
  EXPECT_SAYS(error_with([](Infos& all) { all[1].shape = {1}; }), "was made with int64[]");
  EXPECT_SAYS(error_with([](Infos& all) { all[0].shape[0] = -7; }), "impossible type or shape");
  EXPECT_SAYS(error_with([](Infos& all) { all[0] = kList; }), "a run needs every dimension");
  EXPECT_SAYS(error_with([](Infos& all) { all[0].shape = {int64_t{1} << 40}; }), "over the limit");
  EXPECT_SAYS(error_with([](Infos&) { throw std::invalid_argument("no"); }),
              "\"twice\": the custom operator: no");
}

TEST_F(Custom, AFailedRunNamesTheNodeAndLeavesTheSessionUsable) {
  Session session = Model(negated(), options).session();
  EXPECT_EQ(error_of([&] { run(session, {list({-1})}); }),
            "test.Repeat \"twice\": the custom operator: it is negative");
  EXPECT_TRUE(identical(run(session, {list({1})})[0], list({-1, -1})));
}

TEST_F(Custom, EachIsRegisteredOnce) {
  const Network network = negated();
  options.custom_operators = {repeat, repeat};
  EXPECT_SAYS(error_of([&] { run(network, {}, options); }), "registered twice");
  options.custom_operators = {nullptr};
  EXPECT_SAYS(error_of([&] { run(network, {}, options); }), "is null");
}

/// Takes Square, and computes it by way of its scratch. Tests spoil what it returns.
struct Squares : plugin::Backend {
  [[nodiscard]] std::string name() const override { return called; }

  [[nodiscard]] std::optional<std::string> refusal(const plugin::Node& node) const override {
    const auto* unary = std::get_if<op::Unary>(&node.op);
    if (unary != nullptr && unary->kind == op::UnaryKind::Square) return std::nullopt;
    return "it only squares";
  }

  [[nodiscard]] Workloads prepare(const plugin::Partition& partition) const override {
    Workloads workloads(partition.nodes.size());
    for (int index = 0; index < std::ssize(workloads); ++index) {
      workloads[index] = partition.workload(index, specialize);
    }
    if (spoil) spoil(workloads);
    return workloads;
  }

  static plugin::Kernel specialize(const plugin::Specialization& shapes) {
    const int64_t count = shapes.nodes[0].inputs[0].info.shape.element_count();
    const auto square = [count, times = shapes.nodes.size()](const plugin::Arguments& arguments) {
      const std::span<float> squares =
          MutableTensorView(Float32, {count}, arguments.scratch).mutable_values<float>();
      arguments.threads.run(count, [&](int64_t index, int) {
        float value = arguments.inputs[0].values<float>()[index];
        if (value < 0) throw 42;
        for (size_t time = 0; time < times; ++time) value *= value;
        squares[index] = value;
      });
      std::ranges::copy(squares, arguments.outputs[0].mutable_values<float>().begin());
    };
    return {"square", square, count * 4};
  }

  std::string called = "squares";
  std::function<void(Workloads&)> spoil{};
};

class Plugin : public ::testing::Test {
 protected:
  /// -x^8, in three squares.
  static Network eighth_power() {
    Builder builder;
    Value x = builder.input("x", kList);
    for (const char* name : {"a", "b", "c"}) {
      x = builder.add(op::Unary{op::UnaryKind::Square}, {x}, {name});
    }
    builder.output("y", builder.add(op::Unary{op::UnaryKind::Negate}, {x}));
    return builder.build();
  }

  /// The warning of a load that must then do without the back end.
  std::string warning_with(std::function<void(Workloads&)> spoil) {
    squares->spoil = std::move(spoil);
    warning.clear();
    const Model model(network, options);
    EXPECT_EQ(model.nodes()[0].backend, "cpu");
    EXPECT_SAYS(model.nodes()[0].reason, "squares: unavailable");
    return warning;
  }

  std::string run_error(const Tensor& input) {
    return error_of([&] { run(network, {input}, options); });
  }

  Network network = eighth_power();
  std::shared_ptr<Squares> squares = std::make_shared<Squares>();
  std::string warning;
  Options options{
      .backends = {"squares", "cpu"},
      .context = Context({.threads = 2, .log = [this](LogLevel, auto said) { warning = said; }}),
      .custom_backends = {squares}};
};

TEST_F(Plugin, RunsWhatItAcceptsAndMayFuse) {
  const std::vector<NodeInfo> nodes = Model(network, options).nodes();
  EXPECT_EQ(nodes[0].backend, "squares");
  EXPECT_EQ(nodes[3].reason, "squares: it only squares");
  EXPECT_TRUE(identical(run(network, {list({1, 2})}, options)[0], list({-1, -256})));
  squares->spoil = [](Workloads& all) {
    all = {{{0, 1, 2}, all[0].inputs, all[2].outputs, all[0].specialize}};
  };
  EXPECT_TRUE(identical(run(network, {list({3, 2, 1})}, options)[0], list({-6561, -256, -1})));
  EXPECT_EQ(warning, "");
}

TEST_F(Plugin, ItsWorkloadsAreChecked) {
  EXPECT_EQ(warning_with([](Workloads& all) { all.pop_back(); }),
            "squares failed: its workloads leave out Square \"c\"");
  EXPECT_SAYS(warning_with([](Workloads& all) { all.push_back(all[0]); }), "Square \"a\" twice");
  EXPECT_SAYS(warning_with([](Workloads& all) { all[0].nodes = {}; }), "has no nodes");
  EXPECT_SAYS(warning_with([](Workloads& all) { all[0].nodes = {3}; }), "has node 3");
  EXPECT_SAYS(warning_with([](Workloads& all) { all[0].nodes = {-1}; }), "has node -1");
  EXPECT_SAYS(warning_with([](Workloads& all) { all[0].nodes = {1, 0}; }), "ascending");
  EXPECT_SAYS(warning_with([](Workloads& all) { all[0].specialize = {}; }), "no function");
  EXPECT_SAYS(warning_with([](Workloads& all) { all[0].inputs = {Value{99}}; }), "lists an input");
  EXPECT_SAYS(warning_with([](Workloads& all) { all[0].outputs = all[1].outputs; }), "don't make");
  EXPECT_SAYS(warning_with([](Workloads& all) { all[1].outputs = {}; }), "is read outside");
  const auto around_the_middle = [](Workloads& all) {
    all[0].nodes = {0, 2};
    all[0].outputs.push_back(all[2].outputs[0]);
    all.pop_back();
  };
  EXPECT_SAYS(warning_with(around_the_middle), "runs after Square \"b\", which reads its output");
}

TEST_F(Plugin, WhatItThrowsBecomesAnErrorThatNamesIt) {
  EXPECT_EQ(run_error(list({1, -1})),
            "Square \"a\": back end \"squares\" threw something that isn't a std::exception");
  squares->spoil = [](Workloads& all) {
    all[0].specialize = [](auto&) { return plugin::Kernel{}; };
  };
  EXPECT_SAYS(run_error(list({1})), "back end \"squares\": its kernel has no function to run");
  EXPECT_SAYS(warning_with([](Workloads&) { throw std::runtime_error("it is unplugged"); }),
              "back end \"squares\": it is unplugged");
}

TEST_F(Plugin, NeedsANameOfItsOwn) {
  for (const char* name : {"", "cpu", "CpuRef", "custom", "a/b"}) {
    squares->called = name;
    EXPECT_SAYS(run_error(list({1})), "needs a name of its own");
  }
  squares->called = "other";
  EXPECT_SAYS(run_error(list({1})), "there are opencl, cpu, ref and other");
}

}  // namespace
}  // namespace dunnock::testing
