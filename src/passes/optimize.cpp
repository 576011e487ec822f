#include "passes/optimize.hpp"

#include <algorithm>

#include "dunnock/error.hpp"
#include "passes/passes.hpp"

namespace dunnock::passes {
namespace {

/// The first of the rules that has a replacement.
Rule first_of(std::vector<Rule> rules) {
  return [rules = std::move(rules)](Rewriter& graph, const Node& node) {
    for (const Rule& rule : rules) {
      if (Replacement replacement = rule(graph, node)) return replacement;
    }
    return Replacement{};
  };
}

/// For a rule that changes how a result is rounded.
Rule away_from_jumps(Rule rule) {
  return [rule = std::move(rule)](Rewriter& graph, const Node& node) {
    return graph.feeds_jump(node) ? Replacement{} : rule(graph, node);
  };
}

void optimize_graph(ir::Graph& graph, const Limits& limits, ir::JumpsBeyond beyond,
                    int64_t& budget);

void optimize_bodies(const ir::Graph& graph, Node& node, const Limits& limits,
                     ir::JumpsBeyond beyond, int64_t& budget) {
  Node optimized = node;
  try {
    sink_constants(graph, optimized);
    for (ir::Graph& body : optimized.bodies) {
      ir::verify(body);
      optimize_graph(body, limits, beyond, budget);
    }
  } catch (const Error&) {
    return;  // The faulty body may never run. If it does, the run says what is wrong with it.
  }
  drop_unread_arguments(optimized);
  node = std::move(optimized);
}

void optimize_graph(ir::Graph& graph, const Limits& limits, ir::JumpsBeyond beyond,
                    int64_t& budget) {
  const Rule fold = [&](Rewriter& rewriter, const Node& node) {
    return fold_constants(rewriter, node, budget);
  };
  const Rule tidy = first_of({fold, inline_bodies, remove_identities, merge_chains});
  const auto sweep = [&](std::vector<Rule> rules) {
    Rewriter::sweep(graph, limits, beyond, first_of(std::move(rules)), tidy);
  };
  const Rule activations = away_from_jumps(recognize_activations);
  const Rule normalizations = away_from_jumps(recognize_normalizations);

  // A sweep's rules aren't offered what they emit, so one that prepares for another comes earlier.
  Rewriter::sweep(graph, limits, beyond, gather_before_widening, {});
  sweep({recognize_atan2(graph), fold_dimensions()});
  sweep({widen_half_precision()});
  sweep({sink_views, look_past_transposes, merge_common_subexpressions()});
  sweep({normalize_arithmetic, simplify_matrix_products, recognize_dilation});
  // Recognising these first keeps transposes from being pushed in among their pieces.
  sweep({activations, normalizations, normalize_arithmetic});
  sweep({push_transposes(graph)});
  sweep({view_idle_transposes, look_past_transposes, simplify_matrix_products, sink_views,
         fold_padding});
  sweep({normalizations, away_from_jumps(fold_scales_and_offsets), fold_blocks, trim_idle_taps,
         merge_common_subexpressions()});

  const std::vector<bool> before_jumps = ir::values_before_jumps(graph, beyond);
  const auto feeds_jump = [&](Value value) { return before_jumps[ir::index_of(value)]; };
  bool has_bodies = false;
  for (Node& node : graph.nodes) {
    if (node.bodies.empty()) continue;
    has_bodies = true;
    // What one trip gives, the next takes.
    const bool comes_back = node.as<op::Loop>() != nullptr && ir::has_jump(node.bodies[0]);
    const bool outputs = comes_back || std::ranges::any_of(node.outputs, feeds_jump);
    optimize_bodies(graph, node, limits, {outputs, beyond.variables}, budget);
  }
  if (has_bodies) sweep({});
  drop_unused_values(graph);
}

}  // namespace

void optimize(ir::Module& module, const Limits& limits) {
  int64_t budget = limits.total_bytes;
  optimize_graph(module.graph, limits, {.variables = ir::has_jump(module.graph)}, budget);
}

}  // namespace dunnock::passes
