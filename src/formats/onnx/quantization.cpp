#include "formats/onnx/quantization.hpp"

#include <algorithm>
#include <cmath>

#include "backends/ref/ref.hpp"
#include "core/elements.hpp"
#include "formats/onnx/blocked_weights.hpp"
#include "formats/onnx/families.hpp"
#include "formats/onnx/narrowing.hpp"

namespace dunnock::onnx {
namespace {

using proto::ElementType;

/// Follows a tensor's uses to the QuantizeLinear nodes that they end in.
class DestinationSearch {
 public:
  explicit DestinationSearch(const Scope& scope) : scope_(scope) {}

  std::optional<TensorInfo> from(std::string_view name) {
    return follow(name) ? found_ : std::nullopt;
  }

 private:
  bool follow(std::string_view name) {
    const auto readers = scope_.graph().readers.find(name);
    if (readers == scope_.graph().readers.end()) return true;
    return std::ranges::all_of(readers->second, [&](const proto::Node* reader) {
      return reader != nullptr && --budget_ > 0 && passes(*reader, name);
    });
  }

  bool passes(const proto::Node& node, std::string_view name) {
    // Quantisation never changes the order of two values, so it commutes with all of these.
    constexpr std::array<std::string_view, 15> kCommuting{
        "Concat",    "Reshape", "Transpose",    "Split",        "Squeeze",
        "Unsqueeze", "Flatten", "Slice",        "MaxPool",      "Relu",
        "Clip",      "Gather",  "DepthToSpace", "SpaceToDepth", "Identity"};
    if (node.op == "Shape") return true;
    if (std::ssize(node.outputs) > kBudget) return false;
    if (node.op != "Concat" && (std::ssize(node.inputs) > kBudget ||
                                std::ranges::count(node.inputs, name) != (node.input(0) == name))) {
      return false;
    }
    if (node.op == "QuantizeLinear" || node.op == "com.microsoft.QuantizeLinear") {
      const std::optional<TensorInfo> target = target_of(node);
      if (!found_) found_ = target;
      return target && target == found_;
    }
    if (std::ranges::count(kCommuting, node.op) == 0) return false;
    if (node.op == "MaxPool" && !node.output(1).empty()) return false;
    return std::ranges::all_of(node.outputs, [&](std::string_view next) { return follow(next); });
  }

  [[nodiscard]] std::optional<TensorInfo> target_of(const proto::Node& node) const {
    const Symbol* scale = scope_.find(node.input(1));
    const Symbol* zero_point = scope_.find(node.input(2));
    if (scale == nullptr || zero_point == nullptr || zero_point->value == Value::None ||
        zero_point->narrow_type != ElementType::Undefined) {
      return std::nullopt;
    }
    const ScaleAndZero encoding{{scope_.emitter(), scale->value},
                                {scope_.emitter(), zero_point->value}};
    if (!encoding.scale.number()) return std::nullopt;
    TensorInfo target{encoding.zero_point.type()};
    const std::optional<Quantization> quantization = fixed_quantization(encoding, target);
    if (!quantization || !is_8_bit(target.type)) return std::nullopt;
    target.quantization = *quantization;
    return target;
  }

