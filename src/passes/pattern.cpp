#include "passes/pattern.hpp"

#include <algorithm>

#include "core/elements.hpp"
#include "core/types.hpp"
#include "passes/match.hpp"
#include "passes/polynomial.hpp"

namespace dunnock::passes {
namespace {

using op::BinaryKind;
using op::UnaryKind;

// These bounds keep a sweep linear. No known form needs more than two scalings in a row, or half so
// many nodes after a term.
constexpr int kMostScalings = 3;
constexpr size_t kMostFollowing = 48;

/// A search with backtracking for a way to make one formula stand for the nodes that end at one.
class Matcher : public Match {
 public:
  Matcher(const Patterns& patterns, const Rewriter& graph, const Node& root, bool tolerates_fault)
      : Match(graph, root, tolerates_fault), patterns_(patterns) {}

  bool matches(const Pattern& pattern) {
    const Value result = root_.outputs[0];
    if (pattern.needs_float32 && !is_float32(graph_, result)) return false;
    pattern_ = &pattern;
    return attempt([&] {
      return expect(!pattern.changes_rounding || !graph_.feeds_jump(root_), "{}", kFeedsJump) &&
             solve({pattern.formula, result});
    });
  }

  [[nodiscard]] const std::string& fault() const { return fault_; }

 private:
  /// A term, the value that it has to stand for, and what is to be matched after it.
  struct Goal {
    Value term;
    Value value;
    const Goal* next = nullptr;
  };

  /// (core + shift) * scale + offset, where the last two are placeholders or left out.
  struct ScaledTerm {
    Value core;
    double shift = 0;
    Value scale = Value::None;
    Value offset = Value::None;
  };

  /// Forgets what a branch of the search has bound, if it fails.
  template <typename Branch>
  bool attempt(const Branch& branch) {
    const size_t bound = bindings_.size();
    const bool had_axes = !axes_.empty();
    const bool had_fault = !fault_.empty();
    if (branch()) return true;
    bindings_.resize(bound);
    if (!had_axes) axes_.clear();
    if (!had_fault) fault_.clear();
    return false;
  }

  bool proceed(const Goal* next) { return next != nullptr ? solve(*next) : pattern_->holds(*this); }

  /// Whether this goal and all those after it can be met.
  bool solve(const Goal& goal) {
    const Placeholder& placeholder = patterns_.placeholder(goal.term);
    const bool is_operator = placeholder.kind == Placeholder::Kind::None;
    // An operator is compared each time, since a model may compute the same thing twice.
    if (const Binding* bound = is_operator ? nullptr : binding(goal.term)) {
      return bound->value == goal.value && proceed(goal.next);
    }
    return attempt([&] {
      bindings_.push_back({goal.term, goal.value});
      return is_operator ? solve_operator(goal) : solve_placeholder(placeholder, goal);
    });
  }

  bool solve_placeholder(const Placeholder& placeholder, const Goal& goal) {
    const auto stands_for = [&](Value term) { return solve({term, goal.value, goal.next}); };
    switch (placeholder.kind) {
      case Placeholder::Kind::Tensor: return proceed(goal.next);
      case Placeholder::Kind::Either: return std::ranges::any_of(placeholder.terms, stands_for);
      case Placeholder::Kind::Unshared: {
        const Node* node = maker(goal.value);
        return node != nullptr &&
               expect(node == &root_ || graph_.uses(goal.value) == 1,
                      "the result of its {} is also used elsewhere", ops::name_of(node->op)) &&
               stands_for(placeholder.terms[0]);
      }
      case Placeholder::Kind::Polynomial: return solve_polynomial(placeholder.terms[0], goal);
      case Placeholder::Kind::Following: return solve_following(placeholder.terms[0], goal);
      default: return false;  // A number is bound by the operator that takes it.
    }
  }

  bool solve_operator(const Goal& goal) {
    if (const auto scaling = scaling_of(goal.term)) {
      return solve_scaling(*scaling, {goal.value}, 0, goal.next);
    }
    const Node* wanted = patterns_.producer(goal.term);
    const Node* found = maker(goal.value);
    if (wanted == nullptr || found == nullptr) return false;
    if (is(wanted, BinaryKind::Minimum) || is(wanted, BinaryKind::Maximum)) {
      return solve_clamp(*wanted, *found, goal.next);
    }
    if (const auto* binary = wanted->as<op::Binary>()) {
      if (!is(found, binary->kind)) return false;
      const auto in_order = [&](Value left, Value right) {
        const Goal second{wanted->inputs[1], right, goal.next};
        return solve({wanted->inputs[0], left, &second});
      };
      const bool commutes = is(found, BinaryKind::Add) || is(found, BinaryKind::Multiply);
      return in_order(found->inputs[0], found->inputs[1]) ||
             (commutes && in_order(found->inputs[1], found->inputs[0]));
    }
    return (same_unary(*wanted, *found) || same_reduction(*wanted, *found)) &&
           solve({wanted->inputs[0], found->inputs[0], goal.next});
  }

