#pragma once

// The operators that stand for a formula of plainer ones, and those formulas.

#include <functional>
#include <optional>
#include <vector>

#include "graph/emitter.hpp"

namespace dunnock::ir {

/// Whether it is an Attention, a Rotary or a PackedFullyConnected.
bool is_composite(const Operator& op);

/// Writes a composite as plain operators, and gives its outputs. Shapes may be dynamic, and any one
/// float type may stand in for float32. There are two differences. `quantize_input` is passed over,
/// being a permission. And infinite inputs may give NaN where Attention wouldn't: a value spoils
/// the queries that it is hidden from too, unless it lies past its sequence's length, and a query
/// is blind only if keys are hidden from it.
std::vector<Value> decompose(Emitter& emit, const Operator& op, const std::vector<Value>& inputs);

/// An Attention's outputs, and what it never holds whole.
struct AttentionSteps {
  Value result = Value::None;
  /// All that it attends to, as [batch, key heads, keys, size].
  Value keys = Value::None;
  Value values = Value::None;
  // These are [batch, heads, tokens, keys], and each follows from the one before.
  Value scores = Value::None;
  Value capped = Value::None;
  /// With -infinity for a hidden key.
  Value masked = Value::None;
  Value weights = Value::None;
};

/// Changes to the middle of the formula. Each may be left out.
struct SoftmaxChanges {
  std::optional<DataType> type{};
  /// These take and give that type.
  std::function<Term(Term)> before{};
  std::function<Term(Term)> after{};
};

/// As `decompose`.
AttentionSteps decompose_attention(Emitter& emit, const op::Attention& op,
                                   const std::vector<Value>& inputs,
                                   const SoftmaxChanges& softmax = {});

/// A Reshape to these sizes, each an int64[1], whose result shows those that are known.
Term with_dimensions(Term x, const std::vector<Term>& sizes);

/// The indices, but with each negative one out of range, where it would count from the end.
Term from_start_only(Term indices);

}  // namespace dunnock::ir
