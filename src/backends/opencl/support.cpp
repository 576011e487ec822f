#include "backends/opencl/support.hpp"

#include <algorithm>

#include "backends/opencl/fused_layer.hpp"
#include "backends/quantized_nodes.hpp"
#include "core/elements.hpp"
#include "ops/conversion.hpp"
#include "ops/rearrangement.hpp"
#include "ops/resize.hpp"

namespace dunnock::opencl {
namespace {

using Refusal = std::optional<std::string>;

template <typename... Ops>
bool is_one_of(const ir::Node& node) {
  return ((node.as<Ops>() != nullptr) || ...);
}

Refusal unless(bool holds, const char* reason) { return holds ? Refusal() : reason; }

/// What an operator does with its elements, which decides the types that it can take.
enum class Use { Moves, Converts, Counts, Computes };

Use use_of(const ir::Node& node) {
  if (ops::is_rearrangement(node.op) || ops::is_view(node.op) ||
      is_one_of<op::Select, op::Gather, op::GatherElements, op::GatherNd, op::ScatterElements,
                op::ScatterNd>(node)) {
    return Use::Moves;
  }
  if (is_one_of<op::Cast>(node)) return Use::Converts;
  return is_one_of<op::Unary, op::Binary, op::Compare, op::Reduce, op::ArgReduce, op::TopK,
                   op::CumulativeSum>(node)
             ? Use::Counts
             : Use::Computes;
}

Refusal tensor_refusal(const TensorInfo& info, const ir::Node& node, const DeviceLimits& limits) {
  using enum DataType;
  const Use use = use_of(node);
  if (info.quantization.per_axis()) return "only weights may have a scale for each channel";
  if (size_of(info.type) == 8 && !limits.has_longs) return "the device has no 64-bit integers";
  if (use == Use::Moves || info.type == Float32) return std::nullopt;
  const bool is_known = info.type != BFloat16 && info.type != Float64 && info.type != UInt32 &&
                        info.type != UInt64 && (info.type != Float16 || use == Use::Converts);
  // A network of bytes may begin and end in 16 bits.
  const bool is_narrow = is_8_bit(info.type) ||
                         (info.type == Int16 && (ops::has_weights(node.op) ||
                                                 is_one_of<op::Quantize, op::Dequantize>(node)));
  if (!is_known || (use != Use::Converts && is_quantized(info) && !is_narrow)) {
    return text("it has no kernels for {}", to_string(info.type));
  }
  return unless(use != Use::Computes || is_quantized(info),
                "it has no such arithmetic on integers that aren't quantised");
}

Refusal type_refusal(const ir::Graph& graph, const ir::Node& node, const DeviceLimits& limits) {
  if (ops::is_view(node.op)) return std::nullopt;
  // The others' further inputs are indices, or have the types that the first implies.
  const size_t count =
      ops::is_elementwise(node.op) || is_one_of<op::GridSample>(node) ? node.inputs.size() : 1;
  std::vector<Value> values(node.inputs.begin(), node.inputs.begin() + static_cast<int>(count));
  if (!is_one_of<op::ArgReduce>(node)) values.push_back(node.outputs[0]);
  for (const Value value : values) {
    if (Refusal refusal = tensor_refusal(graph[value].info, node, limits)) return refusal;
  }
  return std::nullopt;
}

/// Whether no 16-bit input can take a sum of these constant weights past 32 bits.
bool has_short_sums(const ir::Graph& graph, const ir::Node& node) {
  const Tensor* bias = graph.constant(node.input(2));
  const Tensor& weights = *graph.constant(node.inputs[1]);
  if (!is_8_bit(weights.type()) ||
      (node.input(2) != Value::None && (bias == nullptr || bias->type() != DataType::Int32))) {
    return false;
  }
  const int64_t farthest =
      32768 + std::abs(ops::encoding_of(graph[node.inputs[0]].info).zero_point);
  const std::vector<int32_t>& zeros = graph[node.inputs[1]].info.quantization.zero_points;
  const std::vector<int64_t> values = read_integers(weights);
  const size_t outputs = weights.shape()[0];
  const size_t depth = values.size() / outputs;
  for (size_t output = 0; output < outputs; ++output) {
    int64_t most = bias == nullptr ? 0 : std::abs(int64_t{bias->values<int32_t>()[output]});
    for (const int64_t value : std::span(values).subspan(output * depth, depth)) {
      most += farthest * std::abs(value - zeros[zeros.size() > 1 ? output : 0]);
    }
    if (most > INT32_MAX) return false;
  }
  return true;
}

Refusal product_refusal(const ir::Graph& graph, const ir::Node& node, bool is_float) {
  const TensorInfo& weights = graph[node.inputs[1]].info;
  const bool is_packed = has_constant_weights(graph, node);
  if (is_one_of<op::PackedFullyConnected>(node))
    return unless(is_packed, "its weights aren't constant");
  if (graph[node.inputs[0]].info.type == DataType::Int16) {
    return unless(is_packed && has_short_sums(graph, node), "its sums may need 64 bits");
  }
  if (is_float && is_quantized(weights)) {
    return unless(is_packed && is_one_of<op::FullyConnected>(node),
                  "it quantises during the run only for a FullyConnected with constant weights");
  }
  return unless(is_packed || !weights.quantization.per_axis(),
                "only constant weights may have a scale for each channel");
}

Refusal binary_refusal(op::BinaryKind kind, const TensorInfo& left) {
  using enum op::BinaryKind;
  if (is_float(left.type)) {
    return unless(kind != FloorDivide, "a device's quotient may round across a whole");
  }
  if (!is_quantized(left)) return unless(kind != Power, "it has no powers of integers");
  return unless(kind == Add || kind == Subtract || kind == Multiply || kind == Minimum ||
                    kind == Maximum || kind == Prelu,
                "its integer rule needs double precision");
}

Refusal pool_refusal(const op::Pool& op) {
  // Every tap is visited, even in the padding, and an integer sum has 32 bits.
  constexpr double kMostTaps = 1 << 20;
  double taps = 1;
  for (const int64_t size : op.size) taps *= static_cast<double>(size);
  if (op.indices) return "it doesn't give a pool's indices";
  return unless(taps <= kMostTaps, "its window is too large");
}

Refusal resize_refusal(const ir::Graph& graph, const ir::Node& node, const op::Resize& op) {
  if (op.coordinates == op::Coordinates::Region) return "it doesn't resize a region";
  const TensorInfo& x = graph[node.inputs[0]].info;
  return unless(!is_quantized(x) || op.interpolation == op::Interpolation::Nearest ||
                    ops::resizes_in_fixed_point(op, x, op.axes.size()),
                "its integer rule may need double precision");
}

Refusal scatter_refusal(op::ScatterKind kind) {
  return unless(kind == op::ScatterKind::Replace, "it scatters only to replace");
}

/// Whether a quantised operator follows the general rule of docs/numbers.md.
bool is_general(const ir::Graph& graph, const ir::Node& node) {
  const auto* reduce = node.as<op::Reduce>();
  const auto* softmax = node.as<op::Softmax>();
  return (reduce != nullptr && reduce->kind == op::ReduceKind::Product) ||
         (softmax != nullptr && softmax->logarithm) ||
         (is_one_of<op::LayerNormalization>(node) && !normalizes_bytes(graph, node)) ||
         is_one_of<op::LocalResponseNormalization, op::CumulativeSum, op::GridSample>(node);
}

Refusal operator_refusal(const ir::Graph& graph, const ir::Node& node, const DeviceLimits& limits) {
  const TensorInfo& x = graph[node.inputs[0]].info;
  const TensorInfo& result = graph[node.outputs[0]].info;
  if (ops::is_product(node.op)) return product_refusal(graph, node, is_float(x.type));
  if (const auto* binary = node.as<op::Binary>()) return binary_refusal(binary->kind, x);
  if (const auto* pool = node.as<op::Pool>()) return pool_refusal(*pool);
  if (const auto* resize = node.as<op::Resize>()) return resize_refusal(graph, node, *resize);
  if (const auto* scatter = node.as<op::ScatterElements>()) return scatter_refusal(scatter->kind);
  if (const auto* scatter = node.as<op::ScatterNd>()) return scatter_refusal(scatter->kind);
  if (const auto* top = node.as<op::TopK>()) {
    // Each element that is kept is compared with its whole line.
    constexpr int64_t kMostKept = 2048;
    if (result.shape.has_rank() && result.shape[top->axis] > kMostKept)
      return "it doesn't sort so many";
    return unless(same_encoding(x, result), "it would have to rescale");
  }
  if (is_one_of<op::Quantize>(node)) {
    // Beyond these, the remainders that correct the quotient could underflow or overflow.
    const float scale = result.quantization.scales[0];
    return unless(scale > 1e-20F && scale < 1e20F, "its scale is extreme");
  }
  if (is_quantized(x) && is_general(graph, node)) return "its integer rule needs double precision";
  if (const auto* sample = node.as<op::GridSample>()) {
    return unless(x.shape.rank() == 4 && sample->interpolation != op::Interpolation::Cubic,
                  "it samples only images, and not cubically");
  }
  const auto* reduce = node.as<op::Reduce>();
  const bool needs_longs = is_quantized(x) ? is_one_of<op::Softmax, op::LayerNormalization>(node)
                                           : !is_float(x.type) && reduce != nullptr &&
                                                 reduce->kind == op::ReduceKind::Mean;
  return unless(!needs_longs || limits.has_longs, "the device has no 64-bit integers");
}

}  // namespace

Refusal refusal_of(const ir::Graph& graph, const ir::Node& node, const DeviceLimits& limits) {
  const bool has_writer = std::visit([]<typename Op>(const Op&) { return HasWriter<Op>; }, node.op);
  if (!has_writer && !ops::is_rearrangement(node.op) && !ops::is_view(node.op) &&
      !ops::is_elementwise(node.op) && !ops::is_product(node.op)) {
    return "it has no kernel for the operator";
  }
  const Refusal refusal = type_refusal(graph, node, limits);
  return refusal ? refusal : operator_refusal(graph, node, limits);
}

}  // namespace dunnock::opencl
