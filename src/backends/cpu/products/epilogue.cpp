#include "backends/cpu/products/epilogue.hpp"

#include <algorithm>
#include <cmath>

#include "backends/cpu/byte_table.hpp"
#include "core/types.hpp"
#include "ops/broadcasting.hpp"

namespace dunnock::cpu {
namespace {

bool try_clamp(const ir::Graph& graph, const ir::Node& node, Epilogue& epilogue) {
  const auto* unary = node.as<op::Unary>();
  if (unary == nullptr || unary->kind != op::UnaryKind::Clamp || !epilogue.steps.empty() ||
      !(unary->alpha <= unary->beta) ||
      !same_encoding(graph[epilogue.output].info, graph[node.outputs[0]].info)) {
    return false;
  }
  epilogue.low = std::clamp(epilogue.low, unary->alpha, unary->beta);
  epilogue.high = std::clamp(epilogue.high, unary->alpha, unary->beta);
  return true;
}

/// Whether the other operand is likely to have the same shape, with no broadcast.
bool may_match(const Shape& shape, const Shape& other) {
  if (!shape.has_rank() || !other.has_rank() || !compatible(shape, other)) return false;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if ((shape[axis] == 1) != (other[axis] == 1)) return false;
  }
  return true;
}

bool try_step(const ir::Graph& graph, const ir::Node& node, bool allow_operand, bool is_first,
              Isa isa, Epilogue& epilogue) {
  const TensorInfo& before = graph[epilogue.output].info;
  const TensorInfo& after = graph[node.outputs[0]].info;
  if (size_of(before.type) != size_of(after.type) || is_quantized(before) != is_quantized(after)) {
    return false;
  }
  const auto* binary = node.as<op::Binary>();
  const bool on_left = node.inputs[0] == epilogue.output;
  const Value other = binary != nullptr ? node.inputs[on_left ? 1 : 0] : Value::None;
  if (binary != nullptr && (!allow_operand || epilogue.operand != Value::None ||
                            size_of(graph[other].info.type) != size_of(before.type) ||
                            !may_match(before.shape, graph[other].info.shape))) {
    return false;
  }
  SpanFunction function = span_function(graph, node, isa);
  if (!function) return false;
  if (binary == nullptr) {
    epilogue.steps.push_back({std::move(function)});
    return true;
  }
  epilogue.operand = other;
  epilogue.adds_residual = binary->kind == op::BinaryKind::Add && is_first && is_float(before.type);
  if (!epilogue.adds_residual) {
    epilogue.steps.push_back({std::move(function), on_left ? Epilogue::OperandSide::Right
                                                           : Epilogue::OperandSide::Left});
  }
  return true;
}

/// A Binary node of bytes with a constant for each channel, such as the bias that ONNX adds after a
/// quantised MatMul.
bool try_row_step(const ir::Graph& graph, const ir::Node& node, Isa isa, Epilogue& epilogue) {
  // A span of this many bytes is worth a call.
  constexpr int64_t kLeastRowBytes = 1024;
  if (node.as<op::Binary>() == nullptr) return false;
  const bool on_left = node.inputs[0] == epilogue.output;
  const Value other = node.inputs[on_left ? 1 : 0];
  const Tensor* constant = graph.constant(other);
  const TensorInfo& before = graph[epilogue.output].info;
  if (constant == nullptr || !is_quantized_bytes(before) ||
      !is_quantized_bytes(graph[other].info) || !is_quantized_bytes(graph[node.outputs[0]].info) ||
      before.shape.rank() < 1 || !ops::broadcasts_into(constant->shape(), before.shape)) {
    return false;
  }
  const int64_t channels = before.shape[-1];
  if (channels < 2 || constant->shape().element_count() != channels ||
      constant->shape()[-1] != channels) {
    return false;
  }
  Epilogue::Operation step{span_function(graph, node, isa),
                           on_left ? Epilogue::OperandSide::Right : Epilogue::OperandSide::Left};
  if (!step.function) return false;
  epilogue.row_channels = channels;
  epilogue.row_pixels = divide_up(kLeastRowBytes, channels);
  for (int64_t pixel = 0; pixel < epilogue.row_pixels; ++pixel) {
    step.row.insert(step.row.end(), constant->bytes().begin(), constant->bytes().end());
  }
  epilogue.steps.push_back(std::move(step));
  return true;
}

}  // namespace

Epilogue match_epilogue(const ir::Graph& graph, const OpenNodes& open, Value value,
                        bool allow_operand, Isa isa) {
  Epilogue epilogue;
  epilogue.output = value;
  // The columns of a transposed convolution's product aren't its channels.
  const int head = open.producer(value);
  const bool has_channels =
      head != ir::kNoNode && graph.nodes[head].as<op::TransposedConvolution>() == nullptr;
  while (true) {
    const int next = open.sole_consumer(epilogue.output);
    const ir::Node* node = next != ir::kNoNode && ops::is_elementwise(graph.nodes[next].op)
                               ? &graph.nodes[next]
                               : nullptr;
    // If the operand turns out to broadcast, the nodes from its own on must run as a plain chain.
    const bool is_settled =
        epilogue.operand == Value::None ||
        (graph[epilogue.operand].info.shape.is_static() && graph[value].info.shape.is_static());
    if (!is_settled && epilogue.nodes.size() >= kMostUnsettledNodes) return epilogue;
    if (node == nullptr || !try_clamp(graph, *node, epilogue)) {
      if (auto table = is_settled ? table_after(graph, open, epilogue.output, isa) : std::nullopt) {
        epilogue.steps.push_back({std::move(table->function)});
        epilogue.nodes.insert(epilogue.nodes.end(), table->nodes.begin(), table->nodes.end());
        epilogue.output = table->output;
        continue;
      }
      if (node == nullptr ||
          !((is_settled && has_channels && try_row_step(graph, *node, isa, epilogue)) ||
            try_step(graph, *node, allow_operand, epilogue.nodes.empty(), isa, epilogue))) {
        return epilogue;
      }
    }
    epilogue.nodes.push_back(next);
    epilogue.output = node->outputs[0];
  }
}

}  // namespace dunnock::cpu
