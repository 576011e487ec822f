#include "formats/formulas.hpp"

#include "core/errors.hpp"
#include "core/types.hpp"

namespace dunnock::formats {

TensorInfo without_idle_scale(TensorInfo info) {
  if (size_of(info.type) > 2) info.quantization = {};
  return info;
}

Term convert(Term x, const TensorInfo& wanted) {
  ir::Emitter& emit = x.emitter();
  const TensorInfo found = x.info();
  if (same_encoding(found, wanted)) return x;
  if (is_quantized(wanted) && (is_quantized(found) || is_float(found.type))) {
    if (!is_quantized(found)) x = x.cast(DataType::Float32);
    return emit.add(op::Quantize{op::Rounding::TiesAway}, {x}, &wanted);
  }
  if (is_float(wanted.type)) x = real(x);
  if (found.type != wanted.type) x = x.cast(wanted.type);
  return relabel(x, without_idle_scale(wanted));
}

Term relabel(Term x, const TensorInfo& wanted) {
  ir::Emitter& emit = x.emitter();
  const TensorInfo found = x.info();
  if (same_encoding(found, wanted)) return x;
  if (found.type != wanted.type) {
    invalid("{} is wanted, but {} is given", to_string(wanted), to_string(found));
  }
  if (const Tensor* data = emit.graph().constant(x)) {
    return emit.constant(Tensor(*data), wanted.quantization);
  }
  return emit.add(op::Bitcast{wanted.type}, {x}, &wanted);
}

Term real(Term x) { return is_quantized(x.info()) ? x.apply(op::Dequantize{}) : x; }

Term reversed(Term x, Term axes) {
  const auto each = [&](int64_t value) { return x.list({value}).fill(axes.dimensions()); };
  return x.apply(op::Slice{}, {each(-1), each(-ir::kEnd), axes, each(-1)}).with_sizes(x.shape());
}

}  // namespace dunnock::formats
