#pragma once

// The families of operators behind operators.hpp. Each makes the kernel of an accepted node, and
// some make a stage, which may also have a tiling.

#include "backends/backend.hpp"
#include "backends/cpu/isa.hpp"
#include "backends/cpu/kernels/quantized.hpp"
#include "backends/cpu/span_function.hpp"
#include "backends/cpu/stages/stage.hpp"
#include "core/memory.hpp"
#include "core/types.hpp"

namespace dunnock::cpu {

/// A node, with static shapes and at least one output that isn't empty.
struct Job {
  const ir::Node& node;
  const Specialization& known;
  Isa isa;

  [[nodiscard]] const TensorInfo& input(size_t index = 0) const {
    return known.info(node.inputs[index]);
  }
  [[nodiscard]] const TensorInfo& output() const { return known.info(node.outputs[0]); }
  [[nodiscard]] int threads() const { return known.threads(); }
  /// Such as "add_int8.avx2".
  [[nodiscard]] std::string name(std::string_view algorithm) const;
};

inline int64_t element_size(const TensorInfo& info) {
  return static_cast<int64_t>(size_of(info.type));
}

/// For a tensor with one scale.
inline Stored stored_of(const TensorInfo& info) {
  return {info.type, info.quantization.zero_points[0]};
}

/// A tensor seen as [outer, length, inner] around one of its axes.
struct AxisView {
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;
};
AxisView view_around(const Shape& shape, int axis);

/// A Cast between any two of float32, float16 and bfloat16.
SpanFunction float_cast_function(DataType from, DataType to, Isa isa);

/// A look-up, given the result for each stored value of an input of 8 or 16 bits, from the lowest.
SpanFunction table_function(const std::vector<int32_t>& results, DataType input, DataType output,
                            Isa isa);

/// Compare, other Casts, and whatever Unary and Binary kinds have no vector form, as plain loops.
SpanFunction plain_span_function(const ir::Graph& graph, const ir::Node& node);

/// A rough cost of one element.
double elementwise_cycles(const ir::Node& node);

/// For all of those, and the nodes of span_function.
Stage elementwise_stage(const Job& job, const SpanFunction& function);
Stage select_stage(const Job& job);
Stage rearrangement_stage(const Job& job);
Kernel gather_kernel(const Job& job, const op::Gather& op);
Kernel gather_nd_kernel(const Job& job, const op::GatherNd& op);
Kernel gather_elements_kernel(const Job& job, const op::GatherElements& op);
Kernel scatter_elements_kernel(const Job& job, const op::ScatterElements& op);
Kernel scatter_nd_kernel(const Job& job);
Stage pool_stage(const Job& job, const op::Pool& op);
Kernel reduce_kernel(const Job& job, const op::Reduce& op);
Kernel arg_reduce_kernel(const Job& job, const op::ArgReduce& op);
Kernel top_k_kernel(const Job& job, const op::TopK& op);
Kernel detection_kernel(const Job& job, const op::DetectionPostProcess& op);
Kernel fourier_kernel(const Job& job, const op::Fourier& op);
Kernel softmax_kernel(const Job& job, const op::Softmax& op);
Stage normalization_stage(const Job& job, const op::LayerNormalization& op);
Stage resize_stage(const Job& job, const op::Resize& op);
Kernel rotary_kernel(const Job& job, const op::Rotary& op);
Kernel attention_kernel(const Job& job, const op::Attention& op);

}  // namespace dunnock::cpu
