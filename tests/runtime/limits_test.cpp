// Work and memory that a model's shapes don't foretell count towards the limits too.

#include "runtime/models.hpp"
#include "support/tensors.hpp"

namespace dunnock::testing {
namespace {

using enum DataType;

void expect_refusal(const Builder& builder, const std::vector<Tensor>& inputs, const Limits& limits,
                    const std::string& cause) {
  const Options options{.backends = {"ref"}, .threads = 1, .limits = limits};
  const std::string message = error_of([&] { run(builder.build(), inputs, options); });
  EXPECT_NE(message.find(cause), std::string::npos) << message;
}

TEST(Limits, BoundWhatALoopCollects) {
  Builder builder;
  const Value x = builder.input("x", {Float32, {1000}});
  const auto copies = [&](const Trip&) { return TripResult{{}, {x, x, x}}; };
  const LoopInputs trips{.most_trips = builder.constant(Tensor::of<std::int64_t>({}, {100}))};
  for (const Value collected : builder.add_loop(trips, copies)) {
    builder.output(std::to_string(static_cast<int>(collected)), collected);
  }
  EXPECT_EQ(run(builder.build(), {wave({1000})})[2].shape(), Shape({100, 1000}));
  expect_refusal(builder, {wave({1000})}, {.total_bytes = 1'000'000}, "1000000 in total");
  expect_refusal(builder, {wave({1000})}, {.operations = 200'000}, "200000 operations");
}

TEST(Limits, BoundTheComparisonsOfBoxes) {
  constexpr std::int64_t kBoxes = 1000;
  Builder builder;
  const Value boxes = builder.input("boxes", {Float32, {1, kBoxes, 4}});
  const Value scores = builder.constant(wave({1, 1, kBoxes}));
  builder.output("kept",
                 builder.add(op::NonMaxSuppression{}, {boxes, scores, builder.integers({kBoxes})}));
  const Tensor points(Float32, {1, kBoxes, 4});
  EXPECT_EQ(run(builder.build(), {points})[0].shape(), Shape({kBoxes, 3}));
  expect_refusal(builder, {points}, {.operations = 100'000}, "100000 operations");
}

TEST(Limits, BoundAnOutputThatTheDataSizes) {
  Builder builder;
  builder.output("where", builder.add(op::NonZero{}, {builder.input("x", {Float32, {10, 10}})}));
  expect_refusal(builder, {wave({10, 10})}, {.tensor_bytes = 1000}, "limit of 1000 bytes");
}

TEST(Limits, BoundWhatAResizeHoldsBetweenItsAxes) {
  Builder builder;
  const Value row = builder.input("row", {Float32, {1, 1000}});
  builder.output("column", builder.add(op::Resize{{0, 1}}, {row, builder.integers({1000, 1})}));
  expect_refusal(builder, {wave({1, 1000})}, {.total_bytes = 1'000'000}, "1000000 in total");
}

TEST(Limits, ALoadLeavesBillionsOfSamplesToTheRun) {
  Builder builder;
  const op::RoiAlign dense{.height = 16, .width = 16, .samples = 1024};
  builder.output("bins",
                 builder.add(dense, {builder.constant(wave({1, 2, 2, 1})),
                                     builder.constant(Tensor::of<float>({1, 4}, {0, 0, 1, 1})),
                                     builder.integers({0})}));
  EXPECT_EQ(builder.build().place().at(0).op, "RoiAlign");
  expect_refusal(builder, {}, {.operations = 1'000'000}, "1000000 operations");
}

}  // namespace
}  // namespace dunnock::testing
