// Generator from C++, and the runs beneath it that make only their last rows. Most of its tests are
// in Python.

#include "dunnock/generator.hpp"

#include <algorithm>

#include "core/internals.hpp"
#include "runtime/models.hpp"
#include "runtime/session_state.hpp"
#include "support/tensors.hpp"

namespace dunnock::testing {
namespace {

using Ids = std::vector<std::int64_t>;
using Middle = std::function<Value(Builder&, Value)>;

/// A decoder with no cache: running sums of embeddings, then `middle`, and then a "head".
Network summing_decoder(const Middle& middle, bool in_branch = false) {
  Builder builder;
  const Value ids = builder.input("input_ids", {DataType::Int64, {1, kDynamic}});
  const auto logits = [&] {
    const Value x = builder.add(op::Gather{}, {builder.constant(wave({11, 8})), ids});
    const Value sums = builder.add(op::CumulativeSum{}, {x, builder.integers({1})});
    const Value wide =
        builder.add(op::FullyConnected{}, {sums, builder.constant(wave({16, 8}))}, {"wide"});
    return std::vector{builder.add(
        op::FullyConnected{}, {middle(builder, wide), builder.constant(wave({11, 16}))}, {"head"})};
  };
  const Value largest = builder.add(op::Reduce{op::ReduceKind::Max}, {ids});
  const Value any =
      builder.add(op::Compare{op::CompareKind::Greater}, {largest, builder.integers({3})});
  builder.output("logits", (in_branch ? builder.add_if(any, logits, logits) : logits())[0]);
  return builder.build();
}

Value residual(Builder& builder, Value x) {
  const Value normal = builder.add(op::LayerNormalization{-1}, {x});
  const Value flat = builder.add(op::Reshape{}, {normal, builder.integers({-1, 16})});
  const Value mixed = builder.add(op::FullyConnected{}, {flat, builder.constant(wave({16, 16}))});
  const Value shaped = builder.add(op::Reshape{}, {mixed, builder.add(op::ShapeOf{}, {x})});
  return builder.add(op::Binary{}, {builder.add(op::Unary{op::UnaryKind::Tanh}, {shaped}), x});
}

class NoDestinations final : public runtime::Destinations {
  void* find(size_t /*output*/, const Shape& /*shape*/) override { return nullptr; }
};

/// The rows that "wide" and "head" make of five, when so many are needed. It checks the last.
std::pair<std::int64_t, std::int64_t> rows_made(const Network& network, std::int64_t needed) {
  const Model model(network, {.threads = 1});
  const Tensor ids = Tensor::of<std::int64_t>({1, 5}, {3, 1, 4, 1, 5});
  const std::vector<float> whole = floats(model.session().run({ids})[0]);
  Session session = model.session();
  std::pair<std::int64_t, std::int64_t> rows;
  session.observe([&](const WorkloadEvent& event) {
    const TensorView& output = event.outputs[0].tensor;
    if (event.name.starts_with("wide")) rows.first = output.shape()[-2];
    if (!event.name.starts_with("head")) return;
    rows.second = output.shape()[-2];
    const std::span<const float> last = std::span(whole).last(rows.second * 11);
    EXPECT_TRUE(close(output, TensorView(output.shape(), last)));
  });
  NoDestinations nowhere;
  const std::vector<const TensorView*> inputs{&ids};
  Internals::state(session).execute(inputs, nowhere, {}, {0, needed});
  return rows;
}

TEST(LastRows, AreAllThatIsMadeFromWhereRowsStopMixing) {
  using Rows = std::pair<std::int64_t, std::int64_t>;
  for (const bool in_branch : {false, true}) {
    for (const std::int64_t needed : {0, 1, 2, 5}) {
      EXPECT_EQ(rows_made(summing_decoder(residual, in_branch), needed), Rows(needed, needed));
    }
  }
  const Middle across = [](Builder& builder, Value x) { return builder.add(op::Softmax{1}, {x}); };
  EXPECT_EQ(rows_made(summing_decoder(across), 1), Rows(5, 1));
  const Middle centred = [](Builder& builder, Value x) {
    const Value mean =
        builder.add(op::Reduce{op::ReduceKind::Mean, true}, {x, builder.integers({1})});
    return builder.add(op::Binary{op::BinaryKind::Subtract}, {x, mean});
  };
  EXPECT_EQ(rows_made(summing_decoder(centred), 2), Rows(5, 2));
}

TEST(Generator, IsARangeThatComputesEachIdWhenItIsReached) {
  const Model model(summing_decoder(residual));
  Ids expected{3, 1, 4};
  for (int step = 0; step < 6; ++step) {
    const std::vector<float> all =
        floats(model.session().run({TensorView({1, std::ssize(expected)}, expected)})[0]);
    const std::span<const float> last = std::span(all).last(11);
    expected.push_back(std::ranges::max_element(last) - last.begin());
  }
  Generator generator(model);
  Ids found{3, 1, 4};
  for (const std::int64_t id : generator.generate(found, {.max_new_tokens = 6})) {
    EXPECT_EQ(generator.cached(), std::ssize(found));
    EXPECT_EQ(std::ranges::max_element(generator.logits()) - generator.logits().begin(), id);
    found.push_back(id);
  }
  EXPECT_EQ(found, expected);
}

TEST(Generator, GoesOnAfterACancelledStepAsIfThereHadBeenNone) {
  Generator generator{Model(summing_decoder(residual))};
  const GenerationOptions options{.max_new_tokens = 8, .temperature = 9, .seed = 5};
  Ids expected;
  for (const std::int64_t id : generator.generate(Ids{2}, options)) expected.push_back(id);
  generator.start(Ids{2}, options);
  for (const std::int64_t id : expected) {
    int looks = 0;
    EXPECT_EQ(error_of([&] { generator.next({.cancelled = [&] { return ++looks == 3; }}); }),
              "the run was cancelled");
    EXPECT_EQ(generator.next(), id);
  }
  EXPECT_EQ(generator.next(), std::nullopt);
}

}  // namespace
}  // namespace dunnock::testing
