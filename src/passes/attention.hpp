#pragma once

// The pass that makes Attention. attention_scores.cpp finds the way from one product to the other,
// attention_operands.cpp and attention_masks.cpp take in what surrounds that, and attention.cpp
// puts them together.

#include <string>
#include <unordered_map>

#include "passes/permutation.hpp"
#include "passes/sizes.hpp"

namespace dunnock::passes {

/// The reason for a near miss of Attention or Rotary in which no condition fails.
inline constexpr std::string_view kUnwanted =
    "the passes are off, or a back end that lacks the operator takes its pieces";

/// What one sweep has found of the caches of keys and values.
struct Caches {
  /// For each Concatenate's result, the output of an Attention that is the same.
  std::unordered_map<Value, Value> presents{};
  /// The length of the first.
  Size first_past{};
};

/// Any other graph is spared the rules for attention and for rotary embedding.
bool may_have_attention(const ir::Graph& graph);
/// Makes an Attention of its pieces, and lets one that is there already take in its surroundings.
SizedRule recognize_attention(Caches& caches);
/// After that sweep, makes all that follows an Attention read its caches, and not their old copies.
void connect_caches(ir::Graph& graph, const Caches& caches);
/// Why the attention that ends at the node, if one does, isn't an Attention.
std::optional<std::string> attention_fault(const Rewriter& graph, Sizes& sizes, const Node& node);

// Scores

/// What one node does to the scores.
struct ScoreStep {
  enum class Kind {
    Scale,  ///< By `number`.
    Weigh,  ///< Multiplies by `operand`, which is the same along a row.
    Cap,    ///< Tanh.
    Add,    ///< Of `operand`, times `number`.
    Fill,   ///< With `number`, where `operand` is false; or where it is true, if `inverted`.
    Floor,  ///< Raises the hugely negative ones to `number`.
  };

  Kind kind = Kind::Scale;
  Value operand = Value::None;
  double number = 1;
  bool inverted = false;
  /// The sizes of the scores before their last axis, as the node sees them.
  SizeList leading{};
};

/// softmax(steps(queries keys)) values
struct Scores {
  const Node* product = nullptr;
  std::vector<ScoreStep> steps{};
  SizeList sizes{};
  Value values = Value::None;
  bool transposes_values = false;
  bool transposes_result = false;
  bool zero_if_blind = false;
  /// The one step's fill is too slight to swallow a score that is added to it.
  bool fills_slightly = false;
  /// Why it can't be an Attention, or else empty.
  std::string fault{};
};

/// If the node is the second of attention's two products.
std::optional<Scores> find_scores(const Rewriter& graph, Sizes& sizes, const Node& node);

// Operands

/// Queries, keys or values. The transpose of `x` by `order` is [..., heads, tokens, size].
struct Heads {
  Value x = Value::None;
  Permutation order{};
};

/// Between [batch, heads, tokens, size] and [batch, tokens, heads, size].
inline Permutation swap_of_heads() { return {0, 2, 1, 3}; }

/// Goes back past transposes and widening casts. With `scale`, also past the factors that that is
/// then multiplied by.
void peel(Rewriter& graph, Sizes& sizes, Heads& heads, double* scale);

/// Stretches an axis of `x`, which has rank 4, if that may be 1 where `size` isn't. Where it turns
/// out not to be, the node is a view.
Term stretched(Sizes& sizes, Term x, int64_t axis, Size size);

/// An Attention whose inputs are yet to be laid out.
struct AttentionDraft {
  op::Attention op{};
  /// Each of rank 4.
  Heads queries{};
  Heads keys{};
  Heads values{};
  /// By their places in the node. Those three are ignored.
  std::vector<Value> inputs{};
  /// Whether its batches may differ, as a MatMul's may.
  bool broadcasts = false;
};

/// Emits it, with all that it can take in, and gives its first result.
Term write_attention(Rewriter& graph, Sizes& sizes, Caches& caches, AttentionDraft draft);

// Masks

/// One mask for all the steps that need one, or Value::None. `batch` and `heads` are the node's.
Value combined_mask(Rewriter& graph, Sizes& sizes, const Scores& scores, Size batch, Size heads);

/// What a mask has to suit.
struct MaskedSizes {
  /// [batch, heads, tokens, keys]
  SizeList scores{};
  /// For a node with a cache: its new keys, and the length of the graph's first cache.
  Size new_keys{};
  Size first_past{};
};

/// The mask, less the broadcasts and the slices that Attention makes needless.
Value plain_mask(Rewriter& graph, Sizes& sizes, Value mask, const MaskedSizes& masked);

}  // namespace dunnock::passes
