#include <algorithm>
#include <array>

#include "backends/opencl/fused_layer.hpp"
#include "core/elements.hpp"
#include "ops/quantized_elementwise.hpp"
#include "ops/requantize.hpp"

namespace dunnock::opencl {
namespace {

using op::BinaryKind;

/// The three arguments that SETTLE and REQUANTIZE take.
std::string encoding_arguments(KernelSource& source, const TensorInfo& info) {
  const ops::Encoding encoding = ops::encoding_of(info);
  return text("{}, {}, {}", source.integer(encoding.zero_point), encoding.range.low,
              encoding.range.high);
}

bool is_plain_integer(const TensorInfo& info) {
  return !is_float(info.type) && !is_quantized(info);
}

std::string_view number_of(const TensorInfo& info) { return number_of(element_of(info.type)); }

/// Writes elementwise nodes as statements, each of which names one value.
class StatementWriter {
 public:
  StatementWriter(const FusedLayer& layer, KernelSource& source) : layer_(layer), source_(source) {}

  void set(Value value, const std::string& expression) {
    names_[value] = let(number_of(info(value)), expression);
  }

  /// Defines FINISH, with the layer's fused nodes after those that have been set.
  void finish() {
    Value last = layer_.node.outputs[0];
    for (const ir::Node* node : layer_.fused) {
      if (ops::is_view(node->op)) {
        names_[node->outputs[0]] = names_.at(last);
      } else {
        set(node->outputs[0], expression(*node));
      }
      last = node->outputs[0];
    }
    source_.define("FINISH(value, index)",
                   text("do {{ const int at = (index); {}{}; }} while (0)", statements_,
                        source_.store(layer_.array_of(last), "at", names_[last])));
  }

  std::string expression(const ir::Node& node) {
    const std::string x = operand(node, 0);
    const TensorInfo& from = info(node.inputs[0]);
    const TensorInfo& to = info(node.outputs[0]);
    if (node.as<op::Select>() != nullptr) {
      const std::string if_true = operand(node, 1);
      return text("{} != 0 ? {} : {}", x, if_true, operand(node, 2));
    }
    if (const auto* compare = node.as<op::Compare>()) {
      constexpr std::array kSigns{"==", "!=", "<", "<=", ">", ">="};
      const std::string left = real_value(node, 0);
      // A vector's comparison gives -1 where a scalar's gives 1.
      return text("({} {} {}) & 1", left, kSigns.at(static_cast<size_t>(compare->kind)),
                  real_value(node, 1));
    }
    if (const auto* unary = node.as<op::Unary>()) {
      if (is_quantized(from)) return quantized_unary(*unary, x, from, to);
      if (is_plain_integer(from)) return integer_unary(node, *unary, x);
      const std::string alpha = source_.real(unary->alpha);
      return text("REAL_{}({}, {}, {})", ops::name_of(node.op), x, alpha,
                  source_.real(unary->beta));
    }
    if (const auto* binary = node.as<op::Binary>()) {
      const std::string y = operand(node, 1);
      if (is_quantized(from)) return quantized_binary(binary->kind, node, x, y);
      if (is_plain_integer(from)) return whole(node, text("{}, {}", x, y));
      return text("REAL_{}({}, {})", ops::name_of(node.op), x, y);
    }
    if (const auto* quantize = node.as<op::Quantize>()) return quantized(*quantize, x, from, to);
    if (node.as<op::Cast>() != nullptr) return cast(x, from, to);
    return real_value(node, 0);
  }

 private:
  [[nodiscard]] const TensorInfo& info(Value value) const { return layer_.shapes.info(value); }

  std::string let(std::string_view number, const std::string& expression) {
    std::string name = text("v{}", count_++);
    statements_ += text("const VECTOR({}, WIDTH) {} = {}; ", number, name, expression);
    return name;
  }

  std::string operand(const ir::Node& node, size_t input) {
    const Value value = node.inputs[input];
    const auto found = names_.find(value);
    return found != names_.end() ? found->second
                                 : let(number_of(info(value)),
                                       broadcast_load(layer_, source_, value, node.outputs[0]));
  }

