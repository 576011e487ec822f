#include <cmath>

#include "ops/inference.hpp"

namespace dunnock::ops {
namespace {

using op::BinaryKind;
using op::UnaryKind;

bool is_plain_integer(const TensorInfo& info) {
  return is_integer(info.type) && !is_quantized(info);
}

/// Quantised operands may differ in type, since they meet as real values.
void check_pair(const TensorInfo& left, const TensorInfo& right) {
  require_computable(left, "the left operand");
  require_computable(right, "the right operand");
  if (is_quantized(left) != is_quantized(right) ||
      (!is_quantized(left) && left.type != right.type)) {
    invalid("its operands must be of one type, but are {} and {}", describe(left), describe(right));
  }
}

}  // namespace

const Traits kUnaryTraits{
    .inputs = {data("x")},
    .category = Category::Elementwise,
    .operations = for_each_written<1>,
};

Outputs outputs_of(const op::Unary& op, const Call& call) {
  const TensorInfo& x = call[0];
  require_enum(op.kind, UnaryKind::Not, "the kind");
  if (std::isnan(op.alpha) || std::isnan(op.beta)) {
    invalid("alpha and beta must be numbers, but are {} and {}", op.alpha, op.beta);
  }
  if (op.kind == UnaryKind::Not) {
    require(x.type == DataType::Bool || is_plain_integer(x), x, "the input", "bool or an integer");
  } else if (op.kind <= UnaryKind::Square || op.kind == UnaryKind::Clamp) {
    require(x.type != DataType::Bool, x, "the input", "a number");
  } else {
    require(is_float(x.type) || is_quantized(x), x, "the input", "float or quantised");
  }
  return {computed(x, call.result, x.shape)};
}

const Traits kBinaryTraits{
    .inputs = {data("left"), data("right")},
    .category = Category::Elementwise,
    .operations = for_each_written<1>,
};

Outputs outputs_of(const op::Binary& op, const Call& call) {
  const TensorInfo& left = call[0];
  require_enum(op.kind, BinaryKind::ShiftRight, "the kind");
  check_pair(left, call[1]);
  const bool is_bool = left.type == DataType::Bool;
  if (op.kind >= BinaryKind::ShiftLeft) {
    require(is_plain_integer(left), left, "each operand", "an integer");
  } else if (op.kind >= BinaryKind::And) {
    require(is_bool || is_plain_integer(left), left, "each operand", "bool or an integer");
  } else if (op.kind == BinaryKind::Atan2) {
    require(is_float(left.type) || is_quantized(left), left, "each operand", "float or quantised");
  } else if (op.kind != BinaryKind::Minimum && op.kind != BinaryKind::Maximum) {
    require(!is_bool, left, "each operand", "a number");
  }
  return {computed(left, call.result, broadcast(left.shape, call[1].shape))};
}

const Traits kCompareTraits{
    .inputs = {data("left"), data("right")},
    .category = Category::Elementwise,
    .operations = for_each_written<1>,
};

Outputs outputs_of(const op::Compare& op, const Call& call) {
  require_enum(op.kind, op::CompareKind::GreaterEqual, "the kind");
  check_pair(call[0], call[1]);
  return {{DataType::Bool, broadcast(call[0].shape, call[1].shape)}};
}

const Traits kSelectTraits{
    .inputs = {data("condition"), data("if_true"), data("if_false")},
    .category = Category::Elementwise,
};

Outputs outputs_of(const op::Select&, const Call& call) {
  require(call[0].type == DataType::Bool, call[0], "the condition", "bool");
  require_same_encoding(call[2], call[1], "the second choice");
  return {moved(call[1], broadcast(call[0].shape, broadcast(call[1].shape, call[2].shape)))};
}

const Traits kCastTraits{
    .inputs = {data("x")},
    .category = Category::Elementwise,
};

Outputs outputs_of(const op::Cast& op, const Call& call) {
  require_enum(op.type, DataType::Bool, "the type");
  return {{op.type, call[0].shape}};
}

const Traits kBitcastTraits{
    .inputs = {data("x")},
    .category = Category::View,
    .jumps = true,
};

Outputs outputs_of(const op::Bitcast& op, const Call& call) {
  const TensorInfo& x = call[0];
  require_enum(op.type, DataType::Bool, "the type");
  require(op.type != DataType::Bool || x.type == DataType::Bool, x, "the source of bools", "bool");
  const auto from = static_cast<int64_t>(size_of(x.type));
  const auto to = static_cast<int64_t>(size_of(op.type));
  TensorInfo output{op.type, x.shape};
  if (x.shape.has_rank() && to < from) output.shape.push_back(from / to);
  if (x.shape.has_rank() && to > from) {
    require_least_rank(x, 1, "the input");
    merge(x.shape[-1], to / from, "the last dimension and the ratio of the types' sizes");
    output.shape = Shape(std::span(x.shape.begin(), x.shape.end() - 1));
  }
  if (call.result != nullptr) output.quantization = call.result->quantization;
  return {output};
}

const Traits kQuantizeTraits{
    .inputs = {data("x")},
    .category = Category::Elementwise,
    .operations = for_each_written<1>,
};

Outputs outputs_of(const op::Quantize& op, const Call& call) {
  const TensorInfo& x = call[0];
  require_enum(op.rounding, op::Rounding::TiesAway, "the rounding");
  if (call.result == nullptr) invalid("it needs the type and quantisation of its result");
  const TensorInfo& result = *call.result;
  const auto fits = [](const TensorInfo& info) {
    return is_quantized(info) && (size_of(info.type) <= 2 || info.type == DataType::Int32);
  };
  require(x.type == DataType::Float32 || fits(x), x, "the input",
          "float32, or quantised up to int32");
  require(fits(result), result, "the result", "quantised, up to int32");
  validate_quantization(x);
  return {{result.type, x.shape, result.quantization}};
}

const Traits kDequantizeTraits{
    .inputs = {data("x")},
    .category = Category::Elementwise,
    .operations = for_each_written<1>,
};

Outputs outputs_of(const op::Dequantize&, const Call& call) {
  require(is_quantized(call[0]), call[0], "the input", "quantised");
  validate_quantization(call[0]);
  return {{DataType::Float32, call[0].shape}};
}

}  // namespace dunnock::ops
