#include "passes/size.hpp"

#include <algorithm>
#include <iterator>

namespace dunnock::passes {
namespace {

// Of a formula's summands, a summand's symbols and a broadcast's operands. It keeps each step's
// time constant.
constexpr size_t kLongestFormula = 16;

}  // namespace

Size SizeArithmetic::size_of(Formula formula) {
  std::ranges::sort(formula);
  Formula sum;
  for (Summand& summand : formula) {
    if (summand.symbols.size() > kLongestFormula) return {};
    if (sum.empty() || sum.back().symbols != summand.symbols) {
      sum.push_back(std::move(summand));
    } else if (__builtin_add_overflow(sum.back().factor, summand.factor, &sum.back().factor)) {
      return {};
    }
  }
  std::erase_if(sum, [](const Summand& summand) { return summand.factor == 0; });
  if (sum.empty()) return 0;
  if (sum.size() == 1 && sum[0].symbols.empty()) return sum[0].factor;
  if (sum.size() > kLongestFormula) return {};
  const auto [found, is_new] = indices_.try_emplace(sum, std::ssize(formulas_));
  if (is_new) formulas_.push_back(std::move(sum));
  Size size = found->second;
  size.kind_ = Size::Kind::Formula;
  return size;
}

SizeArithmetic::Formula SizeArithmetic::formula_of(Size size) const {
  return size.kind_ == Size::Kind::Formula ? formulas_[size.value_] : Formula{{{}, size.value_}};
}

std::optional<int> SizeArithmetic::symbol_of(Size size) const {
  if (size.kind_ != Size::Kind::Formula) return std::nullopt;
  const Formula& sum = formulas_[size.value_];
  if (sum.size() != 1 || sum[0].factor != 1 || sum[0].symbols.size() != 1) return std::nullopt;
  return sum[0].symbols[0];
}

Size SizeArithmetic::new_symbol() { return size_of({{{symbols_++}, 1}}); }

Size SizeArithmetic::symbol_for(Function function, const SizeList& operands) {
  std::vector<int64_t> key{static_cast<int64_t>(function)};
  for (const Size operand : operands) {
    if (!operand.is_known()) return {};
    key.push_back(static_cast<int64_t>(operand.kind_));
    key.push_back(operand.value_);
  }
  Size& result = results_[key];
  if (!result.is_known()) result = new_symbol();
  return result;
}

Size SizeArithmetic::add(Size left, Size right) {
  if (!left.is_known() || !right.is_known()) return {};
  Formula sum = formula_of(left);
  std::ranges::move(formula_of(right), std::back_inserter(sum));
  return size_of(std::move(sum));
}

Size SizeArithmetic::multiply(Size left, Size right) {
  if (!left.is_known() || !right.is_known()) return {};
  if (left == 1 || right == 1) return left == 1 ? right : left;
  const Formula others = formula_of(right);
  Formula sum;
  for (const Summand& one : formula_of(left)) {
    for (const Summand& other : others) {
      Summand& both = sum.emplace_back();
      if (__builtin_mul_overflow(one.factor, other.factor, &both.factor)) return {};
      std::ranges::merge(one.symbols, other.symbols, std::back_inserter(both.symbols));
    }
  }
  return size_of(std::move(sum));
}

Size SizeArithmetic::product(std::span<const Size> sizes) {
  Size result = 1;
  for (const Size size : sizes) result = multiply(result, size);
  return result;
}

Size SizeArithmetic::divide(Size left, Size right) {
  if (!left.is_known() || !right.is_known() || right == 0) return {};
  if (left == right) return 1;
  const Formula divisor = formula_of(right);
  if (divisor.size() != 1 || divisor[0].factor < 0) return {};
  Formula sum;
  for (const Summand& summand : formula_of(left)) {
    if (summand.factor % divisor[0].factor != 0 ||
        !std::ranges::includes(summand.symbols, divisor[0].symbols)) {
      return {};
    }
    Summand& part = sum.emplace_back();
    part.factor = summand.factor / divisor[0].factor;
    std::ranges::set_difference(summand.symbols, divisor[0].symbols,
                                std::back_inserter(part.symbols));
  }
  return size_of(std::move(sum));
}

std::vector<int64_t> SizeArithmetic::broadcast_operands(Size size) const {
  const auto found = broadcasts_.find(size.value_);
  return found == broadcasts_.end() ? std::vector{size.value_} : found->second;
}

Size SizeArithmetic::broadcast(Size left, Size right) {
  if (left == right || right == 1) return left;
  if (left == 1 || right.number()) return right;
  if (left.number()) return left;
  if (!left.is_known() || !right.is_known()) return {};
  if (fits(left, right)) return right;
  if (fits(right, left)) return left;
  std::vector<int64_t> operands;
  std::ranges::set_union(broadcast_operands(left), broadcast_operands(right),
                         std::back_inserter(operands));
  if (operands.size() > kLongestFormula) return {};
  const Size result = symbol_for(Function::Broadcast, {operands.begin(), operands.end()});
  broadcasts_[result.value_] = std::move(operands);
  return result;
}

bool SizeArithmetic::fits(Size size, Size other) const {
  if (size == 1 || size == other) return true;
  return size.kind_ == Size::Kind::Formula && other.kind_ == Size::Kind::Formula &&
         std::ranges::includes(broadcast_operands(other), broadcast_operands(size));
}

bool SizeArithmetic::vanishes_with(Size size, const SizeList& others) {
  const auto is_in_another = [&](Size part) {
    const auto holds = [&](Size other) {
      return fits(part, other) || divide(other, part).is_known();
    };
    return std::ranges::any_of(others, holds);
  };
  const Formula sum = formula_of(size);
  if (sum.size() != 1) return is_in_another(size);
  return std::ranges::all_of(sum[0].symbols, [&](int symbol) {
    return is_in_another(size_of({{{symbol}, 1}}));
  });
}

SizeList SizeArithmetic::broadcast_of(int symbol) {
  const auto found = broadcasts_.find(size_of({{{symbol}, 1}}).value_);
  if (found == broadcasts_.end()) return {};
  SizeList operands(found->second.begin(), found->second.end());
  for (Size& operand : operands) operand.kind_ = Size::Kind::Formula;
  return operands;
}

bool SizeArithmetic::is_never_negative(Size size) const {
  const auto is_negative = [](const Summand& summand) { return summand.factor < 0; };
  return size.is_known() && std::ranges::none_of(formula_of(size), is_negative);
}

}  // namespace dunnock::passes
