#include <array>

#include "backends/opencl/fused_layer.hpp"
#include "ops/quantized_elementwise.hpp"
#include "ops/requantize.hpp"
#include "ops/strides.hpp"

namespace dunnock::opencl {
namespace {

using op::BinaryKind;

/// The three arguments that SETTLE and REQUANTIZE take.
std::string encoding_arguments(KernelSource& source, const TensorInfo& info) {
  const ops::Encoding encoding = ops::encoding_of(info);
  return text("{}, {}, {}", source.integer(encoding.zero_point), encoding.range.low,
              encoding.range.high);
}

/// Writes elementwise nodes as statements, each of which names one value.
class StatementWriter {
 public:
  StatementWriter(const FusedLayer& layer, KernelSource& source) : layer_(layer), source_(source) {}

  void set(Value value, const std::string& expression) {
    names_[value] = let(info(value).type == DataType::Float32, expression);
  }

  /// Defines FINISH, with the layer's fused nodes after those that have been set.
  void finish() {
    Value last = layer_.node.outputs[0];
    for (const ir::Node* node : layer_.fused) set(last = node->outputs[0], expression(*node));
    source_.define("FINISH(value, index)",
                   text("do {{ const int at = (index); {}{}; }} while (0)", statements_,
                        source_.store(layer_.arrays.at(last), "at", names_[last])));
  }

  std::string expression(const ir::Node& node) {
    const std::string x = operand(node.inputs[0]);
    const TensorInfo& from = info(node.inputs[0]);
    if (node.as<op::Select>() != nullptr) {
      const std::string if_true = operand(node.inputs[1]);
      return text("{} != 0 ? {} : {}", x, if_true, operand(node.inputs[2]));
    }
    if (const auto* compare = node.as<op::Compare>()) {
      constexpr std::array kSigns{"==", "!=", "<", "<=", ">", ">="};
      // A vector's comparison gives -1 where a scalar's gives 1.
      return text("({} {} {}) & 1", x, kSigns.at(static_cast<size_t>(compare->kind)),
                  operand(node.inputs[1]));
    }
    if (const auto* unary = node.as<op::Unary>()) {
      if (is_quantized(from)) return quantized_unary(*unary, x, from, info(node.outputs[0]));
      const std::string alpha = source_.real(unary->alpha);
      return text("REAL_{}({}, {}, {})", ops::name_of(node.op), x, alpha,
                  source_.real(unary->beta));
    }
    if (const auto* binary = node.as<op::Binary>()) {
      const std::string y = operand(node.inputs[1]);
      if (from.type == DataType::Bool) return text("({} != 0) & ({} != 0) & 1", x, y);
      if (is_quantized(from)) return quantized_binary(binary->kind, node, x, y);
      return text("REAL_{}({}, {})", ops::name_of(node.op), x, y);
    }
    if (const auto* quantize = node.as<op::Quantize>()) {
      return quantized(*quantize, x, from, info(node.outputs[0]));
    }
    if (node.as<op::Cast>() != nullptr) return text("TO_FLOATS({})", x);
    return scaled(x, from, ops::encoding_of(from).scale);
  }

 private:
  [[nodiscard]] const TensorInfo& info(Value value) const { return layer_.shapes.info(value); }

  std::string let(bool is_float, const std::string& expression) {
    std::string name = text("v{}", count_++);
    statements_ += text("const {} {} = {}; ", is_float ? "FLOATS" : "INTS", name, expression);
    return name;
  }

  std::string operand(Value value) {
    if (!names_.contains(value)) {
      set(value, broadcast_load(layer_, source_, layer_.arrays.at(value), info(value).shape));
    }
    return names_[value];
  }

  std::string centered(const std::string& x, const TensorInfo& from) {
    return let(false, text("{} - {}", x, source_.integer(ops::encoding_of(from).zero_point)));
  }

  std::string scaled(const std::string& x, const TensorInfo& from, float scale) {
    const std::string difference = centered(x, from);
    return text("TO_FLOATS({}) * {}", difference, source_.real(scale));
  }

  std::string quantized_unary(const op::Unary& op, const std::string& x, const TensorInfo& from,
                              const TensorInfo& to) {
    if (op.kind == op::UnaryKind::Clamp && same_encoding(from, to)) {
      const IntegerRange range = ops::clamp_range(from, op.alpha, op.beta);
      const std::string low = source_.integer(range.low);
      return text("CLAMP_INTS({}, {}, {})", x, low, source_.integer(range.high));
    }
    const Array table =
        layer_.table(ops::unary_table(op, ops::encoding_of(from), ops::encoding_of(to)));
    return text("look_up{}({}, {} + {})", source_.width(), source_.pointer(table), x,
                -range_of(from.type).low);
  }

