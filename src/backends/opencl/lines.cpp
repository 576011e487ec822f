#include <algorithm>
#include <bit>

#include "backends/opencl/fused_layer.hpp"
#include "core/elements.hpp"
#include "ops/quantized_reduction.hpp"
#include "ops/reduction.hpp"

namespace dunnock::opencl {
namespace {

/// A tensor's elements, as lines that run along some of its axes.
struct LineAxes {
  LineAxes(int64_t lines, int64_t elements)
      : along{{elements, 1, false, true}},
        across{{lines, elements}},
        length(elements),
        count(lines) {}

  /// Of the layer's first input. Bit i of `mask` is set if the lines run along axis i.
  LineAxes(const FusedLayer& layer, uint32_t mask) {
    const Shape& shape = layer.input(0).shape;
    const std::vector<IndexAxis>* last = nullptr;
    int64_t stride = 1;
    for (int axis = shape.rank() - 1; axis >= 0; stride *= shape[axis--]) {
      if (layer.declared(layer.node.inputs[0])[axis] == 1) continue;
      const bool is_along = (mask >> axis & 1) != 0;
      std::vector<IndexAxis>& axes = is_along ? along : across;
      if (last == nullptr) is_contiguous = is_along;
      if (last != &axes) axes.insert(axes.begin(), {1, stride, false, last == nullptr});
      last = &axes;
      axes.front().size *= shape[axis];
      (is_along ? length : count) *= shape[axis];
    }
  }

