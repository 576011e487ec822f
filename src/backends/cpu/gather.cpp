#include "backends/cpu/families.hpp"
#include "backends/cpu/kernels/copy.hpp"
#include "backends/cpu/parallel.hpp"
#include "core/errors.hpp"

namespace dunnock::cpu {
namespace {

/// The input is [batches, outer, indexed axes..., unit], the indices are [batches, count, indexed
/// axes], and the output is [batches, outer, count, unit].
Kernel indexed_copy(const Job& job, int batch_axes, int first_axis, int axes) {
  const Shape& shape = job.input().shape;
  const int end_axis = first_axis + axes;
  const int64_t batches = product(shape, 0, batch_axes);
  const int64_t outer = product(shape, batch_axes, first_axis);
  const int64_t inner = product(shape, end_axis, shape.rank());
  const int64_t count = job.output().shape.element_count() / (batches * outer * inner);
  const int64_t unit = inner * element_size(job.input());
  const int64_t source_bytes = product(shape, first_axis, end_axis) * unit;
  const bool wide = job.input(1).type == DataType::Int64;
  const GatherFunction gather = kernels<CopyKernels>(job.isa).choose_gather(unit);
  const Split split(batches * outer * count, 2 + static_cast<double>(unit) / 16, job.threads());

  const auto run = [=](const Arguments& arguments) {
    auto* units = reinterpret_cast<int64_t*>(arguments.scratch);
    for (int64_t entry = 0, next = 0; entry < batches * count; ++entry) {
      units[entry] = 0;
      for (int axis = first_axis; axis < end_axis; ++axis, ++next) {
        const int64_t size = shape[axis];
        const int64_t index =
            wide ? arguments.input<int64_t>(1)[next] : arguments.input<int32_t>(1)[next];
        if (index < -size || index >= size) {
          fail(ErrorKind::InvalidInput, "index {} is out of range for a dimension of {}", index,
               size);
        }
        units[entry] = units[entry] * size + (index < 0 ? index + size : index);
      }
    }
    split.run(arguments.team, [&](int64_t first, int64_t end, int) {
      for (int64_t row = first / count; first < end; ++row) {
        const int64_t stop = std::min(end, (row + 1) * count);
        gather(arguments.input<std::byte>(0) + row * source_bytes,
               units + row / outer * count + (first - row * count), stop - first, unit,
               arguments.output<std::byte>(0) + first * unit);
        first = stop;
      }
    });
  };
  return {job.name("gather"), run, checked_multiply(batches * count, sizeof(int64_t))};
}

}  // namespace

Kernel gather_kernel(const Job& job, const op::Gather& op) {
  const int batch_axes =
      op.batch_dimensions + (op.batch_dimensions < 0 ? job.input(1).shape.rank() : 0);
  return indexed_copy(job, batch_axes, ops::normalize_axis(op.axis, job.input().shape.rank()), 1);
}

Kernel gather_nd_kernel(const Job& job, const op::GatherNd& op) {
  return indexed_copy(job, op.batch_dimensions, op.batch_dimensions,
                      static_cast<int>(job.input(1).shape[-1]));
}

}  // namespace dunnock::cpu
