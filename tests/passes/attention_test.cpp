// tests/python/test_attention_patterns.py has the forms that exporters write.

#include "dunnock/plugin.hpp"
#include "passes/pieces.hpp"

namespace dunnock::testing {
namespace {

Term matrix_product(const Term& left, Value right, op::MatMul product = {}) {
  return {left.sample, left.sample.add(product, {left, right})};
}

Term softmax_of(const Term& x, float beta = 1) {
  return {x.sample, x.sample.add(op::Softmax{.beta = beta}, {x})};
}

/// An input of [batch, tokens, heads, size], as [batch, heads, tokens, size].
Term by_head(Sample& sample, int64_t heads, int64_t tokens = 5) {
  return floats(sample, {2, tokens, heads, 6}).transpose({0, 2, 1, 3});
}

Term scores_of(const Term& queries, Value keys) {
  return matrix_product(queries, keys, {.transpose_right = true});
}

Value plain_attention(Sample& sample) {
  const Term scores = scores_of(by_head(sample, 4) * 0.5F, by_head(sample, 4));
  return matrix_product(softmax_of(scores, 0.7F), by_head(sample, 4)).transpose({0, 2, 1, 3});
}

TEST(Attention, TakesInScalesAndTransposes) { expect_passes("Attention", plain_attention); }

TEST(Attention, TakesInAMaskThatIsScaledWithTheScores) {
  expect_passes("Attention", [](Sample& sample) {
    const int64_t tokens = maybe_dynamic(sample, 5);
    const Term scores = scores_of(by_head(sample, 4, tokens), by_head(sample, 1, 7));
    const Term masked = (scores.apply(UnaryKind::Tanh) * 3 + parameter(sample, {4, 1, 7})) / 2;
    return matrix_product(softmax_of(masked), by_head(sample, 1, 7)).transpose({0, 2, 1, 3});
  });
}

TEST(Attention, OneThatIsThereTakesInRepeatedHeads) {
  const auto attend = [](int axis) {
    return [=](Sample& sample) {
      const auto repeated = [&] {
        const Value x =
            sample.add(op::Unsqueeze{}, {floats(sample, {2, 7, 2, 6}), sample.integers({axis})});
        return sample.reshape(sample.add(op::Concatenate{axis}, {x, x}), {2, 7, 4, 6});
      };
      const Value keys = repeated();
      return sample.add(op::Attention{.after = 0},
                        {floats(sample, {2, 7, 4, 6}), keys, repeated()});
    };
  };
  expect_passes("Attention", attend(3));
  expect_passes("Concatenate Concatenate Attention", attend(2));
}

Value size_along(Sample& sample, Value x, int64_t axis) {
  return sample.add(op::Gather{}, {sample.add(op::ShapeOf{}, {x}), sample.integers({axis})});
}

TEST(Sizes, ASliceGoesOnlyIfItIsSureToTakeAll) {
  const auto sliced = [](bool by_own_size, int64_t step) {
    return [=](Sample& sample) {
      const Term x = floats(sample, {2, kDynamic});
      const Term measured = by_own_size ? x.apply(UnaryKind::Abs) : floats(sample, {kDynamic});
      const Value end = size_along(sample, measured, -1);
      return sample.add(op::Slice{}, {x.apply(UnaryKind::Tanh), sample.integers({0}), end,
                                      sample.integers({1}), sample.integers({step})});
    };
  };
  expect_passes("Tanh", sliced(true, 1));
  expect_passes("Abs ShapeOf Gather Tanh Slice", sliced(true, 2));
  expect_passes("ShapeOf Gather Tanh Slice", sliced(false, 1));
}

TEST(Sizes, AReshapeThatSwapsTwoIsKept) {
  expect_passes("ShapeOf Gather", [](Sample& sample) {
    const Term x = floats(sample, {kDynamic, kDynamic});
    const Value swapped =
        sample.add(op::Gather{}, {sample.add(op::ShapeOf{}, {x}), sample.integers({1, 0})});
    return sample.add(op::Reshape{}, {x, swapped});
  });
}

/// It is only ever asked what it takes.
class TakesOnly : public plugin::Backend {
 public:
  explicit TakesOnly(size_t taken) : taken_(taken) {}

  [[nodiscard]] std::string name() const override { return "narrow"; }
  [[nodiscard]] std::optional<std::string> refusal(const plugin::Node& node) const override {
    return node.op.index() == taken_ ? std::nullopt : std::optional("it takes one operator");
  }
  [[nodiscard]] std::vector<plugin::Workload> prepare(const plugin::Partition&) const override {
    return {};
  }

 private:
  size_t taken_;
};

/// The operators that run on a back end that takes just `taken`, and those of Attention that don't.
std::string placed(const Network& network, const Operator& taken,
                   const std::vector<std::string>& backends, bool optimize) {
  Options options{.backends = backends};
  options.optimize = optimize;
  options.custom_backends = {std::make_shared<TakesOnly>(taken.index())};
  std::string list;
  for (const NodeInfo& node : network.place(options)) {
    if (node.backend == "narrow" || node.op == "Attention")
      list += node.op + "@" + node.backend + " ";
  }
  return list;
}

TEST(Decomposition, IsForAnEarlierBackEndThatTakesTheProducts) {
  Sample sample(1);
  const Value x = floats(sample, {2, 5, 4, 6});
  const auto attend = [&] { return std::vector{sample.add(op::Attention{}, {x, x, x})}; };
  const Value condition = sample.input_of(Tensor(DataType::Bool, {}));
  sample.output(sample.builder.add_if(condition, attend, [&] { return std::vector{x}; }).front());
  const Network network = sample.builder.build();
  for (const bool optimize : {false, true}) {
    EXPECT_EQ(placed(network, op::MatMul{}, {"narrow", "ref"}, optimize),
              "MatMul@narrow MatMul@narrow ");
    EXPECT_EQ(placed(network, op::MatMul{}, {"ref", "narrow"}, optimize), "Attention@ref ");
    EXPECT_EQ(placed(network, op::Softmax{}, {"narrow", "ref"}, optimize), "Attention@ref ");
    EXPECT_EQ(placed(network, op::Attention{}, {"narrow", "ref"}, optimize), "Attention@narrow ");
  }
}

}  // namespace
}  // namespace dunnock::testing
