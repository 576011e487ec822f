// Ending runs early, running them on another thread, and bounding their memory and work.

#include <sys/wait.h>
#include <unistd.h>

#include "runtime/allocations.hpp"
#include "runtime/models.hpp"
#include "support/tensors.hpp"

namespace dunnock::testing {
namespace {

using Clock = std::chrono::steady_clock;
using Floats = std::vector<float>;

std::optional<ErrorKind> kind_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.kind();
  }
  return std::nullopt;
}

Tensor trips(std::int64_t count) { return Tensor::of<std::int64_t>({}, {count}); }

const Tensor kForEver = trips(std::numeric_limits<std::int64_t>::max());

/// Adds 1 to its variable "runs", then makes "trips" trips of a loop that adds 1 to that in turn.
Model counter(const Options& options = {
                  .limits = {.loop_trips = kForEver.values<std::int64_t>()[0]}}) {
  Builder builder;
  const Value one = builder.constant(Tensor::of<float>({}, {1}));
  const int runs = builder.variable("runs", Tensor::of<float>({}, {0}));
  const Value start = builder.add(op::Binary{}, {builder.read(runs), one});
  builder.write(runs, start);
  const auto count = [&](const Trip& trip) {
    return TripResult{{builder.add(op::Binary{}, {trip.carried[0], one})}};
  };
  const Value most = builder.input("trips", {DataType::Int64, {}});
  builder.output("count", builder.add_loop({.most_trips = most, .carried = {start}}, count)[0]);
  return Model(builder.build(), options);
}

TEST(Stopping, ADeadlineEndsAnEndlessLoopAndLeavesTheStateAsItWas) {
  Session session = counter().session();
  EXPECT_EQ(floats(session.run({trips(10)})[0]), Floats{11});
  const RunOptions soon{.deadline = Clock::now() + std::chrono::milliseconds(20)};
  EXPECT_EQ(kind_of([&] { session.run({kForEver}, soon); }), ErrorKind::Deadline);
  EXPECT_EQ(floats(session.state()["runs"]), Floats{1});
  const RunOptions distant{.deadline = Clock::now() + std::chrono::hours(1)};
  EXPECT_EQ(floats(session.run({trips(10)}, distant)[0]), Floats{12});
}

TEST(Stopping, AnotherThreadCancelsAnEndlessLoop) {
  Session session = counter().session();
  const std::stop_source source;
  std::promise<void> looping;
  session.observe([&, seen = 0](const WorkloadEvent&) mutable {
    if (++seen == 100) looping.set_value();
  });
  std::future<Tensors> result = session.run_async({kForEver}, {.stop = source.get_token()});
  looping.get_future().wait();
  source.request_stop();
  EXPECT_EQ(kind_of([&] { result.get(); }), ErrorKind::Cancelled);
  EXPECT_EQ(floats(session.run({trips(3)})[0]), Floats{4});
}

TEST(Stopping, ARunCanEndAtEachPointWithinAWorkloadAndTheNextIsRight) {
  const Tensor image = wave({1, 96, 96, 16});
  Session session = Model(convolutions(), {.threads = 2}).session();
  const Tensor expected = session.run({image})[0];
  int cancelled = 0;
  for (int asked = 0;
       kind_of([&] { session.run({image}, {.cancelled = [&] { return asked++ == cancelled; }}); });
       asked = 0) {
    ++cancelled;
    EXPECT_TRUE(identical(session.run({image})[0], expected));
  }
  EXPECT_GE(cancelled, 3);  // Before the run and before each workload, even if no task is its own.
}

