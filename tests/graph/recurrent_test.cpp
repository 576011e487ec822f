// The lowered layers against their equations, written out in double on the weights' real values.

#include <algorithm>
#include <cmath>
#include <map>

#include "core/elements.hpp"
#include "support/differential.hpp"

namespace dunnock::testing {
namespace {

using enum DataType;
using Vector = std::vector<double>;

constexpr int64_t kTime = 4;
constexpr int64_t kBatch = 2;
constexpr int64_t kFeatures = 5;
constexpr int64_t kSize = 8;

enum class Numbers { Float, DynamicRange, Integer };

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double clipped(double x, float limit) {
  return limit > 0 ? std::clamp<double>(x, -limit, limit) : x;
}

/// Makes a layer's operands, and remembers their real values.
class Layer {
 public:
  Layer(Sample& sample, Numbers numbers) : sample_(sample), numbers_(numbers) {}

  [[nodiscard]] bool is_integer() const { return numbers_ == Numbers::Integer; }

  /// Real values within `reach`, stored as `type` with this scale if the layer is an integer one.
  Value operand(const Shape& shape, double reach, DataType type, float scale,
                bool is_input = false) {
    if (!is_integer()) return make(shape, reach, Float32, {}, is_input);
    return make(shape, reach, type, {{scale}, {is_input && type == Int8 ? 3 : 0}}, is_input);
  }

  Value weights(int64_t outputs, int64_t inputs) {
    if (numbers_ == Numbers::Float)
      return make({outputs, inputs}, 0.5, Float32, {}, sample_.chance(0.2));
    return make({outputs, inputs}, 0.5, Int8, {{sample_.real(0.004, 0.006)}, {0}}, false);
  }

  [[nodiscard]] float scale(Value value) const {
    return is_integer() ? sample_.builder.info(value).quantization.scales[0] : 1;
  }

  Sequence sequence(int64_t hidden_size) {
    sample_.hides_shapes = sample_.chance(0.3);
    Sequence result{.input = operand({kTime, kBatch, kFeatures}, 1, Int8, 0.01F, true)};
    if (is_integer() || sample_.chance(0.5)) {
      result.hidden = operand({kBatch, hidden_size}, 1, Int8, 0.02F, true);
    }
    if (sample_.chance(0.3)) {
      const Tensor lengths = sample_.tensor(Int32, {kBatch}, 0, kTime);
      result.lengths = sample_.input_of(lengths);
      reals_[result.lengths] = read_reals(lengths);
    }
    sample_.hides_shapes = false;
    result.reverse = sample_.chance(0.5);
    result.clip = sample_.pick({0.0F, 0.0F, 0.7F});
    result.dynamic_quantization = op::DynamicQuantization::RowAsymmetric;
    return result;
  }

  Gate gate(const Sequence& sequence, int64_t hidden_size) {
    Gate result{weights(kSize, kFeatures), weights(kSize, hidden_size)};
    if (sample_.chance(0.8)) {
      result.bias = operand({kSize}, 1, Int32, scale(sequence.input) * scale(result.input_weights));
    }
    return result;
  }

  /// Zero for an operand that is left out.
  [[nodiscard]] double at(Value value, int64_t index) const {
    return value == Value::None ? 0 : reals_.at(value)[index];
  }

  [[nodiscard]] Vector row(Value value, int64_t index, int64_t size) const {
    Vector result(size);
    for (int64_t i = 0; i < size; ++i) result[i] = at(value, index * size + i);
    return result;
  }

  [[nodiscard]] double dot(Value weights, int64_t output, const Vector& x) const {
    double sum = 0;
    for (int64_t i = 0; i < std::ssize(x); ++i)
      sum += at(weights, output * std::ssize(x) + i) * x[i];
    return sum;
  }

  /// `step` is given the batch row, the input and the hidden state, and gives the next.
  void check(const Sequence& sequence, const RecurrentOutputs& lowered, int64_t size,
             const std::function<Vector(int64_t, const Vector&, const Vector&)>& step) {
    Vector outputs(kTime * kBatch * size);
    Vector last;
    for (int64_t b = 0; b < kBatch; ++b) {
      Vector hidden = row(sequence.hidden, b, size);
      const auto length =
          sequence.lengths == Value::None ? kTime : std::llround(at(sequence.lengths, b));
      for (int64_t i = 0; i < length; ++i) {
        const int64_t position = (sequence.reverse ? length - 1 - i : i) * kBatch + b;
        hidden = step(b, row(sequence.input, position, kFeatures), hidden);
        std::ranges::copy(hidden, outputs.begin() + position * size);
      }
      last.insert(last.end(), hidden.begin(), hidden.end());
    }
    expect(lowered.outputs, outputs);
    expect(lowered.hidden, last);
  }

