#pragma once

// Exporters order and group the factors of an activation's argument in every possible way, so it is
// compared as a polynomial rather than node for node.

#include <array>
#include <optional>
#include <string>

#include "passes/rewriter.hpp"

namespace dunnock::passes {

/// Coefficients, from the constant one up.
using Cubic = std::array<double, 4>;

inline constexpr Cubic kVariable{0, 1};

/// Nothing if the degree is too high.
std::optional<Cubic> multiplied(const Cubic& left, const Cubic& right);
/// What an Add, a Multiply or a Square makes of its first and last inputs.
std::optional<Cubic> combined(const Node& node, const Cubic& left, const Cubic& right);
/// The value as a polynomial in x, if a few nodes make it one.
std::optional<Cubic> polynomial_in(const Rewriter& graph, Value value, Value x, int depth = 0);
/// Such as `0.5 + 2 x^3`.
std::string written(const Cubic& cubic);

}  // namespace dunnock::passes
