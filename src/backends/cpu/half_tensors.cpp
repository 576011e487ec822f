#include "backends/cpu/half_tensors.hpp"

#include <array>
#include <cstdlib>

#include "backends/cpu/kernels/unary.hpp"
#include "backends/cpu/products/transposed.hpp"
#include "ops/rearrangement.hpp"

namespace dunnock::cpu {
namespace {

/// The rarer activations, which take the float32 kernels.
bool goes_by_way_of_floats(op::UnaryKind kind) {
  using enum op::UnaryKind;
  return kind == Abs || kind == Negate || kind == Tanh || kind == Elu || kind == Gelu ||
         kind == GeluTanh || kind == Softplus;
}

}  // namespace

const HalfTensorKernels& half_tensor_kernels() {
#if defined(__aarch64__)
  return compiled_kernels<HalfTensorKernels, &targets::kNeonDot>();
#else
  std::abort();
#endif
}

bool has_half_form(const ir::Graph& graph, const ir::Node& node) {
  if (ops::has_weights(node.op)) {
    const Tensor* weights = graph.constant(node.inputs[1]);
    const auto* transposed = node.as<op::TransposedConvolution>();
    return weights != nullptr && weights->type() == graph[node.inputs[0]].info.type &&
           (transposed == nullptr || !has_idle_taps(*transposed, weights->shape()));
  }
  if (const auto* unary = node.as<op::Unary>()) {
    return half_tensor_kernels().choose_unary(unary->kind) || goes_by_way_of_floats(unary->kind);
  }
  if (const auto* binary = node.as<op::Binary>()) {
    return half_tensor_kernels().choose_binary(binary->kind) != nullptr;
  }
  if (const auto* reduce = node.as<op::Reduce>()) {
    return reduce->kind == op::ReduceKind::Mean || reduce->kind == op::ReduceKind::Max;
  }
  return node.as<op::Pool>() || node.as<op::Resize>() || node.as<op::Gather>() ||
         ops::is_rearrangement(node.op) || (ops::is_view(node.op) && !node.as<op::Bitcast>());
}

SpanFunction half_span_function(const ir::Node& node, Isa isa) {
  const HalfTensorKernels& halves = half_tensor_kernels();
  if (const auto* binary = node.as<op::Binary>()) {
    return [run = halves.choose_binary(binary->kind)](const void* left, const void* right, void* to,
                                                      int64_t count) {
      run(static_cast<const uint16_t*>(left), static_cast<const uint16_t*>(right),
          static_cast<uint16_t*>(to), count);
    };
  }
  const op::Unary& op = *node.as<op::Unary>();
  return
      [op, &halves, run = halves.choose_unary(op.kind), floats = kernels<UnaryKernels>(isa).floats](
          const void* source, const void*, void* result, int64_t count) {
        const auto* from = static_cast<const uint16_t*>(source);
        auto* to = static_cast<uint16_t*>(result);
        if (run != nullptr) return run(op, from, to, count);
        std::array<float, 1024> block;
        for (int64_t first = 0; first < count; first += std::ssize(block)) {
          const int64_t length = std::min<int64_t>(std::ssize(block), count - first);
          halves.widen(from + first, block.data(), length);
          floats(op, block.data(), block.data(), length);
          halves.narrow(block.data(), to + first, length);
        }
      };
}

}  // namespace dunnock::cpu
