#include "ops/indexing.hpp"

#include <algorithm>
#include <map>

#include "backends/ref/kernels.hpp"
#include "core/operation_meter.hpp"
#include "ops/integers.hpp"
#include "ops/real_functions.hpp"
#include "ops/strides.hpp"

namespace dunnock::ref {
namespace {

using ops::checked_index;

/// Runs of `length` elements in the first input.
struct Slices {
  Integers starts{};
  int64_t length = 1;
};

Slices element_slices(const KernelCall& call, int given_axis) {
  const Shape& shape = call.shape(0);
  const int axis = ops::normalize_axis(given_axis, shape.rank());
  ops::Strides strides = ops::strides_of(shape);
  const int64_t stride = strides[axis];
  strides[axis] = 0;
  Integers starts = strided_indices(call.shape(1), strides);
  const Integers indices = call.integers(1);
  for (size_t i = 0; i < starts.size(); ++i)
    starts[i] += checked_index(indices[i], shape[axis]) * stride;
  return {std::move(starts)};
}

Slices coordinate_slices(const KernelCall& call, int batch_rank) {
  const Shape& shape = call.shape(0);
  const Shape& listed = call.shape(1);
  const int end = batch_rank + static_cast<int>(listed[-1]);
  Slices slices{.length = product(shape, end, shape.rank())};
  const Integers indices = call.integers(1);
  const int64_t count = product(listed, 0, listed.rank() - 1);
  const int64_t per_batch = product(listed, batch_rank, listed.rank() - 1);
  auto next = indices.begin();
  for (int64_t i = 0; i < count; ++i) {
    int64_t position = i / per_batch;
    for (int axis = batch_rank; axis < end; ++axis) {
      position = position * shape[axis] + checked_index(*next++, shape[axis]);
    }
    slices.starts.push_back(position * slices.length);
  }
  return slices;
}

/// The slices of the first input at these positions along an axis. The positions fall into
/// `batches` equal lists, each for its share of the outer axes.
Slices axis_slices(const Shape& shape, int axis, const Integers& positions, int64_t batches) {
  Slices slices{.length = product(shape, axis + 1, shape.rank())};
  const int64_t outer = slices.length == 0 || positions.empty() ? 0 : product(shape, 0, axis);
  for (int64_t i = 0; i < outer; ++i) {
    const int64_t count = std::ssize(positions) / batches;
    for (const int64_t position :
         std::span(positions).subspan(i / (outer / batches) * count, count)) {
      slices.starts.push_back((i * shape[axis] + checked_index(position, shape[axis])) *
                              slices.length);
    }
  }
  return slices;
}

void gather(const KernelCall& call, const Slices& slices) {
  const size_t size = size_of(call.info(0).type);
  std::byte* to = call.outputs[0].mutable_bytes().data();
  for (const int64_t start : slices.starts) {
    copy_bytes(to, call.view(0).bytes().data() + start * size, slices.length * size);
    to += slices.length * size;
  }
}

op::BinaryKind binary_kind(op::ScatterKind kind) {
  if (kind == op::ScatterKind::Add) return op::BinaryKind::Add;
  if (kind == op::ScatterKind::Multiply) return op::BinaryKind::Multiply;
  return kind == op::ScatterKind::Max ? op::BinaryKind::Maximum : op::BinaryKind::Minimum;
}

template <typename Values, typename Combine>
Values updated(Values values, const Values& updates, const Slices& slices, Combine combine) {
  auto next = updates.begin();
  for (const int64_t start : slices.starts) {
    for (auto& value : std::span(values).subspan(start, slices.length))
      value = combine(value, *next++);
  }
  return values;
}

void scatter(const KernelCall& call, op::ScatterKind kind, const Slices& slices) {
  const DataType type = call.info(0).type;
  if (kind == op::ScatterKind::Replace) {
    const size_t size = size_of(type);
    std::byte* to = call.outputs[0].mutable_bytes().data();
    const std::byte* from = call.view(2).bytes().data();
    copy_bytes(to, call.view(0).bytes().data(), call.view(0).bytes().size());
    for (const int64_t start : slices.starts) {
      copy_bytes(to + start * size, from, slices.length * size);
      from += slices.length * size;
    }
  } else if (is_real(call.info(0))) {
    call.store(updated(call.reals(0), call.reals(2), slices, [&](double value, double update) {
      return ops::real_binary(binary_kind(kind), value, update);
    }));
  } else {
    call.store(
        updated(call.integers(0), call.integers(2), slices, [&](int64_t value, int64_t update) {
          return ops::integer_binary(binary_kind(kind), type, value, update);
        }));
  }
}

}  // namespace

void compute(const op::Gather& op, const KernelCall& call) {
  const Shape& shape = call.shape(0);
  const int batch_rank = op.batch_dimensions + (op.batch_dimensions < 0 ? call.shape(1).rank() : 0);
  gather(call, axis_slices(shape, ops::normalize_axis(op.axis, shape.rank()), call.integers(1),
                           product(shape, 0, batch_rank)));
}

void compute(const op::GatherElements& op, const KernelCall& call) {
  gather(call, element_slices(call, op.axis));
}

void compute(const op::GatherNd& op, const KernelCall& call) {
  gather(call, coordinate_slices(call, op.batch_dimensions));
}

void compute(const op::ScatterElements& op, const KernelCall& call) {
  scatter(call, op.kind, element_slices(call, op.axis));
}

void compute(const op::ScatterNd& op, const KernelCall& call) {
  scatter(call, op.kind, coordinate_slices(call, 0));
}

void compute(const op::NonZero&, const KernelCall& call) {
  const Shape& shape = call.shape(0);
  const ops::Strides strides = ops::strides_of(shape);
  const Reals values = call.reals(0);
  const int64_t count = std::ssize(values) - std::ranges::count(values, 0);
  call.outputs[0] = uninitialized_tensor(DataType::Int64, {count, shape.rank()});
  auto next = call.outputs[0].mutable_values<int64_t>().begin();
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    if (values[i] == 0) continue;
    for (int axis = 0; axis < shape.rank(); ++axis) *next++ = i / strides[axis] % shape[axis];
  }
}

