#pragma once

// Arithmetic on sizes that aren't known at load, which is just enough to prove that two are equal.

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "core/arithmetic.hpp"

namespace dunnock::passes {

/// A number, a formula of some SizeArithmetic, or by default nothing that is known. Like NaN, that
/// equals nothing, and spreads through arithmetic.
class Size {
 public:
  Size() = default;
  // NOLINTNEXTLINE(google-explicit-constructor)
  Size(int64_t number) : kind_(Kind::Number), value_(number) {}

  [[nodiscard]] bool is_known() const { return kind_ != Kind::Nothing; }
  [[nodiscard]] std::optional<int64_t> number() const {
    return kind_ == Kind::Number ? std::optional(value_) : std::nullopt;
  }
  /// Whether they are sure to be equal.
  friend bool operator==(Size left, Size right) {
    return left.is_known() && left.kind_ == right.kind_ && left.value_ == right.value_;
  }

 private:
  friend class SizeArithmetic;
  enum class Kind { Nothing, Number, Formula };

  Kind kind_ = Kind::Nothing;
  int64_t value_ = 0;
};

using SizeList = std::vector<Size>;

/// Its formulas are short sums of products of symbols. A symbol is never negative.
class SizeArithmetic {
 public:
  struct Summand {
    /// Ascending.
    std::vector<int> symbols{};
    int64_t factor = 1;

    auto operator<=>(const Summand&) const = default;
  };
  using Formula = std::vector<Summand>;

  /// What no formula can say. Equal operands still give equal results.
  enum class Function { Broadcast, Quotient, FirstUnlessZero, Slice };

  Size new_symbol();
  Size symbol_for(Function function, const SizeList& operands);

  Size add(Size left, Size right);
  Size subtract(Size left, Size right) { return add(left, multiply(right, -1)); }
  Size multiply(Size left, Size right);
  Size product(std::span<const Size> sizes);
  /// Nothing unless it is sure to leave no remainder.
  Size divide(Size left, Size right);
  /// The size of an axis along which operands of these sizes are broadcast.
  Size broadcast(Size left, Size right);

  /// Whether broadcasting `size` is sure to leave `other` as it is.
  [[nodiscard]] bool fits(Size size, Size other) const;
  /// Whether `size` can be 0 only if one of the others is.
  bool vanishes_with(Size size, const SizeList& others);
  [[nodiscard]] bool is_never_negative(Size size) const;
  /// For a size that is known.
  [[nodiscard]] Formula formula_of(Size size) const;
  /// The number of the symbol that it is, if it is just one.
  [[nodiscard]] std::optional<int> symbol_of(Size size) const;
  /// What the symbol is the broadcast of. Empty for any other.
  SizeList broadcast_of(int symbol);

 private:
  Size size_of(Formula formula);
  /// The formulas that it is the broadcast of, ascending.
  [[nodiscard]] std::vector<int64_t> broadcast_operands(Size size) const;

  std::vector<Formula> formulas_;
  std::map<Formula, int64_t> indices_;
  std::map<std::vector<int64_t>, Size> results_;
  std::map<int64_t, std::vector<int64_t>> broadcasts_;
  int symbols_ = 0;
};

}  // namespace dunnock::passes