TEST(Stopping, ADeadlineEndsAReferenceKernelThatWouldTakeMinutes) {
  Builder builder;
  const Tensor signal = wave({999'999, 1});  // An odd length has no fast transform.
  builder.output(
      "y", builder.add(op::Fourier{}, {builder.input("x", {DataType::Float32, signal.shape()})}));
  Session session = Model(builder.build(), {.backends = {"ref"}}).session();
  const RunOptions soon{.deadline = Clock::now() + std::chrono::milliseconds(200)};
  EXPECT_EQ(kind_of([&] { session.run({signal}, soon); }), ErrorKind::Deadline);
}

TEST(Asynchronous, RunsGoInOrderAndOtherCallsWaitForThem) {
  Session session = counter().session();
  const Tensor ten = trips(10);
  std::vector<std::future<Tensors>> results(20);
  for (auto& result : results) result = session.run_async({{std::string("trips"), ten}});
  EXPECT_EQ(floats(session.state()["runs"]), Floats{20});
  for (size_t i = 0; i < results.size(); ++i) {
    EXPECT_EQ(floats(results[i].get()[0]), Floats{11 + static_cast<float>(i)});
  }
  EXPECT_EQ(error_of([&] { session.run_async({}).get(); }), "input \"trips\", int64[], is missing");
}

TEST(Asynchronous, ACallbackGetsTheOutputsOrTheFailureAndMayQueueAnotherRun) {
  const Tensor ten = trips(10);
  Floats count;
  std::exception_ptr failure;
  std::promise<void> queued;
  {
    Session session = counter().session();
    session.run_then({ten}, [&](const Tensors& outputs, const std::exception_ptr&) {
      count = floats(outputs[0]);
      session.run_then({},
                       [&](const Tensors&, const std::exception_ptr& error) { failure = error; });
      queued.set_value();
    });
    queued.get_future().wait();
  }
  EXPECT_EQ(count, Floats{11});
  ASSERT_TRUE(failure);
  EXPECT_EQ(kind_of([&] { std::rethrow_exception(failure); }), ErrorKind::InvalidInput);
}

TEST(Asynchronous, AForkedChildStartsAQueueOfItsOwn) {
  std::optional<Session> session = counter().session();
  const Tensor ten = trips(10);
  session->run_async({ten}).get();
  const pid_t child = fork();
  if (child == 0) {
    const bool right = floats(session->run_async({ten}).get()[0]) == Floats{12};
    session.reset();
    _exit(right ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(Memory, TheCallersAllocatorHoldsWeightsWorkingMemoryAndResults) {
  const auto allocator = std::make_shared<CountedAllocator>();
  std::optional<Model> model(std::in_place, convolutions(),
                             Options{.context = Context({.threads = 2, .allocator = allocator})});
  EXPECT_GE(allocator->live_bytes, 4 * 16 * 9 * 16);
  const std::int64_t weights = allocator->live_bytes;
  std::optional<Session> session = model->session();
  Tensors outputs = session->run({wave({1, 40, 40, 16})});
  EXPECT_GE(allocator->live_bytes, weights + 4 * 40 * 40 * (16 + 8));
  session.reset();
  model.reset();
  EXPECT_EQ(allocator->live_bytes, 4 * 40 * 40 * 8);
  outputs = {};
  EXPECT_EQ(allocator->live_bytes, 0);
}

TEST(Memory, AnAllocatorThatIgnoresAlignmentIsRefused) {
  struct Careless : std::pmr::memory_resource {
    void* do_allocate(std::size_t bytes, std::size_t alignment) override {
      return static_cast<char*>(arena.allocate(bytes + 16, alignment)) + 16;
    }
    void do_deallocate(void*, std::size_t, std::size_t) override {}
    [[nodiscard]] bool do_is_equal(const memory_resource&) const noexcept override { return false; }
    std::pmr::monotonic_buffer_resource arena;
  };
  const Context context({.threads = 1, .allocator = std::make_shared<Careless>()});
  EXPECT_EQ(kind_of([&] { Model(convolutions(), {.context = context}); }),
            ErrorKind::InvalidArgument);
}

TEST(Memory, TheTotalIsLimitedForALoadAndForEachSessionButNotForResults) {
  EXPECT_EQ(kind_of([] { Model(convolutions(), {.limits = {.total_bytes = 4000}}); }),
            ErrorKind::Limit);
  const Model model(convolutions(), {.threads = 1, .limits = {.total_bytes = 1 << 20}});
  Session session = model.session();
  EXPECT_EQ(kind_of([&] { session.run({wave({1, 200, 200, 16})}); }), ErrorKind::Limit);
  const Tensor image = wave({1, 20, 20, 16});
  std::vector<Tensors> kept(100);
  for (Tensors& outputs : kept) outputs = session.run({image});
  EXPECT_GT(kept.size() * kept.back()[0].bytes().size(), 1 << 20);
}

TEST(Memory, TheReferenceKernelsWideCopiesCountTowardsTheTotal) {
  const Options options{.backends = {"ref"}, .limits = {.total_bytes = 1 << 20}};
  Builder builder;
  builder.output("y", builder.add(op::Unary{}, {builder.input("x", {DataType::Int8, {kDynamic}})}));
  Session session = Model(builder.build(), options).session();
  EXPECT_EQ(kind_of([&] { session.run({Tensor(DataType::Int8, {1 << 15})}); }), std::nullopt);
  EXPECT_EQ(kind_of([&] { session.run({Tensor(DataType::Int8, {1 << 18})}); }), ErrorKind::Limit);
}

TEST(Memory, AMillionRunsWithChangingShapesHoldNoMore) {
  Builder builder;
  const Value x = builder.input("x", {DataType::Float32, {kDynamic}});
  builder.output("y", builder.add(op::Softmax{}, {builder.add(op::Binary{}, {x, x})}));
  Session session = Model(builder.build(), {.threads = 1}).session();
  const auto run_many = [&](int rounds) {
    for (int round = 0; round < rounds; ++round) {
      const Tensor input = wave({1 + round % 20});  // More shapes than a session keeps plans for.
      for (int run = 0; run < 1000; ++run) session.run({input});
    }
  };
  run_many(40);
  const std::int64_t allocations = live_allocations();
  const std::int64_t heap = heap_bytes();
  run_many(1000);
  EXPECT_EQ(live_allocations(), allocations);
  EXPECT_LT(heap_bytes() - heap, 1 << 14);  // malloc counts its own caches.
}

TEST(Limits, OperationsAreCountedOverAWholeRun) {
  Session session = counter({.limits = {.operations = 200}}).session();
  EXPECT_EQ(floats(session.run({trips(90)})[0]), Floats{91});
  EXPECT_EQ(floats(session.run({trips(90)})[0]), Floats{92});
  EXPECT_NE(error_of([&] { session.run({trips(101)}); }).find("the limit of 200 operations"),
            std::string::npos);
}

}  // namespace
}  // namespace dunnock::testing
