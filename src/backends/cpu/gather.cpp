#include <utility>

#include "backends/cpu/families.hpp"
#include "backends/cpu/kernels/copy.hpp"
#include "backends/cpu/parallel.hpp"
#include "ops/indexing.hpp"
#include "ops/strides.hpp"

namespace dunnock::cpu {
namespace {

/// Reads a node's second input.
class IndexReader {
 public:
  explicit IndexReader(const Job& job)
      : input_(job.input().shape),
        listed_(job.input(1).shape),
        wide_(job.input(1).type == DataType::Int64) {}

  /// Puts in the scratch memory the row-major place of each of `count` lists of coordinates along
  /// some of the input's axes.
  const int64_t* slices(const Arguments& arguments, int64_t count, int first_axis,
                        int end_axis) const {
    auto* places = reinterpret_cast<int64_t*>(arguments.scratch);
    for (int64_t entry = 0, next = 0; entry < count; ++entry) {
      int64_t place = 0;
      for (int axis = first_axis; axis < end_axis; ++axis) {
        place = place * input_[axis] + read(arguments, next++, input_[axis]);
      }
      places[entry] = place;
    }
    return places;
  }

  /// Likewise the place of each element, where an index stands for its own coordinate on one axis.
  const int64_t* elements(const Arguments& arguments, int given_axis) const {
    auto* places = reinterpret_cast<int64_t*>(arguments.scratch);
    const int indexed = ops::normalize_axis(given_axis, input_.rank());
    ops::Strides strides = ops::strides_of(input_);
    const int64_t stride = std::exchange(strides[indexed], 0);
    const int last = input_.rank() - 1;
    const int64_t size = input_[indexed];
    const int64_t length = listed_[last];
    const int64_t count = listed_.element_count();
    ops::Strides position{};
    for (int64_t next = 0, start = 0; next < count;) {
      for (int64_t i = 0; i < length; ++i, ++next) {
        places[next] = start + i * strides[last] + read(arguments, next, size) * stride;
      }
      for (int axis = last - 1; axis >= 0; --axis) {
        start += strides[axis];
        if (++position[axis] < listed_[axis]) break;
        start -= std::exchange(position[axis], 0) * strides[axis];
      }
    }
    return places;
  }

 private:
  [[nodiscard]] int64_t read(const Arguments& arguments, int64_t entry, int64_t size) const {
    return ops::checked_index(
        wide_ ? arguments.input<int64_t>(1)[entry] : arguments.input<int32_t>(1)[entry], size);
  }

  Shape input_;
  Shape listed_;
  bool wide_;
};

/// Copies the input, and then each of `count` updates to the place that `places_of` gives it. They
/// go in order, so the last of several for one place stays.
template <typename Places>
Kernel scatter(const Job& job, int64_t count, int64_t unit, const Places& places_of) {
  const int64_t bytes = job.output().shape.element_count() * element_size(job.output());
  const auto run = [=](const Arguments& arguments) {
    const int64_t* places = places_of(arguments);
    auto* to = arguments.output<std::byte>(0);
    copy_bytes(to, arguments.inputs[0], bytes);
    for (int64_t entry = 0; entry < count; ++entry) {
      copy_bytes(to + places[entry] * unit, arguments.input<std::byte>(2) + entry * unit, unit);
    }
  };
  return {job.name("scatter"), run, checked_multiply(count, sizeof(int64_t))};
}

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
  const IndexReader reader(job);
  const GatherFunction gather = kernels<CopyKernels>(job.isa).choose_gather(unit);
  const Split split(batches * outer * count, 2 + static_cast<double>(unit) / 16, job.threads());

  const auto run = [=](const Arguments& arguments) {
    const int64_t* units = reader.slices(arguments, batches * count, first_axis, end_axis);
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

Kernel gather_elements_kernel(const Job& job, const op::GatherElements& op) {
  const int64_t count = job.output().shape.element_count();
  const int64_t unit = element_size(job.input());
  const auto run =
      [=, reader = IndexReader(job),
       gather = kernels<CopyKernels>(job.isa).choose_gather(unit)](const Arguments& arguments) {
        gather(arguments.input<std::byte>(0), reader.elements(arguments, op.axis), count, unit,
               arguments.output<std::byte>(0));
      };
  return {job.name("gather"), run, checked_multiply(count, sizeof(int64_t))};
}

Kernel scatter_elements_kernel(const Job& job, const op::ScatterElements& op) {
  return scatter(job, job.input(1).shape.element_count(), element_size(job.input()),
                 [op, reader = IndexReader(job)](const Arguments& arguments) {
                   return reader.elements(arguments, op.axis);
                 });
}

Kernel scatter_nd_kernel(const Job& job) {
  const Shape& shape = job.input().shape;
  const Shape& listed = job.input(1).shape;
  const int axes = static_cast<int>(listed[-1]);
  const int64_t count = product(listed, 0, listed.rank() - 1);
  return scatter(job, count, product(shape, axes, shape.rank()) * element_size(job.input()),
                 [=, reader = IndexReader(job)](const Arguments& arguments) {
                   return reader.slices(arguments, count, 0, axes);
                 });
}

}  // namespace dunnock::cpu
