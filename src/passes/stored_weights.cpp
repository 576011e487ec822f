// Brings large weight matrices to the order that products want, with at most one copy of each.

#include <algorithm>
#include <map>

#include "core/types.hpp"
#include "dunnock/error.hpp"
#include "passes/match.hpp"
#include "passes/passes.hpp"
#include "passes/permutation.hpp"

namespace dunnock::passes {
namespace {

// Smaller matrices cost little to copy, and stay in the caches however wide they are.
constexpr int64_t kLargeMatrix = int64_t{1} << 16;

bool is_half_type(DataType type) { return type == DataType::Float16 || type == DataType::BFloat16; }

bool is_large_matrix(const ir::ValueData& value) {
  return value.constant && value.info.shape.rank() == 2 &&
         value.info.shape.element_count() >= kLargeMatrix &&
         (value.info.type == DataType::Float32 || is_half_type(value.info.type));
}

bool swaps_matrix_axes(const ir::Graph& graph, const Node& node) {
  return permutation_of(graph, &node) == Permutation{1, 0};
}

/// Has a product take its weights from the constant that they come from, by rows. Products
/// that share it share one of `transposes`, so that later passes still see it shared.
Replacement take_stored_weights(Rewriter& graph, const Node& node, bool keeps_halves,
                                std::map<Value, Value>& transposes) {
  const auto* matmul = node.as<op::MatMul>();
  if (matmul != nullptr ? matmul->transpose_left : !node.as<op::FullyConnected>()) return {};
  bool by_rows = matmul == nullptr || matmul->transpose_right;
  Value weights = node.inputs[1];
  // Exporters write no more than a Cast and a Transpose.
  for (int steps = 0; steps < 2 && graph.producer(weights) != nullptr; ++steps) {
    const Node& maker = *graph.producer(weights);
    const bool widens = maker.as<op::Cast>() != nullptr && is_float32(graph, weights) &&
                        is_half_type(graph.type(maker.inputs[0]));
    if (widens ? !keeps_halves : !swaps_matrix_axes(graph.graph(), maker)) return {};
    by_rows = by_rows == widens;
    weights = maker.inputs[0];
  }
  if (!is_large_matrix(graph.graph()[weights]) || (by_rows && weights == node.inputs[1])) return {};
  if (!by_rows) {
    Value& transposed = transposes.try_emplace(weights, Value::None).first->second;
    if (graph.producer(transposed) == nullptr) transposed = graph.term(weights).transpose({1, 0});
    weights = transposed;
  }
  const Term x = graph.term(node.inputs[0]);
  if (graph.type(weights) != graph.type(node.inputs[1])) {
    return x.apply(op::PackedFullyConnected{}, {weights, Value::None, Value::None, node.input(2)});
  }
  return x.apply(matmul != nullptr ? op::MatMul{.transpose_right = true} : node.op,
                 {weights, node.input(2)});
}

class Arrangement {
 public:
  Arrangement(const Limits& limits, bool keeps_halves)
      : limits_(limits), keeps_halves_(keeps_halves) {}

  /// Leaves a Transpose before each product that needs one, and notes those.
  void rewrite(ir::Graph& graph, bool is_body) {
    const bool has_matrices = std::ranges::any_of(graph.values, is_large_matrix);
    if (has_matrices && is_body) {
      ir::Graph body = graph;
      try {
        ir::verify(body);
        sweep(body);
      } catch (const Error&) {
        return;  // The faulty body may never run.
      }
      graph = std::move(body);
    } else if (has_matrices) {
      sweep(graph);
    }
    for (Node& node : graph.nodes) {
      for (ir::Graph& body : node.bodies) rewrite(body, true);
    }
    if (has_matrices) note_transposes(graph);
  }

  /// Runs those on one matrix at a time, for all the graphs that have it, and lets go of it.
  void fold(ir::Evaluator transpose) {
    for (const std::vector<Site>& sites : groups_) {
      const Site& first = sites.front();
      const TensorInfo result = (*first.graph)[first.node->outputs[0]].info;
      const Tensor transposed =
          transpose(first.node->op, first.graph->operands(*first.node), &result).front();
      for (const auto& [graph, node, is_last_reader] : sites) {
        (*graph)[node->outputs[0]].constant = transposed;
        if (is_last_reader) (*graph)[node->inputs[0]].constant.reset();
      }
    }
    for (ir::Graph* graph : graphs_) {
      std::erase_if(graph->nodes, [&](const Node& node) {
        return !node.outputs.empty() && graph->constant(node.outputs[0]) != nullptr;
      });
      drop_unused_values(*graph);
    }
  }

 private:
  struct Site {
    ir::Graph* graph;
    const Node* node;
    bool is_last_reader;
  };

  void sweep(ir::Graph& graph) const {
    std::map<Value, Value> transposes;
    const Rule rule = [&](Rewriter& rewriter, const Node& node) {
      return take_stored_weights(rewriter, node, keeps_halves_, transposes);
    };
    Rewriter::sweep(graph, limits_, {}, rule, {});
    drop_unused_values(graph);
  }

  void note_transposes(ir::Graph& graph) {
    graphs_.push_back(&graph);
    std::vector<int64_t> uses(graph.values.size());
    for (const Value output : graph.outputs) ++uses[ir::index_of(output)];
    for (const Node& node : graph.nodes) {
      for (const Value input : node.inputs) {
        if (input != Value::None) ++uses[ir::index_of(input)];
      }
    }
    for (const Node& node : graph.nodes) {
      if (!swaps_matrix_axes(graph, node)) continue;
      const ir::ValueData& matrix = graph[node.inputs[0]];
      if (!is_large_matrix(matrix) || !matrix.constant) continue;
      const Shape& shape = matrix.info.shape;
      const auto [entry, is_new] = numbers_.try_emplace(
          {matrix.constant->bytes().data(), matrix.info.type, shape[0], shape[1]}, groups_.size());
      if (is_new) groups_.emplace_back();
      groups_[entry->second].push_back({&graph, &node, --uses[ir::index_of(node.inputs[0])] == 0});
    }
  }

  const Limits& limits_;
  bool keeps_halves_;
  /// Bodies come before the graphs that hold them.
  std::vector<ir::Graph*> graphs_;
  std::vector<std::vector<Site>> groups_;
  std::map<std::tuple<const std::byte*, DataType, int64_t, int64_t>, size_t> numbers_;
};

}  // namespace

bool has_large_half_weights(const Rewriter& graph, const Node& node) {
  const auto* matmul = node.as<op::MatMul>();
  const bool by_rows = matmul != nullptr ? matmul->transpose_right && !matmul->transpose_left
                                         : node.as<op::FullyConnected>() != nullptr;
  return by_rows && is_half_type(graph.type(node.inputs[1])) &&
         is_large_matrix(graph.graph()[node.inputs[1]]);
}

void arrange_stored_weights(ir::Graph& graph, const Limits& limits, ir::Evaluator transpose,
                            bool keeps_halves) {
  // An importer leaves copies of constants, which would outlive the rest.
  drop_unused_values(graph);
  Arrangement arrangement(limits, keeps_halves);
  arrangement.rewrite(graph, false);
  arrangement.fold(transpose);
}

}  // namespace dunnock::passes
