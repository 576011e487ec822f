#include "backends/opencl/support.hpp"

#include <algorithm>

#include "backends/opencl/fused_layer.hpp"
#include "backends/quantized_nodes.hpp"
#include "ops/rearrangement.hpp"
#include "ops/resize.hpp"

namespace dunnock::opencl {
namespace {

using Refusal = std::optional<std::string>;

bool moves_elements(const ir::Node& node) {
  return ops::is_rearrangement(node.op) || node.as<op::Gather>() != nullptr ||
         (ops::is_view(node.op) && node.as<op::Bitcast>() == nullptr);
}

Refusal tensor_refusal(const TensorInfo& info, bool is_computed) {
  if (info.type != DataType::Float32 && !is_8_bit(info.type)) {
    return text("it has no kernels for {}", to_string(info.type));
  }
  if (info.quantization.per_axis()) return "only weights may have a scale for each channel";
  if (is_computed && is_8_bit(info.type) && !is_quantized(info)) {
    return "it has no arithmetic on integers that aren't quantised";
  }
  return std::nullopt;
}

Refusal type_refusal(const ir::Graph& graph, const ir::Node& node) {
  const bool is_computed = !moves_elements(node) && node.as<op::Cast>() == nullptr;
  // Weights, biases and indices have the types that the first input implies.
  const bool first_only = ops::has_weights(node.op) || node.as<op::Gather>() != nullptr;
  std::vector<Value> values = node.outputs;
  for (size_t i = 0; i < (first_only ? 1 : node.inputs.size()); ++i) {
    if (node.inputs[i] != Value::None && !ops::sizes_output(node.op, i)) {
      values.push_back(node.inputs[i]);
    }
  }
  for (const Value value : values) {
    if (Refusal refusal = tensor_refusal(graph[value].info, is_computed)) return refusal;
  }
  return std::nullopt;
}

Refusal unless(bool holds, const char* reason) { return holds ? Refusal() : reason; }

Refusal product_refusal(const ir::Graph& graph, const ir::Node& node, bool is_float) {
  const Tensor* weights = graph.constant(node.inputs[1]);
  if (weights == nullptr) return "its weights aren't constant";
  if (weights->bytes().empty()) return "its weights are empty";
  return unless(is_float == (weights->type() == DataType::Float32),
                "it doesn't quantise inputs during the run");
}

Refusal binary_refusal(op::BinaryKind kind, bool is_float) {
  using enum op::BinaryKind;
  if (is_float) return unless(kind != FloorDivide, "a device's quotient may round across a whole");
  return unless(kind == Add || kind == Subtract || kind == Multiply || kind == Minimum ||
                    kind == Maximum || kind == Prelu,
                "its integer rule needs double precision");
}

Refusal pool_refusal(const op::Pool& op) {
  // Every tap is visited, even in the padding, and an integer sum has 32 bits.
  constexpr double kMostTaps = 1 << 20;
  double taps = 1;
  for (const int64_t size : op.size) taps *= static_cast<double>(size);
  return unless(taps <= kMostTaps, "its window is too large");
}

Refusal resize_refusal(const ir::Graph& graph, const ir::Node& node, const op::Resize& op) {
  if (op.coordinates == op::Coordinates::Region) return "it doesn't resize a region";
  const TensorInfo& x = graph[node.inputs[0]].info;
  return unless(!is_quantized(x) || op.interpolation == op::Interpolation::Nearest ||
                    ops::resizes_in_fixed_point(op, x, op.axes.size()),
                "its integer rule may need double precision");
}

Refusal operator_refusal(const ir::Graph& graph, const ir::Node& node) {
  const TensorInfo& result = graph[node.outputs[0]].info;
  const bool is_float = graph[node.inputs[0]].info.type == DataType::Float32;
  const Refusal floats_only = unless(is_float, "its integer rule needs double precision");
  if (ops::has_weights(node.op)) return product_refusal(graph, node, is_float);
  if (const auto* binary = node.as<op::Binary>()) return binary_refusal(binary->kind, is_float);
  if (const auto* pool = node.as<op::Pool>()) return pool_refusal(*pool);
  if (const auto* resize = node.as<op::Resize>()) return resize_refusal(graph, node, *resize);
  if (node.as<op::Cast>() != nullptr) {
    return unless(result.type == DataType::Float32, "it casts only to float32");
  }
  if (node.as<op::Quantize>() != nullptr) {
    // Beyond these, the remainders that correct the quotient could underflow or overflow.
    const float scale = result.quantization.scales[0];
    return unless(scale > 1e-20F && scale < 1e20F, "its scale is extreme");
  }
  const auto* reduce = node.as<op::Reduce>();
  const auto* softmax = node.as<op::Softmax>();
  const bool is_general = (reduce != nullptr && reduce->kind == op::ReduceKind::Product) ||
                          (softmax != nullptr && softmax->logarithm) ||
                          (node.as<op::LayerNormalization>() && !normalizes_bytes(graph, node)) ||
                          node.as<op::LocalResponseNormalization>() != nullptr;
  return is_general ? floats_only : Refusal();
}

template <typename... Ops>
bool is_one_of(const ir::Node& node) {
  return ((node.as<Ops>() != nullptr) || ...);
}

/// All that attention's masks need of bools.
bool is_of_masks(const ir::Graph& graph, const ir::Node& node) {
  const auto* binary = node.as<op::Binary>();
  return is_one_of<op::Compare, op::Select>(node) ||
         (binary != nullptr && binary->kind == op::BinaryKind::And &&
          graph[node.inputs[0]].info.type == DataType::Bool);
}

}  // namespace

Refusal refusal_of(const ir::Graph& graph, const ir::Node& node) {
  if (is_of_masks(graph, node)) {
    const DataType type = graph[node.inputs[1]].info.type;
    return unless(type == DataType::Float32 || node.as<op::Binary>() != nullptr,
                  "it compares and selects only float32");
  }
  if (ops::is_sized_by_data(node.op) ||
      !(moves_elements(node) || ops::has_weights(node.op) ||
        is_one_of<op::Unary, op::Binary, op::Cast, op::Quantize, op::Dequantize, op::MatMul,
                  op::Pool, op::Resize, op::Reduce, op::Softmax, op::LayerNormalization,
                  op::LocalResponseNormalization>(node))) {
    return "it has no kernel for the operator";
  }
  const Refusal refusal = type_refusal(graph, node);
  return refusal ? refusal : operator_refusal(graph, node);
}

}  // namespace dunnock::opencl
