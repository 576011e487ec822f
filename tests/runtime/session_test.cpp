#include <sys/wait.h>
#include <unistd.h>

#include <cfenv>

#include "runtime/allocations.hpp"
#include "runtime/models.hpp"
#include "support/tensors.hpp"

namespace dunnock::testing {
namespace {

using Floats = std::vector<float>;

Tensor two(float first, float second) { return Tensor::of<float>({2}, {first, second}); }

TEST(Session, BindsNamedInputsAndThenTheRestInOrder) {
  Session session = Model(accumulator()).session();
  const Tensor large = two(10, 20);
  const Tensor small = two(1, 2);
  EXPECT_EQ(floats(session.run({large, small})["difference"]), (Floats{9, 18}));
  EXPECT_EQ(floats(session.run({small, {"state", large}})[1]), (Floats{9, 18}));
}

TEST(Session, NamesWhatIsWrongWithItsInputsAndStaysUsable) {
  Session session = Model(accumulator()).session();
  const Tensor x = two(1, 2);
  const Tensor longer = wave({3});
  const Tensor whole(DataType::Int32, {2});
  EXPECT_EQ(error_of([&] { session.run({x}); }), "input \"step\", float32[2], is missing");
  EXPECT_EQ(error_of([&] { session.run({x, x, x}); }), "3 inputs are given, but the model has 2");
  EXPECT_EQ(error_of([&] {
              session.run({x, longer});
            }),
            "input \"step\" must be float32[2], but is float32[3]");
  EXPECT_EQ(error_of([&] {
              session.run({whole, x});
            }),
            "input \"state\" must be float32[2], but is int32[2]");
  EXPECT_EQ(error_of([&] {
              session.run({{"step", x}, {"step", x}});
            }),
            "input \"step\" is given twice");
  EXPECT_EQ(error_of([&] {
              session.run({{"stop", x}});
            }),
            "the model has no input \"stop\"; it has \"state\", \"step\"");
  EXPECT_EQ(floats(session.run({x, x})[0]), (Floats{2, 4}));
}

TEST(Session, FillsTheCallersBuffersAndRefusesThoseOfAnotherShape) {
  Session session = Model(accumulator()).session();
  const Floats state{5, 6};
  const Floats step{1, 2};
  Floats result(2);
  session.run_into({TensorView({2}, state), TensorView({2}, step)},
                   {{"difference", {{2}, result}}});
  EXPECT_EQ(result, (Floats{4, 4}));
  EXPECT_EQ(error_of([&] {
              session.run_into({two(0, 0), two(0, 0)}, {wave({3})});
            }),
            "the buffer for output \"next\" must be float32[2], but is float32[3]");
}

TEST(Session, OutputsOutliveLaterRunsEvenWhenTheyAreViewsOfInputs) {
  Builder builder;
  const Value x = builder.input("x", {DataType::Float32, {2}});
  const Value negated = builder.add(op::Unary{op::UnaryKind::Negate}, {x});
  builder.output("same", x);
  builder.output("column", builder.add(op::Reshape{}, {negated, builder.integers({2, 1})}));
  builder.output("last",
                 builder.add(op::Slice{}, {negated, builder.integers({1}), builder.integers({2})}));
  builder.output("negated", negated);
  Session session = Model(builder.build()).session();
  const Tensors first = session.run({two(1, 2)});
  session.run({two(3, 4)});
  EXPECT_EQ(floats(first["same"]), (Floats{1, 2}));
  EXPECT_EQ(first["column"].shape(), (Shape{2, 1}));
  EXPECT_EQ(floats(first["column"]), (Floats{-1, -2}));
  EXPECT_EQ(floats(first["last"]), (Floats{-2}));
  EXPECT_EQ(floats(first["negated"]), (Floats{-1, -2}));
}

TEST(Session, AWarmRunIntoAllocatesNothing) {
  Session session = Model(convolutions(), {.threads = 2}).session();
  const Tensor image = wave({1, 40, 40, 16});
  const Tensor features = session.run({image})[0];
  session.run_into({image}, {features});
  const std::int64_t before = allocation_count();
  const std::int64_t heap = heap_bytes();
  session.run_into({image}, {features});
  EXPECT_EQ(allocation_count(), before);
  EXPECT_EQ(heap_bytes(), heap);
}

TEST(Session, NorDoRankingsTransformsAndScatters) {
  Builder builder;
  const Value x = builder.input("x", {DataType::Float32, {1, 3000, 4}});
  const Value best = builder.add_all(op::TopK{1}, {x, builder.integers({67})})[1];
  const Value picked = builder.add(op::GatherElements{1}, {x, best});
  const Value pairs = builder.add(op::Reshape{}, {picked, builder.integers({2, 67, 2})});
  builder.output("spectrum", builder.add(op::Fourier{}, {pairs}));
  const Value scores = builder.add(op::ScatterElements{1}, {x, best, picked});
  const op::DetectionPostProcess detect{.classes = 4, .per_class_suppression = true};
  builder.output("boxes",
                 builder.add_all(detect, {x, scores, builder.constant(wave({3000, 4}))})[0]);
  Session session = Model(builder.build(), {.backends = {"cpu"}, .threads = 2}).session();
  const Tensor input = wave({1, 3000, 4});
  const Tensors results = session.run({input});
  const Tensor& spectrum = results[0];
  const Tensor& boxes = results[1];
  session.run_into({input}, {spectrum, boxes});
  const std::int64_t before = allocation_count();
  session.run_into({input}, {spectrum, boxes});
  EXPECT_EQ(allocation_count(), before);
}

TEST(Session, RefusesBuffersThatOverlap) {
  Session session = Model(accumulator()).session();
  const Tensor first = wave({2});
  const Tensor second = wave({2});
  const auto refusal = [&](const Tensor& next, const Tensor& difference) {
    return error_of([&] { session.run_into({first, first}, {next, difference}); });
  };
  EXPECT_EQ(refusal(second, wave({2})), "no error");
  EXPECT_NE(refusal(second, first).find("\"difference\" shares memory"), std::string::npos);
  EXPECT_NE(refusal(second, second).find("\"next\" shares memory"), std::string::npos);
}

TEST(Session, RefusesBoolsThatAreNeither0Nor1) {
  Builder builder;
  const Value mask = builder.input("mask", {DataType::Bool, {2}});
  builder.output("inverse", builder.add(op::Unary{op::UnaryKind::Not}, {mask}));
  const Tensor bytes(DataType::Bool, {2});
  bytes.mutable_bytes()[1] = std::byte{255};
  EXPECT_EQ(error_of([&] { run(builder.build(), {bytes}); }),
            "input \"mask\" has a bool that is neither 0 nor 1");
  EXPECT_EQ(error_of([&] { builder.constant(bytes); }), "a bool is neither 0 nor 1");
}

TEST(Session, ATiedOutputFeedsTheNextRunAndCanBeSavedRestoredAndReset) {
  Session session = Model(accumulator()).session();
  session.tie("next", "state");
  const Tensor step = two(1, 2);
  session.run({step});
  const Tensors saved = session.state();
  EXPECT_EQ(floats(saved["state"]), (Floats{1, 2}));
  EXPECT_EQ(floats(session.run({step})[0]), (Floats{2, 4}));
  EXPECT_EQ(floats(session.run({step})[0]), (Floats{3, 6}));
  session.restore(saved);
  EXPECT_EQ(floats(session.run({step})[0]), (Floats{2, 4}));
  session.reset();
  EXPECT_EQ(floats(session.run({step})[0]), (Floats{1, 2}));

  session.tie("next", "state", two(100, 200));
  EXPECT_EQ(floats(session.run({step})[0]), (Floats{101, 202}));
  EXPECT_EQ(error_of([&] {
              session.restore(Tensors({{"state", wave({3})}}));
            }),
            "state \"state\" must be float32[2], but is float32[3]");
  EXPECT_EQ(floats(session.state()[0]), (Floats{101, 202}));
}

TEST(Session, EachHasVariablesOfItsOwn) {
  Builder builder;
  const int total = builder.variable("total", two(10, 20));
  const Value before = builder.read(total);
  builder.write(total,
                builder.add(op::Binary{}, {before, builder.input("x", {DataType::Float32, {2}})}));
  builder.output("before", before);
  const Model model(builder.build());
  Session first = model.session();
  Session second = model.session();
  const Tensor step = two(1, 2);
  EXPECT_EQ(floats(first.run({step})[0]), (Floats{10, 20}));
  EXPECT_EQ(floats(first.run({step})[0]), (Floats{11, 22}));
  EXPECT_EQ(floats(second.state()["total"]), (Floats{10, 20}));
  second.restore(first.state());
  EXPECT_EQ(floats(second.run({step})[0]), (Floats{12, 24}));
  first.reset();
  EXPECT_EQ(floats(first.run({step})[0]), (Floats{10, 20}));
}

TEST(Session, TheObserverSeesEachWorkloadWithItsLayersNames) {
  Session session = Model(convolutions()).session();
  std::vector<std::string> names;
  std::int64_t operations = 0;
  Tensor last;
  session.observe([&](const WorkloadEvent& event) {
    EXPECT_EQ(event.id, std::ssize(names));
    EXPECT_EQ(event.backend, "cpu");
    names.emplace_back(event.name);
    operations += event.operations;
    last = Tensor(event.outputs[0].tensor);
  });
  const Tensors outputs = session.run({wave({1, 10, 10, 16})});
  EXPECT_EQ(names, (std::vector<std::string>{"wide + relu", "deep + thin"}));
  EXPECT_EQ(operations, 100 * (2 * (9 * 16 * 16 + 9 * 16 + 16 * 8) + 16));
  EXPECT_TRUE(identical(last, outputs[0]));
}

TEST(Session, RunsInAForkedChildThatHasNoWorkers) {
  std::optional<Model> model(std::in_place, convolutions(), Options{.threads = 2});
  const Tensor image = wave({1, 30, 30, 16});
  const Tensor expected = model->session().run({image})[0];
  const pid_t child = fork();
  if (child == 0) {
    const bool same = identical(model->session().run({image})[0], expected);
    model.reset();
    _exit(same ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(Session, TheHostsRoundingModeChangesNothingAndIsKept) {
  const Network network = convolutions();
  const Tensor image = wave({1, 9, 9, 16});
  const Tensor expected = run(network, {image})[0];
  std::fesetround(FE_UPWARD);
  const Tensor found = run(network, {image})[0];
  volatile float tiny = 1e-20F;
  const volatile float sum = 1 + tiny;
  std::fesetround(FE_TONEAREST);
  EXPECT_GT(sum, 1);
  EXPECT_TRUE(identical(found, expected));
}

}  // namespace
}  // namespace dunnock::testing
