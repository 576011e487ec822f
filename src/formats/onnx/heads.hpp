#pragma once

// What the lowerings of attention share. Their operands are [batch, tokens, heads, size], and are
// float32 unless the file's are float64.

#include "formats/onnx/layer.hpp"
#include "graph/composites.hpp"

namespace dunnock::onnx {

/// From [batch, tokens, heads * size], and widened.
Term as_heads(Term x, int64_t heads);
/// Undoes that, but for the type.
Term without_heads(Term x);
/// From [batch, tokens, heads, size] to [batch, heads, tokens, size], or back.
Term swap_heads(Term x);

/// Rotary's tables.
struct Angles {
  Term cosines;
  Term sines;
  bool interleaved = false;
};

/// From tables of [batch or 1, tokens, pairs].
Angles angles_of_pairs(Term cosines, Term sines, bool interleaved);
/// From tables of [positions, pairs]. A position that they lack fails the run. Unless
/// `may_be_negative`, none is.
Angles angles_at(SourceLayer& layer, Term cosines, Term sines, Term positions, bool interleaved,
                 bool may_be_negative = true);
Term rotated(Term x, const Angles& angles, int64_t kept_heads = 0);

/// An Attention, with the names of its inputs. The past, the mask and the sinks may be of any float
/// type.
struct Attending {
  op::Attention op{};
  Value queries = Value::None;
  Value keys = Value::None;
  Value values = Value::None;
  Value mask = Value::None;
  Value past_keys = Value::None;
  Value past_values = Value::None;
  Value offsets = Value::None;
  Value lengths = Value::None;
  Value total = Value::None;
  Value sinks = Value::None;
  /// Whether the steps from the scores to the weights are wanted.
  bool shows_scores = false;
  /// Whether the keys and values are wanted, though there is no past.
  bool shows_keys = false;
  ir::SoftmaxChanges softmax{};
};

/// Writes the operator, or its formula where that can't serve. The keys and values come out in the
/// past's type, or else in the one that they were given in.
ir::AttentionSteps attend(SourceLayer& layer, Attending call);

/// Parts the keys and values from the queries, if they are packed with them.
void unpack(SourceLayer& layer, Attending& call);

/// Pads or crops the last axis.
Term with_last_size(Term x, Term size, double filler);

}  // namespace dunnock::onnx
