// Faults planted in a back end and in a pass, and the recording of a program's own runs.

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "core/internals.hpp"
#include "core/types.hpp"
#include "dunnock/plugin.hpp"
#include "dunnock/report.hpp"
#include "explain/compare.hpp"
#include "explain/difference.hpp"
#include "passes/optimize.hpp"
#include "runtime/models.hpp"

namespace dunnock::testing {
namespace {

using Fault = std::function<void(std::span<float> values, int call)>;

/// Runs Abs on floats, and spoils the result that has the name `victim`.
class Faulty final : public plugin::Backend {
 public:
  Faulty(std::string victim, Fault fault) : victim_(std::move(victim)), fault_(std::move(fault)) {}

  [[nodiscard]] std::string name() const override { return "faulty"; }

  [[nodiscard]] std::optional<std::string> refusal(const plugin::Node& node) const override {
    const auto* unary = std::get_if<op::Unary>(&node.op);
    if (unary != nullptr && unary->kind == op::UnaryKind::Abs) return std::nullopt;
    return "it isn't Abs";
  }

  [[nodiscard]] std::vector<plugin::Workload> prepare(
      const plugin::Partition& partition) const override {
    std::vector<plugin::Workload> workloads;
    for (int index = 0; index < std::ssize(partition.nodes); ++index) {
      const bool is_victim = partition.nodes[index].name == victim_;
      const auto run = [this, is_victim, call = 0](const plugin::Arguments& arguments) mutable {
        const std::span<float> values = arguments.outputs[0].mutable_values<float>();
        for (size_t i = 0; i < values.size(); ++i) {
          values[i] = std::abs(arguments.inputs[0].values<float>()[i]);
        }
        if (is_victim) fault_(values, call++);
      };
      workloads.push_back(partition.workload(index, [run](const plugin::Specialization&) {
        return plugin::Kernel{"abs", run};
      }));
    }
    return workloads;
  }

