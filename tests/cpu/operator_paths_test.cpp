// Shapes and values that reach each special path of the operators other than the products, which
// small random cases seldom do.

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/types.hpp"
#include "support/differential.hpp"

namespace dunnock::testing {
namespace {

using enum DataType;
using op::BinaryKind;
using op::ReduceKind;

/// A copy that ends where a page without access begins.
Tensor guarded(const TensorView& tensor) {
  const int64_t page = sysconf(_SC_PAGESIZE);
  const size_t size = tensor.bytes().size();
  const size_t usable = round_up(size, page);
  void* pages =
      mmap(nullptr, usable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::byte* end = static_cast<std::byte*>(pages) + usable;
  EXPECT_EQ(mprotect(end, page, PROT_NONE), 0);
  std::ranges::copy(tensor.bytes(), end - size);
  return {{tensor.type(), tensor.shape(), std::span(end - size, size)},
          std::shared_ptr<void>(pages, [=](void* start) { munmap(start, usable + page); })};
}

Value guarded_input(Sample& sample, const TensorInfo& info, double low = -2, double high = 2) {
  return sample.input_of(guarded(sample.tensor(info.type, info.shape, low, high)),
                         info.quantization);
}

/// Compares one network with `ref`, and then has it write to guarded outputs.
void check(const std::function<Value(Sample&)>& build) {
  compare_backends(1, [&](Sample& sample) { sample.output(build(sample)); });
  Sample sample(1);
  sample.output(build(sample));
  const Model model(sample.builder.build(), {.backends = {"cpu"}, .threads = 1, .optimize = false});
  Session session = model.session();
  const std::vector<Tensor> inputs = sample.runs().front();
  const Tensor expected = run(session, inputs)[0];
  const Tensor found = guarded(Tensor(expected.type(), expected.shape()));
  session.run_into(std::vector<Input>(inputs.begin(), inputs.end()), std::vector<Output>{found});
  EXPECT_TRUE(identical(found, expected));
}

void check_one(const Operator& op, DataType type, const Shape& shape,
               const std::vector<int64_t>& integers = {}) {
  check([&](Sample& sample) {
    std::vector<Value> inputs{guarded_input(sample, sample.info(type, shape), -0.5, 2)};
    if (!integers.empty()) inputs.push_back(sample.integers(integers));
    return sample.add(op, inputs, sample.result_like(inputs[0]));
  });
}

TEST(OperatorPaths, Transposes) {
  for (const DataType type : {Int8, Int16, Float32}) {
    for (const int64_t few : {2, 3, 4, 5, 16, 37, 70}) {
      for (const int64_t many : {7, 19, 131}) {
        check_one(op::Transpose{}, type, {2, few, many}, {0, 2, 1});
        check_one(op::Transpose{}, type, {2, many, few}, {0, 2, 1});
      }
    }
    check_one(op::Transpose{}, type, {3, 20011}, {1, 0});
    check_one(op::Transpose{}, type, {20011, 3}, {1, 0});
    check_one(op::Transpose{}, type, {17, 2, 3, 2, 5, 33}, {5, 3, 1, 4, 2, 0});
    check_one(op::DepthToSpace{3}, type, {1, 31, 29, 9});
  }
}

TEST(OperatorPaths, EveryOtherElement) {
  for (const DataType type : {Int8, Float32}) {
    for (const int64_t width : {5, 17, 65, 131}) {
      check([&](Sample& sample) {
        const Value x = guarded_input(sample, {type, {3, width}});
        return sample.add(op::Slice{}, {x, sample.integers({0}), sample.integers({width}),
                                        sample.integers({1}), sample.integers({2})});
      });
    }
  }
}

TEST(OperatorPaths, RowsOfEveryLength) {
  for (const int64_t bytes : {1, 2, 3, 4, 7, 8, 13, 16, 31, 32, 33, 64, 65, 511, 512, 9000}) {
    for (const int64_t rows : {int64_t{3}, 40000 / bytes}) {
      check([&](Sample& sample) {
        const Value x = guarded_input(sample, {UInt8, {rows, bytes}});
        const Value joined = sample.add(op::Concatenate{1}, {x, x});
        return sample.add(op::Pad{}, {joined, sample.pairs({0, 0, 0, bytes})});
      });
    }
    check([&](Sample& sample) {
      const Value x = guarded_input(sample, {UInt8, {5, bytes}});
      return sample.add(op::Gather{}, {x, sample.integers({0, -2, 4})});
    });
  }
}

TEST(OperatorPaths, BroadcastsOverManyBlocks) {
  for (const DataType type : {Float32, Int8, UInt8}) {
    for (const Shape& other : {Shape{}, Shape{17}, Shape{301, 1}, Shape{3, 1, 17}, Shape{3, 1, 1},
                               Shape{301, 17}, Shape{3, 301, 17}}) {
      check([&](Sample& sample) {
        const Value x = guarded_input(sample, sample.info(type, {3, 301, 17}));
        const Value y = guarded_input(sample, sample.info(type, other));
        const op::Binary kind{other.rank() % 2 == 0 ? BinaryKind::Multiply : BinaryKind::Subtract};
        return sample.add(kind, {y, x}, sample.result_like(x));
      });
    }
  }
}

TEST(OperatorPaths, QuantizedOperandsOfTwoTypes) {
  check([](Sample& sample) {
    const Value x = guarded_input(sample, sample.quantized(Int8, {700}));
    return sample.binary(BinaryKind::Add, x, guarded_input(sample, sample.quantized(UInt8, {700})));
  });
  for (const DataType from : {Int8, Int16}) {
    for (const DataType to : {UInt8, Int16}) {
      check([&](Sample& sample) {
        const Value x = guarded_input(sample, sample.quantized(from, {2001}));
        return sample.add(op::Unary{op::UnaryKind::Tanh}, {x}, sample.quantized(to, {}, 1));
      });
    }
  }
}

TEST(OperatorPaths, TablesThatAreRamps) {
  for (const DataType from : {Int8, UInt8}) {
    for (const DataType to : {Int8, UInt8}) {
      for (const Operator& op : {Operator(op::Quantize{}),
                                 {op::Unary{op::UnaryKind::Clamp, 0, 6}},
                                 {op::Unary{op::UnaryKind::Clamp, 1, 1}}}) {
        check([&](Sample& sample) {
          const Value x = guarded_input(sample, {from, {2001}, {{0.1F}, {7}}});
          return sample.add(op, {x}, TensorInfo{to, {}, {{0.1F}, {100}}});
        });
      }
    }
  }
}

TEST(OperatorPaths, LongReductions) {
  for (const DataType type : {Float32, Int8, Int16, Int32}) {
    for (const ReduceKind kind : {ReduceKind::Mean, ReduceKind::Max}) {
      check_one(op::Reduce{kind}, type, {40001}, {0});
      check_one(op::Reduce{kind}, type, {2, 1100, 19}, {1});
      check_one(op::Reduce{kind}, type, {70, 1100}, {0});
      check_one(op::Reduce{kind}, type, {9, 5, 7, 70}, {1, 3});
    }
    check_one(op::ArgReduce{1}, type, {2, 700, 17});
  }
  check_one(op::Reduce{ReduceKind::Min}, Bool, {0, 3}, {0});
}

TEST(OperatorPaths, QuantizedProducts) {
  for (const DataType type : {Int8, UInt8, Int16}) {
    check_one(op::Reduce{ReduceKind::Product}, type, {2, 5, 2, 7}, {0, 2});
    check_one(op::Reduce{ReduceKind::Product}, type, {9, 3}, {1});
    check_one(op::Reduce{ReduceKind::Product}, type, {4, 0}, {1});
  }
}

TEST(OperatorPaths, LargePools) {
  for (const DataType type : {Float32, UInt8, Int16}) {
    for (const op::PoolKind kind : {op::PoolKind::Max, op::PoolKind::Average}) {
      check_one(op::Pool{kind, {13, 13}, {.padding = op::Padding::Same}}, type, {1, 13, 13, 9});
      check_one(op::Pool{kind, {3, 3}, {.strides = {2, 2}}}, type, {1, 41, 41, 24});
      check_one(op::Pool{.kind = kind, .size = {130, 130}, .rounding = op::Rounding::TiesAway},
                type, {1, 130, 130, 2});
    }
  }
}

TEST(OperatorPaths, SoftmaxOfManyRows) {
  for (const int64_t length : {2, 3, 4, 11, 24, 25}) {
    check_one(op::Softmax{}, Float32, {701, length});
  }
  check_one(op::Softmax{0, -2, true}, Float32, {5, 701});
  check_one(op::Softmax{1, -2, true}, Float32, {5, 701});
  check_one(op::Softmax{}, Int8, {701, 3});
  check_one(op::LayerNormalization{}, Float32, {70, 191});
}

TEST(OperatorPaths, Resizes) {
  for (const auto how : {op::Interpolation::Nearest, op::Interpolation::Linear}) {
    check_one(op::Resize{{1, 2}, how}, Float32, {1, 9, 9, 21}, {33, 65});
    check_one(op::Resize{{1, 2}, how}, Int8, {1, 9, 9, 21}, {33, 65});
    check_one(op::Resize{{0, 1, 2, 3, 4}, how}, Float32, {2, 3, 4, 5, 3}, {3, 7, 2, 9, 4});
  }
  check_one(op::Resize{{0, 1, 2}}, UInt8, {3, 4, 5, 3}, {7, 2, 9});
}

TEST(OperatorPaths, NanAndInfinityGoWhereTheDefinitionsSay) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const auto with_specials = [](Sample& sample, const Shape& shape) {
    const Tensor values = sample.tensor(Float32, shape);
    for (float& value : values.mutable_values<float>()) {
      if (sample.chance(0.02)) value = sample.pick({std::nanf(""), kInfinity, -kInfinity});
    }
    return sample.input_of(values);
  };
  compare_backends(10, [&](Sample& sample) {
    const Shape shape{1, 6, 7, sample.pick({1, 5, 35})};
    const Value x = with_specials(sample, shape);
    const int axis = sample.pick({2, 3});
    const bool largest = sample.chance(0.5);
    const op::Reduce reduce{largest ? ReduceKind::Max : ReduceKind::Min};
    sample.output(sample.add(reduce, {x, sample.integers({axis})}));
    sample.output(sample.add(op::ArgReduce{axis, largest, false, sample.chance(0.5)}, {x}));
    sample.output(sample.add(op::Pool{op::PoolKind::Max, {3, 2}}, {x}));
    sample.output(sample.add(op::Softmax{axis}, {x}));
    const op::Resize halve{{1}, op::Interpolation::Linear};
    sample.output(sample.add(halve, {x, sample.integers({3})}));
    const Value y = with_specials(sample, shape);
    sample.output(sample.binary(largest ? BinaryKind::Maximum : BinaryKind::Minimum, x, y));
    sample.output(sample.add(op::Compare{sample.up_to(op::CompareKind::GreaterEqual)}, {x, y}));
    sample.output(sample.add(op::Cast{sample.pick({Int8, Int32, Bool})}, {x}));
    const op::Quantize quantize{sample.up_to(op::Rounding::TiesAway)};
    sample.output(sample.add(quantize, {x}, sample.quantized(sample.pick({Int8, Int16}), {})));
  });
}

TEST(OperatorPaths, AnIndexOutOfRangeFailsTheRun) {
  for (const int32_t index : {3, -4}) {
    Sample sample(1);
    const Value x = sample.floats({3, 2});
    const Value indices = sample.input_of(Tensor::of<int32_t>({2, 1}, {0, index}));
    sample.output(index > 0 ? sample.add(op::Gather{}, {x, indices})
                            : sample.add(op::GatherNd{}, {x, indices}));
    const std::string message =
        error_of([&] { run(sample.builder.build(), sample.runs()[0], {.backends = {"cpu"}}); });
    EXPECT_NE(message.find("index " + std::to_string(index) + " is out of range"),
              std::string::npos)
        << message;
  }
}

}  // namespace
}  // namespace dunnock::testing
