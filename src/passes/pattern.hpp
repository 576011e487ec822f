#pragma once

// A pattern is a formula, written with the same terms as a lowering but in a graph of its own, and
// compared with the model's nodes. In that comparison:
//
// - The operands of + and * match in either order.
// - Numbers match to within the rounding of an exporter's constants.
// - `clamp` matches a Clamp.
// - Every `reduce` matches one that keeps its dimensions, and all must be over the same axes, of
//   which those of size 1 don't count. The formula's own axes mean nothing.
// - `term * number`, `(term + 1) * number`, `term + number` and `term * number + number` match any
//   few nodes that scale and offset by scalars to that effect, or none.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/errors.hpp"
#include "dunnock/inspect.hpp"
#include "passes/rewriter.hpp"

namespace dunnock::passes {

/// The reason for a near miss that is left alone so as to keep its rounding.
inline constexpr std::string_view kFeedsJump =
    "it feeds a jump, such as Floor or a comparison, and so has to be rounded as the model says";

/// What the terms of a formula stand for in the model.
class Match {
 public:
  [[nodiscard]] const Rewriter& graph() const { return graph_; }
  /// The node that the whole formula stands for.
  [[nodiscard]] const Node& root() const { return root_; }
  /// Value::None for a term of an alternative that wasn't taken.
  [[nodiscard]] Value operator[](Value term) const;
  [[nodiscard]] double number(Value term) const;
  /// What the reductions are over, ascending.
  [[nodiscard]] const ir::Integers& axes() const { return axes_; }

  /// States a condition that is worth reporting if it alone fails. Gives whether to go on.
  template <typename... Arguments>
  bool expect(bool holds, fmt::format_string<const Arguments&...> otherwise,
              const Arguments&... arguments) {
    if (holds) return true;
    if (!tolerates_fault_ || !fault_.empty()) return false;
    fault_ = text(otherwise, arguments...);
    return true;
  }

 protected:
  struct Binding {
    Value term = Value::None;
    Value value = Value::None;
    double number = 0;
  };

  Match(const Rewriter& graph, const Node& root, bool tolerates_fault)
      : graph_(graph), root_(root), tolerates_fault_(tolerates_fault) {}

  [[nodiscard]] const Binding* binding(Value term) const;

  const Rewriter& graph_;
  const Node& root_;
  bool tolerates_fault_;
  std::vector<Binding> bindings_;
  ir::Integers axes_;
  std::string fault_;
};

struct Pattern {
  /// What it becomes, for reports.
  std::string_view name;
  Value formula;
  /// Any further conditions.
  std::function<bool(Match&)> holds;
  std::function<Value(Rewriter&, const Match&)> replace;
  /// If so, it is left alone where it feeds a jump.
  bool changes_rounding = true;
  bool needs_float32 = true;
};

/// A term of a formula that is no operator. All its uses in one match stand for the same thing.
struct Placeholder {
  enum class Kind { None, Tensor, Number, Either, Unshared, Polynomial, Following };

  Kind kind = Kind::None;
  std::vector<Value> terms{};
};

/// Some patterns, which are tried in order, and the graph that holds their formulas.
class Patterns {
 public:
  /// `define` makes the formulas, and adds the patterns.
  explicit Patterns(void (*define)(Patterns&));
  Patterns(const Patterns&) = delete;
  Patterns& operator=(const Patterns&) = delete;

  /// Any value.
  Term tensor();
  /// Any factor, offset or bound.
  Term number();
  /// The first of these that lets the whole formula match.
  Term either(const std::vector<Term>& alternatives);
  /// A term that nothing else reads, since its nodes would otherwise have to stay.
  Term unshared(Term term);
  /// A cubic in a tensor that the formula has met before, however its sums and products are
  /// grouped.
  Term polynomial(Term term);
  /// Any few elementwise nodes that lead on from the term. What they do is for `holds` to check.
  Term following(Term term);
  void add(Pattern pattern) { patterns_.push_back(std::move(pattern)); }

  /// The Rule that replaces the first pattern to end at the node.
  Replacement fuse(Rewriter& graph, const Node& node) const;
  /// A pattern whose operators are all there and end at the node, but for which one condition
  /// fails.
  [[nodiscard]] std::optional<NearMiss> near_miss(const Rewriter& graph, const Node& node) const;

  // The formulas, as the matcher reads them.

  [[nodiscard]] const ir::Graph& formulas() const { return formulas_; }
  /// Null for a placeholder or a literal.
  [[nodiscard]] const Node* producer(Value term) const { return producers_[ir::index_of(term)]; }
  [[nodiscard]] const Placeholder& placeholder(Value term) const {
    return placeholders_[ir::index_of(term)];
  }

 private:
  Term add_placeholder(Placeholder::Kind kind, const Shape& shape, std::vector<Value> terms = {});

  ir::Graph formulas_;
  ir::Emitter emit_{formulas_};
  std::vector<const Node*> producers_;
  std::vector<Placeholder> placeholders_;
  std::vector<Pattern> patterns_;
};

}  // namespace dunnock::passes
