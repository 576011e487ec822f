#include <algorithm>
#include <cmath>
#include <numeric>

#include "backends/ref/kernels.hpp"
#include "core/stopping.hpp"
#include "ops/quantized_reduction.hpp"
#include "ops/requantize.hpp"

namespace dunnock::ref {
namespace {

/// Replaces each line of the values with what `change` makes of a copy of it.
template <typename Values, typename Change>
Values map_lines(const Lines& lines, Values values, Change change) {
  Values copy(lines.length);
  for (int64_t line = 0; line < lines.count; ++line) {
    const int64_t first = lines.index(line, 0);
    for (int64_t i = 0; i < lines.length; ++i) copy[i] = values[first + i * lines.stride];
    change(copy);
    for (int64_t i = 0; i < lines.length; ++i) values[first + i * lines.stride] = copy[i];
  }
  return values;
}

void quantized_softmax(const op::Softmax& op, const Lines& lines, const KernelCall& call) {
  const ops::Encoding to = ops::encoding_of(call.results[0]);
  const std::vector<int32_t> table =
      ops::softmax_table(op.beta, ops::encoding_of(call.info(0)), to);
  call.store(map_lines(lines, call.integers(0), [&](Integers& line) {
    const int64_t largest = std::ranges::max(line);
    for (int64_t& x : line) x = table[largest - x];
    const float scale = ops::softmax_scale(std::reduce(line.begin(), line.end()), to);
    for (int64_t& x : line) x = ops::requantize(x, scale, to.zero_point, to.range);
  }));
}

void normalize_bytes(const op::LayerNormalization& op, const KernelCall& call) {
  const ops::Encoding from = ops::encoding_of(call.info(0));
  const ops::Encoding to = ops::encoding_of(call.results[0]);
  const ops::ByteNormalization rule(op, from, to, call.shape(0)[-1]);
  const Reals scale = call.reals(1);
  const Reals bias = call.inputs[2] ? call.reals(2) : Reals(rule.length);
  call.store(map_lines(Lines(call.shape(0), -1), call.integers(0), [&](Integers& line) {
    for (int64_t& x : line) x -= from.zero_point;
    const int64_t sum = op.subtract_mean ? std::reduce(line.begin(), line.end()) : 0;
    const int64_t squares = std::inner_product(line.begin(), line.end(), line.begin(), int64_t{0});
    float factor = 0;
    rule.find_factors(&sum, &squares, 1, &factor);
    for (int64_t i = 0; i < rule.length; ++i) {
      const auto deviation = static_cast<float>(rule.length * line[i] - sum);
      const float real =
          deviation * factor * static_cast<float>(scale[i]) + static_cast<float>(bias[i]);
      line[i] = ops::round_and_clamp(real * rule.inverse_scale, op::Rounding::TiesToEven,
                                     to.zero_point, to.range);
    }
  }));
}

}  // namespace

void compute(const op::Softmax& op, const KernelCall& call) {
  const Lines lines(call.shape(0), op.axis);
  if (is_quantized(call.info(0)) && !op.logarithm) return quantized_softmax(op, lines, call);
  call.store(map_lines(lines, call.reals(0), [&](Reals& line) {
    for (double& x : line) x *= op.beta;
    const double largest = std::ranges::max(line);
    double sum = 0;
    for (const double x : line) sum += std::exp(x - largest);
    for (double& x : line)
      x = op.logarithm ? x - largest - std::log(sum) : std::exp(x - largest) / sum;
  }));
}

void compute(const op::LayerNormalization& op, const KernelCall& call) {
  const auto given = [&](size_t input) { return call.inputs[input] ? &call.info(input) : nullptr; };
  if (ops::normalizes_bytes(op, call.info(0), given(1), given(2), call.results[0])) {
    return normalize_bytes(op, call);
  }
  const Shape& shape = call.shape(0);
  const int64_t length = product(shape, ops::normalize_axis(op.axis, shape.rank()), shape.rank());
  const Lines lines({call.count() / length, length}, 1);
  Reals values = map_lines(lines, call.reals(0), [&](Reals& line) {
    const auto count = static_cast<double>(length);
    const double mean =
        op.subtract_mean ? std::accumulate(line.begin(), line.end(), 0.0) / count : 0;
    double squares = 0;
    for (const double x : line) squares += (x - mean) * (x - mean);
    const double deviation = std::sqrt(squares / count + op.epsilon);
    for (double& x : line) x = (x - mean) / deviation;
  });
  for (const size_t input : {1, 2}) {
    if (!call.inputs[input]) continue;
    const Reals terms = call.reals(input);
    const Integers indices = broadcast_indices(call.shape(input), shape);
    for (size_t i = 0; i < values.size(); ++i) {
      values[i] = input == 1 ? values[i] * terms[indices[i]] : values[i] + terms[indices[i]];
    }
  }
  call.store(std::move(values));
}

void compute(const op::LocalResponseNormalization& op, const KernelCall& call) {
  call.store(map_lines(Lines(call.shape(0), -1), call.reals(0), [&](Reals& line) {
    const Reals x = line;
    for (int64_t channel = 0; channel < std::ssize(x); ++channel) {
      if (channel % 1024 == 0) stop_if_asked();
      const auto first = x.begin() + std::max<int64_t>(channel - op.before, 0);
      const auto last = x.begin() + std::min<int64_t>(channel + op.after + 1, std::ssize(x));
      const double squares = std::inner_product(first, last, first, 0.0);
      line[channel] /= std::pow(op.bias + op.alpha * squares, op.beta);
    }
  }));
}

}  // namespace dunnock::ref
