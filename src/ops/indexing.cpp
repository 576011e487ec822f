#include <algorithm>

#include "ops/inference.hpp"

namespace dunnock::ops {
namespace {

/// The leading dimensions that the input and the indices share.
Shape batch_shape(const Shape& input, const Shape& indices, int count) {
  Shape shape;
  for (int axis = 0; axis < count; ++axis) {
    shape.push_back(merge(input[axis], indices[axis], "the batch dimensions"));
  }
  return shape;
}

/// What GatherElements gives, and ScatterElements takes.
Shape element_shape(const Call& call, int given_axis) {
  const Shape& input = call[0].shape;
  require_indices(call[1], "the tensor of indices");
  if (!input.has_rank()) return call[1].shape;
  const Shape shape = with_rank(call[1], input.rank(), "the tensor of indices");
  const int indexed = normalize_axis(given_axis, input.rank());
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (axis != indexed && input[axis] != kDynamic && shape[axis] > input[axis]) {
      invalid("indices of {} are larger than the input, {}, along axis {}", to_string(shape),
              to_string(input), axis);
    }
  }
  return shape;
}

/// What GatherNd gives, and ScatterNd takes.
Shape slice_shape(const Call& call, int batch) {
  const Shape& input = call[0].shape;
  const Shape& indices = call[1].shape;
  require_indices(call[1], "the tensor of indices");
  require_range(batch, 0, kMaxRank, "the number of batch dimensions");
  require_least_rank(call[0], batch, "the input");
  require_least_rank(call[1], batch + 1, "the tensor of indices");
  if (!input.has_rank() || !indices.has_rank() || indices[-1] == kDynamic) return Shape::unranked();
  require_range(indices[-1], 0, input.rank() - batch, "the number of coordinates");
  Shape shape = batch_shape(input, indices, batch);
  append(shape, indices, batch, indices.rank() - 1);
  append(shape, input, batch + static_cast<int>(indices[-1]), input.rank());
  return shape;
}

Outputs scattered(const Call& call, op::ScatterKind kind, const Shape& updates) {
  require_enum(kind, op::ScatterKind::Min, "the kind");
  require_same_encoding(call[2], call[0], "the tensor of updates");
  require_computable(call[0], "the input");
  if (!compatible(call[2].shape, updates)) {
    invalid("the updates must be {}, but are {}", to_string(updates), to_string(call[2].shape));
  }
  return {call[0]};
}

}  // namespace

const Traits kGatherTraits{.inputs = {data("x"), data("indices")}};

Outputs outputs_of(const op::Gather& op, const Call& call) {
  const Shape& input = call[0].shape;
  const Shape& indices = call[1].shape;
  require_indices(call[1], "the tensor of indices");
  if (!input.has_rank() || !indices.has_rank()) return {moved(call[0], Shape::unranked())};
  const int axis = normalize_axis(op.axis, input.rank());
  const int batch = op.batch_dimensions + (op.batch_dimensions < 0 ? indices.rank() : 0);
  require_range(batch, 0, std::min(axis, indices.rank()), "the number of batch dimensions");
  Shape shape = batch_shape(input, indices, batch);
  append(shape, input, batch, axis);
  append(shape, indices, batch, indices.rank());
  append(shape, input, axis + 1, input.rank());
  return {moved(call[0], shape)};
}

const Traits kGatherElementsTraits{.inputs = {data("x"), data("indices")}};

Outputs outputs_of(const op::GatherElements& op, const Call& call) {
  return {moved(call[0], element_shape(call, op.axis))};
}

const Traits kGatherNdTraits{.inputs = {data("x"), data("indices")}};

Outputs outputs_of(const op::GatherNd& op, const Call& call) {
  return {moved(call[0], slice_shape(call, op.batch_dimensions))};
}

const Traits kScatterElementsTraits{.inputs = {data("x"), data("indices"), data("updates")}};

Outputs outputs_of(const op::ScatterElements& op, const Call& call) {
  return scattered(call, op.kind, element_shape(call, op.axis));
}

const Traits kScatterNdTraits{.inputs = {data("x"), data("indices"), data("updates")}};

Outputs outputs_of(const op::ScatterNd& op, const Call& call) {
  return scattered(call, op.kind, slice_shape(call, 0));
}

const Traits kNonZeroTraits{
    .inputs = {data("x")},
    .category = Category::SizedByData,
    .jumps = true,
};

Outputs outputs_of(const op::NonZero&, const Call& call) {
  const Shape& input = call[0].shape;
  require_one_scale(call[0], "the input");
  return {{DataType::Int64, {kDynamic, input.has_rank() ? input.rank() : kDynamic}}};
}

const Traits kUniqueTraits{
    .inputs = {data("x")},
    .category = Category::SizedByData,
    .jumps = true,
};

Outputs outputs_of(const op::Unique& op, const Call& call) {
  Shape shape = call[0].shape;
  int64_t slices = kDynamic;
  if (shape.has_rank()) std::swap(slices, shape[normalize_axis(op.axis, shape.rank())]);
  return {moved(call[0], shape),
          {DataType::Int64, {kDynamic}},
          {DataType::Int64, {slices}},
          {DataType::Int64, {kDynamic}}};
}

}  // namespace dunnock::ops