  std::vector<IndexAxis> along;
  std::vector<IndexAxis> across;
  int64_t length = 1;
  int64_t count = 1;
  bool is_contiguous = true;
};

uint32_t mask_of(const FusedLayer& layer, int64_t axis) {
  return 1U << ops::normalize_axis(axis, layer.input(0).shape.rank());
}

void define_elements(KernelSource& source, const LineAxes& lines) {
  source.define("LENGTH", source.integer(lines.length));
  const std::string start = strided_index(source, "line", lines.across);
  source.define("ELEMENT", text("({} + {})", start, strided_index(source, "i", lines.along)));
}

/// An item's WIDTH elements are along its line if that is contiguous, and otherwise across.
void launch_lines(const FusedLayer& layer, KernelSource& source, const LineAxes& lines,
                  const char* file) {
  // Each item takes up to 16 bytes of local memory.
  const int64_t room = std::bit_floor<uint64_t>(layer.device().limits().local_bytes / 32);
  const Profile& profile = layer.profile();
  const int64_t group = std::min(
      {layer.choice % 2 == 0 ? int64_t{profile.group_size} : 128, layer.largest_group, room});
  const int along = lines.is_contiguous ? source.width() : 1;
  const int64_t count = lines.count * along / source.width();
  const int64_t enough = profile.items_per_unit * layer.device().limits().compute_units;
  // With local memory on the chip, a line also has the lanes to read whole lines of the cache.
  const int64_t least = lines.is_contiguous && profile.has_local_memory ? 16 : 1;
  int bits = 0;
  while ((1 << bits) < group && (along << bits) < lines.length &&
         ((1 << bits) < least || (count << bits) < enough)) {
    ++bits;
  }
  source.ask_for_registers(64);
  source.include("lines");
  source.define("LINES", source.integer(count));
  source.define("LANE_BITS", source.integer(bits));
  source.define("CONTIGUOUS", lines.is_contiguous ? 1 : 0);
  source.define("ELEMENTS_AT_ONCE", along);
  source.define("LINES_AT_ONCE", source.width() / along);
  source.define("TURNS", profile.is_large && !lines.is_contiguous ? 4 : 1);
  define_elements(source, lines);
  layer.add(source.launch(file, file, count << bits, group));
}

/// Defines what sums or multiplies, and gives the type of the total.
std::string_view define_total(const FusedLayer& layer, KernelSource& source, op::ReduceKind kind,
                              int64_t length) {
  const bool multiplies = kind == op::ReduceKind::Product;
  const bool is_mean = kind == op::ReduceKind::Mean;
  source.define("NEUTRAL", multiplies ? 1 : 0);
  if (layer.is_float()) {
    source.define("TAKE", multiplies ? "REAL_Multiply" : "REAL_Add");
    define_finish(layer, source, is_mean ? "REAL_Divide(value, (FLOATS)(LENGTH))" : "value");
    return "float";
  }
  if (!is_quantized(layer.input(0))) {
    // As in ref, a mean's total doesn't wrap at the elements' own width.
    const std::string_view type = is_mean ? "long" : layer.number();
    source.include("integers");
    source.define("TAKE(total, x)",
                  text("WHOLE_{}({}, total, x)", multiplies ? "Multiply" : "Add", type));
    define_finish(layer, source,
                  text("({})({})", name_of(element_of(layer.result().type)),
                       is_mean ? "WHOLE_Divide(long, value, LENGTH)" : "value"));
    return type;
  }
  const ops::Encoding from = ops::encoding_of(layer.input(0));
  const ops::Encoding to = ops::encoding_of(layer.result());
  const float scale = is_mean ? ops::mean_scale(from, to, length) : ops::scale_ratio(from, to);
  source.define("TAKE", "REAL_Add");
  define_finish(layer, source, requantized(layer, source, "value", source.real(scale)));
  return length < 1 << 23 ? "int" : "long";
}

/// Defines RANK(i), which is highest for the element that comes first, and INDICES.
KernelSource ranking_source(const FusedLayer& layer, bool largest, bool nan_is_first) {
  KernelSource source(layer.is_float() ? "int" : layer.number(), 1);
  source.include("indices");
  source.include("ranks");
  source.define("X(i)", source.load(layer.array(0), 1, "i"));
  const bool inverts = !largest && !(layer.is_float() && nan_is_first);
  source.define(
      "RANK(i)",
      text("({}{})", inverts ? "~" : "",
           layer.is_float() ? text("rank_of_float(X(i), {})", largest || inverts) : "X(i)"));
  source.define("INDICES", source.pointer(layer.array_of(layer.node.outputs.back()), true));
  return source;
}

}  // namespace

std::string_view define_extreme(const FusedLayer& layer, KernelSource& source, bool largest) {
  if (layer.is_float()) {
    source.define("NEUTRAL", largest ? "(-INFINITY)" : "INFINITY");
    define_finish(layer, source, "value");
    return largest ? "REAL_Maximum" : "REAL_Minimum";
  }
  if (is_quantized(layer.input(0))) {
    const ops::Encoding to = ops::encoding_of(layer.result());
    const float scale = ops::scale_ratio(ops::encoding_of(layer.input(0)), to);
    source.define("NEUTRAL", largest ? "INT_MIN" : "INT_MAX");
    define_finish(
        layer, source,
        text("(value) == NEUTRAL ? (INTS)({}) : {}", largest ? to.range.low : to.range.high,
             requantized(layer, source, "value", source.real(scale))));
  } else {
    const IntegerRange range = range_of(layer.input(0).type);
    source.define("NEUTRAL", largest ? text("(NUMBER)({} - 1)", range.low + 1)
                                     : text("(NUMBER)({})", range.high));
    define_finish(layer, source, "value");
  }
  return largest ? "max" : "min";
}

void write_operator(const FusedLayer& layer, const op::Reduce& op) {
  const LineAxes lines(layer, ops::reduced_axes(op, layer.shapes.operands(layer.node)));
  const bool has_fours = !lines.is_contiguous && layer.has_fours(layer.node.inputs[0]) &&
                         (layer.is_float() || is_quantized(layer.input(0)));
  KernelSource source(layer.number(), has_fours ? layer.width() : 1);
  if (op.kind == op::ReduceKind::Max || op.kind == op::ReduceKind::Min) {
    source.define("TOTAL", "NUMBER");
    source.define("TAKE", define_extreme(layer, source, op.kind == op::ReduceKind::Max));
  } else {
    source.define("TOTAL", define_total(layer, source, op.kind, lines.length));
  }
  define_input(layer, source, "X", 0, source.width());
  launch_lines(layer, source, lines, "reduce");
}

void write_operator(const FusedLayer& layer, const op::ArgReduce& op) {
  KernelSource source = ranking_source(layer, op.largest, true);
  source.define("DIRECTION", op.last_of_equals ? "1" : "(-1)");
  launch_lines(layer, source, {layer, mask_of(layer, op.axis)}, "arg_reduce");
}

void write_operator(const FusedLayer& layer, const op::TopK& op) {
  const Shape& shape = layer.input(0).shape;
  const int axis = ops::normalize_axis(op.axis, shape.rank());
  KernelSource source = ranking_source(layer, op.largest, false);
  source.define("INNER", source.size(product(shape, axis + 1, shape.rank())));
  source.define("LENGTH", source.size(shape[axis]));
  source.define("KEPT", source.integer(layer.result().shape[axis]));
  define_finish(layer, source, "value");
  launch_items(layer, source, "top_k", "top_k", shape.element_count());
}

void write_operator(const FusedLayer& layer, const op::CumulativeSum& op) {
  const LineAxes lines(
      layer, mask_of(layer, read_integers(*layer.shapes.values(layer.node.inputs[1]))[0]));
  KernelSource source(layer.number(), 1);
  source.include("integers");
  source.define("IS_FLOAT", layer.is_float() ? 1 : 0);
  source.define("PLUS(sum, x)", text("WHOLE_Add({}, sum, x)", layer.number()));
  source.define("REVERSE", op.reverse ? 1 : 0);
  source.define("EXCLUSIVE", op.exclusive ? 1 : 0);
  source.define("LINES", "COUNT");
  define_elements(source, lines);
  define_input(layer, source, "X", 0, 1);
  define_finish(layer, source, text("({})(value)", name_of(element_of(layer.result().type))));
  launch_items(layer, source, "cumulative_sum", "cumulative_sum", lines.count);
}

Array normalize_rows(const FusedLayer& layer) {
  const auto& op = *layer.prologue->as<op::LayerNormalization>();
  const Shape& shape = layer.input(0).shape;
  Array result = layer.scratch(DeviceType::Float, shape.element_count());
  KernelSource source("float", 4);
  source.define("SUBTRACTS_MEAN", op.subtract_mean ? 1 : 0);
  source.define("EPSILON", source.real(op.epsilon));
  source.define("X(i)", source.load(layer.array_of(layer.prologue->inputs[0]), 4, "i"));
  source.define("FINISH(value, index)", source.store(result, "index", "value"));
  launch_lines(layer, source, {shape.element_count() / shape[-1], shape[-1]},
               "layer_normalization");
  return result;
}

std::pair<Array, Array> quantize_rows(const FusedLayer& layer, op::DynamicQuantization kind) {
  const Shape& shape = layer.input(0).shape;
  const int64_t count = shape.element_count();
  const auto start = [&](int number, const Array& figures) {
    KernelSource source("float", 1);
    source.define("KIND", number);
    source.define("FIGURES", source.pointer(figures, true));
    define_input(layer, source, "X", 0, 1);
    return source;
  };
  const Array bytes = layer.scratch(DeviceType::Char, count);
  const Array figures = layer.scratch(DeviceType::Float, 2 * count / shape[-1]);
  KernelSource source = start(static_cast<int>(kind), figures);
  source.define("Y(i, value)", source.store(bytes, "i", "value"));
  if (kind == op::DynamicQuantization::TensorAsymmetric) {
    constexpr int64_t kPieces = 128;
    const Array extremes = layer.scratch(DeviceType::Float, 2 * kPieces);
    KernelSource first = start(0, extremes);
    first.define("RANGE_LENGTH", "LENGTH");
    first.define("RANGE(i)", text("X(min(ELEMENT, {}))", first.integer(count - 1)));
    launch_lines(layer, first, {kPieces, divide_up(count, kPieces)}, "dynamic_quantization");
    source.define("RANGE_LENGTH", 2 * kPieces);
    source.define("RANGE(i)", source.load(extremes, 1, "i"));
  } else {
    source.define("RANGE_LENGTH", "LENGTH");
    source.define("RANGE(i)", "X(ELEMENT)");
  }
  launch_lines(layer, source, {count / shape[-1], shape[-1]}, "dynamic_quantization");
  return {bytes, figures};
}

void write_operator(const FusedLayer& layer, const op::Softmax& op) {
  KernelSource source(layer.number(), 1);
  define_input(layer, source, "X", 0, 1);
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
  launch_lines(layer, source, {layer, mask_of(layer, op.axis)}, "softmax");
}

void write_operator(const FusedLayer& layer, const op::LayerNormalization& op) {
  const Shape& shape = layer.input(0).shape;
  KernelSource source(layer.number(), layer.is_float() ? layer.width() : 1);
  define_input(layer, source, "X", 0, source.width());
  source.define("SUBTRACTS_MEAN", op.subtract_mean ? 1 : 0);
  std::string result = "(value)";
  for (const size_t input : {1, 2}) {
    if (layer.node.input(input) == Value::None) continue;
    result += input == 1 ? " * " : " + ";
    result += broadcast_load(layer, source, layer.node.inputs[input], layer.node.outputs[0]);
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
  launch_lines(layer, source, {layer, ~0U << ops::normalize_axis(op.axis, shape.rank())},
               layer.is_float() ? "layer_normalization" : "byte_normalization");
}

void write_operator(const FusedLayer& layer, const op::LocalResponseNormalization& op) {
  const int64_t channels = layer.input(0).shape[-1];
  KernelSource source("float", 1);
  source.define("CHANNELS", source.size(channels));
  source.define("BEFORE", source.integer(std::min(op.before, channels)));
  source.define("AFTER", source.integer(std::min(op.after, channels)));
  source.define("BIAS", source.real(op.bias));
  source.define("ALPHA", source.real(op.alpha));
  source.define("BETA", source.real(op.beta));
  define_input(layer, source, "X", 0, 1);
  define_finish(layer, source, "value");
  launch_items(layer, source, "response_normalization", "response_normalization",
               layer.result().shape.element_count());
}

}  // namespace dunnock::opencl
