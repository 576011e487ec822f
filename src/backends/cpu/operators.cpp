#include "backends/cpu/operators.hpp"

#include <algorithm>

#include "backends/cpu/families.hpp"
#include "backends/quantized_nodes.hpp"
#include "core/errors.hpp"
#include "ops/attention.hpp"
#include "ops/rearrangement.hpp"

namespace dunnock::cpu {
namespace {

using Refusal = std::optional<std::string>;

template <typename... Ops>
bool is_any(const ir::Node& node) {
  return ((node.as<Ops>() != nullptr) || ...);
}

/// Whether there are kernels that do arithmetic on a tensor.
Refusal type_refusal(const TensorInfo& info, bool by_stored_value) {
  using enum DataType;
  const DataType type = info.type;
  const bool narrow = is_8_bit(type) || type == Int16;
  if (is_quantized(info) && !by_stored_value) {
    if (info.quantization.per_axis()) return "it takes only one scale for a tensor here";
    if (!narrow) return text("it has no kernel for quantised {}", to_string(type));
  } else if (!narrow && type != Float32 && type != Int32 && type != Int64 && type != Bool) {
    return text("it has no kernel for {}", to_string(type));
  }
  return {};
}

/// How many of a Resize's axes aren't known to stay as they are.
int64_t axes_that_may_change(const ir::Graph& graph, const ir::Node& node, const op::Resize& op) {
  const Shape& input = graph[node.inputs[0]].info.shape;
  const Shape& output = graph[node.outputs[0]].info.shape;
  const Tensor* scales = node.input(2) == Value::None ? nullptr : graph.constant(node.input(2));
  auto count = std::ssize(op.axes);
  if (!input.has_rank() || !output.has_rank() || (node.input(2) != Value::None && !scales) ||
      op.coordinates == op::Coordinates::HalfPixelUnshifted) {
    return count;
  }
  for (size_t entry = 0; entry < op.axes.size(); ++entry) {
    const int axis = op.axes[entry];
    const bool same_size = input[axis] != kDynamic && input[axis] == output[axis];
    const bool unit_scale = scales == nullptr || scales->values<float>()[entry] == 1;
    if (unit_scale && (same_size || node.input(1) == Value::None)) --count;
  }
  return count;
}

Refusal resize_refusal(const ir::Graph& graph, const ir::Node& node, const op::Resize& op,
                       bool floats) {
  const TensorInfo& input = graph[node.inputs[0]].info;
  if (op.interpolation == op::Interpolation::Cubic) return "it has no cubic interpolation";
  if (op.coordinates == op::Coordinates::Region) return "it doesn't resize a region";
  if (op.interpolation == op::Interpolation::Nearest) return {};
  if (op.antialias) return "it has no antialiasing";
  if (floats) return {};
  if (!is_quantized(input) || !is_8_bit(input.type)) {
    return "it interpolates only float32 and quantised 8-bit tensors";
  }
  if (axes_that_may_change(graph, node, op) > 2) {
    return "it interpolates a quantised tensor along two axes at most";
  }
  return {};
}

Refusal scatter_refusal(op::ScatterKind kind) {
  if (kind == op::ScatterKind::Replace) return {};
  return "its scatters only replace";
}

Refusal attribute_refusal(const ir::Graph& graph, const ir::Node& node, bool halves) {
  const TensorInfo& input = graph[node.inputs[0]].info;
  const bool quantized = is_quantized(input);
  const bool floats = input.type == DataType::Float32 || halves;
  if (const auto* resize = node.as<op::Resize>())
    return resize_refusal(graph, node, *resize, floats);
  if (const auto* pool = node.as<op::Pool>()) {
    if (pool->indices) return "its pools don't give indices";
    if (pool->kind == op::PoolKind::Average && !floats && !quantized) {
      return "it averages only float32 and quantised tensors";
    }
  }
  if (const auto* reduce = node.as<op::Reduce>()) {
    const bool picks = reduce->kind == op::ReduceKind::Max || reduce->kind == op::ReduceKind::Min;
    if (!picks && !quantized && !floats && size_of(input.type) < 4) {
      return text("it has no sums or products of plain {}", to_string(input.type));
    }
  }
  if (const auto* softmax = node.as<op::Softmax>()) {
    if (quantized && softmax->logarithm) return "its quantised softmax has no logarithm";
  }
  if (is_any<op::LayerNormalization>(node) && !floats && !normalizes_bytes(graph, node)) {
    return "it normalises float32, or bytes along the last axis with a float32 row of scales";
  }
  if (is_any<op::Fourier>(node) && !floats) return "it transforms only float32";
  if (is_any<op::TopK>(node) && input.type == DataType::Int64) return "it doesn't rank int64";
  return {};
}

bool is_float_cast(const ir::Graph& graph, const ir::Node& node) {
  const auto is_real = [&](Value value) {
    return is_float(graph[value].info.type) && size_of(graph[value].info.type) <= 4;
  };
  return is_any<op::Cast>(node) && is_real(node.inputs[0]) && is_real(node.outputs[0]);
}

/// Empty unless the node is elementwise.
SpanFunction function_of(const ir::Graph& graph, const ir::Node& node, Isa isa) {
  if (is_float_cast(graph, node)) {
    return float_cast_function(graph[node.inputs[0]].info.type, graph[node.outputs[0]].info.type,
                               isa);
  }
  return is_any<op::Compare, op::Cast>(node) ? plain_span_function(graph, node)
                                             : span_function(graph, node, isa);
}

Kernel kernel_of(const Job& job) {
  const ir::Node& node = job.node;
  if (const auto* op = node.as<op::Gather>()) return gather_kernel(job, *op);
  if (const auto* op = node.as<op::GatherNd>()) return gather_nd_kernel(job, *op);
  if (const auto* op = node.as<op::GatherElements>()) return gather_elements_kernel(job, *op);
  if (const auto* op = node.as<op::ScatterElements>()) return scatter_elements_kernel(job, *op);
  if (is_any<op::ScatterNd>(node)) return scatter_nd_kernel(job);
  if (const auto* op = node.as<op::Reduce>()) return reduce_kernel(job, *op);
  if (const auto* op = node.as<op::ArgReduce>()) return arg_reduce_kernel(job, *op);
  if (const auto* op = node.as<op::TopK>()) return top_k_kernel(job, *op);
  if (const auto* op = node.as<op::DetectionPostProcess>()) return detection_kernel(job, *op);
  if (const auto* op = node.as<op::Fourier>()) return fourier_kernel(job, *op);
  if (const auto* op = node.as<op::Softmax>()) return softmax_kernel(job, *op);
  if (const auto* op = node.as<op::Rotary>()) return rotary_kernel(job, *op);
  return attention_kernel(job, *node.as<op::Attention>());
}

Stage stage_of(const Job& job) {
  const ir::Node& node = job.node;
  if (const auto* op = node.as<op::Pool>()) return pool_stage(job, *op);
  if (const auto* op = node.as<op::LayerNormalization>()) return normalization_stage(job, *op);
  if (const auto* op = node.as<op::Resize>()) return resize_stage(job, *op);
  if (is_any<op::Select>(node)) return select_stage(job);
  return ops::is_rearrangement(node.op) ? rearrangement_stage(job) : Stage{kernel_of(job)};
}

std::vector<Growth> growths_of(const ir::Node& node) {
  using namespace ops::attention_input;
  if (!is_any<op::Attention>(node) || node.input(kPastKeys) == Value::None) return {};
  return {{node.inputs[kPastKeys], node.outputs[1]}, {node.inputs[kPastValues], node.outputs[2]}};
}

}  // namespace

std::string Job::name(std::string_view algorithm) const {
  const DataType type = is_any<op::Select>(node) ? output().type : input().type;
  return text("{}_{}.{}", algorithm, to_string(type), to_string(isa));
}

AxisView view_around(const Shape& shape, int axis) {
  axis = ops::normalize_axis(axis, shape.rank());
  return {product(shape, 0, axis), shape[axis], product(shape, axis + 1, shape.rank())};
}

std::optional<std::string> operator_refusal(const ir::Graph& graph, const ir::Node& node,
                                            bool halves) {
  if (ops::is_view(node.op) || ops::is_rearrangement(node.op) ||
      is_any<op::Gather, op::GatherNd, op::GatherElements, op::Select, op::Rotary, op::Attention>(
          node)) {
    return {};
  }
  if (const auto* op = node.as<op::ScatterElements>()) return scatter_refusal(op->kind);
  if (const auto* op = node.as<op::ScatterNd>()) return scatter_refusal(op->kind);
  if (!is_any<op::Unary, op::Binary, op::Compare, op::Cast, op::Quantize, op::Dequantize, op::Pool,
              op::Reduce, op::ArgReduce, op::Softmax, op::LayerNormalization, op::Resize, op::TopK,
              op::DetectionPostProcess, op::Fourier>(node)) {
    return text("it has no kernel for {}", ops::name_of(node.op));
  }
  if (is_float_cast(graph, node)) return {};
  if (halves) return attribute_refusal(graph, node, true);
  const Value second = is_any<op::Binary, op::Compare>(node) ? node.inputs[1] : node.inputs[0];
  for (const Value value : {node.inputs[0], second, node.outputs[0]}) {
    if (Refusal refusal = type_refusal(graph[value].info, is_any<op::Cast>(node))) return refusal;
  }
  return attribute_refusal(graph, node, false);
}

PreparedStage prepare_operator(const ir::Graph& graph, int index, Isa isa) {
  const ir::Node& node = graph.nodes[index];
  return {{index},
          node.inputs,
          node.outputs,
          [&node, isa, function = function_of(graph, node, isa)](const Specialization& known) {
            const Job job{node, known, isa};
            return function ? elementwise_stage(job, function) : stage_of(job);
          },
          growths_of(node)};
}

}  // namespace dunnock::cpu
