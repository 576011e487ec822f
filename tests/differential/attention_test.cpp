#include "ops/attention.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "differential/choices.hpp"

namespace dunnock::testing {
namespace {

using enum DataType;
using namespace ops::attention_input;

constexpr float kHiddenTerm = -std::numeric_limits<float>::infinity();
constexpr float kLowestTerm = std::numeric_limits<float>::lowest();

/// Either form of the kernel, and mostly more keys than a block has.
ops::AttentionSizes attention_sizes(Sample& sample) {
  ops::AttentionSizes sizes{.batch = sample.pick({1, 1, 2})};
  sizes.tokens = sample.chance(0.5) ? sample.pick({1, 1, 2, 3}) : sample.integer(4, 70);
  sizes.key_heads = sample.integer(1, 2);
  sizes.heads = sizes.key_heads * (sizes.tokens < 9 ? sample.integer(1, 7) : sample.integer(1, 2));
  sizes.size = sample.channels(sizes.tokens < 9 ? 80 : 20);
  sizes.value_size = sample.chance(0.6) ? sizes.size : sample.channels(70);
  sizes.new_keys = sample.chance(0.5) ? sizes.tokens : sample.integer(0, 280);
  return sizes;
}

/// Runs of keys have one kind of term, so that whole blocks are plain, hidden or weightless.
Tensor attention_mask(Sample& sample, const Shape& shape) {
  Tensor terms = sample.tensor(Float32, shape);
  const int64_t keys = shape.rank() == 0 ? 1 : shape[-1];
  const std::span<float> values = terms.mutable_values<float>();
  const float away = sample.pick({kHiddenTerm, kHiddenTerm, kLowestTerm, -1e30F});
  const int64_t edge = sample.integer(0, keys);
  const int64_t kind = sample.integer(0, 4);
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const int64_t key = i % keys;
    if (kind == 0) values[i] = key < edge ? 0 : away;
    if (kind == 1) values[i] = key < edge ? away : values[i];
    if (kind == 2) values[i] = key <= i / keys % keys ? 0 : away;
    if (kind == 3 && sample.chance(0.3)) values[i] = away;
  }
  if (sample.chance(0.7)) return terms;
  Tensor seen(Bool, shape);
  std::ranges::transform(values, seen.mutable_values<bool>().begin(),
                         [](float term) { return term > -1; });
  return seen;
}

Value one_for_each_sequence(Sample& sample, int64_t batch, int64_t low, int64_t high) {
  std::vector<int64_t> numbers(batch);
  for (int64_t& number : numbers) number = sample.integer(low, high);
  const Value given = sample.input_of(Tensor::of({batch}, numbers));
  return sample.chance(0.5) ? given : sample.add(op::Cast{Int32}, {given});
}

void add_attention(Sample& sample, ops::AttentionSizes sizes, bool has_past) {
  op::Attention op{.scale = sample.pick({0.0F, 0.0F, 0.4F, -0.2F}),
                   .cap = sample.pick({0.0F, 0.0F, 0.0F, 1.5F}),
                   .before = sample.chance(0.7) ? -1 : sample.integer(0, 90),
                   .after = sample.pick({-1, -1, 0, 0, 5}),
                   .zero_if_blind = sample.chance(0.7)};
  std::vector<Value> inputs(kSinks + 1, Value::None);
  const auto heads = [&](int64_t positions, int64_t size, bool by_head) {
    return by_head ? Shape{sizes.batch, sizes.key_heads, positions, size}
                   : Shape{sizes.batch, positions, sizes.key_heads, size};
  };
  if (sample.chance(0.25)) {
    op.packed_key_heads = sizes.key_heads;
    sizes.new_keys = sizes.tokens;
    sizes.value_size = sizes.size;
  } else {
    op.keys_by_head = sample.chance(0.4);
    inputs[kKeys] = sample.floats(heads(sizes.new_keys, sizes.size, op.keys_by_head));
    inputs[kValues] = sample.floats(heads(sizes.new_keys, sizes.value_size, op.keys_by_head));
  }
  inputs[kQueries] =
      sample.floats({sizes.batch, sizes.tokens, sizes.heads + 2 * op.packed_key_heads, sizes.size});
  int64_t keys = sizes.new_keys;
  if (has_past) {
    const DataType type = sample.pick({Float32, Float32, Float16});
    inputs[kPastKeys] = sample.input({type, heads(sizes.past, sizes.size, true)});
    inputs[kPastValues] = sample.input({type, heads(sizes.past, sizes.value_size, true)});
    keys += sizes.past;
    if (sample.chance(0.3)) {
      keys += sample.integer(0, 9);
      inputs[kTotal] = sample.builder.constant(Tensor::of<int64_t>({}, {keys}));
    }
  }
  if (sample.chance(0.4)) {
    inputs[kOffsets] = has_past ? one_for_each_sequence(sample, sizes.batch, 0, sizes.past)
                                : one_for_each_sequence(sample, sizes.batch, -9, keys + 9);
  }
  if (sample.chance(0.3))
    inputs[kLengths] = one_for_each_sequence(sample, sizes.batch, 0, keys + 2);
  if (sample.chance(0.2)) inputs[kSinks] = sample.floats({sizes.heads});
  if (sample.chance(0.5)) {
    const Shape scores{sizes.batch, sizes.heads, sizes.tokens, keys};
    const Shape shape =
        sample.chance(0.4) ? Shape{sizes.tokens, keys} : stretchable(sample, scores);
    inputs[kMask] = sample.input_of(attention_mask(sample, shape));
  }
  for (const Value output : sample.builder.add_all(op, inputs)) sample.output(output);
}

TEST(Attention, WithoutAPast) {
  compare_backends(150,
                   [](Sample& sample) { add_attention(sample, attention_sizes(sample), false); });
}

TEST(Attention, WithAPast) {
  compare_backends(100, [](Sample& sample) {
    ops::AttentionSizes sizes = attention_sizes(sample);
    sizes.past = sample.integer(0, sizes.tokens == 1 && sample.chance(0.2) ? 1300 : 140);
    add_attention(sample, sizes, true);
  });
}

TEST(Attention, OnlyExtendsThePastIfThereAreNoQueries) {
  compare_backends(8, [](Sample& sample) {
    ops::AttentionSizes sizes = attention_sizes(sample);
    sizes.tokens = 0;
    sizes.past = sample.integer(1, 9);
    add_attention(sample, sizes, true);
  });
}

/// Those that a query does see must reach it, even with no weight.
TEST(Attention, KeepsNansFromTheQueriesThatDontSeeThem) {
  compare_backends(80, [](Sample& sample) {
    const int64_t tokens = sample.pick({1, 3, 30, 70});
    const int64_t keys = sample.integer(70, 300);
    const int64_t size = sample.channels(20);
    const DataType type = sample.pick({Float32, Float16});
    std::vector<Value> inputs(kOffsets + 1, Value::None);
    inputs[kQueries] = sample.floats({1, tokens, 2, size});
    inputs[kKeys] = inputs[kValues] = sample.floats({1, 0, 1, size});
    for (const size_t input : {kPastKeys, kPastValues}) {
      const Tensor past = sample.tensor(type, {1, 1, keys, size});
      const int64_t bytes = size * static_cast<int64_t>(size_of(type));
      if (sample.chance(0.7)) {
        std::ranges::fill(past.mutable_bytes().subspan(sample.integer(0, keys - 1) * bytes, bytes),
                          std::byte{0xFF});
      }
      inputs[input] = sample.input_of(past);
    }
    inputs[kOffsets] = one_for_each_sequence(sample, 1, keys - tokens, keys);
    if (sample.chance(0.7)) inputs[kMask] = sample.input_of(attention_mask(sample, {tokens, keys}));
    const op::Attention op{.before = sample.pick({-1, 20}), .after = sample.pick({-1, 0})};
    sample.output(sample.builder.add_all(op, inputs)[0]);
  });
}

TEST(Attention, ALargeScoreOutweighsALowTerm) {
  compare_backends(4, [](Sample& sample) {
    const Tensor keys = sample.tensor(Float32, {1, 260, 1, 1});
    keys.mutable_values<float>()[200] = 3e4F;
    const Tensor mask = sample.tensor(Float32, {260});
    std::ranges::fill(mask.mutable_values<float>().subspan(128), -1e4F);
    sample.output(sample.add(op::Attention{},
                             {sample.input({Float32, {1, 50, 1, 1}}, 1, 2), sample.input_of(keys),
                              sample.floats({1, 260, 1, 3}), sample.input_of(mask)}));
  });
}

TEST(Attention, ValuesThatLieFarApart) {
  compare_backends(1, [](Sample& sample) {
    const Shape keys{1, 131, 32, 16};
    sample.output(
        sample.add(op::Attention{.after = 0},
                   {sample.floats({1, 50, 32, 16}), sample.floats(keys), sample.floats(keys)}));
  });
}

TEST(ManyThreads, Attention) {
  compare_threads(4, [](Sample& sample) {
    const int64_t tokens = sample.chance(0.5) ? 1 : sample.integer(100, 130);
    const Shape past{1, 2, sample.integer(1100, 1200), 24};
    const Value output =
        sample.builder.add_all(op::Attention{.after = 0, .packed_key_heads = 2},
                               {sample.floats({1, tokens, 10, 24}), Value::None, Value::None,
                                Value::None, sample.floats(past), sample.floats(past)})[0];
    sample.output(output);
  });
}

TEST(Attention, Rotary) {
  compare_backends(60, [](Sample& sample) {
    const Shape shape{sample.integer(1, 3), sample.integer(1, 40), sample.integer(1, 5),
                      sample.channels()};
    const Shape table{sample.chance(0.5) ? 1 : shape[0], shape[1],
                      2 * (sample.chance(0.6) ? shape[3] / 2 : sample.integer(0, shape[3] / 2))};
    const op::Rotary op{sample.chance(0.5), sample.chance(0.5) ? 0 : sample.integer(0, shape[2])};
    sample.output(
        sample.add(op, {sample.floats(shape), sample.floats(table), sample.floats(table)}));
  });
}

}  // namespace
}  // namespace dunnock::testing
