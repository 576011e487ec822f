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

/// The stage of function(inputs, output, first row, rows), for rows of `length` elements.
template <typename Function>
Stage row_stage(const Job& job, int64_t length, const Function& function) {
  const double cycles = 60 + static_cast<double>(length) / 2;
  const Split split(job.input().shape.element_count() / length, cycles, job.threads());
  const auto run = [=](const Arguments& arguments) {
    split.run(arguments.team, [&](int64_t first, int64_t end, int) {
      function(arguments.inputs, arguments.outputs[0], first, end - first);
    });
  };
  Stage stage{{job.name("normalize"), run}};
  if (length != job.input().shape[-1]) return stage;
  Tiling& tiling = stage.tiling.emplace(tiling_of(job.output()));
  tiling.local_inputs = 1;
  tiling.cycles = cycles;
  tiling.bind = [function](const TileLimits&) -> TileKernel {
    return {[=](const Tile& tile) {
      function(tile.inputs, tile.output, tile.first_pixel, tile.pixels);
    }};
  };
  return stage;
}

Stage byte_normalization_stage(const Job& job, const op::LayerNormalization& op) {
  const int64_t length = job.input().shape[-1];
  const ops::ByteNormalization rule(op, ops::encoding_of(job.input()),
                                    ops::encoding_of(job.output()), length);
  return row_stage(job, length,
                   [=, normalize = kernels<ByteRowKernels>(job.isa).normalize,
                    zeros = std::vector<float>(job.node.input(2) == Value::None ? length : 0),
                    input = stored_of(job.input()), output = stored_of(job.output())](
                       const void* const* inputs, void* to, int64_t first, int64_t rows) {
                     const float* bias =
                         zeros.empty() ? static_cast<const float*>(inputs[2]) : zeros.data();
                     normalize(rule, input, static_cast<const uint8_t*>(inputs[0]) + first * length,
                               static_cast<const float*>(inputs[1]), bias, output,
                               static_cast<uint8_t*>(to) + first * length, rows);
                   });
}

}  // namespace

Stage normalization_stage(const Job& job, const op::LayerNormalization& op) {
  if (is_quantized(job.input())) return byte_normalization_stage(job, op);
  const Shape& shape = job.input().shape;
  const int axis = ops::normalize_axis(op.axis, shape.rank());
  const int64_t length = product(shape, axis, shape.rank());
  std::array<ScaleOrBias, 2> steps;
  steps[0] = affine_of(job, 1, axis, op::BinaryKind::Multiply, true);
  steps[1] = affine_of(job, 2, axis, op::BinaryKind::Add, !steps[0].later);
  Stage stage = row_stage(job, length,
                          [op, length, has_scale = steps[0].fused, has_bias = steps[1].fused,
                           normalize = kernels<RowKernels>(job.isa).normalize](
                              const void* const* inputs, void* to, int64_t first, int64_t rows) {
                            normalize(op, static_cast<const float*>(inputs[0]) + first * length,
                                      has_scale ? static_cast<const float*>(inputs[1]) : nullptr,
                                      has_bias ? static_cast<const float*>(inputs[2]) : nullptr,
                                      static_cast<float*>(to) + first * length, rows, length);
                          });
  for (size_t index = 0; index < steps.size(); ++index) {
    if (!steps[index].later) continue;
    Kernel& kernel = stage.kernel;
    kernel.scratch_bytes = std::max(kernel.scratch_bytes, steps[index].later->scratch_bytes());
    kernel.run = [before = std::move(kernel.run), later = *steps[index].later,
                  index](const Arguments& arguments) {
      before(arguments);
      const std::array<const void*, 2> operands{arguments.outputs[0], arguments.inputs[index + 1]};
      later.run(operands.data(), arguments.outputs[0], arguments.scratch, arguments.team);
    };
    stage.tiling.reset();
  }
  return stage;
}

}  // namespace dunnock::cpu