  std::string quantized_binary(BinaryKind kind, const ir::Node& node, const std::string& x,
                               const std::string& y) {
    const TensorInfo& result = info(node.outputs[0]);
    const ops::Encoding left = ops::encoding_of(info(node.inputs[0]));
    const ops::Encoding right = ops::encoding_of(info(node.inputs[1]));
    const ops::Encoding to = ops::encoding_of(result);
    const std::string a = centered(x, info(node.inputs[0]));
    const std::string b = centered(y, info(node.inputs[1]));
    if (kind == BinaryKind::Add || kind == BinaryKind::Subtract) {
      const ops::AddRule rule = ops::add_rule(kind, left, right, to);
      const std::string first = source_.integer(rule.left_multiplier);
      const std::string sum = let(
          false, text("{} * {} + {} * {}", a, first, b, source_.integer(rule.right_multiplier)));
      const std::string shift = source_.integer(rule.shift);
      return text("CLAMP_INTS(SHIFT_TO_EVEN({}, {}) + {}, {}, {})", sum, shift,
                  source_.integer(to.zero_point), to.range.low, to.range.high);
    }
    const std::string encoding = encoding_arguments(source_, result);
    const auto requantize = [&](const std::string& sum, float scale) {
      return let(false, text("REQUANTIZE({}, {}, {})", sum, source_.real(scale), encoding));
    };
    if (kind == BinaryKind::Multiply || kind == BinaryKind::Prelu) {
      std::string both = requantize(text("{} * {}", a, b), ops::multiply_scale(left, right, to));
      if (kind == BinaryKind::Multiply) return both;
      return text("{} < 0 ? {} : {}", a, both, requantize(a, ops::scale_ratio(left, to)));
    }
    const std::string first = requantize(a, ops::scale_ratio(left, to));
    return text("{}({}, {})", kind == BinaryKind::Minimum ? "min" : "max", first,
                requantize(b, ops::scale_ratio(right, to)));
  }

  std::string quantized(const op::Quantize& op, const std::string& x, const TensorInfo& from,
                        const TensorInfo& result) {
    const ops::Encoding to = ops::encoding_of(result);
    std::string steps;
    if (is_quantized(from)) {
      steps = scaled(x, from, ops::scale_ratio(ops::encoding_of(from), to));
    } else {
      const std::string scale = source_.real(to.scale);
      steps = text("QUOTIENT({}, {}, {})", x, scale, source_.real(1 / to.scale));
    }
    return text("SETTLE({}({}), {})", op.rounding == op::Rounding::TiesAway ? "round" : "rint",
                steps, encoding_arguments(source_, result));
  }

  const FusedLayer& layer_;
  KernelSource& source_;
  std::unordered_map<Value, std::string> names_;
  std::string statements_;
  int count_ = 0;
};

}  // namespace

void define_input(const FusedLayer& layer, KernelSource& source, std::string_view macro,
                  size_t input, int width) {
  std::string load = source.load(layer.array(input), width, "i");
  if (is_quantized(layer.input(input))) {
    load = text("({} - {})", load, source.integer(ops::encoding_of(layer.input(input)).zero_point));
  }
  source.define(text("{}(i)", macro), load);
}

std::string broadcast_load(const FusedLayer& layer, KernelSource& source, const Array& array,
                           const Shape& shape) {
  const Shape& result = layer.result().shape;
  const ops::Strides strides = ops::broadcast_strides(shape, result.rank());
  std::vector<IndexAxis> axes(result.rank());
  for (int axis = 0; axis < result.rank(); ++axis) axes[axis] = {result[axis], strides[axis]};
  const bool repeats = shape.rank() == 0 || shape[-1] == 1;
  return source.load(array, repeats ? 1 : source.width(), strided_index("at", axes));
}

std::string requantized(const FusedLayer& layer, KernelSource& source, std::string_view sum,
                        std::string_view scale) {
  return text("REQUANTIZE({}, {}, {})", sum, scale, encoding_arguments(source, layer.result()));
}

void define_finish(const FusedLayer& layer, KernelSource& source, const std::string& result) {
  StatementWriter statements(layer, source);
  statements.set(layer.node.outputs[0], result);
  statements.finish();
}

Launch launch_over_result(const FusedLayer& layer, KernelSource& source, std::string_view kernel,
                          std::string label) {
  constexpr int64_t kLeastGroup = 64;  // One of AMD's wavefronts, or two of NVIDIA's warps.
  const int64_t count = layer.result().shape.element_count();
  const int64_t items = count / source.width();
  source.define("COUNT", count);
  // Smaller groups spread a small layer over more compute units.
  int64_t group = layer.preference.group_size;
  while (group > kLeastGroup && items < 2 * group * layer.device.limits().compute_units) group /= 2;
  return source.launch(kernel, std::move(label), items, group);
}

Launch write_elementwise(const FusedLayer& layer) {
  KernelSource source(layer.is_float(), layer.width());
  StatementWriter statements(layer, source);
  statements.set(layer.node.outputs[0], statements.expression(layer.node));
  statements.finish();
  return launch_over_result(layer, source, "map", "elementwise");
}

}  // namespace dunnock::opencl
