#include <algorithm>
#include <cmath>
#include <limits>

#include "core/elements.hpp"
#include "core/types.hpp"
#include "differential/choices.hpp"

namespace dunnock::testing {
namespace {

/// A layer's form, from which any number with random weights can be made.
struct PackedForm {
  op::PackedFullyConnected op{};
  int64_t inputs = 0;
  int64_t outputs = 0;
  /// 0 for weights that are floats.
  int64_t block = 0;
};

PackedForm packed_form(Sample& sample, int64_t most_inputs, int64_t most_outputs) {
  PackedForm form{{.bits = sample.pick({4, 4, 4, 8, 8, 2}), .quantize_input = sample.chance(0.5)},
                  sample.integer(1, most_inputs),
                  sample.channels(most_outputs)};
  form.block = form.op.quantize_input ? sample.pick({32, 32, 64, 96, 512})
                                      : sample.pick({0, 0, 0, 8, 16, 24, 32, 32, 128});
  if (sample.chance(0.5)) form.inputs = round_up(form.inputs, 32);
  return form;
}

/// Of one of the float types, or float32 that a narrower one would hold.
Tensor stored_floats(Sample& sample, const Shape& shape, double reach) {
  using enum DataType;
  Tensor stored = sample.tensor(sample.pick({Float32, Float16, BFloat16}), shape, -reach, reach);
  if (sample.chance(0.6)) return stored;
  Tensor widened(Float32, shape);
  write_reals(read_reals(stored), widened);
  return widened;
}

Value zero_points(Sample& sample, const Shape& shape, int bits) {
  const int64_t kind = sample.integer(0, 5);
  if (kind > 2) return Value::None;
  std::vector<double> values = read_reals(sample.tensor(DataType::Float32, shape, 0, 1 << bits));
  if (kind == 0) std::ranges::fill(values, values[0]);
  Tensor zeros(kind == 1 ? DataType::Float32 : DataType::UInt8, shape);
  write_reals(values, zeros);
  return sample.builder.constant(zeros);
}

Value add_packed(Sample& sample, const PackedForm& form, Value x, Value choices = Value::None) {
  const int64_t rows = form.op.experts * form.outputs;
  const double reach = 2 / std::sqrt(static_cast<double>(form.inputs));
  std::vector<Value> inputs{x, Value::None, Value::None, Value::None, Value::None, choices};
  if (form.block == 0) {
    inputs[1] = sample.builder.constant(stored_floats(sample, {rows, form.inputs}, reach));
  } else {
    const Shape table{rows, divide_up(form.inputs, form.block)};
    inputs[1] = sample.builder.constant(
        sample.tensor(DataType::UInt8, {rows, table[1], form.block * form.op.bits / 8}));
    inputs[2] =
        sample.builder.constant(stored_floats(sample, table, 2 * reach / (1 << form.op.bits)));
    inputs[3] = zero_points(sample, table, form.op.bits);
  }
  if (sample.chance(0.5)) inputs[4] = sample.constant({DataType::Float32, {rows}});
  return sample.add(form.op, inputs);
}

int64_t packed_rows(Sample& sample, int64_t most) {
  return sample.chance(0.5) ? sample.pick({1, 1, 1, 2, 3}) : sample.integer(0, most);
}

TEST(Packed, Layers) {
  compare_backends(150, [](Sample& sample) {
    const PackedForm form = packed_form(sample, 200, 100);
    sample.hides_shapes = sample.chance(0.1);
    sample.output(add_packed(sample, form, sample.floats({packed_rows(sample, 20), form.inputs})));
  });
}

TEST(Packed, DeepAndTallLayers) {
  compare_backends(24, [](Sample& sample) {
    const bool is_deep = sample.chance(0.5);
    const PackedForm form = packed_form(sample, is_deep ? 2500 : 70, 40);
    const int64_t rows = is_deep ? packed_rows(sample, 14) : sample.integer(190, 420);
    sample.output(add_packed(sample, form, sample.floats({1, rows, form.inputs})));
  });
}

TEST(Packed, ExtremeOperands) {
  compare_backends(30, [](Sample& sample) {
    const op::PackedFullyConnected op{.bits = sample.pick({4, 8}), .quantize_input = true};
    const int64_t rows = sample.pick({1, 7});
    const std::vector<float> x(rows * 64, sample.pick({-3.0F, 3.0F}));
    const std::vector<uint8_t> codes(size_t{17} * 8 * op.bits, sample.pick<uint8_t>({0, 255}));
    sample.output(sample.add(op, {sample.input_of(Tensor::of<float>({rows, 64}, x)),
                                  sample.builder.constant(Tensor::of({17, 2, 4 * op.bits}, codes)),
                                  sample.constant({DataType::Float32, {17, 2}}, 0.01, 0.02)}));
  });
}

TEST(Packed, KeepsWhatIsNotFiniteToItsRow) {
  compare_backends(40, [](Sample& sample) {
    const PackedForm form = packed_form(sample, 80, 40);
    Tensor x = sample.tensor(DataType::Float32, {sample.pick({2, 2, 9}), form.inputs});
    x.mutable_values<float>()[sample.integer(0, x.shape().element_count() - 1)] = sample.pick(
        {std::numeric_limits<float>::infinity(), std::numeric_limits<float>::quiet_NaN()});
    sample.output(add_packed(sample, form, sample.input_of(x)));
  });
}

Value add_gated(Sample& sample, const PackedForm& form, Value x) {
  Value first = add_packed(sample, form, x);
  if (sample.chance(0.7)) first = sample.unary(op::UnaryKind::Silu, first);
  Value second = add_packed(sample, form, x);
  if (sample.chance(0.3)) second = add_activation(sample, second);
  if (sample.chance(0.1)) sample.output(second);
  if (sample.chance(0.5)) std::swap(first, second);
  using enum op::BinaryKind;
  return sample.binary(sample.pick({Multiply, Multiply, Subtract, Add}), first, second);
}

TEST(Packed, Epilogues) {
  compare_backends(80, [](Sample& sample) {
    const PackedForm form = packed_form(sample, 70, 300);
    const int64_t rows = packed_rows(sample, 12);
    sample.hides_shapes = sample.chance(0.3);
    const Value x = sample.floats({rows, form.inputs});
    Value y = Value::None;
    if (sample.chance(0.6)) {
      y = add_gated(sample, form, x);
    } else {
      const Value other = sample.floats({sample.chance(0.8) ? rows : 1, form.outputs});
      y = sample.binary(sample.pick({op::BinaryKind::Add, op::BinaryKind::Multiply}),
                        add_packed(sample, form, x), other);
    }
    sample.output(sample.chance(0.3) ? add_activation(sample, y) : y);
  });
}

TEST(Packed, Experts) {
  compare_backends(50, [](Sample& sample) {
    PackedForm form = packed_form(sample, 100, 50);
    form.op.experts = sample.integer(1, 5);
    const Shape rows{packed_rows(sample, 12), sample.integer(1, 3)};
    const Value x = sample.floats({rows[0], rows[1], form.inputs});
    const Value choices = sample.input({sample.pick({DataType::Int32, DataType::Int64}), rows}, 0,
                                       static_cast<double>(form.op.experts - 1));
    sample.output(add_activation(sample, add_packed(sample, form, x, choices)));
  });
}

TEST(Packed, Threads) {
  compare_threads(16, [](Sample& sample) {
    PackedForm form = packed_form(sample, 64, 1);
    const bool has_few_rows = sample.chance(0.5);
    form.inputs += has_few_rows ? 1000 : 200;
    form.outputs = has_few_rows ? sample.integer(600, 1500) : sample.pick({20, 100, 330});
    const Value x = sample.floats(
        {has_few_rows ? sample.integer(1, 3) : sample.integer(100, 250), form.inputs});
    sample.output(sample.chance(0.5) ? add_gated(sample, form, x) : add_packed(sample, form, x));
  });
}

}  // namespace
}  // namespace dunnock::testing
