#include <algorithm>

#include "core/types.hpp"
#include "passes/match.hpp"
#include "passes/passes.hpp"
#include "passes/permutation.hpp"

namespace dunnock::passes {
namespace {

/// Replaces an operand that has had its last two axes swapped with its source, and flips the flag.
bool take_in_transpose(const Rewriter& graph, Value& operand, bool& flag) {
  const Node* transpose = graph.producer(operand);
  auto permutation = permutation_of(graph.graph(), transpose);
  if (!permutation || permutation->size() < 2 || has_per_axis_operand(graph, *transpose)) {
    return false;
  }
  std::swap(permutation->back(), (*permutation)[permutation->size() - 2]);
  if (!std::ranges::is_sorted(*permutation)) return false;
  operand = transpose->inputs[0];
  flag = !flag;
  return true;
}

/// Whether `right` is one constant matrix, whose leading axes add none to the result.
bool is_weight_matrix(const Rewriter& graph, Value left, Value right) {
  const TensorInfo& info = graph.graph()[right].info;
  const int rank = info.shape.rank();
  if (graph.tensor(right) == nullptr || rank < 2) return false;
  if (info.type != DataType::Float32 && !(is_quantized(info) && is_8_bit(info.type))) return false;
  return rank == 2 || (rank <= graph.shape(left).rank() && product(info.shape, 0, rank - 2) == 1 &&
                       !info.quantization.per_axis());
}

}  // namespace

Replacement simplify_matrix_products(Rewriter& graph, const Node& node) {
  if (node.as<op::MatMul>() == nullptr) return {};
  op::MatMul product = *node.as<op::MatMul>();
  Value left = node.inputs[0];
  Value right = node.inputs[1];
  if (is_weight_matrix(graph, left, right) && !product.transpose_left) {
    const Shape shape = graph.shape(right);
    if (shape.rank() > 2) right = graph.term(right).reshape_to({shape[-2], shape[-1]});
    if (!product.transpose_right) right = graph.term(right).transpose({1, 0});
    return graph.add_like(node, op::FullyConnected{}, {left, right});
  }
  const bool took_left = take_in_transpose(graph, left, product.transpose_left);
  const bool took_right = take_in_transpose(graph, right, product.transpose_right);
  if (!took_left && !took_right) return {};
  return graph.add_like(node, product, {left, right});
}

}  // namespace dunnock::passes
