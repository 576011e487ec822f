#include "backends/cpu/families.hpp"
#include "backends/cpu/kernels/attention.hpp"
#include "backends/cpu/parallel.hpp"

namespace dunnock::cpu {

Kernel rotary_kernel(const Job& job, const op::Rotary& op) {
  const Shape& shape = job.input().shape;
  const int64_t heads = shape[2];
  const int64_t size = shape[3];
  const int64_t table_rows = product(job.input(1).shape, 0, 2);
  const int64_t rotated = job.input(1).shape[2];
  const Split split(shape[0] * shape[1], static_cast<double>(heads * size) / 3, job.threads());
  const auto run = [=, rotate =
                           kernels<AttentionKernels>(job.isa).rotate](const Arguments& arguments) {
    split.run(arguments.team, [&](int64_t first, int64_t end, int) {
      for (int64_t token = first; token < end; ++token) {
        const float* cosines = arguments.input<float>(1) + token % table_rows * rotated;
        const float* sines = arguments.input<float>(2) + token % table_rows * rotated;
        const float* from = arguments.input<float>(0) + token * heads * size;
        float* to = arguments.output<float>(0) + token * heads * size;
        for (int64_t head = op.kept_heads; head < heads; ++head, from += size, to += size) {
          rotate(op, from, cosines, sines, to, rotated);
          std::copy(from + rotated, from + size, to + rotated);
        }
        std::copy_n(from, op.kept_heads * size, to);
      }
    });
  };
  return {job.name("rotary"), run};
}

}  // namespace dunnock::cpu