  std::string real_value(const ir::Node& node, size_t input) {
    const TensorInfo& from = info(node.inputs[input]);
    const std::string x = operand(node, input);
    return is_quantized(from) ? let("float", scaled(x, from, ops::encoding_of(from).scale)) : x;
  }

  /// An integer, wrapped to a type and widened again.
  static std::string wrapped(const std::string& x, const TensorInfo& to) {
    return text("CONVERT({}, WIDTH)(CONVERT({}, WIDTH)({}))", number_of(to),
                name_of(element_of(to.type)), x);
  }

  static std::string cast(const std::string& x, const TensorInfo& from, const TensorInfo& to) {
    if (to.type == DataType::Bool) return text("({} != 0) & 1", x);
    if (to.type == DataType::Float16) return text("as_half_holds(convert_float({}))", x);
    if (to.type == DataType::Float32) return text("TO_FLOATS({})", x);
    if (!is_float(from.type)) return wrapped(x, to);
    return wrapped(text("SATURATE({}, WIDTH)(isnan({}) ? (FLOATS)(0) : {})",
                        name_of(element_of(to.type)), x, x),
                   to);
  }

  std::string whole(const ir::Node& node, const std::string& operands) {
    source_.include("integers");
    const TensorInfo& to = info(node.outputs[0]);
    return wrapped(text("WHOLE_{}({}, {})", ops::name_of(node.op), number_of(to), operands), to);
  }

  std::string integer_unary(const ir::Node& node, const op::Unary& op, const std::string& x) {
    const DataType type = info(node.outputs[0]).type;
    if (type == DataType::Bool) return text("{} == 0", x);
    if (op.kind != op::UnaryKind::Clamp) return whole(node, x);
    const auto bound = [&](float value) {
      const Tensor stored(type, {});
      write_reals(std::array<double, 1>{value}, stored);
      const int64_t whole = read_integers(stored)[0];
      const std::string low = source_.integer(whole);
      return type != DataType::Int64
                 ? low
                 : text("upsample({}, (uint){})", source_.integer(whole >> 32), low);
    };
    const std::string low = bound(op.alpha);
    return text("min(max({}, {}), {})", x, low, bound(op.beta));
  }

  std::string centered(const std::string& x, const TensorInfo& from) {
    return let("int", text("{} - {}", x, source_.integer(ops::encoding_of(from).zero_point)));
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
          "int", text("{} * {} + {} * {}", a, first, b, source_.integer(rule.right_multiplier)));
      const std::string shift = source_.integer(rule.shift);
      return text("CLAMP_INTS(SHIFT_TO_EVEN({}, {}) + {}, {}, {})", sum, shift,
                  source_.integer(to.zero_point), to.range.low, to.range.high);
    }
    const std::string encoding = encoding_arguments(source_, result);
    const auto requantize = [&](const std::string& sum, float scale) {
      return let("int", text("REQUANTIZE({}, {}, {})", sum, source_.real(scale), encoding));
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

bool has_vector_form(const ir::Graph& graph, const ir::Node& node) {
  const auto is_long = [&](Value value) {
    return element_of(graph[value].info.type) == DeviceType::Long;
  };
  if (is_long(node.outputs[0])) return false;
  if (!ops::is_elementwise(node.op)) return true;
  const TensorInfo& result = graph[node.outputs[0]].info;
  if (node.as<op::Unary>() != nullptr || node.as<op::Binary>() != nullptr) {
    return !is_plain_integer(result);
  }
  return result.type != DataType::Float16 && std::ranges::none_of(node.inputs, is_long);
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

void write_elementwise(const FusedLayer& layer) {
  KernelSource source("int", layer.width());
  StatementWriter statements(layer, source);
  statements.set(layer.node.outputs[0], statements.expression(layer.node));
  statements.finish();
  launch_finish(layer, source, "elementwise");
}

}  // namespace dunnock::opencl