void compute(const op::Unique& op, const KernelCall& call) {
  Shape shape = call.shape(0);
  const int axis = ops::normalize_axis(op.axis, shape.rank());
  const Lines lines(shape, axis);
  const Integers ranks = ranks_of(call.view(0));
  // Each position may get an entry of the map, even in an empty tensor.
  require_room_to_widen({lines.length, 8});
  charge_operations(lines.length);
  call.outputs[2] = Tensor(DataType::Int64, {lines.length});
  std::map<Integers, Integers> positions_by_slice;
  for (int64_t position = 0; position < lines.length; ++position) {
    Integers slice(lines.count);
    for (int64_t line = 0; line < lines.count; ++line)
      slice[line] = ranks[lines.index(line, position)];
    positions_by_slice[slice].push_back(position);
  }
  std::vector<Integers> groups;
  groups.reserve(positions_by_slice.size());
  for (auto& entry : positions_by_slice) groups.push_back(std::move(entry.second));
  if (!op.sorted) std::ranges::sort(groups);

  const std::span<int64_t> inverse = call.outputs[2].mutable_values<int64_t>();
  Integers firsts;
  Integers counts;
  for (const Integers& group : groups) {
    for (const int64_t position : group) inverse[position] = std::ssize(firsts);
    firsts.push_back(group.front());
    counts.push_back(std::ssize(group));
  }
  shape[axis] = std::ssize(groups);
  call.outputs[0] = uninitialized_tensor(call.info(0).type, shape);
  gather(call, axis_slices(call.shape(0), axis, firsts, 1));
  call.outputs[1] = Tensor::of({shape[axis]}, firsts);
  call.outputs[3] = Tensor::of({shape[axis]}, counts);
}

}  // namespace dunnock::ref
