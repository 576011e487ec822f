#include "runtime/allocations.hpp"
#include "runtime/models.hpp"
#include "support/tensors.hpp"

namespace dunnock::testing {
namespace {

Tensor integers(const std::vector<std::int64_t>& values) {
  return Tensor::of({std::ssize(values)}, values);
}

TEST(Shapes, OneSessionTakesNewBatchesAndSizes) {
  const Network network = convolutions();
  Session session = Model(network, {.backends = {"cpu"}, .threads = 2}).session();
  for (const Shape& shape :
       {Shape{1, 8, 8, 16}, {3, 5, 31, 16}, {0, 4, 4, 16}, {1, 1, 1, 16}, {1, 8, 8, 16}}) {
    const Tensor image = wave(shape);
    EXPECT_TRUE(close(session.run({image})[0], run(network, {image}, {.backends = {"ref"}})[0]))
        << to_string(shape);
  }
}

TEST(Shapes, MemoryStaysBoundedOverThousandsOfShapes) {
  Session session = Model(convolutions(), {.threads = 1}).session();
  const auto run_all = [&](std::int64_t first_height, std::int64_t last_height) {
    for (std::int64_t height = first_height; height >= last_height; --height) {
      for (std::int64_t width = 50; width > 0; --width) {
        session.run({Tensor(DataType::Float32, {1, height, width, 16})});
      }
    }
  };
  run_all(42, 41);
  const std::int64_t before = heap_bytes();
  run_all(40, 1);
  // A plan that was kept for each shape would add several megabytes.
  EXPECT_LE(heap_bytes(), before + (256 << 10));
}

TEST(Shapes, AShapeMayComeFromTheData) {
  Builder builder;
  const Value x = builder.input("x", {DataType::Float32, {6}});
  const Value half = builder.input("half", {DataType::Int64, {2}});
  const Value shape =
      builder.add(op::Binary{op::BinaryKind::Multiply}, {half, builder.integers({2, 1})});
  const Value matrix = builder.add(op::Reshape{}, {x, shape}, {"fold"});
  builder.output("sums", builder.add(op::Reduce{}, {matrix, builder.integers({0})}));
  Session session = Model(builder.build()).session();
  const Tensor values = Tensor::of<float>({6}, {1, 2, 3, 4, 5, 6});
  EXPECT_EQ(floats(session.run({values, integers({1, 3})})[0]), (std::vector<float>{5, 7, 9}));
  EXPECT_EQ(floats(session.run({values, integers({3, 1})})[0]), (std::vector<float>{21}));
  try {
    session.run({values, integers({2, 2})});
    ADD_FAILURE() << "six values were taken for eight";
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), ErrorKind::InvalidInput);
    EXPECT_TRUE(std::string_view(error.what()).starts_with("Reshape \"fold\": ")) << error.what();
  }
  EXPECT_EQ(floats(session.run({values, integers({1, 3})})[0]), (std::vector<float>{5, 7, 9}));
}

TEST(Shapes, WorkGoesOnAfterAnOutputThatTheDataSizes) {
  Builder builder;
  const Value x = builder.input("x", {DataType::Float32, {4}});
  const Value kept = builder.add(op::GatherNd{}, {x, builder.add(op::NonZero{}, {x})});
  builder.output("squares", builder.add(op::Unary{op::UnaryKind::Square}, {kept}));
  Session session = Model(builder.build()).session();
  const auto squares = [&](const std::vector<float>& values) {
    return floats(session.run({TensorView({4}, values)})[0]);
  };
  EXPECT_EQ(squares({0, 2, 0, 3}), (std::vector<float>{4, 9}));
  EXPECT_EQ(squares({0, 0, 0, 0}), std::vector<float>{});
  EXPECT_EQ(squares({1, 2, 3, 0}), (std::vector<float>{1, 4, 9}));
}

TEST(Limits, ATensorPastTheLimitIsRefusedByName) {
  Session session = Model(convolutions(), {.limits = {.tensor_bytes = 100'000}}).session();
  EXPECT_EQ(
      error_of([&] {
        session.run({wave({1, 40, 40, 16})});
      }),
      "Convolution \"wide\": a tensor of float32[1, 40, 40, 16] is over the limit of 100000 bytes");
  EXPECT_EQ(session.run({wave({1, 4, 4, 16})})[0].shape(), (Shape{1, 4, 4, 8}));
}

TEST(Limits, AnEndlessLoopIsStopped) {
  Builder builder;
  const Value x = builder.input("x", {DataType::Float32, {1}});
  const auto body = [&](const Trip& trip) {
    return TripResult{{builder.add(op::Unary{op::UnaryKind::Negate}, {trip.carried[0]})}};
  };
  builder.output("y", builder.add_loop({.carried = {x}}, body)[0]);
  EXPECT_EQ(error_of([&] { run(builder.build(), {wave({1})}, {.limits = {.loop_trips = 100}}); }),
            "Loop: the run has made the limit of 100 loop trips");
}

}  // namespace
}  // namespace dunnock::testing
