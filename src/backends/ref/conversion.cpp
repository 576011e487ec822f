#include <algorithm>

#include "backends/ref/kernels.hpp"
#include "core/halves.hpp"

namespace dunnock::ref {
namespace {

// Weights pass through Cast and Dequantize as a model loads, so their usual types aren't widened.

template <typename Stored>
void dequantize_all(std::span<const Stored> stored, const KernelCall& call) {
  const std::span<float> reals = call.outputs[0].mutable_values<float>();
  const ScaleIndex scale_of(call.info(0));
  for (int64_t start = 0; start < std::ssize(reals); start += scale_of.run()) {
    const ops::Encoding encoding = ops::encoding_of(call.info(0), scale_of(start));
    for (int64_t i = start; i < start + scale_of.run(); ++i) {
      reals[i] = ops::dequantize_value(stored[i], encoding);
    }
  }
}

}  // namespace

void compute(const op::Cast& op, const KernelCall& call) {
  const TensorView& x = call.view(0);
  const bool is_half = x.type() == DataType::Float16;
  if (op.type == DataType::Float32 && (is_half || x.type() == DataType::BFloat16)) {
    const auto* bits = reinterpret_cast<const uint16_t*>(x.bytes().data());
    float* values = call.outputs[0].mutable_values<float>().data();
    if (is_half) return widen_float16({bits, bits + call.count()}, values);
    std::transform(bits, bits + call.count(), values, from_bfloat16);
  } else if (is_float(x.type()) || (x.type() == DataType::UInt64 && is_float(op.type))) {
    write_reals(read_reals(x), call.outputs[0]);
  } else {
    call.store(call.integers(0));
  }
}

void compute(const op::Quantize& op, const KernelCall& call) {
  const TensorInfo& x = call.info(0);
  const ScaleIndex input_scale(x);
  const ScaleIndex output_scale(call.results[0]);
  Reals values = read_reals(call.view(0));
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const ops::Encoding to = ops::encoding_of(call.results[0], output_scale(i));
    values[i] = is_quantized(x)
                    ? ops::rescale(static_cast<int64_t>(values[i]),
                                   ops::encoding_of(x, input_scale(i)), to, op.rounding)
                    : ops::quantize_value(static_cast<float>(values[i]), to, op.rounding);
  }
  write_reals(values, call.outputs[0]);
}

void compute(const op::Dequantize&, const KernelCall& call) {
  const TensorView& x = call.view(0);
  if (x.type() == DataType::Int8) return dequantize_all(x.values<int8_t>(), call);
  if (x.type() == DataType::UInt8) return dequantize_all(x.values<uint8_t>(), call);
  dequantize_all<int64_t>(call.integers(0), call);
}

}  // namespace dunnock::ref