 private:
  std::string victim_;
  Fault fault_;
};

Options with_fault(const std::string& victim, const Fault& fault) {
  return {.backends = {"faulty", "cpu", "ref"},
          .threads = 1,
          .custom_backends = {std::make_shared<Faulty>(victim, fault)}};
}

Fault scale_by(float factor, int in_call = 0) {
  return [=](std::span<float> values, int call) {
    for (float& value : values) value *= call == in_call ? factor : 1;
  };
}

Value add_layer(Builder& builder, Value x, const std::string& number) {
  x = builder.add(op::FullyConnected{}, {x, builder.constant(wave({16, 16}))}, {"dense" + number});
  return builder.add(op::Unary{op::UnaryKind::Abs}, {x}, {"abs" + number});
}

Network three_layers() {
  Builder builder;
  Value x = builder.input("x", {DataType::Float32, {4, 16}});
  for (const char* number : {"1", "2", "3"}) x = add_layer(builder, x, number);
  builder.output("y", x);
  return builder.build();
}

Comparison compare_on_wave(const Network& network, const Options& options,
                           const CompareOptions& checks = {}) {
  const Tensor x = wave({4, 16});
  return compare(network, std::vector<Input>{x}, options, checks);
}

std::vector<std::string> departing(const Comparison& comparison) {
  std::vector<std::string> names;
  for (const WorkloadComparison& workload : comparison.workloads) {
    if (workload.departs) names.push_back(workload.name);
  }
  return names;
}

using Names = std::vector<std::string>;

TEST(Compare, NamesThePlantedWorkloadAndNotThoseThatCarryItsError) {
  const Comparison found = compare_on_wave(three_layers(), with_fault("abs2", scale_by(1.01F)));
  EXPECT_FALSE(found.agrees);
  EXPECT_EQ(departing(found), Names{"abs2"});
  ASSERT_EQ(found.findings.size(), 1);
  EXPECT_EQ(found.findings[0].kind, FindingKind::Workload);
  EXPECT_EQ(found.findings[0].name, "abs2");

  ASSERT_EQ(found.workloads.size(), 6);
  const WorkloadComparison& planted = found.workloads[3];
  EXPECT_EQ(planted.id, found.findings[0].workload);
  EXPECT_NEAR(planted.made.value().relative, 0.01, 1e-5);
  EXPECT_LT(planted.carried.value().relative, 1e-5);
  const WorkloadComparison& next = found.workloads[4];
  EXPECT_LT(next.made.value().relative, 1e-5);
  EXPECT_NEAR(next.carried.value().relative, 0.01, 1e-5);
  EXPECT_NEAR(next.total.value().relative, 0.01, 1e-5);
}

TEST(Compare, AgreesWithoutAFaultOrWithinTheTolerance) {
  EXPECT_TRUE(compare_on_wave(three_layers(), with_fault("none", {})).findings.empty());
  const Options options = with_fault("abs2", scale_by(1.01F));
  EXPECT_TRUE(compare_on_wave(three_layers(), options, {.tolerance = 0.02}).agrees);
  EXPECT_EQ(departing(compare_on_wave(three_layers(), options, {.against = {"cpu"}})),
            Names{"abs2"});
}

TEST(Compare, BlamesANanOnItsMaker) {
  const auto spoil = [](std::span<float> values, int) {
    values[5] = std::numeric_limits<float>::quiet_NaN();
  };
  const Comparison found = compare_on_wave(three_layers(), with_fault("abs1", spoil));
  EXPECT_EQ(departing(found), Names{"abs1"});
  ASSERT_EQ(found.findings.size(), 2);
  EXPECT_EQ(found.findings[1].kind, FindingKind::NotANumber);
  EXPECT_EQ(found.findings[1].name, "abs1");
  EXPECT_TRUE(found.findings[1].is_difference);
}

TEST(Compare, FindsResultsThatChangeFromRunToRun) {
  const auto drift = [runs = std::make_shared<int>()](std::span<float> values, int) {
    values[0] *= 1 + 1e-6F * static_cast<float>(++*runs);
  };
  const Comparison found = compare_on_wave(three_layers(), with_fault("abs2", drift));
  EXPECT_FALSE(found.agrees);
  EXPECT_EQ(departing(found), Names{"abs2"});
}

TEST(Compare, ReportsAFailureOfALaterRun) {
  const auto tire = [runs = std::make_shared<int>()](std::span<float>, int) {
    if (++*runs == 2) throw Error(ErrorKind::Backend, "it is tired");
  };
  EXPECT_THROW(compare_on_wave(three_layers(), with_fault("abs2", tire)), Error);
}

TEST(Compare, NamesTheNodeWithinAWorkloadThatMadeANan) {
  Builder builder;
  Value x = builder.input("x", {DataType::Float32, {4, 16}});
  x = builder.add(op::FullyConnected{}, {x, builder.constant(wave({16, 16}))}, {"dense"});
  x = builder.add(op::Unary{op::UnaryKind::Sqrt}, {x}, {"root"});
  builder.output("y", builder.add(op::Unary{op::UnaryKind::Negate}, {x}, {"minus"}));
  const Comparison found = compare_on_wave(builder.build(), {});
  ASSERT_EQ(found.findings.size(), 1);
  EXPECT_NE(found.findings[0].name, "root");
  EXPECT_TRUE(found.findings[0].message.starts_with("The first NaN comes from Sqrt \"root\", in"));
}

TEST(Compare, HoldsAFewTensorsAtATimeEvenWhenAllAreDoubted) {
  const Shape shape{1 << 17};
  Builder builder;
  Value x = builder.input("x", {DataType::Float32, shape});
  for (int layer = 0; layer < 10; ++layer) {
    x = builder.add(op::Unary{op::UnaryKind::Negate}, {x});
    x = builder.add(op::Unary{op::UnaryKind::Abs}, {x}, {"abs"});
  }
  builder.output("y", x);
  Options options = with_fault("abs", scale_by(1.01F));
  options.limits.total_bytes = 12 * byte_count(DataType::Float32, shape);
  const Tensor input = wave(shape);
  EXPECT_EQ(departing(compare(builder.build(), std::vector<Input>{input}, options)).size(), 10);
}

TEST(Sketch, MeasuresDenseAndSparseDifferences) {
  const Tensor trusted = wave({64, 1024});
  const auto expect_close = [&](int stride, float change) {
    const Tensor moved(static_cast<const TensorView&>(trusted));
    for (int i = 0; i < 64 * 1024; i += stride) moved.mutable_values<float>()[i] += change;
    const double right = explain::difference_of(moved, {}, trusted, {}).relative;
    const double found = explain::Sketch(moved, {}).distance_from({trusted, {}});
    EXPECT_TRUE(found == right || std::abs(found / right - 1) < 0.1) << found << ", " << right;
  };
  for (const int stride : {1, 1024, 1 << 20}) expect_close(stride, 1e-3F);
  expect_close(1, 0);
  expect_close(1 << 20, std::numeric_limits<float>::infinity());
}

TEST(Compare, FindsAFaultInOneTripOfALoop) {
  Builder builder;
  const Value x = builder.input("x", {DataType::Float32, {4, 16}});
  const Value trips = builder.constant(Tensor::of<int64_t>({}, {5}));
  const auto body = [&](const Trip& trip) {
    return TripResult{{add_layer(builder, add_layer(builder, trip.carried[0], "1"), "2")}};
  };
  builder.output("y", builder.add_loop({.most_trips = trips, .carried = {x}}, body)[0]);
  EXPECT_EQ(departing(compare_on_wave(builder.build(), with_fault("abs1", scale_by(2, 3)))),
            Names{"abs1"});
}

TEST(Compare, FindsAFaultThatOnlyStateShows) {
  Builder builder;
  const int state = builder.variable("state", Tensor(DataType::Float32, {4, 16}));
  const Value x = builder.input("x", {DataType::Float32, {4, 16}});
  builder.output("y", add_layer(builder, builder.read(state), "1"));
  builder.write(state, x);
  EXPECT_EQ(departing(compare_on_wave(builder.build(), with_fault("abs1", scale_by(2, 1)))),
            Names{"abs1"});
}

TEST(Compare, BlamesAPassForWhatItHasChanged) {
  const auto spoil = [](ir::Module& module) {
    passes::optimize(module, {});
    for (ir::Node& node : module.graph.nodes) {
      if (node.name == "abs2") node.op = op::Unary{op::UnaryKind::Negate};
    }
  };
  const Tensor x = wave({4, 16});
  const Comparison found = explain::compare(Internals::module(three_layers()), spoil,
                                            std::vector<Input>{x}, {.threads = 1}, {});
  ASSERT_EQ(found.findings.size(), 1);
  EXPECT_EQ(found.findings[0].kind, FindingKind::Optimization);
  EXPECT_EQ(departing(found), Names{"dense2 + abs2"});
  EXPECT_FALSE(found.agrees);
}

TEST(Compare, KeepsTheRealRunsTensors) {
  const Options options = with_fault("abs2", scale_by(2));
  const Tensors right = compare_on_wave(three_layers(), {}, {.keep_tensors = true}).tensors;
  const Tensors real = compare_on_wave(three_layers(), options, {.keep_tensors = true}).tensors;
  ASSERT_EQ(real.size(), 6);
  EXPECT_NEAR(floats(real[2])[7] / floats(right[2])[7], 1, 1e-4);
  EXPECT_NEAR(floats(real[3])[7] / floats(right[3])[7], 2, 1e-4);
}

TEST(Profiler, RecordsASessionsOwnRuns) {
  const Model model(three_layers(), with_fault("none", {}));
  const Profiler profiler(model);
  EXPECT_EQ(profiler.profile().timing.runs, 0);
  Session session = model.session();
  const Tensor x = wave({4, 16});
  session.run({x});
  session.observe(profiler);
  for (int run = 0; run < 20; ++run) session.run({x});

  const Profile found = profiler.profile();
  EXPECT_EQ(found.timing.runs, 20);
  ASSERT_EQ(found.workloads.size(), 6);
  const WorkloadProfile& dense = found.workloads[2];
  EXPECT_EQ(model.nodes().at(dense.nodes.at(0)).name, "dense2");
  EXPECT_EQ(dense.operators, Names{"FullyConnected"});
  EXPECT_EQ(dense.reason, "faulty: it isn't Abs");
  EXPECT_EQ(dense.calls, 1);
  EXPECT_EQ(dense.operations, 2 * 4 * 16 * 16);
  EXPECT_EQ(found.timeline.back().run, 20);
  EXPECT_LT(found.timeline.size(), 20 * 6);
  EXPECT_EQ(found.memory.size(), inspect(model).memory.size());
  EXPECT_EQ(found.planning_ms, 0);
}

TEST(Profiler, CountsThePlansOfShapesThatKeepChanging) {
  const Model model(convolutions(), {.threads = 1});
  const Profiler profiler(model);
  Session session = model.session();
  session.observe(profiler);
  for (const int size : {3, 4, 5}) session.run({wave({1, size, size, 16})});
  const Profile found = profiler.profile();
  EXPECT_GT(found.planning_ms, 0);
  EXPECT_GT(found.first_planning_ms, 0);
  ASSERT_EQ(found.operators.size(), 1);
  EXPECT_EQ(found.operators[0].op, "Convolution");
}

}  // namespace
}  // namespace dunnock::testing