  bool same_unary(const Node& wanted, const Node& found) {
    const auto* unary = wanted.as<op::Unary>();
    if (unary == nullptr || !is(&found, unary->kind)) return false;
    if (unary->alpha == 0 && unary->beta == 0) return true;
    const op::Unary& other = *found.as<op::Unary>();
    return expect(is_about(other.alpha, unary->alpha) && is_about(other.beta, unary->beta),
                  "its {} has the parameters {:.7g} and {:.7g}, and not {:.7g} and {:.7g}",
                  ops::name_of(found.op), other.alpha, other.beta, unary->alpha, unary->beta);
  }

  bool same_reduction(const Node& wanted, const Node& found) {
    const auto* reduce = wanted.as<op::Reduce>();
    const auto* other = found.as<op::Reduce>();
    if (reduce == nullptr || other == nullptr) return false;
    auto axes = reduced_axes(graph_, found);
    if (other->kind != reduce->kind || !other->keep_dimensions || !axes) return false;
    const Shape shape = graph_.shape(found.inputs[0]);
    std::erase_if(*axes, [&](int64_t axis) { return shape[static_cast<int>(axis)] == 1; });
    if (axes->empty()) return false;
    if (axes_.empty()) axes_ = *axes;
    return expect(axes_ == *axes, "its reductions are over different axes");
  }

  /// Term::clamp is a Maximum, and then a Minimum if there is an upper bound.
  bool solve_clamp(const Node& wanted, const Node& found, const Goal* next) {
    if (!is(&found, UnaryKind::Clamp)) return false;
    const op::Unary& bounds = *found.as<op::Unary>();
    const bool has_top = is(&wanted, BinaryKind::Minimum);
    const Node* raised = has_top ? patterns_.producer(wanted.inputs[0]) : &wanted;
    return is(raised, BinaryKind::Maximum) && same_number(raised->inputs[1], bounds.alpha) &&
           (has_top ? same_number(wanted.inputs[1], bounds.beta) : bounds.beta == kInfinity) &&
           solve({raised->inputs[0], found.inputs[0], next});
  }

  [[nodiscard]] std::optional<ScaledTerm> scaling_of(Value term) const {
    ScaledTerm scaling{term};
    const auto peel = [&](BinaryKind kind, bool is_literal) {
      const Node* node = patterns_.producer(scaling.core);
      if (!is(node, kind)) return Value::None;
      const Value right = node->inputs[1];
      if (is_literal ? !literal(right) : !is_number(right)) return Value::None;
      scaling.core = node->inputs[0];
      return right;
    };
    scaling.offset = peel(BinaryKind::Add, false);
    scaling.scale = peel(BinaryKind::Multiply, false);
    if (scaling.core == term) return std::nullopt;
    if (scaling.offset == Value::None) {
      scaling.shift = literal(peel(BinaryKind::Add, true)).value_or(0);
    }
    return scaling;
  }

  /// `found` is the goal's value in terms of what lies `depth` nodes back. The furthest goes first.
  bool solve_scaling(const ScaledTerm& wanted, const Affine& found, int depth, const Goal* next) {
    if (const auto step =
            depth < kMostScalings ? affine_step(graph_, maker(found.x)) : std::nullopt) {
      const Affine further{step->x, found.scale * step->scale,
                           found.scale * step->offset + found.offset};
      if (solve_scaling(wanted, further, depth + 1, next)) return true;
    }
    return attempt([&] {
      const Node* core = maker(found.x);
      const auto what = [&] { return core != nullptr ? ops::name_of(core->op) : "input"; };
      const double shift = wanted.shift * found.scale;
      const bool has_scale = wanted.scale != Value::None
                                 ? same_number(wanted.scale, found.scale)
                                 : found.scale == 1 || expect(false, "its {} is scaled by {:.7g}",
                                                              what(), found.scale);
      return has_scale &&
             (wanted.offset != Value::None
                  ? same_number(wanted.offset, found.offset)
                  : is_about(found.offset, shift) ||
                        expect(false, "its {} is offset by {:.7g}, and not by {:.7g}", what(),
                               found.offset, shift)) &&
             solve({wanted.core, found.x, next});
    });
  }

  bool solve_polynomial(Value term, const Goal& goal) {
    Value x = Value::None;
    const std::optional<Cubic> wanted = expanded(term, x);
    const std::optional<Cubic> found = wanted ? polynomial_in(graph_, goal.value, x) : wanted;
    if (!wanted || !found) return false;
    return (std::ranges::equal(*found, *wanted, is_about) ||
            expect(false, "its gate takes {}, and not {}", written(*found), written(*wanted))) &&
           proceed(goal.next);
  }

  /// A term as a polynomial. `x` is set to what its variable stands for.
  std::optional<Cubic> expanded(Value term, Value& x) const {
    if (const auto value = literal(term)) return Cubic{*value};
    if (is_number(term)) return Cubic{number(term)};
    const Node* node = patterns_.producer(term);
    if (node == nullptr) {
      x = (*this)[term];
      return kVariable;
    }
    const auto left = expanded(node->inputs[0], x);
    const auto right = expanded(node->inputs.back(), x);
    if (!left || !right) return std::nullopt;
    return is(node, BinaryKind::Divide) ? multiplied(*left, {1 / right->front()})
                                        : combined(*node, *left, *right);
  }

