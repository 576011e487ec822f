#include <cmath>

#include "core/types.hpp"
#include "differential/choices.hpp"

namespace dunnock::testing {
namespace {

using enum DataType;
using op::BinaryKind;
using op::UnaryKind;

Shape operand_shape(Sample& sample) {
  sample.hides_shapes = sample.chance(0.1);
  return sample.shape(sample.axis(6));
}

op::Unary any_real_unary(Sample& sample) {
  return {sample.up_to(UnaryKind::Softplus), sample.real(-1, 0.5), sample.real(0.5, 2)};
}

TEST(Elementwise, FloatUnary) {
  compare_backends(250, [](Sample& sample) {
    const double reach = sample.pick({1, 4, 12});
    const Value x = sample.input({Float32, operand_shape(sample)}, -reach, reach);
    sample.output(sample.add(any_real_unary(sample), {x}));
  });
}

TEST(Elementwise, FloatUnaryOfExtremes) {
  compare_backends(150, [](Sample& sample) {
    const std::vector<float> values{0,  -0.0F, 0.5F, -0.5F, 1.5F, 2.5F, -2.5F, 1,     -1,   1e-20F,
                                    30, -30,   88,   -88,   100,  -110, 1e9F,  -1e9F, 1e18F};
    const Value x = sample.input_of(Tensor::of({std::ssize(values)}, values));
    sample.output(sample.add(any_real_unary(sample), {x}));
  });
}

TEST(Elementwise, SinesNearTheirZeros) {
  compare_backends(10, [](Sample& sample) {
    const double quarters = sample.pick({10.0, 1e3, 8e4, 3e5, 1e8});
    std::vector<float> values(300);
    for (float& x : values)
      x = static_cast<float>(std::round(sample.real(-quarters, quarters)) * M_PI_2);
    const Value x = sample.input_of(Tensor::of({300}, values));
    // The logarithm shows a relative error.
    for (const UnaryKind kind : {UnaryKind::Sin, UnaryKind::Cos}) {
      const Value size = sample.unary(UnaryKind::Abs, sample.unary(kind, x));
      sample.output(sample.unary(UnaryKind::Log, size));
    }
  });
}

TEST(Elementwise, QuantizedUnary) {
  compare_backends(100, [](Sample& sample) {
    const DataType type = sample.chance(0.1) ? Int16 : byte_type(sample);
    const Value x = sample.input(sample.quantized(type, operand_shape(sample), 4));
    sample.output(sample.add(any_real_unary(sample), {x}, sample.result_like(x)));
  });
}

TEST(Elementwise, IntegerUnary) {
  compare_backends(60, [](Sample& sample) {
    using enum UnaryKind;
    const DataType type = sample.pick({Int8, UInt8, Int16, Int32, Int64, Bool});
    const Value x = sample.input({type, operand_shape(sample)}, -1e5, 1e5);
    const UnaryKind kind =
        type == Bool ? Not : sample.pick({Abs, Negate, Sign, Square, Clamp, Not});
    sample.output(sample.unary(kind, x, -7, 100));
  });
}

/// Two operands that may both stretch, of which either may be constant.
std::vector<Value> operand_pair(Sample& sample, DataType type, bool quantized, double reach = 2) {
  const Shape shape = operand_shape(sample);
  std::vector<Value> operands;
  for (int i = 0; i < 2; ++i) {
    const Shape own = stretchable(sample, shape);
    const TensorInfo info = quantized ? sample.quantized(type, own) : TensorInfo{type, own};
    operands.push_back(sample.operand(info, -reach, reach));
  }
  return operands;
}

TEST(Elementwise, FloatBinary) {
  compare_backends(250, [](Sample& sample) {
    const std::vector<Value> operands = operand_pair(sample, Float32, false);
    sample.output(sample.add(op::Binary{sample.up_to(BinaryKind::Atan2)}, operands));
  });
}

TEST(Elementwise, QuantizedBinary) {
  compare_backends(300, [](Sample& sample) {
    using enum BinaryKind;
    const DataType type = sample.chance(0.25) ? Int16 : byte_type(sample);
    const std::vector<Value> operands = operand_pair(sample, type, true);
    const BinaryKind kind =
        sample.chance(0.7) ? sample.pick({Add, Subtract, Multiply}) : sample.up_to(Atan2);
    const DataType result = sample.chance(0.15) ? sample.pick({Int8, UInt8, Int16}) : type;
    const double reach = sample.pick({0.01, 2.0, 4.0, 4.0, 300.0});
    sample.output(sample.add(op::Binary{kind}, operands, sample.quantized(result, {}, reach)));
  });
}

TEST(Elementwise, IntegerBinary) {
  compare_backends(150, [](Sample& sample) {
    using enum BinaryKind;
    const DataType type = sample.pick({Int8, UInt8, Int16, Int32, Int64, Bool});
    BinaryKind kind =
        type == Bool ? sample.pick({And, Or, Xor, Minimum, Maximum}) : sample.up_to(ShiftRight);
    if (kind == Atan2) kind = Add;
    const double reach = sample.pick({9.0, 2e9});
    sample.output(sample.add(op::Binary{kind}, operand_pair(sample, type, false, reach)));
  });
}

TEST(Elementwise, Runs) {
  compare_backends(150, [](Sample& sample) {
    using enum BinaryKind;
    const DataType type = sample.pick({Float32, Float32, Int8, UInt8, Int16});
    // The second is several bands long, and ends within one.
    const Shape shape = sample.chance(0.85) ? operand_shape(sample) : Shape{3, 1031, 7};
    const Value first = sample.input(sample.info(type, shape));
    Value x = first;
    for (int left = sample.pick({2, 3, 6}); left > 0; --left) {
      if (sample.chance(0.3)) {
        const UnaryKind kind = sample.pick({UnaryKind::Abs, UnaryKind::Negate, UnaryKind::Clamp});
        x = sample.add(op::Unary{kind, -1, 1}, {x}, sample.result_like(x));
        continue;
      }
      std::vector<Value> operands{x, first};
      if (sample.chance(0.7))
        operands[1] = sample.operand(sample.info(type, stretchable(sample, shape)));
      if (sample.chance(0.5)) std::swap(operands[0], operands[1]);
      x = sample.add(op::Binary{sample.pick({Add, Subtract, Multiply})}, operands,
                     sample.result_like(x));
      if (sample.chance(0.1) && left > 1) sample.output(x);
    }
    sample.output(x);
  });
}

TEST(Elementwise, Compare) {
  compare_backends(100, [](Sample& sample) {
    const DataType type = sample.pick({Float32, Int8, UInt8, Int16, Int32, Int64, Bool});
    const bool quantized = is_integer(type) && size_of(type) <= 2 && sample.chance(0.6);
    const op::Compare compare{sample.up_to(op::CompareKind::GreaterEqual)};
    sample.output(sample.add(compare, operand_pair(sample, type, quantized)));
  });
}

TEST(Elementwise, Select) {
  compare_backends(60, [](Sample& sample) {
    const Shape shape = operand_shape(sample);
    TensorInfo info = sample.info(sample.pick({Float32, Int8, Int16, Int64, Bool}), {});
    std::vector<Value> inputs{sample.operand({Bool, stretchable(sample, shape)})};
    while (inputs.size() < 3) {
      info.shape = stretchable(sample, shape);
      inputs.push_back(sample.operand(info));
    }
    sample.output(sample.add(op::Select{}, inputs));
  });
}

TEST(Elementwise, Cast) {
  compare_backends(120, [](Sample& sample) {
    const auto type = [&] {
      return sample.pick({Float32, Int8, UInt8, Int16, Int32, Int64, Bool});
    };
    const double reach = sample.pick({3.0, 400.0, 1e10});
    const Value x = sample.input({type(), operand_shape(sample)}, -reach, reach);
    sample.output(sample.add(op::Cast{type()}, {x}));
  });
}

TEST(Elementwise, CastBetweenFloats) {
  compare_backends(8, [](Sample& sample) {
    sample.tolerance = 0;
    const DataType from = sample.pick({Float32, Float32, Float16, BFloat16});
    // Every pattern of the upper 16 bits, over ties and their neighbours.
    const Tensor values(from, {65536 + sample.integer(0, 17)});
    auto* bits = reinterpret_cast<uint16_t*>(values.mutable_bytes().data());
    for (int64_t i = 0; i < values.shape()[0]; ++i) {
      if (from == Float32) *bits++ = sample.integer(0, 15) * 0x1000 + sample.integer(-1, 1);
      *bits++ = i * 40503;
    }
    const Value x = sample.input_of(values);
    for (const DataType to : {Float32, Float16, BFloat16}) {
      if (to != from) sample.output(sample.add(op::Cast{to}, {x}));
    }
  });
}

TEST(Elementwise, Quantize) {
  compare_backends(150, [](Sample& sample) {
    const TensorInfo result = sample.quantized(sample.pick({Int8, UInt8, Int16}), {});
    const TensorInfo info = sample.info(real_type(sample), operand_shape(sample));
    const Tensor values = sample.tensor(info.type, info.shape, -3, 3);
    if (info.type == Float32 && sample.chance(0.5)) {
      for (float& value : values.mutable_values<float>()) {
        value = static_cast<float>(sample.integer(-300, 300)) / 2 * result.quantization.scales[0];
      }
    }
    const Value x = sample.input_of(values, info.quantization);
    sample.output(sample.add(op::Quantize{sample.up_to(op::Rounding::TiesAway)}, {x}, result));
  });
}

TEST(Elementwise, Dequantize) {
  compare_backends(40, [](Sample& sample) {
    sample.tolerance = 0;
    const DataType type = sample.pick({Int8, UInt8, Int16});
    const Value x = sample.input(sample.quantized(type, operand_shape(sample)));
    sample.output(sample.add(op::Dequantize{}, {x}));
  });
}

}  // namespace
}  // namespace dunnock::testing
