#include "graph/composites.hpp"

#include <map>

#include "backends/ref/ref.hpp"
#include "support/random.hpp"
#include "support/tensors.hpp"

namespace dunnock::testing {
namespace {

using GivenTensors = std::vector<std::optional<Tensor>>;

std::vector<Tensor> evaluate_with(const Operator& op, const GivenTensors& inputs) {
  std::vector<TensorInfo> infos(inputs.size());
  std::vector<ops::Operand> operands(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::optional<Tensor>& input = inputs[i];
    if (!input) continue;
    infos[i] = {input->type(), input->shape()};
    operands[i] = {&infos[i], &*input};
  }
  return ref::evaluate(op, ops::Operands(operands), nullptr);
}

/// Runs the decomposition, which is written knowing only some of the dimensions.
std::vector<Tensor> evaluate_plainly(Random& random, const Operator& op,
                                     const GivenTensors& inputs) {
  ir::Graph graph;
  ir::Emitter emit(graph, ref::evaluate);
  std::map<Value, Tensor> known;
  std::vector<Value> values;
  const double hidden = random.pick({0.0, 0.3, 1.0});
  for (const std::optional<Tensor>& input : inputs) {
    values.push_back(Value::None);
    if (!input) continue;
    Shape shape = input->shape();
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (random.chance(hidden)) shape[axis] = kDynamic;
    }
    values.back() = emit.input("", {input->type(), shape});
    known.emplace(values.back(), *input);
  }
  const std::vector<Value> outputs = ir::decompose(emit, op, values);
  const auto tensor_of = [&](Value value) -> std::optional<Tensor> {
    if (value == Value::None) return std::nullopt;
    return known.contains(value) ? known.at(value) : graph[value].constant;
  };
  for (const ir::Node& node : graph.nodes) {
    EXPECT_FALSE(ir::is_composite(node.op));
    GivenTensors operands;
    for (const Value input : node.inputs) operands.push_back(tensor_of(input));
    known.emplace(node.outputs[0], evaluate_with(node.op, operands)[0]);
  }
  std::vector<Tensor> results;
  for (const Value output : outputs) {
    results.push_back(tensor_of(output).value_or(Tensor()));
    if (hidden == 0 && inputs.size() <= 8) {
      EXPECT_EQ(graph[output].info.shape, results.back().shape());
    }
  }
  return results;
}

void expect_same_when_plain(Random& random, const Operator& op, const GivenTensors& inputs) {
  ASSERT_TRUE(ir::is_composite(op));
  const std::vector<Tensor> expected = evaluate_with(op, inputs);
  const std::vector<Tensor> found = evaluate_plainly(random, op, inputs);
  ASSERT_EQ(found.size(), expected.size());
  for (size_t i = 0; i < found.size(); ++i) EXPECT_TRUE(close(found[i], expected[i])) << i;
}

Tensor random_indices(Random& random, const Shape& shape, int64_t low, int64_t high) {
  std::vector<int64_t> values(shape.element_count());
  for (int64_t& value : values) value = random.integer(low, high);
  return Tensor::of(shape, values);
}

Tensor random_mask(Random& random, const Shape& scores) {
  Shape shape;
  for (int axis = random.axis(5); axis < 4; ++axis) {
    shape.push_back(random.chance(0.3) ? 1 : scores[axis]);
  }
  if (random.chance(0.5)) return random.tensor(DataType::Bool, shape);
  std::vector<float> terms(shape.element_count());
  for (float& term : terms) term = random.chance(0.3) ? -ir::kInfinity : random.real(-2, 2);
  return Tensor::of(shape, terms);
}

TEST(Composites, Attention) {
  for (uint64_t seed = 0; seed < 250; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const auto floats = [&](const Shape& shape) { return random.tensor(DataType::Float32, shape); };
    op::Attention op{.scale = random.pick({0.0F, 0.7F}),
                     .cap = random.pick({0.0F, 1.5F}),
                     .before = random.pick({-1, -1, 0, 2}),
                     .after = random.pick({-1, 0, 1}),
                     .zero_if_blind = random.chance(0.7)};
    const int64_t batch = random.integer(1, 2);
    const int64_t tokens = random.integer(1, 4);
    const int64_t key_heads = random.integer(1, 2);
    const int64_t heads = key_heads * random.integer(1, 3);
    const int64_t size = random.integer(1, 4);
    int64_t value_size = size;
    int64_t keys = tokens;
    GivenTensors inputs(10);
    if (random.chance(0.3)) {
      op.packed_key_heads = key_heads;
      inputs[0] = floats({batch, tokens, heads + 2 * key_heads, size});
    } else {
      op.keys_by_head = random.chance(0.5);
      value_size = random.integer(1, 4);
      keys = random.integer(0, 5);
      const int64_t outer = op.keys_by_head ? key_heads : keys;
      const int64_t inner = op.keys_by_head ? keys : key_heads;
      inputs[0] = floats({batch, tokens, heads, size});
      inputs[1] = floats({batch, outer, inner, size});
      inputs[2] = floats({batch, outer, inner, value_size});
    }
    if (random.chance(0.6)) {
      const DataType type = random.pick({DataType::Float32, DataType::Float16});
      const int64_t past = random.integer(0, 4);
      inputs[4] = random.tensor(type, {batch, key_heads, past, size});
      inputs[5] = random.tensor(type, {batch, key_heads, past, value_size});
      int64_t all = past + keys;
      if (random.chance(0.5)) {
        const int64_t total = random.integer(keys, all + 2);
        inputs[8] = Tensor::of<int64_t>({}, {total});
        all = std::max(total, past);
      }
      if (all < past + keys || random.chance(0.5)) {
        inputs[6] = random_indices(random, {batch}, 0, std::min(past, all - keys));
      }
      keys = all;
    } else if (random.chance(0.5)) {
      inputs[6] = random_indices(random, {batch}, -2, keys + 1);
    }
    if (random.chance(0.5)) inputs[3] = random_mask(random, {batch, heads, tokens, keys});
    if (random.chance(0.4)) inputs[7] = random_indices(random, {batch}, -1, keys + 1);
    if (random.chance(0.3)) inputs[9] = floats({heads});
    while (!inputs.back()) inputs.pop_back();
    expect_same_when_plain(random, op, inputs);
  }
}

TEST(Composites, Rotary) {
  for (uint64_t seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Shape x{random.integer(1, 2), random.integer(1, 3), 3, random.integer(2, 8)};
    const Shape table{random.pick<int64_t>({1, x[0]}), x[1], 2 * random.integer(0, x[3] / 2)};
    const op::Rotary op{random.chance(0.5), random.integer(0, 3)};
    expect_same_when_plain(
        random, op,
        {random.tensor(DataType::Float32, x), random.tensor(DataType::Float32, table),
         random.tensor(DataType::Float32, table)});
  }
}

TEST(Composites, PackedFullyConnected) {
  for (uint64_t seed = 0; seed < 80; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const op::PackedFullyConnected op{.bits = random.pick({2, 4, 8}),
                                      .experts = random.pick({1, 3})};
    const int64_t rows = op.experts * random.integer(1, 4);
    const int64_t width = random.integer(1, 40);
    const DataType type = random.pick({DataType::Float32, DataType::Float16, DataType::BFloat16});
    GivenTensors inputs(6);
    inputs[0] = random.tensor(DataType::Float32, {2, 3, width});
    inputs[1] = random.tensor(type, {rows, width});
    if (random.chance(0.7)) {
      const int64_t blocks = divide_up(width, 16);
      inputs[1] = random.tensor(DataType::UInt8, {rows, blocks, 2 * op.bits});
      inputs[2] = random.tensor(type, {rows, blocks});
      if (random.chance(0.6)) {
        inputs[3] =
            random.tensor(random.pick({DataType::UInt8, DataType::Float32}), {rows, blocks});
      }
    }
    if (random.chance(0.5)) inputs[4] = random.tensor(DataType::Float32, {rows});
    if (op.experts > 1) inputs[5] = random_indices(random, {2, 3}, 0, op.experts - 1);
    expect_same_when_plain(random, op, inputs);
  }
}

TEST(Composites, FailWhereTheOperatorsDo) {
  Random random(1);
  const Tensor heads = random.tensor(DataType::Float32, {1, 1, 1, 2});
  const Tensor rows = random.tensor(DataType::Float32, {2, 2});
  for (const int64_t index : {-1, 2}) {
    const GivenTensors attention{
        heads, heads, heads, {}, heads, heads, Tensor::of<int64_t>({1}, {index})};
    EXPECT_THROW(evaluate_plainly(random, op::Attention{}, attention), Error);
    const GivenTensors product{rows, rows, {}, {}, {}, Tensor::of<int64_t>({2}, {0, index})};
    EXPECT_THROW(evaluate_plainly(random, op::PackedFullyConnected{.experts = 2}, product), Error);
  }
}

}  // namespace
}  // namespace dunnock::testing
