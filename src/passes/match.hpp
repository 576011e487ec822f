#pragma once

// Questions that rules ask of the graph. None of these changes it.

#include <array>
#include <optional>
#include <vector>

#include "ops/broadcasting.hpp"
#include "passes/rewriter.hpp"

namespace dunnock::passes {

/// The node that makes the value, if it is an Op.
template <typename Op>
const Node* made_by(const Rewriter& graph, Value value) {
  const Node* node = graph.producer(value);
  return node != nullptr && node->as<Op>() != nullptr ? node : nullptr;
}

/// The same, if the value has just one use.
template <typename Op>
const Node* made_only_by(const Rewriter& graph, Value value) {
  return graph.uses(value) == 1 ? made_by<Op>(graph, value) : nullptr;
}

/// Each of these takes null for a node.
bool is(const Node* node, op::UnaryKind kind);
bool is(const Node* node, op::BinaryKind kind);
/// Reshape, Squeeze or Unsqueeze.
bool is_reshape(const Node* node);
/// These two are as in ops/definition.hpp, and false for no node.
bool has_weights(const Node* node);
bool is_elementwise(const Node* node);

/// The input of the Unary of this kind that makes the value, or else Value::None.
Value operand_of(const Rewriter& graph, Value value, op::UnaryKind kind);

/// Both orders of a node's two inputs.
std::array<std::array<Value, 2>, 2> either_order(const Node& node);

bool is_float32(const Rewriter& graph, Value value);
/// Whether any input or output has a scale for each index of an axis.
bool has_per_axis_operand(const Rewriter& graph, const Node& node);

/// The stored value of a constant that has one element.
std::optional<double> scalar_of(const Rewriter& graph, Value value);

bool all_are(const std::vector<int64_t>& values, int64_t wanted);

/// Whether a constant that an exporter wrote stands for `wanted`.
bool is_about(double found, double wanted);

using ops::broadcasts_into;

/// Whether Reshape can be told the shape as it is, with -1 for a dynamic dimension.
bool is_reshape_target(const Shape& shape);

std::vector<int64_t> dimensions_of(const Shape& shape);

/// A list of axes as numbers from 0 up to the rank of `x`, if all that is known.
std::optional<std::vector<int64_t>> axes_of(const Rewriter& graph, Value axes, Value x);

/// The axes that a Reduce reduces, ascending, if they are known.
std::optional<std::vector<int64_t>> reduced_axes(const Rewriter& graph, const Node& reduce);

/// What a slice takes of one axis.
struct Span {
  int64_t start = 0;
  int64_t end = kEnd;
  int64_t step = 1;

  bool operator==(const Span& other) const = default;
};

/// A Span for each axis of a Slice's input, if they are known.
std::optional<std::vector<Span>> spans_of(const Rewriter& graph, const Node& node);

/// Evenly spaced indices of one axis, whose size is known.
struct Piece {
  Value whole = Value::None;
  int axis = 0;
  int64_t start = 0;
  int64_t step = 1;
  int64_t count = 0;

  bool operator==(const Piece& other) const = default;
};

/// What a Slice, a Split or a Gather of one index takes, to make the value.
std::optional<Piece> piece_of(const Rewriter& graph, Value value);

/// scale * x + offset
struct Affine {
  Value x = Value::None;
  double scale = 1;
  double offset = 0;
};

/// A float32 node that scales or offsets its input by a scalar, and keeps its shape.
std::optional<Affine> affine_step(const Rewriter& graph, const Node* node);

}  // namespace dunnock::passes