  void expect(Value value, const Vector& expected) {
    sample_.output(value);
    const Network network = sample_.builder.build();
    const Tensors outputs = run(network, sample_.runs()[0], {.backends = {"ref"}, .threads = 1});
    const Vector found = read_reals(
        dequantize(outputs[outputs.size() - 1], network.outputs().back().info.quantization));
    ASSERT_EQ(found.size(), expected.size());
    double worst = 0;
    for (size_t i = 0; i < found.size(); ++i)
      worst = std::max(worst, std::abs(found[i] - expected[i]));
    EXPECT_LT(worst, numbers_ == Numbers::Float ? 1e-5 : 0.05);
  }

 private:
  Value make(const Shape& shape, double reach, DataType type, const Quantization& quantization,
             bool is_input) {
    const Tensor stored =
        quantize(sample_.tensor(Float32, shape, -reach, reach), type, quantization);
    const Value value = is_input ? sample_.input_of(stored, quantization)
                                 : sample_.builder.constant(stored, quantization);
    reals_[value] = read_reals(dequantize(stored, quantization));
    return value;
  }

  Sample& sample_;
  Numbers numbers_;
  std::map<Value, Vector> reals_;
};

Lstm any_lstm(Sample& sample, Layer& layer, int64_t size) {
  Lstm lstm{layer.sequence(size)};
  if (layer.is_integer() || sample.chance(0.5)) {
    lstm.cell = layer.operand({kBatch, kSize}, 1, Int16, 0x1p-11F, true);
  }
  const bool has_peepholes = sample.chance(0.3);
  const bool normalizes = sample.chance(0.3);
  for (Gate* gate : {&lstm.input_gate, &lstm.forget_gate, &lstm.cell_gate, &lstm.output_gate}) {
    if (gate == &lstm.input_gate && sample.chance(0.3)) continue;
    *gate = layer.gate(lstm.sequence, size);
    if (has_peepholes && gate != &lstm.cell_gate) {
      gate->peephole = layer.operand({kSize}, 0.5, Int16, 0x1p-15F);
    }
    if (!normalizes) continue;
    gate->normalization = layer.operand({kSize}, 0.8, Int16, 0x1p-14F);
    gate->bias = layer.operand({kSize}, 0.5, Int32, 0x1p-24F);
    gate->sum_scale = sample.real(0.0002, 0.0004);
  }
  lstm.cell_clip = sample.pick({0.0F, 0.6F});
  if (size == kSize) return lstm;
  lstm.projection_weights = layer.weights(size, kSize);
  lstm.projection_bias =
      layer.operand({size}, 0.3, Int32, 0.008F * layer.scale(lstm.projection_weights));
  lstm.projection_clip = sample.pick({0.0F, 0.4F});
  lstm.unprojected = {{0.008F}, {1}};
  return lstm;
}

Vector lstm_step(const Layer& layer, const Lstm& lstm, const Vector& x, const Vector& hidden,
                 Vector& cell) {
  const auto sums = [&](const Gate& gate) {
    Vector sum(kSize);
    double mean = 0;
    double squares = 0;
    for (int64_t i = 0; i < kSize; ++i) {
      sum[i] = layer.dot(gate.input_weights, i, x) + layer.dot(gate.recurrent_weights, i, hidden) +
               layer.at(gate.peephole, i) * cell[i];
      mean += sum[i] / kSize;
      squares += sum[i] * sum[i] / kSize;
    }
    for (int64_t i = 0; i < kSize; ++i) {
      if (gate.normalization != Value::None) {
        sum[i] =
            (sum[i] - mean) / std::sqrt(squares - mean * mean) * layer.at(gate.normalization, i);
      }
      sum[i] = clipped(sum[i] + layer.at(gate.bias, i), lstm.sequence.clip);
    }
    return sum;
  };
  const Vector input = sums(lstm.input_gate);
  const Vector forget = sums(lstm.forget_gate);
  const Vector fresh = sums(lstm.cell_gate);
  for (int64_t i = 0; i < kSize; ++i) {
    const bool is_coupled = lstm.input_gate.input_weights == Value::None;
    const double share = is_coupled ? 1 - sigmoid(forget[i]) : sigmoid(input[i]);
    cell[i] = clipped(sigmoid(forget[i]) * cell[i] + share * std::tanh(fresh[i]), lstm.cell_clip);
  }
  Vector output = sums(lstm.output_gate);
  for (int64_t i = 0; i < kSize; ++i) output[i] = sigmoid(output[i]) * std::tanh(cell[i]);
  if (lstm.projection_weights == Value::None) return output;
  Vector projected(hidden.size());
  for (int64_t i = 0; i < std::ssize(hidden); ++i) {
    const double sum =
        layer.dot(lstm.projection_weights, i, output) + layer.at(lstm.projection_bias, i);
    projected[i] = clipped(sum, lstm.projection_clip);
  }
  return projected;
}

void check_lstm(Sample& sample, Numbers numbers) {
  Layer layer(sample, numbers);
  const int64_t size = sample.pick({kSize, kSize, int64_t{3}});
  const Lstm lstm = any_lstm(sample, layer, size);
  std::vector cells{layer.row(lstm.cell, 0, kSize), layer.row(lstm.cell, 1, kSize)};
  const RecurrentOutputs lowered = sample.builder.add(lstm);
  layer.check(lstm.sequence, lowered, size, [&](int64_t b, const Vector& x, const Vector& hidden) {
    return lstm_step(layer, lstm, x, hidden, cells[b]);
  });
  cells[0].insert(cells[0].end(), cells[1].begin(), cells[1].end());
  layer.expect(lowered.cell, cells[0]);
}

TEST(Recurrent, FloatLstm) {
  compare_backends(30, [](Sample& sample) {
    sample.optimize = sample.may_fall_back = true;
    check_lstm(sample, Numbers::Float);
  });
}

TEST(Recurrent, DynamicRangeLstm) {
  compare_optimized(20, "", [](Sample& sample) { check_lstm(sample, Numbers::DynamicRange); });
}

TEST(Recurrent, IntegerLstm) {
  compare_backends(15, [](Sample& sample) {
    sample.optimize = sample.may_fall_back = true;
    check_lstm(sample, Numbers::Integer);
  });
}

TEST(Recurrent, PlainLstmHasOneProductBeforeItsLoopAndOneWithin) {
  Sample sample(1);
  Layer layer(sample, Numbers::DynamicRange);
  Lstm lstm{layer.sequence(kSize)};
  for (Gate* gate : {&lstm.input_gate, &lstm.forget_gate, &lstm.cell_gate, &lstm.output_gate}) {
    *gate = layer.gate(lstm.sequence, kSize);
  }
  sample.output(sample.builder.add(lstm).outputs);
  std::vector<int> depths;
  for (const NodeInfo& node : sample.builder.build().place()) {
    if (node.op == "FullyConnected") depths.push_back(node.depth);
  }
  EXPECT_EQ(depths, (std::vector{0, 1}));
}

TEST(Recurrent, Gru) {
  compare_optimized(30, "", [](Sample& sample) {
    Layer layer(sample, sample.pick({Numbers::Float, Numbers::DynamicRange}));
    const Sequence sequence = layer.sequence(kSize);
    const Gru gru{sequence,
                  layer.gate(sequence, kSize),
                  layer.gate(sequence, kSize),
                  layer.gate(sequence, kSize),
                  layer.operand({kSize}, 1, Float32, 1),
                  sample.chance(0.5)};
    const auto step = [&](int64_t, const Vector& x, const Vector& hidden) {
      const auto sum = [&](const Gate& gate, int64_t i, double recalled) {
        return clipped(layer.dot(gate.input_weights, i, x) + layer.at(gate.bias, i) + recalled,
                       sequence.clip);
      };
      const auto open = [&](const Gate& gate, int64_t i) {
        return sigmoid(sum(gate, i, layer.dot(gate.recurrent_weights, i, hidden)));
      };
      Vector seen = hidden;
      for (int64_t i = 0; i < kSize && !gru.reset_after_product; ++i)
        seen[i] *= open(gru.reset_gate, i);
      Vector next(kSize);
      for (int64_t i = 0; i < kSize; ++i) {
        double recalled = layer.dot(gru.candidate_gate.recurrent_weights, i, seen) +
                          layer.at(gru.candidate_recurrent_bias, i);
        if (gru.reset_after_product) recalled *= open(gru.reset_gate, i);
        const double update = open(gru.update_gate, i);
        next[i] =
            (1 - update) * std::tanh(sum(gru.candidate_gate, i, recalled)) + update * hidden[i];
      }
      return next;
    };
    layer.check(sequence, sample.builder.add(gru), kSize, step);
  });
}

TEST(Recurrent, Rnn) {
  compare_optimized(15, "", [](Sample& sample) {
    Layer layer(sample, sample.pick({Numbers::Float, Numbers::DynamicRange}));
    const Sequence sequence = layer.sequence(kSize);
    const Gate gate = layer.gate(sequence, kSize);
    const auto step = [&](int64_t, const Vector& x, const Vector& hidden) {
      Vector next(kSize);
      for (int64_t i = 0; i < kSize; ++i) {
        const double sum =
            layer.dot(gate.input_weights, i, x) + layer.dot(gate.recurrent_weights, i, hidden);
        next[i] = std::tanh(clipped(sum + layer.at(gate.bias, i), sequence.clip));
      }
      return next;
    };
    layer.check(sequence, sample.builder.add(Rnn{sequence, gate}), kSize, step);
  });
}

TEST(Recurrent, RefusesWeightsThatDisagree) {
  Sample sample(1);
  Layer layer(sample, Numbers::DynamicRange);
  const Sequence sequence = layer.sequence(kSize);
  const Gate gate = layer.gate(sequence, kSize);
  const Gate narrow{layer.weights(kSize, 2), gate.recurrent_weights};
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "must be [8, 5], but is [8, 2]", error_of([&] {
                        sample.builder.add(Gru{sequence, gate, narrow, gate});
                      }));
}

}  // namespace
}  // namespace dunnock::testing
