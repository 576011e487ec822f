#include <array>

#include "backends/ref/kernels.hpp"
#include "ops/integers.hpp"
#include "ops/quantized_elementwise.hpp"
#include "ops/real_functions.hpp"

namespace dunnock::ref {
namespace {

using op::BinaryKind;
using op::UnaryKind;

/// `function` of each pair of the two inputs' broadcast values.
template <typename Result, typename Values, typename Function>
Result combine(const KernelCall& call, const Values& left, const Values& right, Function function) {
  const Integers from_left = broadcast_indices(call.shape(0), call.result_shape());
  const Integers from_right = broadcast_indices(call.shape(1), call.result_shape());
  Result values(from_left.size());
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = function(left[from_left[i]], right[from_right[i]]);
  }
  return values;
}

Integers integer_unary(const op::Unary& op, DataType type, Integers values) {
  const Tensor stored_bounds(type, {2});
  write_reals(std::array<double, 2>{op.alpha, op.beta}, stored_bounds);
  const Integers bounds = read_integers(stored_bounds);
  const auto apply = [type](BinaryKind kind, int64_t left, int64_t right) {
    return ops::integer_binary(kind, type, left, right);
  };
  for (int64_t& x : values) {
    const int64_t sign = x < 0 && type != DataType::UInt64 ? -1 : x != 0;
    switch (op.kind) {
      case UnaryKind::Abs: x = apply(BinaryKind::Multiply, x, sign); break;
      case UnaryKind::Negate: x = apply(BinaryKind::Subtract, 0, x); break;
      case UnaryKind::Sign: x = sign; break;
      case UnaryKind::Square: x = apply(BinaryKind::Multiply, x, x); break;
      case UnaryKind::Not: x = type == DataType::Bool ? x == 0 : ~x; break;
      case UnaryKind::Clamp:
        x = apply(BinaryKind::Minimum, apply(BinaryKind::Maximum, x, bounds[0]), bounds[1]);
        break;
      default: break;  // Floor, Ceil and Round
    }
  }
  return values;
}

Reals dequantized(const KernelCall& call, size_t input) {
  const ops::Encoding encoding = ops::encoding_of(call.info(input));
  Reals values;
  for (const int64_t stored : call.integers(input)) {
    values.push_back(ops::dequantize_value(stored, encoding));
  }
  return values;
}

}  // namespace

// For quantised tensors this is the general rule, of which ops::unary_table is a table.
void compute(const op::Unary& op, const KernelCall& call) {
  if (!is_real(call.info(0)))
    return call.store(integer_unary(op, call.info(0).type, call.integers(0)));
  Reals values = call.reals(0);
  for (double& value : values) value = ops::real_unary(op, value);
  call.store(std::move(values));
}

void compute(const op::Binary& op, const KernelCall& call) {
  const TensorInfo& left = call.info(0);
  if (is_float(left.type)) {
    call.store(combine<Reals>(call, call.reals(0), call.reals(1),
                              [&](double a, double b) { return ops::real_binary(op.kind, a, b); }));
  } else if (is_quantized(left)) {
    const ops::QuantizedBinary rule(op.kind, ops::encoding_of(left), ops::encoding_of(call.info(1)),
                                    ops::encoding_of(call.results[0]));
    call.store(combine<Integers>(call, call.integers(0), call.integers(1), rule));
  } else {
    call.store(combine<Integers>(
        call, call.integers(0), call.integers(1),
        [&](int64_t a, int64_t b) { return ops::integer_binary(op.kind, left.type, a, b); }));
  }
}

void compute(const op::Compare& op, const KernelCall& call) {
  const auto holds = [&](auto left, auto right) { return ops::holds(op.kind, left, right); };
  if (is_quantized(call.info(0))) {
    call.store(combine<Integers>(call, dequantized(call, 0), dequantized(call, 1), holds));
  } else if (is_float(call.info(0).type)) {
    call.store(combine<Integers>(call, call.reals(0), call.reals(1), holds));
  } else {
    call.store(combine<Integers>(call, ranks_of(call.view(0)), ranks_of(call.view(1)), holds));
  }
}

void compute(const op::Select&, const KernelCall& call) {
  const Integers conditions = call.integers(0);
  std::array<Integers, 3> indices;
  for (size_t input = 0; input < indices.size(); ++input) {
    indices[input] = broadcast_indices(call.shape(input), call.result_shape());
  }
  const size_t size = size_of(call.results[0].type);
  for (size_t i = 0; i < indices[0].size(); ++i) {
    const size_t chosen = conditions[indices[0][i]] != 0 ? 1 : 2;
    copy_bytes(call.outputs[0].mutable_bytes().data() + i * size,
               call.view(chosen).bytes().data() + indices[chosen][i] * size, size);
  }
}

}  // namespace dunnock::ref
