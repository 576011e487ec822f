// A program of its own, which the `threads` preset runs under ThreadSanitizer.

#include <thread>

#include "runtime/models.hpp"
#include "support/made_up.hpp"
#include "support/sample.hpp"
#include "support/tensors.hpp"

namespace dunnock::testing {
namespace {

constexpr int kThreads = 8;
constexpr int kRuns = 10'000;

/// A way to load a model, with inputs and the outputs that a lone thread gets from them.
struct Subject {
  std::function<Model(const Options&)> load;
  std::vector<Tensor> inputs{};
  Tensors expected{};
  std::optional<Model> shared{};
};

Network quantized_layers() {
  Sample sample(1);
  const op::Window same{.padding = op::Padding::Same};
  Value x = sample.input(sample.quantized(DataType::Int8, {1, 12, 12, 16}));
  x = sample.product(op::Convolution{same}, x, {16, 3, 3, 16});
  x = sample.product(op::Convolution{same, 16}, x, {16, 3, 3, 1});
  sample.output(sample.add(op::Softmax{}, {x}, sample.result_like(x, 1)));
  return sample.builder.build();
}

std::vector<Subject> subjects(const Context& context) {
  const auto built = [](const Network& network) {
    return [network](const Options& options) { return Model(network, options); };
  };
  std::vector<Subject> all{{built(convolutions())},
                           {built(quantized_layers())},
                           {built(accumulator())},
                           {[](const Options& options) {
                             return Model::load(DUNNOCK_SOURCE "/demo/digits.onnx", options);
                           }}};
  for (Subject& subject : all) {
    Session serial = subject.load({.threads = 1}).session();
    subject.shared = subject.load({.context = context});
    // Large enough that the fastest kernels still share their work.
    subject.inputs = made_up_inputs(subject.shared->inputs(), 9);
    subject.expected = run(serial, subject.inputs);
  }
  return all;
}

TEST(Concurrency, ThreadsLoadRunAndDestroySharedAndSeparateModels) {
  const Context context({.threads = 3, .spin = std::chrono::microseconds(20)});
  const std::vector<Subject> all = subjects(context);
  std::atomic<int> runs = 0;
  std::atomic<int> worked_together = 0;
  const auto work = [&](std::uint64_t seed) {
    for (Random random(seed); runs < kRuns;) {
      const Subject& subject = all[random.axis(static_cast<int>(all.size()))];
      const Options options =
          random.chance(0.5) ? Options{.context = context} : Options{.threads = 2};
      Session session = (random.chance(0.5) ? *subject.shared : subject.load(options)).session();
      if (random.chance(0.3)) {
        session.observe(
            [&](const WorkloadEvent& event) { worked_together += !event.threads.empty(); });
      }
      const std::vector<Input> inputs(subject.inputs.begin(), subject.inputs.end());
      for (int64_t count = random.integer(1, 40); count > 0; --count, ++runs) {
        const Tensors outputs =
            random.chance(0.1) ? session.run_async(inputs).get() : session.run(inputs);
        for (size_t i = 0; i < outputs.size(); ++i)
          ASSERT_TRUE(identical(outputs[i], subject.expected[i]));
      }
    }
  };
  std::vector<std::thread> threads(kThreads);
  for (int thread = 0; thread < kThreads; ++thread) threads[thread] = std::thread(work, thread);
  for (std::thread& thread : threads) thread.join();
  EXPECT_GT(worked_together, 0);
}

}  // namespace
}  // namespace dunnock::testing
