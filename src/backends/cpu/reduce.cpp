#include <cmath>
#include <utility>

#include "backends/cpu/integers.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/reducer.hpp"
#include "ops/reduction.hpp"
#include "ops/strides.hpp"

namespace dunnock::cpu {
namespace {

/// A long axis is reduced in chunks of about this size, and then those results are. That reads
/// memory in order, gives threads their shares, and keeps a float sum accurate. A chunk is half
/// of a 32 KiB L1. Both constants decide the order of a float sum, and so its last bits.
constexpr int64_t kChunkBytes = 16384;
/// In rows, so that the partial results are at most 1/64 as many as the inputs.
constexpr int64_t kLeastChunk = 64;
/// Wide rows are shared out in slices of about this many elements: with kLeastChunk rows and
/// four elements to a cycle, that is 8,192 cycles, or one task.
constexpr int64_t kSlice = 512;

/// Reduces [outer, length, inner] into [outer, chunks, inner].
class Sweep {
 public:
  Sweep(AxisView view, const Reducer& reducer, bool reads_input, int threads)
      : view_(view),
        function_(reducer.function(reads_input)),
        from_size_(reducer.source_size(reads_input)),
        to_size_(reducer.partial_size()),
        chunk_(std::max(kLeastChunk, kChunkBytes / (view.inner * from_size_))),
        chunks_(std::max<int64_t>(divide_up(view.length, chunk_), 1)),
        slices_(std::max<int64_t>(view.inner / kSlice, 1)),
        split_(view.outer * chunks_ * slices_,
               4 + static_cast<double>(std::min(chunk_, view.length) * view.inner) /
                       static_cast<double>(4 * slices_),
               threads) {}

  [[nodiscard]] int64_t chunks() const { return chunks_; }
  [[nodiscard]] int64_t output_bytes() const {
    return checked_multiply(view_.outer * chunks_ * view_.inner, to_size_);
  }

  void run(const std::byte* from, std::byte* to, Team& team) const {
    const int64_t inner = view_.inner;
    const int64_t group = view_.length * inner;
    split_.run(team, [&](int64_t first, int64_t end, int) {
      if (chunks_ * slices_ == 1) {
        return function_({end - first, group, view_.length, inner, inner},
                         from + first * group * from_size_, to + first * inner * to_size_);
      }
      for (int64_t item = first; item < end; ++item) {
        const int64_t row = item / slices_;
        const int64_t slice = item % slices_;
        const int64_t column = slice * kSlice;
        const int64_t tap = row % chunks_ * chunk_;
        function_({1, 0, std::min(chunk_, view_.length - tap), inner,
                   slice == slices_ - 1 ? inner - column : kSlice},
                  from + (row / chunks_ * group + tap * inner + column) * from_size_,
                  to + (row * inner + column) * to_size_);
      }
    });
  }

