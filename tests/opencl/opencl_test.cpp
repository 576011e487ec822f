// What is particular to a device. Kernels are compared with `ref` in tests/differential.

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <set>
#include <thread>

#include "opencl/networks.hpp"

namespace dunnock::testing {
namespace {

namespace fs = std::filesystem;
using enum DataType;

class Opencl : public ::testing::Test {
 protected:
  Network two_layers() {
    sample.output(convolve(sample, convolve(sample, sample.floats({1, 9, 7, 16}), 16), 16));
    return sample.builder.build();
  }

  Options cached() {
    Options options = alone();
    options.cache_folder = folder.string();
    return options;
  }

  void SetUp() override {
    std::string name = ::testing::TempDir() + "dunnock-XXXXXX";
    ASSERT_NE(mkdtemp(name.data()), nullptr);
    folder = name;
  }
  void TearDown() override { fs::remove_all(folder); }

  Sample sample{1};
  fs::path folder;
};

TEST_F(Opencl, SessionsOnSeveralThreadsShareAModel) {
  const Network network = two_layers();
  const Model model(network, alone());
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 4; ++thread) {
    const Tensor input = sample.tensor(Float32, {1, 9, 7, 16});
    const Tensor expected = run(network, {input}, {.backends = {"ref"}})[0];
    threads.emplace_back([&model, input, expected] {
      Session session = model.session();
      for (int turn = 0; turn < 10; ++turn) EXPECT_TRUE(close(run(session, {input})[0], expected));
    });
  }
}

TEST_F(Opencl, NewShapesBuildNothing) {
  Value x = convolve(sample, sample.floats({kDynamic, kDynamic, 5, 3}), 8);
  x = sample.add(op::LayerNormalization{}, {sample.transpose(x, {0, 2, 1, 3})});
  sample.output(sample.add(op::Attention{.packed_key_heads = 1},
                           {sample.add(op::Transpose{}, {x, sample.integers({0, 2, 1, 3})})}));
  const Network network = sample.builder.build();
  Session session = Model(network, cached()).session();
  std::set<int64_t> programs;
  for (const auto& [batch, length] : {std::pair{2, 9}, {1, 1}, {3, 200}, {1, 32}, {2, 9}}) {
    const Tensor input = sample.tensor(Float32, {batch, length, 5, 3});
    EXPECT_TRUE(close(run(session, {input})[0], run(network, {input}, {.backends = {"ref"}})[0]));
    programs.insert(std::distance(fs::directory_iterator(folder), {}));
  }
  EXPECT_EQ(programs.size(), 1);
}

TEST_F(Opencl, LargeInputsAreReadWhereTheyAre) {
  const Shape shape{200, 200};
  sample.output(sample.unary(op::UnaryKind::Negate, sample.floats(shape)));
  const size_t bytes = 4096 + 4 * shape.element_count();
  const int descriptor = memfd_create("frame", 0);
  ASSERT_EQ(ftruncate(descriptor, static_cast<off_t>(bytes)), 0);
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  const std::span frame(static_cast<std::byte*>(memory), bytes);
  {
    Options options = alone();
    options.dma_buffers = {{descriptor, frame}};
    const Network network = sample.builder.build();
    Session session = Model(network, options).session();
    for (const size_t offset : {0, 4096, 4, 16}) {
      const Tensor input = sample.tensor(Float32, shape);
      const Tensor expected = run(network, {input}, {.backends = {"ref"}})[0];
      std::ranges::copy(input.bytes(), frame.subspan(offset).begin());
      const TensorView shared(Float32, shape, frame.subspan(offset, input.bytes().size()));
      EXPECT_TRUE(identical(session.run({shared})[0], expected));
      EXPECT_TRUE(identical(run(session, {input})[0], expected));
    }
  }
  munmap(memory, bytes);
  ::close(descriptor);
}

TEST_F(Opencl, HalvesAreCloseButNotTheSame) {
  const Network network = two_layers();
  Options options = alone();
  options.fp16 = true;
  const Tensor found = run(network, sample.runs()[0], options)[0];
  EXPECT_TRUE(close(found, expected_of(sample, network), 1e-2));
  EXPECT_FALSE(close(found, expected_of(sample, network), 1e-5));
}

TEST_F(Opencl, EachLayerIsReportedWithItsOwnTime) {
  Session session = Model(two_layers(), alone()).session();
  std::set<int> layers;
  session.observe([&](const WorkloadEvent& event) {
    if (!event.kernel.starts_with("product")) return;
    layers.insert(event.id);
    EXPECT_EQ(event.backend, "opencl");
    EXPECT_GT(event.duration.count(), 0);
    EXPECT_GE(event.operations, 2 * 9 * 7 * 16 * 16 * 9);
  });
  const Tensor observed = run(session, sample.runs()[0])[0];
  EXPECT_EQ(layers.size(), 2);
  session.observe({});
  EXPECT_TRUE(identical(run(session, sample.runs()[0])[0], observed));
}

TEST_F(Opencl, ProgramsAreKeptAndRebuiltIfDamaged) {
  const Network network = two_layers();  // They share a kernel.
  expect_like_ref(sample, network, cached());
  ASSERT_EQ(std::distance(fs::directory_iterator(folder), {}), 1);
  const fs::path file = fs::directory_iterator(folder)->path();
  // A rewritten entry is a new file, which no longer has this second link.
  const auto is_rewritten = [&] {
    fs::create_hard_link(file, folder / "link");
    expect_like_ref(sample, network, cached());
    const bool rewritten = fs::hard_link_count(file) == 1;
    fs::remove(folder / "link");
    return rewritten;
  };
  EXPECT_FALSE(is_rewritten());
  std::fstream(file).seekp(-40, std::ios::end) << "damage";
  EXPECT_TRUE(is_rewritten());
  fs::resize_file(file, 5);
  EXPECT_TRUE(is_rewritten());
}

TEST_F(Opencl, TuningSearchesOnce) {
  sample.output(convolve(sample, sample.floats({1, 6, 5, 16}), 12));
  const Network network = sample.builder.build();
  Options options = cached();
  options.tune = true;
  std::vector<int> left;
  options.tuning_progress = [&](int done, int total) { left.push_back(total - done); };
  expect_like_ref(sample, network, options);
  ASSERT_GT(left.size(), 2);
  EXPECT_EQ(left.back(), 0);
  left.clear();
  expect_like_ref(sample, network, options);
  EXPECT_TRUE(left.empty());
}

TEST_F(Opencl, QuantizeRoundsTheExactQuotient) {
  constexpr float kScale = 0.0137F;
  std::vector<float> values{NAN, INFINITY, -INFINITY, 3e38F};
  for (int step = -130; step < 130; ++step) {
    const float tie = (static_cast<float>(step) + 0.5F) * kScale;
    values.insert(values.end(), {std::nextafter(tie, -9.0F), tie, std::nextafter(tie, 9.0F)});
  }
  const Value x = sample.input_of(Tensor::of<float>({std::ssize(values)}, values));
  sample.output(sample.add(op::Quantize{}, {x}, TensorInfo{Int8, {}, {{kScale}, {3}}}));
  const Network network = sample.builder.build();
  EXPECT_TRUE(identical(run(network, sample.runs()[0], alone())[0], expected_of(sample, network)));
}

TEST_F(Opencl, AWholeQuotientIsExact) {
  std::vector<float> left{1, 0, INFINITY, 5, -0.0F};
  std::vector<float> right{0, 2, 2, INFINITY, 3};
  for (int i = 0; i < 9999; ++i) {
    const int divisor = i / 33 + 1;
    left.push_back(static_cast<float>((i % 33 - 16) * divisor));
    right.push_back(static_cast<float>(divisor));
  }
  const Value x = sample.input_of(Tensor::of<float>({std::ssize(left)}, left));
  const Value y = sample.input_of(Tensor::of<float>({std::ssize(right)}, right));
  sample.output(sample.binary(op::BinaryKind::Divide, x, y));
  const Network network = sample.builder.build();
  EXPECT_TRUE(identical(run(network, sample.runs()[0], alone())[0], expected_of(sample, network)));
}

TEST_F(Opencl, DenormalsAreZero) {
  for (const BackendInfo& backend : backends()) {
    if (backend.description.find("NVIDIA") != std::string::npos) {
      GTEST_SKIP() << "flushing is only a hint, and NVIDIA's driver doesn't take it";
    }
  }
  const Value x = sample.input_of(Tensor::of<float>({2}, {1e-40F, 0x1p-100F}));
  sample.output(sample.binary(op::BinaryKind::Multiply, x, sample.scalar(0x1p100F)));
  EXPECT_TRUE(identical(run(sample.builder.build(), sample.runs()[0], alone())[0],
                        Tensor::of<float>({2}, {0, 1})));
}

TEST_F(Opencl, IntegerSumsWrap) {
  const Quantization unit{{1}, {0}};
  const Value x = sample.input_of(Tensor::of<int8_t>({2, 1}, {0, 1}), unit);
  const Value weights = sample.builder.constant(Tensor::of<int8_t>({1, 1}, {1}), unit);
  const Value bias = sample.builder.constant(Tensor::of<int32_t>({1}, {INT32_MAX}));
  sample.output(sample.add(op::FullyConnected{}, {x, weights, bias}));
  EXPECT_TRUE(identical(run(sample.builder.build(), sample.runs()[0], alone())[0],
                        Tensor::of<int8_t>({2, 1}, {127, -128})));
}

TEST_F(Opencl, AViewOfAConstantLeavesThePartition) {
  const Value table = sample.builder.constant(Tensor::of<float>({4}, {1, -2, 3, -4}));
  const Value shape = sample.input_of(Tensor::of<int64_t>({2}, {2, 2}));
  const Value view = sample.add(op::Reshape{}, {table, shape});
  sample.output(view);
  sample.output(sample.add(op::Reduce{}, {view}));
  const Tensors found = run(sample.builder.build(), sample.runs()[0], alone());
  EXPECT_TRUE(identical(found[0], Tensor::of<float>({2, 2}, {1, -2, 3, -4})));
  EXPECT_EQ(found[1].values<float>()[0], -2);
}

TEST_F(Opencl, AnEmptyTableIsNeverRead) {
  const Value table = sample.floats({0, 1 << 20});
  sample.output(sample.add(op::Gather{}, {table, sample.input_of(Tensor::of<int64_t>({1}, {0}))}));
  Options options = alone();
  options.tune = true;
  EXPECT_NE(error_of([&] {
              run(sample.builder.build(), sample.runs()[0], options);
            }).find("index 0 is out of range"),
            std::string::npos);
}

TEST_F(Opencl, RunsTheRarerKernelsAlone) {
  Value x = sample.floats({1, 4, 5, 6});
  x = sample.product(op::TransposedConvolution{{.strides = {2, 2}}}, x, {8, 3, 3, 6});
  x = sample.add(op::LocalResponseNormalization{2, 1, 1, 0.5F, 0.75F}, {x});
  x = sample.add(op::LayerNormalization{}, {x, sample.constant({Float32, {8}})});
  sample.output(sample.add(op::MatMul{.transpose_right = true}, {x, x}));
  expect_like_ref(sample, sample.builder.build());
}

TEST_F(Opencl, AnIndexOutOfRangeFailsOnlyThatRun) {
  const Value table = sample.builder.constant(Tensor::of<float>({3}, {10, 20, 30}));
  const auto indices = [](int64_t last) { return Tensor::of<int64_t>({2}, {-1, last}); };
  sample.output(sample.add(op::Gather{}, {table, sample.input_of(indices(0))}));
  Session session = Model(sample.builder.build(), alone()).session();
  EXPECT_NE(error_of([&] { run(session, {indices(3)}); }).find("index 3"), std::string::npos);
  EXPECT_TRUE(identical(run(session, {indices(1)})[0], Tensor::of<float>({2}, {30, 20})));
}

TEST_F(Opencl, OfTwoLikeLayersTheOneAtFaultIsNamed) {
  const auto index = [](int64_t value) { return Tensor::of<int64_t>({1}, {value}); };
  for (const char* name : {"former", "latter"}) {
    const std::vector inputs{sample.constant({Float32, {3}}), sample.input_of(index(0))};
    sample.output(sample.builder.add(op::Gather{}, inputs, {.name = name}));
  }
  Session session = Model(sample.builder.build(), alone()).session();
  EXPECT_NE(error_of([&] {
              run(session, {index(3), index(0)});
            }).find("former"),
            std::string::npos);
  EXPECT_NE(error_of([&] {
              run(session, {index(0), index(3)});
            }).find("latter"),
            std::string::npos);
}

TEST_F(Opencl, AForkedChildIsToldThatItCannotUseTheDevice) {
  sample.output(sample.unary(op::UnaryKind::Abs, sample.floats({8})));
  const Network network = sample.builder.build();
  const std::vector<Tensor> inputs = sample.runs()[0];
  std::optional<Model> model(std::in_place, network, alone());
  std::optional<Session> session = model->session();
  const Tensor expected = run(*session, inputs)[0];
  const auto is_told = [](const std::function<void()>& action) {
    try {
      action();
    } catch (const Error& error) {
      return error.kind() == ErrorKind::Backend && std::strstr(error.what(), "fork()") != nullptr;
    }
    return false;
  };

  const pid_t child = fork();
  if (child == 0) {
    alarm(60);  // A hang ends as a failure.
    Session fresh = model->session();
    const std::array checks{is_told([&] { run(*session, inputs); }),
                            is_told([&] { run(fresh, inputs); }),
                            is_told([&] { run(network, inputs, alone()); }),
                            bool(identical(run(network, inputs, mixed())[0], expected))};
    std::ignore = Session(std::move(fresh));
    session.reset();
    model.reset();
    std::exit(static_cast<int>(std::ranges::count(checks, false)));
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  EXPECT_TRUE(identical(run(*session, inputs)[0], expected));
}

TEST_F(Opencl, APieceStaysOnTheHostUnlessItPaysForItsCopies) {
  for (const auto& [side, is_product] : {std::pair{2, true}, {64, true}, {600, false}}) {
    Sample chain(1);
    const auto on_host = [&](Value x) {
      return chain.binary(op::BinaryKind::FloorDivide, x, chain.scalar(3));
    };
    const Value x = on_host(chain.builder.input("x", {Float32, {1, side, side, 16}}));
    chain.output(on_host(is_product ? convolve(chain, x, 16) : chain.unary(op::UnaryKind::Abs, x)));
    const std::vector<NodeInfo> nodes = chain.builder.build().place(mixed());
    EXPECT_TRUE(nodes[0].reason.starts_with("opencl: a device's quotient"));
    EXPECT_EQ(nodes[1].backend == "opencl", side == 64);
    EXPECT_EQ(nodes[1].reason.find("too little work") != std::string::npos, side != 64);
  }
}

TEST_F(Opencl, AModelThatIsTooLargeGoesToTheNextBackEnd) {
  // 150 inputs of 4 GB are more than a device has. Nothing is allocated until a run.
  Builder builder;
  Value sum = builder.input("first", {Float32, {1'000'000'000}});
  for (int i = 1; i < 150; ++i) {
    const Value next = builder.input("x" + std::to_string(i), {Float32, {1'000'000'000}});
    sum = builder.add(op::Binary{}, {sum, next});
  }
  builder.output("sum", sum);
  const Network network = builder.build();
  std::string warning;
  Options options = mixed();
  options.context = Context({.log = [&](LogLevel, std::string_view said) { warning = said; }});
  EXPECT_EQ(Model(network, options).nodes()[0].backend, "cpu");
  EXPECT_NE(warning.find("device memory"), std::string::npos) << warning;
  options.backends = {"opencl"};
  EXPECT_EQ(error_of([&] { Model(network, options).nodes().clear(); }), warning);
}

TEST_F(Opencl, OutputsMayBeChosenAsShapesChange) {
  const Value x = convolve(sample, sample.floats({kDynamic, 5, 6, 4}), 8);
  sample.builder.output("early", x);
  sample.builder.output("late", convolve(sample, x, 4));
  const Network network = sample.builder.build();
  Session session = Model(network, alone()).session();
  for (const std::vector<Tensor>& inputs : sample.runs()) {
    const Tensors expected = run(network, inputs, {.backends = {"ref"}, .threads = 1});
    for (const char* name : {"late", "early"}) {
      const Tensors found = session.run({inputs[0]}, {.outputs = {name}});
      ASSERT_EQ(found.size(), 1);
      EXPECT_TRUE(close(found[0], expected[name]));
    }
  }
}

}  // namespace
}  // namespace dunnock::testing
