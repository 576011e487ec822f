#include "passes/near_misses.hpp"

#include "dunnock/error.hpp"
#include "passes/attention.hpp"
#include "passes/passes.hpp"

namespace dunnock::passes {
namespace {

void define_all(Patterns& patterns) {
  define_activations(patterns);
  define_normalizations(patterns);
  define_atan2(patterns);
}

std::optional<NearMiss> near_miss_at(const Rewriter& graph, Sizes& sizes, const Patterns& patterns,
                                     const Node& node, bool may_attend) {
  if (auto fault = attention_fault(graph, sizes, node)) {
    return NearMiss{.pattern = "Attention", .reason = *std::move(fault)};
  }
  if (auto fault = may_attend ? rotary_fault(graph, sizes, node) : std::nullopt) {
    return NearMiss{.pattern = "Rotary", .reason = *std::move(fault)};
  }
  return patterns.near_miss(graph, node);
}

void add_near_misses(const ir::Graph& graph, ir::JumpsBeyond beyond, const Patterns& patterns,
                     NearMisses& misses) {
  const ir::Links links(graph);
  const bool may_attend = may_have_attention(graph);
  const SizedRule look = [&](Rewriter& rewriter, Sizes& sizes, const Node& node) {
    if (auto miss = near_miss_at(rewriter, sizes, patterns, node, may_attend)) {
      misses.emplace(&graph.nodes[links.producer(node.outputs[0])], *std::move(miss));
    }
    return Replacement{};
  };
  ir::Graph copy = graph;
  try {
    Rewriter::sweep(copy, {}, beyond, with_sizes({look}), {});
  } catch (const Error&) {
    return;  // A faulty body, which the passes have left as it is.
  }
  const std::vector<bool> before_jumps = ir::values_before_jumps(graph, beyond);
  for (const Node& node : graph.nodes) {
    for (const ir::Graph& body : node.bodies) {
      add_near_misses(body, ir::jumps_beyond_bodies(node, before_jumps, beyond), patterns, misses);
    }
  }
}

}  // namespace

NearMisses find_near_misses(const ir::Module& module) {
  NearMisses misses;
  add_near_misses(module.graph, {.variables = ir::has_jump(module.graph)}, Patterns(define_all),
                  misses);
  return misses;
}

}  // namespace dunnock::passes
