// A decoder's cache stays on the device, and the session's own copy stays true.

#include "opencl/networks.hpp"

namespace dunnock::testing {
namespace {

using enum DataType;

/// The same steps on the device, and on `ref`.
class DeviceCache : public ::testing::Test {
 protected:
  static constexpr int64_t kSize = 64;

  static Network decoder() {
    Builder builder;
    const Value x = builder.input("x", {Float32, {2, kDynamic, 4, kSize}});
    const Value offsets = builder.input("offsets", {Int64, {2}});
    const Value total = builder.input("total", {Int64, {}});
    const Value pick = builder.input("pick", {Int64, {1}});
    const TensorInfo past{Float32, {2, 1, kDynamic, kSize}};
    const Value keys = builder.input("keys", past);
    const Value values = builder.input("values", past);
    const Value none = Value::None;
    // The device works the offsets out, as it does from a language model's mask.
    const Value own = builder.add(op::Unary{op::UnaryKind::Abs}, {offsets});
    const std::vector<Value> made =
        builder.add_all(op::Attention{.after = 0, .packed_key_heads = 1},
                        {x, none, none, none, keys, values, own, none, total});
    builder.output("y", builder.add(op::Gather{}, {made[0], pick}));
    builder.output("new_keys", made[1]);
    builder.output("new_values", made[2]);
    return builder.build();
  }

  static Session session_on(const Options& options) {
    Session session = Model(decoder(), options).session();
    const Tensor empty(Float32, {2, 1, 0, kSize});
    session.tie("new_keys", "keys", empty);
    session.tie("new_values", "values", empty);
    return session;
  }

  void SetUp() override {
    device.observe([this](const WorkloadEvent& event) {
      if (event.kernel == "upload") sent_bytes += event.bytes;
    });
  }

  std::vector<Tensor> inputs_for(int64_t tokens, const std::vector<int64_t>& offsets, int64_t total,
                                 int64_t pick = 1) {
    return {sample.tensor(Float32, {2, tokens, 4, kSize}), Tensor::of<int64_t>({2}, offsets),
            Tensor::of<int64_t>({}, {total}), Tensor::of<int64_t>({1}, {pick})};
  }

  void step(int64_t tokens, const std::vector<int64_t>& offsets, int64_t total) {
    const std::vector<Tensor> inputs = inputs_for(tokens, offsets, total);
    sent_bytes = 0;
    const Tensors found = run(device, inputs);
    const Tensors expected = run(host, inputs);
    EXPECT_TRUE(close(found[0], expected[0]));
    EXPECT_TRUE(identical(found[1], expected[1]));
    EXPECT_TRUE(identical(found[2], expected[2]));
  }

  Sample sample{1};
  Session device = session_on(
      {.backends = {"opencl", "cpu", "ref"}, .threads = 1, .optimize = false, .cache_folder = ""});
  Session host = session_on({.backends = {"ref"}, .threads = 1});
  int64_t sent_bytes = 0;
};

TEST_F(DeviceCache, IsNotSentAgain) {
  step(40, {0, 0}, 40);
  for (int64_t length = 40; length < 44; ++length) {
    step(1, {length, length}, length + 1);
    EXPECT_LT(sent_bytes, 40 * kSize * 4);
  }
  step(200, {44, 44}, 244);  // It outgrows its room.
  // That is the new tokens' four heads, the two sides of the past, and little else.
  EXPECT_LT(sent_bytes, 2 * (200 * 4 + 2 * 44 + 4) * kSize * 4);
  step(1, {244, 244}, 245);
}

TEST_F(DeviceCache, FollowsWhatTheSessionDoesToIt) {
  step(5, {0, 0}, 9);
  const Tensors saved = host.state();
  step(2, {5, 3}, 9);
  step(3, {7, 9}, 14);
  for (Session* session : {&device, &host}) session->restore(saved);
  step(1, {8, 5}, 9);
  for (Session* session : {&device, &host}) session->reset();
  step(2, {0, 0}, 2);
}

TEST_F(DeviceCache, IsAsItWasAfterAFailedRun) {
  step(6, {0, 0}, 6);
  EXPECT_NE(error_of([&] {
              run(device, inputs_for(2, {1, 2}, 6, 7));
            }).find("index 7"),
            std::string::npos);
  step(1, {6, 6}, 7);
  EXPECT_NE(error_of([&] {
              run(device, inputs_for(1, {2, 9}, 12));
            }).find("the past has 7"),
            std::string::npos);
  step(1, {7, 7}, 8);
}

}  // namespace
}  // namespace dunnock::testing
