// A past that grows in place gives the bits of one that is copied.

#include <algorithm>
#include <array>

#include "backends/cpu/operators.hpp"
#include "backends/cpu/stages/stage_list.hpp"
#include "core/internals.hpp"
#include "core/types.hpp"
#include "graph/module.hpp"
#include "support/differential.hpp"

namespace dunnock::testing {
namespace {

/// A static graph's own shapes, with one capacity for every Growth.
class RoomyShapes final : public Specialization {
 public:
  RoomyShapes(const ir::Graph& graph, int64_t capacity) : graph_(graph), capacity_(capacity) {}

  [[nodiscard]] const TensorInfo& info(Value value) const override { return graph_[value].info; }
  [[nodiscard]] const TensorView* values(Value value) const override {
    return graph_.constant(value);
  }
  [[nodiscard]] int threads() const override { return 1; }
  [[nodiscard]] int64_t capacity(Value) const override { return capacity_; }

 private:
  const ir::Graph& graph_;
  int64_t capacity_;
};

/// The tensor, with NaNs after each matrix up to so many rows.
Tensor with_capacity(const TensorView& tensor, int64_t capacity) {
  const Shape& shape = tensor.shape();
  Tensor roomy(tensor.type(), {shape[0], shape[1], capacity, shape[3]});
  const int64_t row = shape[3] * static_cast<int64_t>(size_of(tensor.type()));
  auto* to = roomy.mutable_bytes().data();
  std::fill_n(to, shape[0] * shape[1] * capacity * row, std::byte{0xFF});
  for (int64_t matrix = 0; matrix < shape[0] * shape[1]; ++matrix) {
    std::copy_n(tensor.bytes().data() + matrix * shape[2] * row, shape[2] * row,
                to + matrix * capacity * row);
  }
  return roomy;
}

TEST(Growth, AttentionWritesOnlyTheNewRows) {
  for (uint64_t seed = 1; seed <= 24; ++seed) {
    Sample sample(seed);
    const int64_t tokens = sample.pick({1, 2, 30});
    const int64_t size = sample.channels(40);
    const int64_t before = sample.integer(0, 140);
    const int64_t overlap = std::min(before, sample.integer(0, 2));
    const int64_t total = before + tokens + sample.integer(0, 2);
    const int64_t capacity = total + sample.integer(0, 70);
    const TensorInfo past{sample.pick({DataType::Float32, DataType::Float16}),
                          {2, 2, before, size}};
    const Tensor offsets = Tensor::of<int64_t>({2}, {before, before - overlap});
    const std::vector<Value> operands{sample.floats({2, tokens, 8, size}),
                                      Value::None,
                                      Value::None,
                                      Value::None,
                                      sample.input(past),
                                      sample.input(past),
                                      sample.input_of(offsets),
                                      Value::None,
                                      sample.builder.constant(Tensor::of<int64_t>({}, {total}))};
    const op::Attention op{.after = 0, .packed_key_heads = 2};
    for (const Value output : sample.builder.add_all(op, operands)) sample.output(output);
    const Network network = sample.builder.build();
    const std::vector<Tensor> given = sample.runs()[0];
    const Tensors copied = run(network, given, {.backends = {"cpu"}, .optimize = false});

    const ir::Graph& graph = Internals::module(network).graph;
    const Workload workload = cpu::workload_of(cpu::prepare_operator(graph, 0, cpu::default_isa()));
    ASSERT_EQ(workload.growths.size(), 2);
    for (size_t which = 0; which < 2; ++which) {
      EXPECT_EQ(workload.growths[which].from, workload.inputs[4 + which]);
      EXPECT_EQ(workload.growths[which].to, workload.outputs[1 + which]);
    }
    const Kernel kernel = workload.specialize(RoomyShapes(graph, capacity));
    const Tensor result(DataType::Float32, copied[0].shape());
    const Tensor keys = with_capacity(given[1], capacity);
    const Tensor values = with_capacity(given[2], capacity);
    const Tensor scratch(DataType::UInt8, {kernel.scratch_bytes});
    const std::array<const void*, 9> inputs{given[0].bytes().data(),
                                            nullptr,
                                            nullptr,
                                            nullptr,
                                            keys.bytes().data(),
                                            values.bytes().data(),
                                            offsets.bytes().data()};
    const std::array<void*, 3> outputs{result.mutable_bytes().data(), keys.mutable_bytes().data(),
                                       values.mutable_bytes().data()};
    Team team;
    kernel.run({inputs.data(), outputs.data(), scratch.mutable_bytes().data(), team});
    EXPECT_TRUE(identical(result, copied[0])) << seed;
    EXPECT_TRUE(identical(keys, with_capacity(copied[1], capacity))) << seed;
    EXPECT_TRUE(identical(values, with_capacity(copied[2], capacity))) << seed;
  }
}

}  // namespace
}  // namespace dunnock::testing
