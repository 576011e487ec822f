#pragma once

// The passes, each in a file of its own. A function that gives a Rule makes one for a single sweep.
// One that takes Patterns adds formulas to them.

#include "passes/pattern.hpp"
#include "passes/rewriter.hpp"
#include "passes/sizes.hpp"

namespace dunnock::passes {

/// Has the products of a graph and its bodies read their large weights by rows, which are made once
/// for all that share them. With `keeps_halves`, no Cast widens them.
void arrange_stored_weights(ir::Graph& graph, const Limits& limits, ir::Evaluator transpose,
                            bool keeps_halves);
/// Whether the node is a product that reads a large float16 or bfloat16 constant by rows.
bool has_large_half_weights(const Rewriter& graph, const Node& node);

/// Runs nodes whose inputs are all constant. `budget` is the bytes that it may still make.
/// `transpose` runs the Transposes.
Replacement fold_constants(Rewriter& graph, const Node& node, int64_t& budget,
                           ir::Evaluator transpose);
/// Gathers from a large table before it is widened, so that the table stays small.
Replacement gather_before_widening(Rewriter& graph, const Node& node);
/// Folds what is known of partly dynamic shapes, and drops the views, slices and broadcasts that
/// are sure to change nothing.
Replacement fold_dimensions(Rewriter& graph, Sizes& sizes, const Node& node);
/// Drops the reshapes around a product or a transpose that merge its leading axes and part them.
Replacement undo_flattening(Rewriter& graph, Sizes& sizes, const Node& node);
/// Computes each size from the first tensors that show it, so that it keeps no later one alive.
Replacement share_dimensions(Rewriter& graph, Sizes& sizes, const Node& node);

/// Inlines an If whose condition is constant, and a Loop of one trip.
Replacement inline_bodies(Rewriter& graph, const Node& node);
/// Makes the constants that an If or a Loop passes on unchanged into its bodies' own.
void sink_constants(const ir::Graph& graph, Node& node);
/// Drops the inputs that an If or a Loop passes on, and that no body reads.
void drop_unread_arguments(Node& node);

Replacement remove_identities(Rewriter& graph, const Node& node);
/// Merges two views, transposes, slices or clamps into one.
Replacement merge_chains(Rewriter& graph, const Node& node);
Rule merge_common_subexpressions();

/// Atan2, from the Atan of a quotient and the corrections of its quadrant.
void define_atan2(Patterns& patterns);
/// Does float16 and bfloat16 arithmetic in float32. With `keeps_halves`, large weights stay narrow.
Rule widen_half_precision(bool keeps_halves);
/// Gives float arithmetic that can be written in several ways one form, for the patterns to find.
Replacement normalize_arithmetic(Rewriter& graph, const Node& node);
/// GELU, SiLU, hard swish and hard sigmoid, from their pieces.
void define_activations(Patterns& patterns);
/// Softmax, layer normalisation and RMS normalisation, from their pieces.
void define_normalizations(Patterns& patterns);

/// Rotary, from its pieces.
Replacement recognize_rotary(Rewriter& graph, Sizes& sizes, const Node& node);
/// Why the rotary embedding that ends at the node, if one does, isn't a Rotary.
std::optional<std::string> rotary_fault(const Rewriter& graph, Sizes& sizes, const Node& node);
/// An Attention takes its queries, keys and values from the one tensor that they are cut from.
Replacement pack_heads(Rewriter& graph, Sizes& sizes, const Node& node);

/// Pushes transposes towards the outputs, where they meet others and cancel.
Rule push_transposes(const ir::Graph& graph);
/// Takes a transposed tensor's shape from its source, so that this doesn't keep the transpose.
Replacement look_past_transposes(Rewriter& graph, const Node& node);
/// A transpose that moves only axes of size 1 is a view.
Replacement view_idle_transposes(Rewriter& graph, const Node& node);

/// Two transposes with a view between them are one, between views.
Replacement merge_reshaped_transposes(Rewriter& graph, const Node& node);
/// Rolls and transposes that keep the last axis whole are one Gather of rows, between views.
Replacement gather_moved_rows(Rewriter& graph, const Node& node);

/// A MatMul takes in its operands' transposes, and with constant weights is a FullyConnected.
Replacement simplify_matrix_products(Rewriter& graph, const Node& node);
/// Folds constant scales and offsets into the product or the normalisation before them.
Replacement fold_scales_and_offsets(Rewriter& graph, const Node& node);
/// Moves views past elementwise nodes, which can then be recognised or fused.
Replacement sink_views(Rewriter& graph, const Node& node);
/// A window takes in the Pad before it.
Replacement absorb_padding(Rewriter& graph, const Node& node);
/// A convolution takes in the space-to-depth of strided slices before it.
Replacement absorb_blocks(Rewriter& graph, const Node& node);
/// Cuts from a convolution's weights the taps that only ever meet padding.
Replacement trim_idle_taps(Rewriter& graph, const Node& node);
/// SpaceToBatch, Convolution and BatchToSpace are one dilated Convolution.
Replacement recognize_dilation(Rewriter& graph, const Node& node);

/// Drops the values that nothing refers to, and renumbers the rest.
void drop_unused_values(ir::Graph& graph);

}  // namespace dunnock::passes
