#include "passes/optimize.hpp"

#include <algorithm>

#include "dunnock/error.hpp"
#include "passes/attention.hpp"
#include "passes/match.hpp"
#include "passes/passes.hpp"

namespace dunnock::passes {
namespace {

/// The first of the rules that has a replacement.
Rule first_of(std::vector<Rule> rules) {
  return [rules = std::move(rules)](Rewriter& graph, const Node& node) {
    for (const Rule& rule : rules) {
      if (!rule) continue;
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

/// Patterns whose formulas are written only once a graph has the operator that they all need. That
/// takes a tenth of a small model's load, and the search for atan2 looks far back from each node.
class LazyPatterns {
 public:
  LazyPatterns(void (*define)(Patterns&), bool (*is_needed)(const Node&))
      : define_(define), is_needed_(is_needed) {}

  Rule fusing_in(const ir::Graph& graph) {
    if (std::ranges::none_of(graph.nodes, is_needed_)) return {};
    if (!patterns_) patterns_ = std::make_unique<Patterns>(define_);
    return [this](Rewriter& rewriter, const Node& node) { return patterns_->fuse(rewriter, node); };
  }

 private:
  void (*define_)(Patterns&);
  bool (*is_needed_)(const Node&);
  std::unique_ptr<Patterns> patterns_;
};

bool is_scaling(const Node& node) {
  return is(&node, op::BinaryKind::Multiply) || is(&node, op::BinaryKind::Divide);
}
bool is_reduction(const Node& node) { return node.as<op::Reduce>() != nullptr; }
bool is_arctangent(const Node& node) { return is(&node, op::UnaryKind::Atan); }

/// For a rule that makes composites.
SizedRule unless_decomposed(SizedRule rule, const Decomposes& decomposes) {
  if (!decomposes) return rule;
  return [rule = std::move(rule), &decomposes](Rewriter& graph, Sizes& sizes, const Node& node) {
    const Replacement replacement = rule(graph, sizes, node);
    const auto is_unwanted = [&](const Node& made) { return decomposes(graph.graph(), made); };
    return std::ranges::any_of(graph.graph().nodes, is_unwanted) ? Replacement{} : replacement;
  };
}

/// What the passes over a graph and all its bodies share.
struct Optimization {
  const Limits& limits;
  ir::Evaluator transpose;
  bool keeps_halves;
  const Decomposes& decomposes;
  /// The bytes that folding may still make.
  int64_t budget = limits.total_bytes;
  LazyPatterns activations{define_activations, is_scaling};
  LazyPatterns normalizations{define_normalizations, is_reduction};
  LazyPatterns atan2{define_atan2, is_arctangent};
};

void optimize_graph(ir::Graph& graph, ir::JumpsBeyond beyond, Optimization& shared);

void optimize_bodies(const ir::Graph& graph, Node& node, ir::JumpsBeyond beyond,
                     Optimization& shared) {
  Node optimized = node;
  try {
    sink_constants(graph, optimized);
    for (ir::Graph& body : optimized.bodies) {
      ir::verify(body);
      optimize_graph(body, beyond, shared);
    }
  } catch (const Error&) {
    return;  // The faulty body may never run. If it does, the run says what is wrong with it.
  }
  drop_unread_arguments(optimized);
  node = std::move(optimized);
}

void optimize_graph(ir::Graph& graph, ir::JumpsBeyond beyond, Optimization& shared) {
  const Rule fold = [&](Rewriter& rewriter, const Node& node) {
    return fold_constants(rewriter, node, shared.budget, shared.transpose);
  };
  const Rule tidy = first_of({fold, inline_bodies, remove_identities, merge_chains});
  const auto sweep = [&](std::vector<Rule> rules) {
    Rewriter::sweep(graph, shared.limits, beyond, first_of(std::move(rules)), tidy);
  };

  // A sweep's rules aren't offered what they emit, so one that prepares for another comes earlier.
  Rewriter::sweep(graph, shared.limits, beyond, gather_before_widening, {});
  sweep({shared.atan2.fusing_in(graph), may_have_attention(graph)
                                            ? with_sizes({undo_flattening, fold_dimensions})
                                            : with_sizes({fold_dimensions})});
  sweep({widen_half_precision(shared.keeps_halves)});
  sweep({sink_views, look_past_transposes, merge_common_subexpressions()});
  sweep({normalize_arithmetic, simplify_matrix_products, recognize_dilation});
  // Recognising these first keeps transposes from being pushed in among their pieces.
  sweep({shared.activations.fusing_in(graph), shared.normalizations.fusing_in(graph),
         normalize_arithmetic});
  if (may_have_attention(graph)) {
    const auto wanted = [&](SizedRule rule) {
      return unless_decomposed(std::move(rule), shared.decomposes);
    };
    Caches caches;
    const Rule rule = with_sizes({wanted(recognize_rotary), wanted(recognize_attention(caches)),
                                  undo_flattening, fold_dimensions, share_dimensions});
    Rewriter::sweep(graph, shared.limits, beyond, rule,
                    first_of({tidy, merge_common_subexpressions()}));
    connect_caches(graph, caches);
    sweep({with_sizes({wanted(pack_heads), fold_dimensions})});
  }
  sweep({push_transposes(graph)});
  sweep({view_idle_transposes, look_past_transposes, simplify_matrix_products, sink_views,
         absorb_padding});
  sweep({shared.normalizations.fusing_in(graph), away_from_jumps(fold_scales_and_offsets),
         absorb_blocks, trim_idle_taps, merge_reshaped_transposes, gather_moved_rows,
         merge_common_subexpressions()});

  const std::vector<bool> before_jumps = ir::values_before_jumps(graph, beyond);

  bool has_bodies = false;
  for (Node& node : graph.nodes) {
    if (node.bodies.empty()) continue;
    has_bodies = true;
    optimize_bodies(graph, node, ir::jumps_beyond_bodies(node, before_jumps, beyond), shared);
  }
  if (has_bodies) sweep({});
  drop_unused_values(graph);
}

}  // namespace

void optimize(ir::Module& module, const Limits& limits, ir::Evaluator transpose, bool keeps_halves,
              const Decomposes& decomposes) {
  arrange_stored_weights(module.graph, limits, transpose, keeps_halves);
  Optimization shared{limits, transpose, keeps_halves, decomposes};
  optimize_graph(module.graph, {.variables = ir::has_jump(module.graph)}, shared);
}

}  // namespace dunnock::passes
