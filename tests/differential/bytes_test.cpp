// What lies between the products of a quantised network.

#include <cmath>
#include <numeric>

#include "core/types.hpp"
#include "differential/choices.hpp"

namespace dunnock::testing {
namespace {

Value byte_constant(Sample& sample, Value like, const Shape& shape) {
  return sample.constant(sample.quantized(sample.builder.info(like).type, shape));
}

Value byte_binary(Sample& sample, op::BinaryKind kind, Value left, Value right) {
  if (sample.chance(0.3)) std::swap(left, right);
  return sample.add(op::Binary{kind}, {left, right}, sample.result_like(left, 4));
}

/// As ONNX Runtime quantises them, with floats for the operators that it has no integers for.
Value add_gated_activation(Sample& sample, Value x, bool is_gelu) {
  using enum op::BinaryKind;
  if (!is_gelu) {
    const Value gate = sample.add(op::Unary{op::UnaryKind::Sigmoid}, {x}, sample.result_like(x, 1));
    return byte_binary(sample, Multiply, x, gate);
  }
  const Value real =
      sample.binary(Divide, sample.add(op::Dequantize{}, {x}), sample.scalar(1.414F));
  Value gate = sample.add(op::Quantize{}, {sample.unary(op::UnaryKind::Erf, real)},
                          sample.result_like(x, 1));
  gate = byte_binary(sample, Add, gate, byte_constant(sample, x, {}));
  return byte_binary(sample, Multiply, byte_binary(sample, Multiply, x, gate),
                     byte_constant(sample, x, {}));
}

TEST(Bytes, Tables) {
  compare_backends(60, [](Sample& sample) {
    sample.hides_shapes = sample.chance(0.2);
    std::vector<Value> values{
        sample.input(sample.quantized(byte_type(sample), sample.shape(sample.axis(4)), 4))};
    const auto any = [&] { return values[sample.integer(0, std::ssize(values) - 1)]; };
    for (int left = sample.pick({1, 2, 4, 7}); left > 0; --left) {
      const Value x = sample.chance(0.7) ? values.back() : any();
      const op::BinaryKind kind = sample.up_to(op::BinaryKind::Divide);
      switch (sample.integer(0, 3)) {
        case 0: values.push_back(add_gated_activation(sample, x, sample.chance(0.5))); break;
        case 1: values.push_back(byte_binary(sample, kind, x, any())); break;
        case 2: values.push_back(byte_binary(sample, kind, x, byte_constant(sample, x, {}))); break;
        default:
          values.push_back(sample.add(op::Quantize{sample.up_to(op::Rounding::TiesAway)}, {x},
                                      sample.result_like(x)));
      }
      if (left > 1 && sample.chance(0.15)) sample.output(values.back());
    }
    sample.output(values.back());
  });
}

TEST(Bytes, AddOfEveryPair) {
  compare_backends(30, [](Sample& sample) {
    const DataType type = byte_type(sample);
    const auto all = [&](const Shape& shape) {
      const Tensor values(type, shape);
      auto* bytes = reinterpret_cast<uint8_t*>(values.mutable_bytes().data());
      std::iota(bytes, bytes + 256, uint8_t{0});
      return sample.input_of(values, sample.quantized(type, {}, sample.real(0.1, 4)).quantization);
    };
    const op::Binary binary{sample.pick({op::BinaryKind::Add, op::BinaryKind::Subtract})};
    const double reach = sample.real(1, 2) * sample.pick({0.02, 0.3, 1.0, 2.0, 4.0, 8.0});
    sample.output(sample.add(binary, {all({256, 1}), all({256})},
                             sample.quantized(byte_type(sample), {}, reach)));
  });
}

/// A bias, an activation, a scale for each channel and a residual, or some of them.
Value add_byte_followers(Sample& sample, Value x, double chance) {
  const Shape shape = sample.shape_of(x);
  const auto with = [&](op::BinaryKind kind, Value other) {
    x = byte_binary(sample, kind, x, other);
  };
  if (sample.chance(chance)) with(op::BinaryKind::Add, byte_constant(sample, x, {shape[-1]}));
  if (sample.chance(chance)) x = add_gated_activation(sample, x, sample.chance(0.5));
  if (sample.chance(chance))
    with(op::BinaryKind::Multiply, byte_constant(sample, x, {1, shape[-1]}));
  if (sample.chance(chance) && shape.is_static()) {
    with(op::BinaryKind::Add, sample.input(sample.quantized(sample.builder.info(x).type, shape)));
  }
  return x;
}

TEST(Bytes, FollowersOfProducts) {
  compare_backends(60, [](Sample& sample) {
    sample.hides_shapes = sample.chance(0.15);
    const int64_t channels = sample.channels(40);
    Value x = sample.input(sample.quantized(
        byte_type(sample),
        {sample.pick({1, 2}), sample.integer(1, 14), sample.integer(1, 14), channels}));
    const int64_t outputs = sample.chance(0.2) ? 300 : sample.channels();
    switch (sample.integer(0, 3)) {
      case 0: x = sample.product(op::FullyConnected{}, x, {outputs, channels}); break;
      case 1: x = add_convolution(sample, x, outputs, 3); break;
      case 2:
        x = sample.product(op::TransposedConvolution{{.strides = {2, 2}}}, x,
                           {outputs, 2, 2, channels});
        break;
      default:
        x = add_byte_followers(sample, add_convolution(sample, x, outputs, 1), 0.4);
        x = add_byte_followers(sample, add_convolution(sample, x, outputs, 3, 1, outputs), 0.4);
        x = add_convolution(sample, x, channels, 1);
    }
    for (int left = sample.pick({1, 1, 2}); left > 0; --left)
      x = add_byte_followers(sample, x, 0.6);
    sample.output(x);
  });
}

TEST(Bytes, FollowersShareTheProductsWorkload) {
  Sample sample(1);
  const Value x = sample.input(sample.quantized(DataType::UInt8, {5, 16}));
  sample.output(add_byte_followers(sample, sample.product(op::FullyConnected{}, x, {24, 16}), 2));
  EXPECT_EQ(kernels_of(sample), "dense ");
}

/// Steps that are fine enough to tell a long row's weights apart.
TensorInfo weights_of(Sample& sample, DataType type, int64_t length) {
  const float top = std::min(1.0F, sample.real(2, 20) / static_cast<float>(length + 1));
  const auto zero_point = static_cast<int32_t>(range_of(type).low + sample.pick({0, 0, 3}));
  return {type, {}, {{top / 255}, {zero_point}}};
}

TEST(Bytes, SoftmaxOfLongRows) {
  compare_backends(50, [](Sample& sample) {
    const int64_t length = sample.pick<int64_t>({64, 128, 256, sample.integer(30, 700)});
    const Shape shape{sample.integer(1, 20), length, sample.pick({1, 1, 1, 35})};
    const TensorInfo info = sample.quantized(byte_type(sample), shape, sample.pick({1, 5, 12, 60}));
    // A look-up is only as long as its row's range.
    const Tensor values = sample.tensor(info.type, shape);
    const int64_t range = sample.pick({1, 16, 17, 100, 128, 129, 200, 256});
    const int64_t low = range_of(info.type).low + sample.integer(0, 256 - range);
    for (std::byte& x : values.mutable_bytes()) {
      x = static_cast<std::byte>(low + static_cast<int>(x) % range);
    }
    sample.output(sample.add(op::Softmax{1}, {sample.input_of(values, info.quantization)},
                             weights_of(sample, byte_type(sample), length)));
  });
}

TEST(Bytes, LayerNormalization) {
  compare_backends(50, [](Sample& sample) {
    sample.hides_shapes = sample.chance(0.2);
    const int64_t length = sample.chance(0.1) ? 32768 : 1 + sample.channels(200);
    const TensorInfo info =
        sample.quantized(byte_type(sample), {sample.integer(1, length > 1000 ? 2 : 20), length});
    const Tensor values = sample.tensor(info.type, info.shape);
    // Such a row has the largest sums, and no spread.
    std::ranges::fill(values.mutable_bytes().first(length),
                      static_cast<std::byte>(range_of(info.type).high));
    const Tensor scale = sample.tensor(DataType::Float32, {length});
    scale.mutable_values<float>()[1] = sample.pick({1.0F, NAN, INFINITY, -1e30F});
    const op::LayerNormalization op{sample.pick({-1, 1}), sample.pick({0.0F, 1e-12F, 1e-5F, 0.1F}),
                                    sample.chance(0.7)};
    sample.output(sample.add(
        op,
        {sample.input_of(values, info.quantization), sample.builder.constant(scale),
         sample.chance(0.3) ? Value::None : sample.operand({DataType::Float32, {length}})},
        sample.quantized(byte_type(sample), {}, 4)));
  });
}

/// With `has_all`, it has every part that the one workload can take in.
void add_byte_attention(Sample& sample, bool has_all, int64_t tokens, int64_t keys) {
  using enum op::BinaryKind;
  const auto has = [&](double chance) { return has_all || sample.chance(chance); };
  const DataType type = byte_type(sample);
  const int64_t batch = sample.pick({1, 1, 2});
  const int64_t heads = sample.integer(1, 3);
  const auto operand = [&](int64_t rows, int64_t columns, bool is_turned) {
    Shape shape{sample.chance(0.1) ? 1 : batch, sample.chance(0.1) ? 1 : heads, rows, columns};
    if (is_turned) std::swap(shape[-1], shape[-2]);
    const std::vector<int64_t> order = has(0.6) ? sample.permutation(4) : std::vector<int64_t>();
    Shape held = shape;
    for (int axis = 0; axis < std::ssize(order); ++axis)
      held[static_cast<int>(order[axis])] = shape[axis];
    Value x = sample.input(sample.quantized(type, held, 1));
    if (!order.empty()) x = sample.transpose(x, order);
    return has(0.3) ? byte_binary(sample, Multiply, x, byte_constant(sample, x, {})) : x;
  };
  const int64_t size = sample.pick<int64_t>({32, 64, sample.channels(70)});
  const op::MatMul scoring{sample.chance(0.3), sample.chance(0.5)};
  Value x = sample.add(
      scoring,
      {operand(tokens, size, scoring.transpose_left), operand(size, keys, scoring.transpose_right)},
      sample.quantized(type, {}, 8));
  if (has(0.4)) x = byte_binary(sample, Multiply, x, byte_constant(sample, x, {}));
  if (has(0.5)) {
    const Shape mask = stretchable(sample, {batch, heads, tokens, keys});
    x = byte_binary(sample, Add, x, sample.operand(sample.quantized(type, mask)));
  }
  if (const Shape shape = sample.shape_of(x); has(0.3) && shape.is_static() && keys > 0) {
    x = sample.reshape(x, {-1, 1, shape[2], shape[3]});
    x = byte_binary(sample, Subtract, x,
                    sample.operand(sample.quantized(type, {shape[0] * shape[1], 1, 1, keys})));
    x = sample.reshape(x, {shape.begin(), shape.end()});
  }
  x = sample.add(op::Softmax{}, {x}, weights_of(sample, type, keys));
  const int64_t value_size = sample.pick<int64_t>({size, sample.channels(70)});
  const bool is_turned = sample.chance(0.3);
  const TensorInfo result = sample.quantized(byte_type(sample), {}, 0.5);
  x = sample.chance(0.7) ? sample.add(op::MatMul{false, is_turned},
                                      {x, operand(keys, value_size, is_turned)}, result)
                         : sample.add(op::MatMul{is_turned, true},
                                      {operand(value_size, keys, is_turned), x}, result);
  sample.output(has(0.6) ? sample.transpose(x, sample.permutation(4)) : x);
}

TEST(Bytes, Attention) {
  compare_backends(70, [](Sample& sample) {
    sample.hides_shapes = sample.chance(0.15);
    const int64_t keys =
        sample.chance(0.03) ? 0 : sample.pick<int64_t>({49, 197, sample.channels()});
    add_byte_attention(sample, false, sample.channels(70), keys);
  });
}

/// Queries, keys and values that are cut from one projection, as ViT or as LeViT does.
void add_split_attention(Sample& sample) {
  const DataType type = byte_type(sample);
  const int64_t batch = sample.pick({1, 2});
  const int64_t heads = sample.integer(1, 3);
  const int64_t tokens = sample.channels(40);
  const int64_t size = sample.channels(20);
  std::vector<Value> parts;
  if (sample.chance(0.5)) {
    const Value all = sample.input(sample.quantized(type, {batch, tokens, 3, heads, size}, 1));
    parts = sample.builder.add_all(op::Split{0, 3}, {sample.transpose(all, {2, 0, 3, 1, 4})});
    for (Value& part : parts) {
      part = byte_binary(sample, op::BinaryKind::Multiply, part, byte_constant(sample, part, {}));
      part = sample.chance(0.5) ? sample.add(op::Squeeze{}, {part, sample.integers({0})})
                                : sample.reshape(part, {batch, heads, tokens, size});
    }
  } else {
    const Value all = sample.input(sample.quantized(type, {batch, tokens, heads, 4 * size}, 1));
    parts =
        sample.builder.add_all(op::Split{-1, 3}, {all, sample.integers({size, size, 2 * size})});
    for (Value& part : parts) part = sample.transpose(part, {0, 2, 1, 3});
  }
  Value x =
      sample.add(op::MatMul{false, true}, {parts[0], parts[1]}, sample.quantized(type, {}, 4));
  x = sample.add(op::Softmax{}, {x}, weights_of(sample, type, tokens));
  x = sample.add(op::MatMul{}, {x, parts[2]}, sample.quantized(type, {}, 0.5));
  x = sample.add(op::Unary{op::UnaryKind::HardSwish}, {x}, sample.result_like(x, 0.3));
  sample.output(sample.transpose(x, {0, 2, 1, 3}));
}

TEST(Bytes, AttentionOfOneProjection) { compare_backends(20, add_split_attention); }

TEST(Bytes, FloatsBetweenBytes) {
  compare_backends(15, [](Sample& sample) {
    const Shape shape{sample.pick({1, 5, 300}), sample.channels()};
    const Value x = sample.input(sample.quantized(byte_type(sample), shape));
    Value y = sample.add(op::Dequantize{}, {x});
    for (const auto kind : {op::BinaryKind::Multiply, op::BinaryKind::Add}) {
      y = sample.binary(kind, y, sample.operand({DataType::Float32, stretchable(sample, shape)}));
    }
    y = sample.add(op::Quantize{}, {y},
                   sample.quantized(sample.pick({DataType::Int8, DataType::Int16}), {}));
    sample.output(sample.chance(0.3) ? sample.add(op::Dequantize{}, {y}) : y);
  });
}

TEST(Bytes, AttentionInBands) {
  compare_threads(4, [](Sample& sample) { add_byte_attention(sample, true, 210, 400); });
}

TEST(Bytes, AttentionIsOneWorkload) {
  for (uint64_t seed = 1; seed <= 12; ++seed) {
    Sample sample(seed);
    seed % 2 == 0 ? add_byte_attention(sample, true, 9, 11) : add_split_attention(sample);
    EXPECT_EQ(kernels_of(sample), "attention ") << seed;
  }
}

}  // namespace
}  // namespace dunnock::testing