  /// The nearest goes first.
  bool solve_following(Value term, const Goal& goal) {
    std::vector<const Node*> nodes{maker(goal.value)};
    if (!is_elementwise(nodes[0])) return false;
    for (size_t i = 0; i < std::min(nodes.size(), kMostFollowing); ++i) {
      for (const Value input : nodes[i]->inputs) {
        if (solve({term, input, goal.next})) return true;
        if (is_elementwise(maker(input))) nodes.push_back(maker(input));
      }
    }
    return false;
  }

  /// Compares a literal, and binds a placeholder.
  bool same_number(Value term, double found) {
    if (const auto wanted = literal(term)) return is_about(found, *wanted);
    if (const Binding* bound = binding(term)) return bound->number == found;
    bindings_.push_back({term, Value::None, found});
    return true;
  }

  [[nodiscard]] bool is_number(Value term) const {
    return patterns_.placeholder(term).kind == Placeholder::Kind::Number;
  }

  [[nodiscard]] std::optional<double> literal(Value term) const {
    const Tensor* tensor = patterns_.formulas().constant(term);
    return tensor != nullptr ? std::optional(read_reals(*tensor).front()) : std::nullopt;
  }

  /// The sweep hasn't yet kept the root.
  [[nodiscard]] const Node* maker(Value value) const {
    return value == root_.outputs[0] ? &root_ : graph_.producer(value);
  }

  const Patterns& patterns_;
  const Pattern* pattern_ = nullptr;
};

bool may_end_a_pattern(const Rewriter& graph, const Node& node) {
  return is_elementwise(&node) && is_float(graph.type(node.outputs[0]));
}

}  // namespace

const Match::Binding* Match::binding(Value term) const {
  const auto found = std::ranges::find(bindings_, term, &Binding::term);
  return found == bindings_.end() ? nullptr : &*found;
}

Value Match::operator[](Value term) const {
  const Binding* bound = binding(term);
  return bound != nullptr ? bound->value : Value::None;
}

double Match::number(Value term) const {
  const Binding* bound = binding(term);
  return bound != nullptr ? bound->number : std::numeric_limits<double>::quiet_NaN();
}

Patterns::Patterns(void (*define)(Patterns&)) {
  define(*this);
  placeholders_.resize(formulas_.values.size());
  producers_.resize(formulas_.values.size());
  for (const Node& node : formulas_.nodes) producers_[ir::index_of(node.outputs[0])] = &node;
}

Term Patterns::add_placeholder(Placeholder::Kind kind, const Shape& shape,
                               std::vector<Value> terms) {
  // In float64, a formula's numbers are as they were written.
  const Term term = emit_.input({}, {DataType::Float64, shape});
  placeholders_.resize(formulas_.values.size());
  placeholders_.back() = {kind, std::move(terms)};
  return term;
}

Term Patterns::tensor() { return add_placeholder(Placeholder::Kind::Tensor, {kDynamic}); }

Term Patterns::number() { return add_placeholder(Placeholder::Kind::Number, {}); }

Term Patterns::either(const std::vector<Term>& alternatives) {
  return add_placeholder(Placeholder::Kind::Either, {kDynamic},
                         {alternatives.begin(), alternatives.end()});
}

Term Patterns::unshared(Term term) {
  return add_placeholder(Placeholder::Kind::Unshared, {kDynamic}, {term});
}

Term Patterns::polynomial(Term term) {
  return add_placeholder(Placeholder::Kind::Polynomial, {kDynamic}, {term});
}

Term Patterns::following(Term term) {
  return add_placeholder(Placeholder::Kind::Following, {kDynamic}, {term});
}

Replacement Patterns::fuse(Rewriter& graph, const Node& node) const {
  if (!may_end_a_pattern(graph, node)) return {};
  Matcher matcher(*this, graph, node, false);
  for (const Pattern& pattern : patterns_) {
    if (matcher.matches(pattern)) return pattern.replace(graph, matcher);
  }
  return {};
}

std::optional<NearMiss> Patterns::near_miss(const Rewriter& graph, const Node& node) const {
  if (!may_end_a_pattern(graph, node)) return std::nullopt;
  // A reading without a fault is the better one, wherever there is one.
  for (const bool tolerates_fault : {false, true}) {
    Matcher matcher(*this, graph, node, tolerates_fault);
    for (const Pattern& pattern : patterns_) {
      if (!matcher.matches(pattern)) continue;
      return NearMiss{.pattern = std::string(pattern.name),
                      .reason = tolerates_fault
                                    ? matcher.fault()
                                    : "the passes are off, or brought its nodes together too late"};
    }
  }
  return std::nullopt;
}

}  // namespace dunnock::passes
