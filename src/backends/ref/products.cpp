#include <algorithm>
#include <numeric>
#include <utility>

#include "backends/ref/kernels.hpp"
#include "backends/ref/windows.hpp"
#include "core/stopping.hpp"
#include "ops/requantize.hpp"

namespace dunnock::ref {
namespace {

using op::DynamicQuantization;

// Each product is a function `add_sums(x, weights, sums)` over Reals or Wrapping, which know
// nothing of types. The outputs' channels are along the last axis of the sums.

/// Unsigned, so that sums wrap.
using Wrapping = std::vector<uint64_t>;

template <typename Number>
Number dot(const Number* left, const Number* right, int64_t count) {
  return std::transform_reduce(left, left + count, right, Number{0});
}

/// An input's stored values, less their zero points.
Wrapping centered(const KernelCall& call, size_t input) {
  const Integers stored = call.integers(input);
  const std::vector<int32_t>& zero_points = call.info(input).quantization.zero_points;
  Wrapping values(stored.begin(), stored.end());
  const ScaleIndex scale_of(call.info(input));
  for (int64_t start = 0; !zero_points.empty() && start < std::ssize(values);
       start += scale_of.run()) {
    const int64_t zero_point = zero_points[scale_of(start)];
    for (uint64_t& value : std::span(values).subspan(start, scale_of.run())) value -= zero_point;
  }
  return values;
}

template <typename Values, typename AddSums>
Values sums_of(const KernelCall& call, const Values& x, const Values& weights, AddSums add_sums) {
  Values sums(call.count());
  if (!x.empty() && !weights.empty()) add_sums(x.data(), weights.data(), sums.data());
  return sums;
}

/// Quantises each of `rows` equal parts of the first input, and centres it.
std::vector<ops::DynamicScale> quantize_rows(const KernelCall& call, DynamicQuantization kind,
                                             int64_t rows, Wrapping& values) {
  const std::span<const float> x = call.view(0).values<float>();
  std::vector<ops::DynamicScale> scales;
  for (int64_t index = 0; index < rows; ++index) {
    const std::span<const float> row = x.subspan(index * (x.size() / rows), x.size() / rows);
    float low = 0;
    float high = 0;
    for (const float value : row) {
      low = std::min(low, value);
      high = std::max(high, value);
    }
    const ops::DynamicScale scale = scales.emplace_back(ops::dynamic_scale(kind, low, high));
    for (const float value : row) {
      values.push_back(ops::round_and_clamp(value * scale.inverse_scale, op::Rounding::TiesToEven,
                                            scale.zero_point, {0, 255}) -
                       scale.zero_point);
    }
  }
  return scales;
}

void store_dynamic(const KernelCall& call, const Wrapping& sums,
                   std::span<const ops::DynamicScale> rows) {
  const int64_t channels = call.result_shape()[-1];
  const std::vector<float>& scales = call.info(1).quantization.scales;
  const std::span<float> results = call.outputs[0].mutable_values<float>();
  const std::span<const float> bias =
      call.inputs[2] ? call.view(2).values<float>() : std::span<const float>();
  for (size_t i = 0; i < sums.size(); ++i) {
    const size_t channel = i % channels;
    const float scale =
        rows[i / (sums.size() / rows.size())].scale * scales[channel % scales.size()];
    results[i] = static_cast<float>(static_cast<int32_t>(sums[i])) * scale;
    if (!bias.empty()) results[i] += bias[channel];
  }
}

void store_integers(const KernelCall& call, const Wrapping& sums, int64_t channels) {
  const Integers bias = call.inputs[2] ? call.integers(2) : Integers(channels);
  Integers values(sums.size());
  for (size_t i = 0; i < sums.size(); ++i)
    values[i] = static_cast<int64_t>(sums[i] + bias[i % channels]);
  const TensorInfo& x = call.info(0);
  if (!is_quantized(x)) return call.store(values);
  const std::vector<float> scales = ops::product_scales(x.quantization, call.info(1).quantization,
                                                        call.results[0].quantization, channels);
  const ops::Encoding to = ops::encoding_of(call.results[0]);
  for (size_t i = 0; i < values.size(); ++i) {
    const int64_t sum = is_8_bit(x.type) ? static_cast<int32_t>(values[i]) : values[i];
    values[i] = ops::requantize(sum, scales[i % channels], to.zero_point, to.range);
  }
  call.store(values);
}

struct ProductForm {
  int64_t channels = 1;
  DynamicQuantization dynamic = DynamicQuantization::None;
  int64_t rows = 1;  ///< For dynamic quantisation.
};

template <typename AddSums>
void multiply(const KernelCall& call, const ProductForm& layout, AddSums add_sums) {
  if (layout.dynamic != DynamicQuantization::None) {
    const int64_t rows = layout.dynamic == DynamicQuantization::TensorAsymmetric ? 1 : layout.rows;
    Wrapping x;
    const std::vector<ops::DynamicScale> scales = quantize_rows(call, layout.dynamic, rows, x);
    return store_dynamic(call, sums_of(call, x, centered(call, 1), add_sums), scales);
  }
  if (!is_float(call.info(0).type)) {
    return store_integers(call, sums_of(call, centered(call, 0), centered(call, 1), add_sums),
                          layout.channels);
  }
  Reals sums = sums_of(call, call.reals(0), call.reals(1), add_sums);
  if (call.inputs[2]) {
    const Reals bias = call.reals(2);
    for (size_t i = 0; i < sums.size(); ++i) sums[i] += bias[i % layout.channels];
  }
  call.store(std::move(sums));
}

/// A transposed convolution is the same sums, with each placement's pixel and its taps' swapped.
void convolve(const KernelCall& call, ops::WindowGeometry geometry, DynamicQuantization dynamic,
              bool transposed) {
  for (ops::WindowAxis* axis : {&geometry.depth, &geometry.height, &geometry.width}) {
    if (transposed) std::swap(axis->input, axis->output);
  }
  const int64_t outputs = geometry.output_channels;
  const int64_t depth = call.shape(1)[-1];
  const int64_t filter_size = call.shape(1).element_count() / outputs;
  Integers first_channels(outputs);
  for (int64_t output = 0; output < outputs; ++output) {
    first_channels[output] = output / (outputs / geometry.groups) * depth;
  }
  multiply(call, {outputs, dynamic, geometry.batch},
           [&](const auto* x, const auto* weights, auto* sums) {
             for_each_placement(geometry, [&](const WindowPlace& placement) {
               for (const Tap& tap : placement.taps) {
                 const auto* from =
                     x + (transposed ? placement.pixel : tap.pixel) * geometry.input_channels;
                 auto* to = sums + (transposed ? tap.pixel : placement.pixel) * outputs;
                 for (int64_t output = 0; output < outputs; ++output) {
                   to[output] += dot(from + first_channels[output],
                                     weights + output * filter_size + tap.index * depth, depth);
                 }
               }
             });
           });
}

Shape leading(const Shape& shape, int dropped) {
  return Shape(std::span(shape.begin(), std::max(shape.rank() - dropped, 0)));
}

/// A copy of `count` vectors of `depth` values, which are the matrix's rows or else its columns.
template <typename Number>
std::vector<Number> vectors_of(const Number* matrix, int64_t count, int64_t depth, bool are_rows) {
  if (are_rows) return {matrix, matrix + count * depth};
  std::vector<Number> vectors(count * depth);
  for (int64_t k = 0; k < depth; ++k) {
    for (int64_t i = 0; i < count; ++i) vectors[i * depth + k] = matrix[k * count + i];
  }
  return vectors;
}

template <typename Number>
void dot_each_pair(const Number* left, int64_t rows, const Number* right, int64_t columns,
                   int64_t depth, Number* sums) {
  for (int64_t row = 0; row < rows; ++row) {
    stop_if_asked();
    for (int64_t column = 0; column < columns; ++column) {
      sums[row * columns + column] = dot(left + row * depth, right + column * depth, depth);
    }
  }
}

}  // namespace

void compute(const op::Convolution& op, const KernelCall& call) {
  convolve(call, ops::geometry_of(op, call.shape(0), call.shape(1)), op.dynamic_quantization,
           false);
}

void compute(const op::TransposedConvolution& op, const KernelCall& call) {
  convolve(call, ops::geometry_of(op, call.shape(0), call.shape(1), call.result_shape()),
           DynamicQuantization::None, true);
}

void compute(const op::FullyConnected& op, const KernelCall& call) {
  const int64_t outputs = call.shape(1)[0];
  const int64_t rows = call.count() / outputs;
  multiply(call, {outputs, op.dynamic_quantization, rows},
           [&](const auto* x, const auto* weights, auto* sums) {
             dot_each_pair(x, rows, weights, outputs, call.shape(1)[1], sums);
           });
}

void compute(const op::MatMul& op, const KernelCall& call) {
  const Shape& left = call.shape(0);
  const Shape& right = call.shape(1);
  const int64_t depth = left[op.transpose_left ? -2 : -1];
  const int64_t rows = left.rank() == 1 ? 1 : left[op.transpose_left ? -1 : -2];
  const int64_t columns = right.rank() == 1 ? 1 : right[op.transpose_right ? -2 : -1];
  const Shape batch = ops::broadcast(leading(left, 2), leading(right, 2));
  const Integers lefts = broadcast_indices(leading(left, 2), batch);
  const Integers rights = broadcast_indices(leading(right, 2), batch);
  multiply(call, {columns}, [&](const auto* a, const auto* b, auto* sums) {
    for (size_t i = 0; i < lefts.size(); ++i) {
      dot_each_pair(
          vectors_of(a + lefts[i] * rows * depth, rows, depth, !op.transpose_left).data(), rows,
          vectors_of(b + rights[i] * columns * depth, columns, depth, op.transpose_right).data(),
          columns, depth, sums + i * rows * columns);
    }
  });
}

}  // namespace dunnock::ref
