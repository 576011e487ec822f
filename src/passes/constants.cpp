#include <algorithm>

#include "backends/ref/ref.hpp"
#include "core/operation_meter.hpp"
#include "core/types.hpp"
#include "dunnock/error.hpp"
#include "passes/match.hpp"
#include "passes/passes.hpp"
#include "passes/permutation.hpp"

namespace dunnock::passes {
namespace {

// How many more elements a folded node may give than it is given. A model that fills a large
// tensor from a scalar would otherwise hold that memory for good.
constexpr int64_t kMostGrowth = int64_t{1} << 17;
// About a second's work for a reference kernel.
constexpr int64_t kMostOperations = int64_t{1} << 29;

bool keeps_bytes(const Rewriter& graph, const Node& node) {
  const auto permutation = permutation_of(graph.graph(), &node);
  return is_reshape(&node) ||
         (permutation && moves_nothing(graph.shape(node.inputs[0]), *permutation));
}

/// The bytes that folding would make, or its operations if they are more, so that one budget bounds
/// both memory and time. Nothing if the node is better left to the run.
std::optional<int64_t> cost_of(const Node& node, const ops::Operands& inputs,
                               const std::vector<TensorInfo>& outputs, const Limits& limits) {
  int64_t given = 0;
  for (const ops::Operand& input : inputs) {
    if (input) given = checked_add(given, input->shape.element_count());
  }
  if (ops::is_sized_by_data(node.op)) {
    if (given > kMostGrowth) return std::nullopt;
    return given * kMaxRank * static_cast<int64_t>(sizeof(int64_t));
  }
  int64_t made = 0;
  int64_t bytes = 0;
  for (const TensorInfo& output : outputs) {
    if (!output.shape.is_static() || byte_count(output) > limits.tensor_bytes) return std::nullopt;
    made = checked_add(made, output.shape.element_count());
    bytes = checked_add(bytes, byte_count(output));
  }
  if (made - given > kMostGrowth) return std::nullopt;
  const int64_t operations = ops::operation_count(node.op, inputs, outputs);
  if (operations > kMostOperations) return std::nullopt;
  return std::max(bytes, operations);
}

/// Takes from the budget the work that depends on the data, even if the node then fails.
std::vector<Tensor> evaluate(const Node& node, const ops::Operands& inputs,
                             const TensorInfo& result, int64_t& budget) {
  const OperationMeter meter(std::min(budget, kMostOperations));
  try {
    std::vector<Tensor> tensors = ref::evaluate(node.op, inputs, &result);
    budget -= meter.count();
    return tensors;
  } catch (const Error&) {
    budget -= meter.count();
    throw;
  }
}

}  // namespace

Replacement fold_constants(Rewriter& graph, const Node& node, int64_t& budget,
                           ir::Evaluator transpose) {
  if (ops::is_control(node.op) || node.as<op::Custom>() != nullptr) return {};
  if (node.as<op::ShapeOf>() != nullptr && graph.shape(node.inputs[0]).is_static()) {
    return graph.integers(dimensions_of(graph.shape(node.inputs[0])));
  }
  const auto is_known = [&](Value input) {
    return input == Value::None || graph.tensor(input) != nullptr;
  };
  if (!std::ranges::all_of(node.inputs, is_known)) return {};

  const TensorInfo result = graph.info(node.outputs[0]);
  const std::vector<TensorInfo> outputs = ir::infer_outputs(graph.graph(), node, &result);
  if (keeps_bytes(graph, node)) {
    return graph.constant(graph.tensor(node.inputs[0])->reshaped(outputs[0].shape),
                          outputs[0].quantization);
  }
  const ops::Operands inputs = graph.graph().operands(node);
  const auto cost = cost_of(node, inputs, outputs, graph.limits());
  if (!cost || *cost > budget) return {};
  budget -= *cost;
  if (node.as<op::Transpose>() != nullptr && *cost > 0) {
    return graph.constant(transpose(node.op, inputs, outputs.data()).front(),
                          outputs[0].quantization);
  }
  const std::vector<Tensor> tensors = evaluate(node, inputs, result, budget);
  std::vector<Value> values(tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    values[i] = graph.constant(tensors[i], outputs[i].quantization);
  }
  return values;
}

}  // namespace dunnock::passes