  const Scope& scope_;
  std::optional<TensorInfo> found_;
  /// Far more than a quantiser's patterns need. It keeps a long chain from being walked each time.
  static constexpr int kBudget = 64;
  int budget_ = kBudget;
};

/// A scale or a zero point, shaped to broadcast against `x`.
Term spread(Term parameter, const ScaleAndZero& encoding, Term x) {
  if (encoding.block > 0) {
    const Term positions = x.dimension(encoding.axis).iota();
    return parameter.gather(positions / static_cast<double>(encoding.block), encoding.axis);
  }
  if (parameter.shape().element_count() == 1) return parameter.reshape({});
  if (parameter.shape().rank() != 1) return parameter;
  const int axis = encoding.axis < 0 ? encoding.axis : encoding.axis - x.rank();
  if (axis >= 0) invalid("axis {} is outside {}", encoding.axis, to_string(x.info()));
  return parameter.unsqueeze(integers_from(1, -axis));
}

/// The type of a tensor as ONNX sees it.
DataType seen_type(SourceLayer& layer, const Symbol& symbol) {
  return symbol.is_dequantized ? DataType::Float32 : layer.term(symbol.value).type();
}

constexpr double kMostSum = std::numeric_limits<int32_t>::max();

/// The bias nearest to `bias` with which no input makes one output's sum wrap. `info` and
/// `stored` are the weights'.
double without_wrapping(double bias, const TensorInfo& x, const TensorInfo& info,
                        const std::optional<Tensor>& stored, int axis, int64_t output) {
  const int64_t outputs = info.shape[axis];
  const int64_t taps = info.shape.element_count() / outputs;
  // A sum of so many taps that it could wrap by itself still gets half the range for its bias.
  const auto within = [bias](double room) {
    const double most = std::max(kMostSum - room, kMostSum / 2);
    return std::trunc(std::clamp(bias, -most, most));
  };
  const double for_any_weights = within(static_cast<double>(taps) * 255 * 255);
  if (for_any_weights == bias || !stored) return for_any_weights;
  const IntegerRange range = range_of(x.type);
  const int64_t low = range.low - x.quantization.zero_points[0];
  const int64_t high = range.high - x.quantization.zero_points[0];
  const std::vector<int32_t>& zero_points = info.quantization.zero_points;
  const int64_t run = product(info.shape, axis + 1, info.shape.rank());
  int64_t room = 0;
  for (int64_t tap = 0; tap < taps; ++tap) {
    const std::byte byte = stored->bytes()[(tap / run * outputs + output) * run + tap % run];
    const int weight = is_unsigned(info.type) ? static_cast<int>(byte) : static_cast<int8_t>(byte);
    const int64_t outward =
        (weight - zero_points[output % zero_points.size()]) * (bias < 0 ? -1 : 1);
    room += std::max(outward * low, outward * high);
  }
  return within(static_cast<double>(room));
}

/// The bias in steps of the product's sum, if it is a constant that fits in them. Quantisers give a
/// dead channel a bias at the very end of int32, which is cut where that can't show in the output.
std::optional<Term> integer_bias(SourceLayer& layer, const TensorInfo& x, Term weights, int axis,
                                 double output_scale) {
  // How far rounding and cutting may move the output, in its steps.
  constexpr double kRoundedSteps = 0.1;
  constexpr double kUnseenSteps = 0.01;
  if (!layer.has_input(2)) return layer.none();
  const int64_t outputs = weights.size(axis);
  if (outputs <= 0 || !weights.shape().is_static()) return std::nullopt;
  const double input_scale = x.quantization.scales[0];
  const TensorInfo info = weights.info();
  const std::optional<Tensor> stored = weights.constant();
  const std::vector<float>& scales = info.quantization.scales;
  const Symbol symbol = layer.symbol(2);
  const Term bias = layer.term(symbol.value);
  const std::optional<std::vector<double>> values = bias.reals();
  if (!values || std::ssize(*values) != outputs || bias.rank() == 0 || bias.size(-1) != outputs) {
    return std::nullopt;
  }
  const Quantization own =
      symbol.is_dequantized ? bias.info().quantization : Quantization{{1}, {0}};
  std::vector<int32_t> steps;
  for (size_t i = 0; i < values->size(); ++i) {
    const size_t pair = i % own.scales.size();
    const double sum_scale = input_scale * scales[i % scales.size()];
    double ratio = own.scales[pair] / sum_scale;
    // A scale that is the product's, but for its rounding to float32, leaves the integers alone.
    if (std::abs(ratio - 1) < 1e-6) ratio = 1;
    const double exact = ((*values)[i] - own.zero_points[pair]) * ratio;
    const double step = std::nearbyint(exact);
    if (!(std::abs(exact - step) * sum_scale < kRoundedSteps * output_scale)) return std::nullopt;
    const double kept = without_wrapping(step, x, info, stored, axis, static_cast<int64_t>(i));
    if (!(std::abs(step - kept) * sum_scale < kUnseenSteps * output_scale)) return std::nullopt;
    steps.push_back(static_cast<int32_t>(kept));
  }
  return layer.constant(Tensor::of({outputs}, steps));
}

ScaleAndZero read_encoding(SourceLayer& layer) {
  return {layer.input(1), layer.optional_input(2), layer.axis(1), layer.integer("block_size", 0)};
}

void quantize_linear(SourceLayer& layer) {
  ScaleAndZero encoding = read_encoding(layer);
  layer.accept("saturate");  // It applies only to 8-bit floats.
  encoding.scale = encoding.scale.cast(layer.data_type("precision", encoding.scale.type()));
  auto declared = static_cast<ElementType>(layer.bounded("output_dtype", 0, 0, 255));
  DataType type = declared == ElementType::Undefined ? DataType::UInt8 : holding_type(declared);
  if (encoding.zero_point) {
    type = encoding.zero_point.type();
    declared = layer.symbol(2).narrow_type;
  }
  if (is_widened(declared) && is_float(type)) {
    const Term x = layer.input(0).cast(encoding.scale.type());
    Term y = (x / spread(encoding.scale, encoding, x)).cast(type);
    if (encoding.zero_point) y = y + spread(encoding.zero_point, encoding, y);
    return layer.output_symbol(narrowed(layer, y, declared));
  }
  std::optional<IntegerRange> range;
  if (is_widened(declared)) range = integer_range(declared);
  if (!is_integer(type)) invalid("it can't quantise to {}", to_string(type));
  Symbol stored = quantize(layer, layer.symbol(0), encoding, type, range);
  if (range) stored.narrow_type = declared;
  layer.output_symbol(stored);
}

void dequantize_linear(SourceLayer& layer) {
  const ScaleAndZero stored = read_encoding(layer);
  const DataType type = layer.data_type("output_dtype", stored.scale.type());
  ScaleAndZero encoding = stored;
  encoding.scale = stored.scale.cast(DataType::Float32);
  Symbol real = dequantize(layer, layer.symbol(0), encoding);
  if (type != DataType::Float32) real = {layer.scope().plain(real).cast(type)};
  note_blocked_weights(layer, stored, real.value);
  layer.output_symbol(real);
}

void dynamic_quantize_linear(SourceLayer& layer) {
  const DynamicallyQuantized x = quantize_dynamically(layer.input(0));
  layer.outputs({x.stored, x.scale, x.zero_point});
}

constexpr Lowering kQuantizationLowerings[] = {
    {"DequantizeLinear", dequantize_linear, "quantised forms of its readers, or Dequantize"},
    {"DynamicQuantizeLinear", dynamic_quantize_linear, "a dynamic product, or arithmetic"},
    {"QuantizeLinear", quantize_linear, "a quantised form of its source, or Quantize"},
    {"com.microsoft.DequantizeLinear", dequantize_linear, "as DequantizeLinear"},
    {"com.microsoft.QuantizeLinear", quantize_linear, "as QuantizeLinear"},
};

}  // namespace

std::optional<Quantization> fixed_quantization(const ScaleAndZero& encoding, TensorInfo stored) {
  if (encoding.block != 0 || !encoding.scale.constant() || encoding.scale.rank() > 1 ||
      encoding.scale.type() != DataType::Float32 || !is_integer(stored.type)) {
    return std::nullopt;
  }
  Quantization quantization;
  for (const double scale : encoding.scale.reals().value_or(std::vector<double>())) {
    if (!(scale > 0) || std::isinf(scale)) return std::nullopt;
    quantization.scales.push_back(static_cast<float>(scale));
  }
  const size_t count = quantization.scales.size();
  const std::optional<Integers> points =
      encoding.zero_point ? encoding.zero_point.integers() : Integers{0};
  if (count == 0 || !points || (points->size() != 1 && points->size() != count))
    return std::nullopt;
  for (size_t i = 0; i < count; ++i) {
    quantization.zero_points.push_back(static_cast<int32_t>((*points)[i % points->size()]));
  }
  if (count > 1) {
    if (!stored.shape.has_rank()) return std::nullopt;
    quantization.axis = ops::normalize_axis(encoding.axis, stored.shape.rank());
  }
  stored.quantization = quantization;
  validate_quantization(stored);
  return quantization;
}

std::optional<TensorInfo> quantized_destination(const Scope& scope, std::string_view name) {
  return DestinationSearch(scope).from(name);
}

Symbol dequantize(SourceLayer& layer, const Symbol& stored, const ScaleAndZero& encoding) {
  if (stored.is_dequantized) invalid("it needs integers to dequantise, but is given float32");
  const Term value = layer.term(stored.value);
  if (const auto quantization = fixed_quantization(encoding, value.info())) {
    return {value.encoded(*quantization), true};
  }
  Term x = layer.scope().plain(stored).cast(DataType::Float32);
  if (encoding.zero_point) x = x - spread(encoding.zero_point.cast(x.type()), encoding, x);
  return {x * spread(encoding.scale.cast(x.type()), encoding, x)};
}

Term quantize(SourceLayer& layer, const Symbol& real, const TensorInfo& target) {
  Term x = layer.term(real.value);
  if (real.is_dequantized && same_encoding(x.info(), target)) return x;
  const bool requantizes = real.is_dequantized && is_8_bit(x.type()) &&
                           !x.info().quantization.per_axis() && !target.quantization.per_axis();
  if (!requantizes) x = layer.scope().plain(real);
  // Quantisation-aware training leaves float weights, which a product must see as constants.
  if (const std::optional<Tensor> values = x.constant()) {
    const TensorInfo info = x.info();
    const ops::Operands operands({{&info, &*values}});
    return x.with(layer.emitter().constant(ref::evaluate(op::Quantize{}, operands, &target)[0],
                                           target.quantization));
  }
  return x.apply(op::Quantize{}, {}, &target);
}

Symbol quantize(SourceLayer& layer, const Symbol& real, const ScaleAndZero& encoding, DataType type,
                std::optional<IntegerRange> range) {
  if (!range && size_of(type) <= 2 && seen_type(layer, real) == DataType::Float32) {
    TensorInfo target{type, layer.term(real.value).shape()};
    if (const auto quantization = fixed_quantization(encoding, target)) {
      target.quantization = *quantization;
      return {quantize(layer, real, target)};
    }
  }
  Term x = layer.scope().plain(real).cast(encoding.scale.type());
  x = (x / spread(encoding.scale, encoding, x)).unary(op::UnaryKind::Round).cast(DataType::Float32);
  if (encoding.zero_point) x = x + spread(encoding.zero_point.cast(x.type()), encoding, x);
  if (range) {
    x = x.unary(op::UnaryKind::Clamp, static_cast<float>(range->low),
                static_cast<float>(range->high));
  }
  return {x.cast(type)};
}

DynamicallyQuantized quantize_dynamically(Term x) {
  const Term low = x.apply(op::Reduce{op::ReduceKind::Min}).binary(op::BinaryKind::Minimum, 0);
  const Term high = x.apply(op::Reduce{op::ReduceKind::Max}).binary(op::BinaryKind::Maximum, 0);
  const Term scale =
      high.compare(op::CompareKind::Equal, low).select(x.scalar(1), (high - low) / 255);
  const Term zero_point = (low / scale).unary(op::UnaryKind::Negate).unary(op::UnaryKind::Round);
  const Term stored = (x / scale).unary(op::UnaryKind::Round) + zero_point;
  return {stored.cast(DataType::UInt8), scale, zero_point.cast(DataType::UInt8)};
}

std::optional<Term> use_integer_product(SourceLayer& layer, int output_axis) {
  const Term x = layer.quantized_input(0);
  const Term weights = layer.quantized_input(1);
  if (!x || !weights || weights.shape().rank() < 2) return std::nullopt;
  const Quantization quantization = weights.info().quantization;
  if (quantization.per_axis() && quantization.axis != output_axis) return std::nullopt;
  const std::optional<TensorInfo> target = layer.destination();
  if (!target) return std::nullopt;
  const std::optional<Term> bias =
      integer_bias(layer, x.info(), weights, output_axis, target->quantization.scales[0]);
  return bias && layer.use_integers({0}) ? bias : std::nullopt;
}

Family quantization_family() { return kQuantizationLowerings; }

}  // namespace dunnock::onnx
