#include "backends/cpu/broadcaster.hpp"
#include "backends/cpu/families.hpp"
#include "backends/cpu/kernels/binary.hpp"
#include "backends/cpu/kernels/byte_rows.hpp"
#include "backends/cpu/kernels/rows.hpp"

namespace dunnock::cpu {
namespace {

/// A scale or a bias.
struct ScaleOrBias {
  /// Whether it is one row, which the normalisation itself can apply.
  bool fused = false;
  /// Otherwise it is applied to the output afterwards, if it is there at all.
  std::optional<Broadcaster> later{};
};

ScaleOrBias affine_of(const Job& job, size_t input, int axis, op::BinaryKind kind, bool may_fuse) {
  if (job.node.input(input) == Value::None) return {};
  const Shape& x = job.input().shape;
  const Shape& shape = job.input(input).shape;
  const int64_t length = product(x, axis, x.rank());
  const int first = std::max(shape.rank() - (x.rank() - axis), 0);
  if (may_fuse && shape.element_count() == length && product(shape, 0, first) == 1) return {true};
  const auto function = [run = kernels<BinaryKernels>(job.isa).choose(kind)](
                            const void* const* spans, void* to, int64_t count) {
    run(static_cast<const float*>(spans[0]), static_cast<const float*>(spans[1]),
        static_cast<float*>(to), count);
  };
  return {false, Broadcaster({job.output(), job.input(input)}, job.output(), function, 0.4,
                             job.threads(), job.isa)};
}

Kernel byte_normalization_kernel(const Job& job, const op::LayerNormalization& op) {
  const int64_t length = job.input().shape[-1];
  const ops::ByteNormalization rule(op, ops::encoding_of(job.input()),
                                    ops::encoding_of(job.output()), length);
  const Split split(job.input().shape.element_count() / length,
                    40 + static_cast<double>(length) / 2, job.threads());
  const auto run = [=, normalize = kernels<ByteRowKernels>(job.isa).normalize,
                    zeros = std::vector<float>(job.node.input(2) == Value::None ? length : 0),
                    input = stored_of(job.input()),
                    output = stored_of(job.output())](const Arguments& arguments) {
    const float* bias = zeros.empty() ? arguments.input<float>(2) : zeros.data();
    split.run(arguments.team, [&](int64_t first, int64_t end, int) {
      normalize(rule, input, arguments.input<uint8_t>(0) + first * length,
                arguments.input<float>(1), bias, output,
                arguments.output<uint8_t>(0) + first * length, end - first);
    });
  };
  return {job.name("normalize"), run};
}

}  // namespace

Kernel normalization_kernel(const Job& job, const op::LayerNormalization& op) {
  if (is_quantized(job.input())) return byte_normalization_kernel(job, op);
  const Shape& shape = job.input().shape;
  const int axis = ops::normalize_axis(op.axis, shape.rank());
  const int64_t length = product(shape, axis, shape.rank());
  std::array<ScaleOrBias, 2> steps;
  steps[0] = affine_of(job, 1, axis, op::BinaryKind::Multiply, true);
  steps[1] = affine_of(job, 2, axis, op::BinaryKind::Add, !steps[0].later);
  int64_t scratch_bytes = 0;
  for (const ScaleOrBias& step : steps) {
    if (step.later) scratch_bytes = std::max(scratch_bytes, step.later->scratch_bytes());
  }
  const Split split(product(shape, 0, axis), 80 + static_cast<double>(length) / 2, job.threads());
  const auto run = [=, normalize =
                           kernels<RowKernels>(job.isa).normalize](const Arguments& arguments) {
    const float* scale = steps[0].fused ? arguments.input<float>(1) : nullptr;
    const float* bias = steps[1].fused ? arguments.input<float>(2) : nullptr;
    auto* output = arguments.output<float>(0);
    split.run(arguments.team, [&](int64_t first, int64_t end, int) {
      normalize(op, arguments.input<float>(0) + first * length, scale, bias,
                output + first * length, end - first, length);
    });
    for (size_t index = 0; index < steps.size(); ++index) {
      if (const std::optional<Broadcaster>& later = steps[index].later) {
        const std::array<const void*, 2> operands{output, arguments.inputs[index + 1]};
        later->run(operands.data(), output, arguments.scratch, arguments.team);
      }
    }
  };
  return {job.name("normalize"), run, scratch_bytes};
}

}  // namespace dunnock::cpu
