#include "ops/real_functions.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/errors.hpp"

namespace dunnock::ops {
namespace {

/// Keeps NaN, and gives `high` if the bounds cross.
double bounded(double x, double low, double high) { return std::min(std::max(x, low), high); }

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

double gelu_tanh(double x) {
  const double inner = std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x);
  return x * sigmoid(2 * inner);
}

double floor_modulo(double left, double right) {
  const double rest = std::fmod(left, right);
  if (rest == 0) return std::copysign(0.0, right);
  return (rest < 0) != (right < 0) ? rest + right : rest;
}

}  // namespace

double real_unary(const op::Unary& op, double x) {
  using Kind = op::UnaryKind;
  switch (op.kind) {
    case Kind::Abs: return std::abs(x);
    case Kind::Negate: return -x;
    case Kind::Sign: return std::isnan(x) ? x : (x > 0) - (x < 0);
    case Kind::Floor: return std::floor(x);
    case Kind::Ceil: return std::ceil(x);
    case Kind::Round: return std::rint(x);
    case Kind::Square: return x * x;
    case Kind::Sqrt: return std::sqrt(x);
    case Kind::Rsqrt: return 1 / std::sqrt(x);
    case Kind::Reciprocal: return 1 / x;
    case Kind::Exp: return std::exp(x);
    case Kind::Log: return std::log(x);
    case Kind::Erf: return std::erf(x);
    case Kind::Sin: return std::sin(x);
    case Kind::Cos: return std::cos(x);
    case Kind::Tan: return std::tan(x);
    case Kind::Asin: return std::asin(x);
    case Kind::Acos: return std::acos(x);
    case Kind::Atan: return std::atan(x);
    case Kind::Sinh: return std::sinh(x);
    case Kind::Cosh: return std::cosh(x);
    case Kind::Tanh: return std::tanh(x);
    case Kind::Asinh: return std::asinh(x);
    case Kind::Acosh: return std::acosh(x);
    case Kind::Atanh: return std::atanh(x);
    case Kind::Clamp: return bounded(x, op.alpha, op.beta);
    case Kind::LeakyRelu: return x < 0 ? op.alpha * x : x;
    case Kind::Elu: return x < 0 ? op.alpha * std::expm1(x) : x;
    case Kind::Sigmoid: return sigmoid(x);
    case Kind::HardSigmoid: return bounded(op.alpha * x + op.beta, 0, 1);
    case Kind::HardSwish: return x * bounded(x + 3, 0, 6) / 6;
    case Kind::Silu: return x * sigmoid(x);
    case Kind::Gelu: return x * std::erfc(-x / std::numbers::sqrt2) / 2;
    case Kind::GeluTanh: return gelu_tanh(x);
    case Kind::Softplus: return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
    case Kind::Not: break;
  }
  invalid("unary kind {} isn't defined for real numbers", static_cast<int>(op.kind));
}

double real_binary(op::BinaryKind kind, double left, double right) {
  using Kind = op::BinaryKind;
  switch (kind) {
    case Kind::Add: return left + right;
    case Kind::Subtract: return left - right;
    case Kind::Multiply: return left * right;
    case Kind::Divide: return left / right;
    case Kind::FloorDivide: return std::floor(left / right);
    case Kind::FloorModulo: return floor_modulo(left, right);
    case Kind::Remainder: return std::fmod(left, right);
    case Kind::Power: return std::pow(left, right);
    case Kind::Minimum: return std::isnan(right) ? right : std::min(left, right);
    case Kind::Maximum: return std::isnan(right) ? right : std::max(left, right);
    case Kind::SquaredDifference: return (left - right) * (left - right);
    case Kind::Prelu: return left < 0 ? left * right : left;
    case Kind::Atan2: return std::atan2(left, right);
    default: invalid("binary kind {} isn't defined for real numbers", static_cast<int>(kind));
  }
}

}  // namespace dunnock::ops
