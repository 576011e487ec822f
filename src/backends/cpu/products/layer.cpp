#include "backends/cpu/products/layer.hpp"

#include <algorithm>

#include "core/elements.hpp"
#include "core/errors.hpp"
#include "core/memory.hpp"
#include "ops/requantize.hpp"

namespace dunnock::cpu {

int64_t ProductOperands::depth() const {
  return product(weights.shape(), 1, weights.shape().rank());
}

int32_t ProductOperands::weight_zero_point(int64_t output) const {
  return weight_quantization.zero_points[weight_quantization.per_axis() ? output : 0];
}

void ProductOperands::centred_weights(int64_t output, std::span<int16_t> to) const {
  const int flip = weights.type() == DataType::Int8 ? 128 : 0;
  const int offset = weight_zero_point(output) + flip;
  const auto* from = reinterpret_cast<const uint8_t*>(weights.bytes().data()) + output * to.size();
  for (size_t i = 0; i < to.size(); ++i) to[i] = static_cast<int16_t>((from[i] ^ flip) - offset);
}

ProductOperands operands_of(const ir::Graph& graph, const ir::Node& node) {
  ProductOperands operands;
  operands.input = graph[node.inputs[0]].info;
  operands.output = graph[node.outputs[0]].info;
  operands.weights = *graph.constant(node.inputs[1]);
  operands.weight_quantization = graph[node.inputs[1]].info.quantization;
  if (const Tensor* bias = graph.constant(node.input(2))) operands.bias = *bias;
  if (const auto* convolution = node.as<op::Convolution>()) {
    const std::vector<int64_t>& dilations = convolution->window.dilations;
    operands.groups = convolution->groups;
    operands.dynamic = convolution->dynamic_quantization;
    operands.adjacent_taps = dilations.empty() || dilations.back() == 1;
  } else if (const auto* transposed = node.as<op::TransposedConvolution>()) {
    operands.groups = transposed->groups;
  } else {
    operands.dynamic = node.as<op::FullyConnected>()->dynamic_quantization;
  }
  return operands;
}

Columns columns_of(const ProductOperands& operands) {
  const int64_t outputs = operands.outputs();
  const int64_t room = outputs + Columns::kSlack;
  const auto bias_bytes = operands.bias ? operands.bias->bytes() : std::span<const std::byte>();
  Columns columns;
  columns.bias.resize(room);
  if (operands.is_half()) {
    columns.half_bias.resize(room);
    copy_bytes(columns.half_bias.data(), bias_bytes.data(), bias_bytes.size());
    half_tensor_kernels().widen(columns.half_bias.data(),
                                reinterpret_cast<float*>(columns.bias.data()), outputs);
    return columns;
  }
  if (operands.is_float()) {
    copy_bytes(columns.bias.data(), bias_bytes.data(), bias_bytes.size());
    return columns;
  }
  if (operands.is_dynamic()) {
    const std::vector<float>& scales = operands.weight_quantization.scales;
    columns.scales = scales.size() > 1 ? scales : std::vector(outputs, scales[0]);
    columns.real_bias.resize(room);
    copy_bytes(columns.real_bias.data(), bias_bytes.data(), bias_bytes.size());
  } else {
    columns.scales = ops::product_scales(operands.input.quantization, operands.weight_quantization,
                                         operands.output.quantization, outputs);
    if (operands.bias) std::ranges::copy(read_integers(*operands.bias), columns.bias.begin());
  }
  columns.scales.resize(room);
  return columns;
}

std::string kernel_name(std::string_view algorithm, const TensorInfo& input, Isa isa) {
  return text("{}_{}.{}", algorithm, to_string(input.type), to_string(isa));
}

}  // namespace dunnock::cpu
