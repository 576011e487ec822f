#include <algorithm>

#include "backends/opencl/fused_layer.hpp"
#include "ops/quantized_reduction.hpp"
#include "ops/reduction.hpp"
#include "ops/strides.hpp"

namespace dunnock::opencl {
namespace {

/// A tensor's elements, as lines that run along some of its axes.
struct LineAxes {
  /// Bit i of `mask` is set if the lines run along axis i.
  LineAxes(const Shape& shape, uint32_t mask) {
    const ops::Strides strides = ops::strides_of(shape);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const bool is_along = (mask >> axis & 1) != 0;
      (is_along ? along : across).push_back({shape[axis], strides[axis]});
      (is_along ? length : count) *= shape[axis];
      if (shape[axis] > 1) is_contiguous = is_along;
    }
  }

  std::vector<IndexAxis> along;
  std::vector<IndexAxis> across;
  int64_t length = 1;
  int64_t count = 1;
  bool is_contiguous = true;
};

Launch launch_lines(const FusedLayer& layer, KernelSource& source, const LineAxes& lines,
                    const char* kernel) {
  // Each lane reads every other lane's share, so more would cost more than they save: 64 lanes
  // make 4,096 reads of local memory.
  constexpr int64_t kMostLanes = 64;
  const int64_t group = layer.preference.group_size;
  const int64_t enough = layer.preference.items_per_unit * layer.device.limits().compute_units;
  int64_t lanes = 1;
  while (lanes < std::min(kMostLanes, group) && lanes * 8 <= lines.length &&
         (lines.is_contiguous || lines.count * lanes < enough)) {
    lanes *= 2;
  }
  source.define("LINES", lines.count);
  source.define("LENGTH", lines.length);
  source.define("LANES", lanes);
  source.define("CONTIGUOUS", lines.is_contiguous ? 1 : 0);
  source.define("ELEMENT", text("({} + {})", strided_index("line", lines.across),
                                strided_index("i", lines.along)));
  define_input(layer, source, "X", 0, 1);
  return source.launch(kernel, kernel, lines.count * lanes, group);
}

void define_total(const FusedLayer& layer, KernelSource& source, op::ReduceKind kind,
                  int64_t length) {
  const bool multiplies = kind == op::ReduceKind::Product;
  const bool is_mean = kind == op::ReduceKind::Mean;
  source.define("NEUTRAL", multiplies ? 1 : 0);
  source.define("TAKE", multiplies ? "REAL_Multiply" : "REAL_Add");
  if (layer.is_float())
    return define_finish(layer, source, is_mean ? "REAL_Divide(value, (FLOATS)(LENGTH))" : "value");
  const ops::Encoding from = ops::encoding_of(layer.input(0));
  const ops::Encoding to = ops::encoding_of(layer.result());
  const float scale = is_mean ? ops::mean_scale(from, to, length) : ops::scale_ratio(from, to);
  define_finish(layer, source, requantized(layer, source, "value", source.real(scale)));
}

}  // namespace

void define_extreme(const FusedLayer& layer, KernelSource& source, bool largest) {
  if (layer.is_float()) {
    source.define("NEUTRAL", largest ? "(-INFINITY)" : "INFINITY");
    source.define("TAKE", largest ? "REAL_Maximum" : "REAL_Minimum");
    return define_finish(layer, source, "value");
  }
  const ops::Encoding to = ops::encoding_of(layer.result());
  const float scale = ops::scale_ratio(ops::encoding_of(layer.input(0)), to);
  source.define("NEUTRAL", largest ? "INT_MIN" : "INT_MAX");
  source.define("TAKE", largest ? "max" : "min");
  define_finish(layer, source,
                text("(value) == NEUTRAL ? (INTS)({}) : {}", largest ? to.range.low : to.range.high,
                     requantized(layer, source, "value", source.real(scale))));
}

