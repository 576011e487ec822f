#include "passes/match.hpp"
#include "passes/passes.hpp"

namespace dunnock::passes {
namespace {

// A smaller table costs less to widen once than to widen in every run.
constexpr int64_t kLargeTable = int64_t{1} << 16;

/// Dequantises gathered rows of a table that has a scale for each row.
Value gather_scaled_rows(Rewriter& graph, const Node& gather, Value table) {
  const TensorInfo info = graph.info(table);
  Shape column = info.shape;
  for (int axis = 1; axis < column.rank(); ++axis) column[axis] = 1;
  const auto rows_of = [&](const Tensor& tensor) {
    return graph.add(gather.op, {graph.constant(tensor), gather.inputs[1]}).cast(DataType::Float32);
  };
  const Term stored = rows_of(graph.tensor(table)->reshaped(info.shape));
  const Term zero_points = rows_of(Tensor::of(column, info.quantization.zero_points));
  const Term scales = rows_of(Tensor::of(column, info.quantization.scales));
  return (stored - zero_points) * scales;
}

}  // namespace

Replacement gather_before_widening(Rewriter& graph, const Node& node) {
  const auto* gather = node.as<op::Gather>();
  if (gather == nullptr || gather->batch_dimensions != 0) return {};
  const Node* widen = made_only_by<op::Dequantize>(graph, node.inputs[0]);
  if (widen == nullptr) widen = made_only_by<op::Cast>(graph, node.inputs[0]);
  if (widen == nullptr || graph.tensor(widen->inputs[0]) == nullptr) return {};
  const Value table = widen->inputs[0];
  const TensorInfo info = graph.info(table);
  if (info.shape.element_count() < kLargeTable) return {};
  if (size_of(info.type) >= size_of(graph.type(node.inputs[0]))) return {};
  if (!info.quantization.per_axis()) {
    return graph.add_on(*widen, graph.add(node.op, {table, node.inputs[1]}));
  }
  const bool by_rows = gather->axis == 0 && info.quantization.axis == 0;
  if (!by_rows || widen->as<op::Dequantize>() == nullptr) return {};
  return gather_scaled_rows(graph, node, table);
}

}  // namespace dunnock::passes