 private:
  AxisView view_;
  ReductionFunction function_;
  int64_t from_size_;
  int64_t to_size_;
  int64_t chunk_;
  int64_t chunks_;
  int64_t slices_;
  Split split_;
};

/// There is at least one. Outer axes go first, since they leave the longest contiguous runs.
std::vector<Sweep> plan_sweeps(const Job& job, Shape shape, uint32_t axes, const Reducer& reducer) {
  std::vector<Sweep> sweeps;
  const auto add = [&](AxisView view) {
    do {
      sweeps.emplace_back(view, reducer, sweeps.empty(), job.threads());
      view.length = sweeps.back().chunks();
    } while (view.length > 1);
  };
  if (shape.element_count() == 0) {
    add({1, 0, job.output().shape.element_count()});
    return sweeps;
  }
  for (int first = 0; first < shape.rank(); ++first) {
    int end = first;
    while (end < shape.rank() && ((axes >> end & 1) != 0 || shape[end] == 1)) ++end;
    const int64_t length = product(shape, first, end);
    if (length > 1) add({product(shape, 0, first), length, product(shape, end, shape.rank())});
    for (; first < end; ++first) shape[first] = 1;
  }
  if (sweeps.empty()) add({1, 1, shape.element_count()});
  return sweeps;
}

/// Its rule multiplies doubles in the input's order, so it has neither sweeps nor threads.
Kernel quantized_product(const Job& job, uint32_t axes) {
  const TensorInfo& input = job.input();
  const TensorInfo& output = job.output();
  Shape kept = input.shape;
  for (int axis = 0; axis < kept.rank(); ++axis) {
    if ((axes >> axis & 1) != 0) kept[axis] = 1;
  }
  const int64_t outputs = output.shape.element_count();
  const auto run = [=, strides = ops::broadcast_strides(kept, kept.rank()),
                    inputs = input.shape.element_count(), from = ops::encoding_of(input),
                    to = ops::encoding_of(output)](const Arguments& arguments) {
    auto* products = reinterpret_cast<double*>(arguments.scratch);
    std::fill_n(products, outputs, 1.0);
    std::array<int64_t, kMaxRank> position{};
    for (int64_t index = 0, target = 0; index < inputs; ++index) {
      int64_t stored = 0;
      load_integers(input.type, arguments.inputs[0], index, 1, &stored);
      products[target] *= ops::to_real(stored, from);
      for (int axis = kept.rank() - 1; axis >= 0; --axis) {
        target += strides[axis];
        if (++position[axis] < input.shape[axis]) break;
        target -= strides[axis] * std::exchange(position[axis], 0);
      }
    }
    for (int64_t index = 0; index < outputs; ++index) {
      const int64_t stored = ops::from_real(products[index], to);
      store_integers(&stored, 1, output.type, arguments.outputs[0], index);
    }
  };
  return {job.name("product"), run, checked_multiply(outputs, sizeof(double))};
}

/// Finds where each of some extremes is, along `length` elements that are `view.inner` apart.
template <typename T>
void locate(const void* input, const void* extremes, int64_t* to, AxisView view, bool last,
            int64_t first, int64_t end) {
  const int64_t step = last ? -1 : 1;
  int64_t column = first % view.inner;
  const T* group = static_cast<const T*>(input) + (first - column) * view.length;
  for (int64_t item = first; item < end; ++item) {
    const T wanted = static_cast<const T*>(extremes)[item];
    const auto matches = [wanted](T value) { return value == wanted || std::isnan(value); };
    int64_t index = last ? view.length - 1 : 0;
    while (!matches(group[index * view.inner + column])) index += step;
    to[item] = index;
    if (++column == view.inner) {
      column = 0;
      group += view.length * view.inner;
    }
  }
}

}  // namespace

Kernel reduction_kernel(const Job& job, std::string_view name, op::ReduceKind kind,
                        const Shape& shape, uint32_t axes, op::Rounding rounding) {
  const int64_t outputs = job.output().shape.element_count();
  const int64_t summed = shape.element_count() / outputs;
  const Reducer reducer(job, kind, summed, rounding);
  const std::vector<Sweep> sweeps = plan_sweeps(job, shape, axes, reducer);
  // Passes write to the two halves of the scratch in turn, and the first writes the most.
  const bool uses_scratch = sweeps.size() > 1 || reducer.needs_finish();
  const int64_t half = uses_scratch ? round_up(sweeps.front().output_bytes(), kAlignment) : 0;
  const auto run = [=](const Arguments& arguments) {
    const auto* from = arguments.input<std::byte>(0);
    std::byte* to = nullptr;
    for (size_t index = 0; index < sweeps.size(); ++index, from = to) {
      const bool is_result = index + 1 == sweeps.size() && !reducer.needs_finish();
      to = is_result ? arguments.output<std::byte>(0) : arguments.scratch + index % 2 * half;
      sweeps[index].run(from, to, arguments.team);
    }
    if (reducer.needs_finish()) reducer.finish(to, arguments.outputs[0], outputs, summed, summed);
  };
  return {job.name(name), run, checked_multiply(half, sweeps.size() > 1 ? 2 : 1)};
}

Kernel reduce_kernel(const Job& job, const op::Reduce& op) {
  const uint32_t axes = ops::reduced_axes(op, job.known.operands(job.node));
  if (op.kind == op::ReduceKind::Product && is_quantized(job.input())) {
    return quantized_product(job, axes);
  }
  return reduction_kernel(job, "reduce", op.kind, job.input().shape, axes,
                          op::Rounding::TiesToEven);
}

Kernel arg_reduce_kernel(const Job& job, const op::ArgReduce& op) {
  const TensorInfo& input = job.input();
  const AxisView view = view_around(input.shape, op.axis);
  const int64_t size = element_size(input);
  const int64_t outputs = view.outer * view.inner;
  const ReductionFunction reduce = kernels<ReductionKernels>(job.isa).choose(
      op.largest ? op::ReduceKind::Max : op::ReduceKind::Min, input.type, input.type);
  auto* find = locate<uint64_t>;
  if (size == 1) find = locate<uint8_t>;
  if (size == 2) find = locate<uint16_t>;
  if (size == 4) find = input.type == DataType::Float32 ? locate<float> : locate<uint32_t>;
  const Split split(view.outer, static_cast<double>((view.length + 10) * view.inner),
                    job.threads());
  const auto run = [=](const Arguments& arguments) {
    split.run(arguments.team, [&](int64_t first, int64_t end, int) {
      const int64_t group = view.length * view.inner;
      reduce({end - first, group, view.length, view.inner, view.inner},
             arguments.input<std::byte>(0) + first * group * size,
             arguments.scratch + first * view.inner * size);
      find(arguments.inputs[0], arguments.scratch, arguments.output<int64_t>(0), view,
           op.last_of_equals, first * view.inner, end * view.inner);
    });
  };
  return {job.name("arg_reduce"), run, outputs * size};
}

}  // namespace dunnock::cpu
