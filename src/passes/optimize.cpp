#include "passes/optimize.hpp"

#include <algorithm>

#include "passes/passes.hpp"

namespace dunnock::passes {
namespace {

/// Earlier rewrites may have shown more of a node's inputs than its importer knew.
void infer_again(ir::Graph& graph, const Node& node) {
  if (node.as<op::Custom>() != nullptr || node.as<op::ReadVariable>() != nullptr) return;
  const auto is_static = [&](Value output) { return graph[output].info.shape.is_static(); };
  if (std::ranges::all_of(node.outputs, is_static)) return;
  const auto outputs = ir::infer_outputs(graph, node, &graph[node.outputs[0]].info);
  for (size_t i = 0; i < outputs.size(); ++i) {
    refine(graph[node.outputs[i]].info.shape, outputs[i].shape);
  }
}

/// The first of the rules that has a replacement.
Rule first_of(std::vector<Rule> rules) {
  return [rules = std::move(rules)](Rewriter& graph, const Node& node) {
    for (const Rule& rule : rules) {
      if (Replacement replacement = rule(graph, node)) return replacement;
    }
    return Replacement{};
  };
}

void optimize_graph(ir::Graph& graph, const Limits& limits, int64_t& budget) {
  const Rule tidy = first_of({[&](Rewriter& rewriter, const Node& node) {
                                infer_again(rewriter.graph(), node);
                                return fold_constants(rewriter, node, budget);
                              },
                              inline_bodies, remove_identities, merge_chains});
  const auto sweep = [&](std::vector<Rule> rules) {
    Rewriter::sweep(graph, limits, first_of(std::move(rules)), tidy);
  };

  Rewriter::sweep(graph, limits, gather_before_widening, {});
  sweep({widen_half_precision()});
  sweep({fold_dimensions()});
  sweep({sink_views, look_past_transposes, merge_common_subexpressions()});
  sweep({normalize_arithmetic, simplify_matrix_products, recognize_dilation});
  // Recognising these first keeps transposes from being pushed in among their pieces.
  sweep({recognize_activations, recognize_normalizations, normalize_arithmetic});
  sweep({push_transposes(graph)});
  sweep({view_idle_transposes, look_past_transposes, simplify_matrix_products, sink_views,
         fold_padding});
  sweep({recognize_normalizations, fold_scales_and_offsets, fold_blocks, trim_idle_taps,
         merge_common_subexpressions()});

  bool has_bodies = false;
  for (Node& node : graph.nodes) {
    if (node.bodies.empty()) continue;
    has_bodies = true;
    sink_constants(graph, node);
    for (ir::Graph& body : node.bodies) optimize_graph(body, limits, budget);
    drop_unread_arguments(node);
  }
  if (has_bodies) sweep({});
  drop_unused_values(graph);
}

}  // namespace

void optimize(ir::Module& module, const Limits& limits) {
  int64_t budget = limits.working_bytes;
  optimize_graph(module.graph, limits, budget);
}

}  // namespace dunnock::passes
