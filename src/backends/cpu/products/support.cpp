#include <algorithm>
#include <cstdlib>

#include "backends/cpu/products/layer.hpp"
#include "backends/cpu/products/packed_weights.hpp"
#include "backends/cpu/products/products.hpp"
#include "backends/cpu/products/transposed.hpp"
#include "core/elements.hpp"
#include "core/errors.hpp"
#include "core/types.hpp"

namespace dunnock::cpu {
namespace {

// A stride far past the window would make the plain convolution's weights mostly zeros.
constexpr double kMostGrowth = 256;

// A band's input is staged with all that lies between its taps, padding too.
constexpr double kMostStagedPixels = 1 << 20;

/// The pixels that one window spans, or that lie between two of them.
double pixels_spanned(const op::Window& window, const Shape& weights) {
  double pixels = 1;
  for (int axis = 0; axis < weights.rank() - 2; ++axis) {
    const int64_t dilation = window.dilations.empty() ? 1 : window.dilations[axis];
    const int64_t stride = window.strides.empty() ? 1 : window.strides[axis];
    pixels *= static_cast<double>(std::max((weights[axis + 1] - 1) * dilation + 1, stride));
  }
  return pixels;
}

bool is_quantized_as(const TensorInfo& info, bool allow_int16) {
  return is_quantized(info) &&
         (is_8_bit(info.type) || (allow_int16 && info.type == DataType::Int16));
}

/// The rule for int16 inputs sums in 64 bits, and the kernels in 32, which is the same if no input
/// could overflow them.
bool sums_fit(const ProductOperands& operands) {
  const std::vector<int64_t> bias =
      operands.bias ? read_integers(*operands.bias) : std::vector<int64_t>(operands.outputs());
  std::vector<int16_t> weights(operands.depth());
  for (int64_t output = 0; output < operands.outputs(); ++output) {
    operands.centred_weights(output, weights);
    int64_t room = INT32_MAX;
    for (const int16_t weight : weights) room -= int64_t{std::abs(weight)} << 15;
    if (bias[output] > room || bias[output] < -room) return false;
  }
  return true;
}

std::optional<std::string> runtime_operand_refusal(const ir::Graph& graph, const ir::Node& node) {
  const TensorInfo& left = graph[node.inputs[0]].info;
  const TensorInfo& right = graph[node.inputs[1]].info;
  if (left.type == DataType::Float32 && right.type == DataType::Float32) return std::nullopt;
  if (is_quantized_as(left, false) && is_quantized_as(right, false) &&
      is_quantized_as(graph[node.outputs[0]].info, true)) {
    return std::nullopt;
  }
  return text("it multiplies float32, or quantised 8-bit tensors, but not {} by {}",
              to_string(left.type), to_string(right.type));
}

}  // namespace

std::optional<std::string> product_refusal(const ir::Graph& graph, const ir::Node& node,
                                           bool halves) {
  if (node.as<op::PackedFullyConnected>() != nullptr) return narrow_refusal(graph, node);
  const bool has_weights = graph.constant(node.inputs[1]) != nullptr;
  const bool has_bias = node.input(2) != Value::None;
  if (node.as<op::MatMul>() != nullptr ||
      (node.as<op::FullyConnected>() != nullptr && !has_weights && !has_bias)) {
    return runtime_operand_refusal(graph, node);
  }
  if (!has_weights || (has_bias && graph.constant(node.inputs[2]) == nullptr)) {
    return "its weights and bias must be constants";
  }
  const TensorInfo& input = graph[node.inputs[0]].info;
  const TensorInfo& weights = graph[node.inputs[1]].info;
  if (weights.shape.element_count() == 0) return "its weights are empty";
  const bool is_float = input.type == DataType::Float32;
  const bool is_integer =
      is_quantized_as(input, true) && is_quantized_as(graph[node.outputs[0]].info, true);
  if (!halves && !(is_float && weights.type == DataType::Float32) &&
      !((is_float || is_integer) && is_quantized_as(weights, false))) {
    return text("it takes float32 or quantised operands, with weights of 8 bits, but not {} and {}",
                to_string(input.type), to_string(weights.type));
  }
  if (input.type == DataType::Int16) {
    if (input.quantization.zero_points[0] != 0) return "an int16 input's zero point must be 0";
    if (!sums_fit(operands_of(graph, node))) return "its int16 sums might need more than 32 bits";
  }
  const auto* plain = node.as<op::Convolution>();
  const auto* transposed = node.as<op::TransposedConvolution>();
  if ((plain != nullptr && pixels_spanned(plain->window, weights.shape) > kMostStagedPixels) ||
      (transposed != nullptr && transposed_growth(*transposed, weights.shape) > kMostGrowth)) {
    return "its strides or dilations are far larger than its window";
  }
  return std::nullopt;
}

}  // namespace dunnock::cpu
