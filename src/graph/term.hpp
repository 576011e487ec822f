#pragma once

// The notation in which importers and passes write nodes, and in which patterns are stated. A term
// is a value together with its emitter, so that a lowering reads like the operator's formula.

#include <limits>
#include <optional>
#include <vector>

#include "graph/graph.hpp"

namespace dunnock::ir {

class Emitter;

using Integers = std::vector<int64_t>;

/// A slice's end that is past any dimension.
inline constexpr int64_t kEnd = std::numeric_limits<int64_t>::max();
inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

class Term {
 public:
  Term(Emitter& emit, Value value) : emit_(&emit), value_(value) {}

  operator Value() const { return value_; }  // NOLINT(google-explicit-constructor)
  /// False for an input that is left out.
  explicit operator bool() const { return value_ != Value::None; }

  [[nodiscard]] Emitter& emitter() const { return *emit_; }
  [[nodiscard]] TensorInfo info() const;
  [[nodiscard]] DataType type() const;
  [[nodiscard]] Shape shape() const;
  /// Throws ErrorKind::Unsupported if it isn't known.
  [[nodiscard]] int rank() const;
  /// One dimension, or kDynamic.
  [[nodiscard]] int64_t size(int axis) const;
  /// The same, but throws ErrorKind::Unsupported if it is dynamic.
  [[nodiscard]] int64_t fixed_size(int axis) const;

  // What is known of a constant.

  [[nodiscard]] std::optional<Tensor> constant() const;
  [[nodiscard]] std::optional<Integers> integers() const;
  [[nodiscard]] std::optional<std::vector<double>> reals() const;
  /// Its value, if it has just one.
  [[nodiscard]] std::optional<double> number() const;

  // Other values of the same graph.

  [[nodiscard]] Term with(Value value) const { return {*emit_, value}; }
  /// A scalar of this one's type.
  [[nodiscard]] Term scalar(double value) const;
  /// An int64 vector.
  [[nodiscard]] Term list(const Integers& values) const;

  /// The operator's first output, with this as its first input.
  [[nodiscard]] Term apply(const Operator& op, std::vector<Value> others = {},
                           const TensorInfo* result = nullptr) const;
  [[nodiscard]] Term unary(op::UnaryKind kind, float alpha = 0, float beta = 0) const;
  [[nodiscard]] Term binary(op::BinaryKind kind, Term right) const;
  [[nodiscard]] Term binary(op::BinaryKind kind, double right) const;
  [[nodiscard]] Term compare(op::CompareKind kind, Term right) const;
  [[nodiscard]] Term compare(op::CompareKind kind, double right) const;
  [[nodiscard]] Term select(Term if_true, Term if_false) const;
  [[nodiscard]] Term clamp(Term low, Term high) const;
  /// Adds nothing if it has the type already.
  [[nodiscard]] Term cast(DataType type) const;
  /// In float32, if it is a narrower float.
  [[nodiscard]] Term widened() const;
  /// The same stored values under another quantisation, or none.
  [[nodiscard]] Term encoded(const Quantization& quantization) const;
  [[nodiscard]] Term reduce(op::ReduceKind kind, const Integers& axes, bool keep = true) const;

  /// A dimension of 0 stands for this one's own. Adds nothing if it has the shape already.
  [[nodiscard]] Term reshape(const Integers& shape) const;
  /// Here a dimension of 0 is 0, and there is always a node.
  [[nodiscard]] Term reshape_to(Term shape) const;
  [[nodiscard]] Term reshape_to(const Integers& shape) const;
  [[nodiscard]] Term broadcast_to(Term shape) const;
  /// A tensor of that shape, all of whose elements are the one that this has.
  [[nodiscard]] Term fill(Term shape) const;
  /// This, as a matrix whose rows run over the axes before `axis`.
  [[nodiscard]] Term flatten(int axis) const;
  /// This, in a form whose rank is known. Throws if it is known to be another.
  [[nodiscard]] Term with_rank(int rank) const;
  /// This, in a form that shows whatever is known of `shape`, which it is sure to have.
  [[nodiscard]] Term with_sizes(const Shape& shape) const;
  [[nodiscard]] Term shaped_like(Term other) const;
  /// This vector, shaped to broadcast along one axis of `x`.
  [[nodiscard]] Term along(Term x, int axis) const;
  /// This vector, with its elements along one axis of `rank`, and a size of 1 along every other.
  [[nodiscard]] Term on_axis(int axis, int rank) const;
  /// Adds nothing for the identity.
  [[nodiscard]] Term transpose(const Integers& permutation) const;
  [[nodiscard]] Term move_axis(int from, int to) const;
  [[nodiscard]] Term channels_last() const { return move_axis(1, -1); }
  [[nodiscard]] Term channels_first() const { return move_axis(-1, 1); }
  [[nodiscard]] Term squeeze(const Integers& axes) const;
  [[nodiscard]] Term unsqueeze(const Integers& axes) const;
  [[nodiscard]] Term slice(int axis, int64_t start, int64_t end, int64_t step = 1) const;
  [[nodiscard]] Term slice(int axis, Term start, Term end) const;
  [[nodiscard]] Term gather(Term indices, int axis = 0) const;
  /// The slice at one index of an axis, without that axis.
  [[nodiscard]] Term at(int64_t index, int axis = 0) const;

  /// Some of its dimensions, as an int64 vector that is a constant wherever they are known.
  [[nodiscard]] Term dimensions(int64_t first = 0, int64_t last = kEnd) const;
  /// One dimension as int64[1], likewise.
  [[nodiscard]] Term dimension(int axis) const;
  /// The numbers of its axes, as an int64 vector.
  [[nodiscard]] Term axes() const;
  /// The permutation that swaps its first axis with another, and so undoes itself.
  [[nodiscard]] Term swap_with_first(Term axis) const;
  /// The product of some of its dimensions, as int64[1].
  [[nodiscard]] Term count(int64_t first = 0, int64_t last = kEnd) const;
  /// 0, 1 and so on, up to but without this single number.
  [[nodiscard]] Term iota() const;

 private:
  Emitter* emit_;
  Value value_;
};

// A number takes the type of the other operand. With these four, a number that changes nothing adds
// no node, as it would with `binary`.
Term operator+(Term left, Term right);
Term operator-(Term left, Term right);
Term operator*(Term left, Term right);
Term operator/(Term left, Term right);
Term operator+(Term left, double right);
Term operator-(Term left, double right);
Term operator*(Term left, double right);
Term operator/(Term left, double right);

Term operator%(Term left, Term right);
Term operator&(Term left, Term right);
Term operator|(Term left, Term right);
Term operator^(Term left, Term right);
Term operator<<(Term left, Term right);
Term operator>>(Term left, Term right);
Term operator%(Term left, double right);
Term operator&(Term left, double right);
Term operator|(Term left, double right);
Term operator^(Term left, double right);
Term operator<<(Term left, double right);
Term operator>>(Term left, double right);

/// Adds nothing for one part.
Term concatenate(const std::vector<Term>& parts, int axis = 0);
/// Joins the parts along a new axis.
Term stack(std::vector<Term> parts, int axis = 0);

/// The running sums of a vector.
Term running_sums(Term values);
/// For each of `count` positions, the last of the runs that starts at or before it. `starts` don't
/// fall, and the first is 0.
Term runs_of(Term starts, Term count);

/// `first`, and each integer after it that is less than `last`.
Integers integers_from(int64_t first, int64_t last);

}  // namespace dunnock::ir
