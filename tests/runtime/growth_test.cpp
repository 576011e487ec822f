// Tied caches that grow in place, against the copies that `ref` makes of them.

#include <set>

#include "runtime/allocations.hpp"
#include "runtime/models.hpp"
#include "support/tensors.hpp"

namespace dunnock::testing {
namespace {

enum class CacheForm { Plain, InBranch, AlsoRead };

/// An attention with a cache, and then a look-up that fails for an "index" other than 0. In a
/// branch, the other starts the cache again, and is taken for an "offset" of 0.
Network cached_attention(CacheForm form) {
  using enum DataType;
  Builder builder;
  const Value x = builder.input("x", {Float32, {1, kDynamic, 2, 8}});
  const Value offset = builder.input("offset", {Int64, {1}});
  const Value index = builder.input("index", {Int64, {1}});
  const Value keys = builder.input("keys", {Float32, {1, 2, kDynamic, 8}});
  const Value values = builder.input("values", {Float32, {1, 2, kDynamic, 8}});
  const auto attend = [&] {
    const Value negated = builder.add(op::Unary{op::UnaryKind::Negate}, {x});
    return builder.add_all(op::Attention{.after = 0},
                           {x, x, negated, Value::None, keys, values, offset});
  };
  const auto restart = [&] {
    const Value by_head = builder.add(op::Transpose{}, {x, builder.integers({0, 2, 1, 3})});
    return std::vector{x, by_head, by_head};
  };
  const Value goes_on =
      builder.add(op::Compare{op::CompareKind::Greater}, {offset, builder.integers({0})});
  const std::vector<Value> results =
      form == CacheForm::InBranch ? builder.add_if(goes_on, attend, restart) : attend();
  builder.output("y", builder.add(op::Gather{}, {results[0], index}));
  builder.output("more_keys", results[1]);
  builder.output("more_values", results[2]);
  if (form == CacheForm::AlsoRead) {
    builder.output("sums", builder.add(op::Reduce{}, {results[1], builder.integers({3})}));
  }
  return builder.build();
}

struct CachedSession {
  CachedSession(CacheForm form, const Options& options)
      : session(Model(cached_attention(form), options).session()) {
    const Tensor empty(DataType::Float32, {1, 2, 0, 8});
    session.tie("more_keys", "keys", empty);
    session.tie("more_values", "values", empty);
  }

  Tensors step(std::int64_t tokens, std::int64_t offset, std::int64_t index = 0) {
    const Tensor x = wave({1, tokens, 2, 8});
    x.mutable_values<float>()[0] = static_cast<float>(offset % 7) + static_cast<float>(index);
    return session.run(
        {x, Tensor::of<std::int64_t>({1}, {offset}), Tensor::of<std::int64_t>({1}, {index})});
  }

  Session session;
};

void expect_alike(const Tensors& found, const Tensors& expected) {
  ASSERT_EQ(found.size(), expected.size());
  for (const NamedTensor& named : expected) {
    EXPECT_TRUE(close(found[named.name], named.tensor)) << named.name;
  }
}

class Growth : public ::testing::TestWithParam<CacheForm> {
 protected:
  void step(std::int64_t tokens, std::int64_t offset) {
    expect_alike(fast_.step(tokens, offset), plain_.step(tokens, offset));
    expect_alike(fast_.session.state(), plain_.session.state());
  }

  CachedSession fast_{GetParam(), {.backends = {"cpu"}, .threads = 2}};
  CachedSession plain_{GetParam(), {.backends = {"ref"}}};
};

TEST_P(Growth, GivesDenseOutputsAndStateThroughRestoresAndResets) {
  std::int64_t length = 0;
  for (const std::int64_t tokens : {3, 1, 1, 70, 1, 1, 120, 1}) {
    step(tokens, length);
    length += tokens;
  }
  const Tensors saved = fast_.session.state();
  step(2, length);
  for (CachedSession* each : {&fast_, &plain_}) each->session.restore(saved);
  step(1, length);
  for (CachedSession* each : {&fast_, &plain_}) each->session.reset();
  step(2, 0);
  step(1, 2);
}

TEST_P(Growth, AFailedStepLeavesTheStateEvenIfItOverwroteSome) {
  step(6, 0);
  step(1, 6);
  const Tensors before = fast_.session.state();
  for (const std::int64_t offset : {7, 5, 2, 0}) {
    EXPECT_NE(error_of([&] { fast_.step(3, offset, 1); }).find("out of range"), std::string::npos);
    for (const NamedTensor& named : fast_.session.state()) {
      EXPECT_TRUE(identical(named.tensor, before[named.name])) << offset;
    }
  }
  step(3, 2);
}

TEST_P(Growth, AnObserverSeesDenseTensors) {
  step(4, 0);
  std::vector<Tensor> seen;
  fast_.session.observe([&](const WorkloadEvent& event) {
    if (event.outputs.size() == 3)
      seen = {Tensor(event.inputs[3].tensor), Tensor(event.outputs[1].tensor)};
  });
  const Tensor before = fast_.session.state()["keys"];
  const Tensor after = fast_.step(1, 4)["more_keys"];
  ASSERT_EQ(seen.size(), 2);
  EXPECT_TRUE(identical(seen[0], before));
  EXPECT_TRUE(identical(seen[1], after));
}

TEST_P(Growth, TheCacheIsHeldOnceUnlessItsElementsAreReadElsewhere) {
  const auto allocator = std::make_shared<CountedAllocator>();
  CachedSession cached(GetParam(), {.context = Context({.threads = 1, .allocator = allocator})});
  constexpr std::int64_t kLength = 600;
  const Tensor x = wave({1, 1, 2, 8});
  const Tensor y = wave({1, 1, 2, 8});
  const Tensor index(DataType::Int64, {1});
  std::set<std::int64_t> sizes;
  for (std::int64_t length = 0; length < kLength; ++length) {
    cached.session.run_into({x, Tensor::of<std::int64_t>({1}, {length}), index}, {y});
    sizes.insert(allocator->live_bytes);
  }
  const std::int64_t cache_bytes = 2 * kLength * 2 * 8 * 4;
  EXPECT_EQ(allocator->live_bytes < cache_bytes * 7 / 4, GetParam() != CacheForm::AlsoRead);
  EXPECT_LT(sizes.size(), 40);
}

INSTANTIATE_TEST_SUITE_P(Forms, Growth,
                         ::testing::Values(CacheForm::Plain, CacheForm::InBranch,
                                           CacheForm::AlsoRead));

}  // namespace
}  // namespace dunnock::testing