Launch write_reduce(const FusedLayer& layer, const op::Reduce& op) {
  const LineAxes lines(layer.input(0).shape,
                       ops::reduced_axes(op, layer.shapes.operands(layer.node)));
  KernelSource source(layer.is_float(), 1);
  if (op.kind == op::ReduceKind::Max || op.kind == op::ReduceKind::Min) {
    source.define("TOTAL", "NUMBER");
    define_extreme(layer, source, op.kind == op::ReduceKind::Max);
  } else {
    source.define("TOTAL", layer.is_float() ? "float" : "long");
    define_total(layer, source, op.kind, lines.length);
  }
  return launch_lines(layer, source, lines, "reduce");
}

Launch write_softmax(const FusedLayer& layer, const op::Softmax& op) {
  const Shape& shape = layer.input(0).shape;
  KernelSource source(layer.is_float(), 1);
  if (layer.is_float()) {
    source.define("TOTAL", "float");
    source.define("LOWEST", "(-INFINITY)");
    source.define("LARGER", "fmax");
    source.define("BETA", source.real(op.beta));
    source.define("POWER", "exp");
    define_finish(layer, source, op.logarithm ? "(value) - log(sum)" : "exp(value) / sum");
  } else {
    const ops::Encoding to = ops::encoding_of(layer.result());
    const Array table =
        layer.table(ops::softmax_table(op.beta, ops::encoding_of(layer.input(0)), to));
    source.define("TOTAL", "long");
    source.define("LOWEST", "INT_MIN");
    source.define("LARGER", "max");
    source.define("BETA", 1);
    source.define("POWER(distance)", source.load(table, 1, "-(distance)"));
    const std::string scale = text("convert_float((1L << 62) / sum) * {}",
                                   source.real(ops::softmax_scale(int64_t{1} << 62, to)));
    define_finish(layer, source, requantized(layer, source, "POWER(value)", scale));
  }
  return launch_lines(layer, source, {shape, 1U << ops::normalize_axis(op.axis, shape.rank())},
                      "softmax");
}

Launch write_normalization(const FusedLayer& layer, const op::LayerNormalization& op) {
  const Shape& shape = layer.input(0).shape;
  KernelSource source(layer.is_float(), 1);
  source.define("SUBTRACTS_MEAN", op.subtract_mean ? 1 : 0);
  std::string result = "(value)";
  for (const size_t input : {1, 2}) {
    if (layer.node.input(input) == Value::None) continue;
    result += input == 1 ? " * " : " + ";
    result += broadcast_load(layer, source, layer.array(input), layer.input(input).shape);
  }
  if (layer.is_float()) {
    source.define("EPSILON", source.real(op.epsilon));
  } else {
    const ops::ByteNormalization rule(op, ops::encoding_of(layer.input(0)),
                                      ops::encoding_of(layer.result()), shape[-1]);
    source.define("EPSILON", source.real(rule.epsilon));
    result = requantized(layer, source, text("NUMBER_OR_ZERO({})", result),
                         source.real(rule.inverse_scale));
  }
  define_finish(layer, source, result);
  return launch_lines(layer, source, {shape, ~0U << ops::normalize_axis(op.axis, shape.rank())},
                      layer.is_float() ? "layer_normalization" : "byte_normalization");
}

Launch write_normalization(const FusedLayer& layer, const op::LocalResponseNormalization& op) {
  const int64_t channels = layer.input(0).shape[-1];
  KernelSource source(true, 1);
  source.define("CHANNELS", channels);
  source.define("BEFORE", std::min(op.before, channels));
  source.define("AFTER", std::min(op.after, channels));
  source.define("BIAS", source.real(op.bias));
  source.define("ALPHA", source.real(op.alpha));
  source.define("BETA", source.real(op.beta));
  define_input(layer, source, "X", 0, 1);
  define_finish(layer, source, "value");
  return launch_over_result(layer, source, "response_normalization", "response_normalization");
}

}  // namespace dunnock::opencl
